//! Writes what changed in the ledger into tables, and trims the journal behind it.

use std::convert::Infallible;
use std::time::Duration;

use super::Tuning;
use super::merge::period_end;
use super::patience::patiently;
use super::scheduler::Scheduler;
use super::sets::policy;
use crate::io::bucket::Bucket;
use crate::io::metastore::Store;
use crate::pure::format::Version;
use crate::pure::ledger::SpillNames;
use crate::pure::limits::JOURNAL_RETENTION_INTERVALS;
use crate::pure::object::Generation;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::Cluster;
use crate::services::journal::Journal;

/// Bounds both the replay at start and the part of the index that agents hold in memory.
pub const INTERVAL: Duration = Duration::from_secs(10);

pub struct Checkpoints<'a> {
    pub scheduler: &'a Scheduler,
    pub journal: &'a Journal,
    pub store: &'a Store,
    pub cluster: &'a Cluster,
    pub bucket: &'a Bucket,
    pub metrics: &'a Metrics,
    pub generation: Generation,
    pub tuning: &'a Tuning,
}

impl Checkpoints<'_> {
    pub async fn keep_writing(&self) -> Infallible {
        let interval = self.scheduler.interval(INTERVAL);
        loop {
            tokio::time::sleep(interval).await;
            if self.tuning.interval.is_some() || !self.journal.puts_off_checkpoint() {
                self.write_in_turn(interval).await;
            }
        }
    }

    /// A checkpoint uploads the inline batches. An agent that cannot reach the bucket would fail at that, so it leaves
    /// its turn to the others.
    async fn write_in_turn(&self, interval: Duration) {
        let work = async {
            self.write().await?;
            Ok(self.store.trim(interval * JOURNAL_RETENTION_INTERVALS).await?)
        };
        if !self.cluster.is_fenced() && self.journal.check_agreement().is_ok() {
            self.scheduler.take_turn(("checkpoint", 0), interval * 3 / 4, work).await;
        }
    }

    pub async fn write(&self) -> anyhow::Result<()> {
        self.journal.barrier().await?;
        self.journal.check_agreement()?;
        let previous = self.journal.checkpointed();
        let names = SpillNames { generation: self.generation, nonce: rand::random() };
        // Adoption needs format 2. The format is read before the checkpoint is taken, so a checkpoint with adopted rows
        // always includes the raise.
        let may_adopt = self.journal.has_format(Version::V2);
        let Some(mut checkpoint) = self.journal.ledger().checkpoint_after(previous, names)? else { return Ok(()) };
        self.journal.spill(&checkpoint.spilled, self.bucket).await?;
        let is_compacted = |topic| policy(self.journal, topic).is_none_or(|policy| policy.compaction.is_some());
        let adopted = if may_adopt { checkpoint.adopt(is_compacted) } else { 0 };
        for stage in checkpoint.index.added.iter_mut().filter_map(|row| row.stage.as_mut()) {
            stage.due = period_end(stage.due, self.tuning.merge_after);
        }
        if patiently(|| async { Ok(self.store.write_checkpoint(&checkpoint).await?) }).await? {
            self.metrics.adopted_bytes.inc_by(adopted as u64);
            self.metrics.checkpoints.inc();
            tracing::debug!(through = checkpoint.through.number, rows = checkpoint.written.len(), "wrote a checkpoint");
        }
        Ok(())
    }
}
