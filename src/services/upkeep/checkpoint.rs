//! Writes what changed in the ledger into tables, and trims the journal behind it.

use std::time::Duration;

use super::Upkeep;
use super::merge::period_end;
use crate::pure::ledger::SpillNames;
use crate::pure::limits::JOURNAL_RETENTION_INTERVALS;

/// Bounds both the replay at start and the part of the index that agents hold in memory.
pub const INTERVAL: Duration = Duration::from_secs(10);

impl Upkeep {
    /// Spilling needs the bucket, so the job must not stay with an agent that has lost it.
    pub(super) async fn checkpoint_in_turn(&self) {
        let interval = self.tuning.interval.unwrap_or(INTERVAL);
        let work = async {
            self.write_checkpoint().await?;
            Ok(self.store.trim(interval * JOURNAL_RETENTION_INTERVALS).await?)
        };
        if !self.cluster.is_fenced() && self.journal.check_agreement().is_ok() {
            self.take_turn(("checkpoint", 0), interval * 3 / 4, work).await;
        }
    }

    pub(super) async fn write_checkpoint(&self) -> anyhow::Result<()> {
        self.journal.barrier().await?;
        self.journal.check_agreement()?;
        let previous = self.journal.checkpointed();
        let names = SpillNames { generation: self.generation, nonce: rand::random() };
        let Some(mut checkpoint) = self.journal.ledger().checkpoint_after(previous, names)? else { return Ok(()) };
        self.bucket.put_all(&checkpoint.spilled).await?;
        for stage in checkpoint.index.added.iter_mut().filter_map(|row| row.stage.as_mut()) {
            stage.due = period_end(stage.due, self.tuning.merge_after);
        }
        if self.store.write_checkpoint(&checkpoint).await? {
            self.metrics.checkpoints.inc();
            tracing::debug!(through = checkpoint.through.number, rows = checkpoint.written.len(), "wrote a checkpoint");
        }
        Ok(())
    }
}
