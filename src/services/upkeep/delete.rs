//! Deletes objects that nothing has referred to for the grace period, old backups, and the files that tables
//! no longer use (see `tables/work/unused.rs`). No other job can delete.
//!
//! An object is deleted only when all of these hold, which are checked in this order:
//!
//! 1. Its account has stood at zero for the grace period. It cannot rise again: a swap adds only new segments and
//!    extents that it has just found in the index, and an ingest object is committed once.
//! 2. The swaps that freed it have been announced. An agent that then misses the object catches up with the journal,
//!    drops its cached index rows, and finds the records in their new place.
//! 3. No snapshot that is kept, or is being copied, refers to it.
//! 4. The database is not older than the bucket, and no restore has taken the bucket over. See `mark`.
//! 5. The ledger has not been reloaded since step 1, and agrees with the other agents'.
//!
//! The account is closed last. If the agent dies before that, the next turn deletes the object again, which is no error.

use std::time::Duration;

use anyhow::anyhow;

use super::announce::announce_all;
use super::history::History;
use super::mark::Marks;
use super::scheduler::Scheduler;
use crate::io::bucket::Deleter;
use crate::io::metastore::{Store, Use};
use crate::pure::ids::Timestamp;
use crate::pure::limits::OBJECTS_PER_PAGE;
use crate::pure::object::ObjectId;
use crate::runtime::metrics::Metrics;
use crate::services::backup::Backup;
use crate::services::journal::Journal;

pub const INTERVAL: Duration = Duration::from_secs(60);

pub const TABLE_FILES: &str = "table files";
/// How many of a page's failed keys the log names.
const NAMED_KEYS: usize = 5;

pub struct Deletion<'a> {
    pub scheduler: &'a Scheduler,
    pub journal: &'a Journal,
    pub store: &'a Store,
    pub marks: &'a Marks<'a>,
    pub metrics: &'a Metrics,
    pub deleter: Deleter<'a>,
    pub backup: Option<&'a Backup>,
    pub delete_after: Duration,
}

impl Deletion<'_> {
    pub async fn delete_unused(&self) -> anyhow::Result<()> {
        let mut after = None;
        loop {
            let history = History::of(self.journal);
            let unused = self.store.objects(Use::Unused, self.delete_after, after).await?;
            // After the query, so that it covers every swap that freed one of these.
            announce_all(self.journal, self.store).await?;
            let Some(last) = unused.last() else { return Ok(()) };
            after = Some(*last);
            let doomed = self.cleared_for_deletion(unused).await?;
            if doomed.is_empty() {
                continue;
            }
            history.checked_position()?;
            let are_gone = self.delete("deletion", &Vec::from_iter(doomed.iter().map(|object| object.key()))).await;
            let gone = Vec::from_iter(doomed.into_iter().zip(are_gone).filter_map(|(object, is)| is.then_some(object)));
            self.metrics.deleted_objects.inc_by(gone.len() as u64);
            self.store.forget(&gone).await?;
        }
    }

    /// Those of `unused` that no backup needs. Fails if the database is older than the bucket, or has been replaced.
    async fn cleared_for_deletion(&self, unused: Vec<ObjectId>) -> anyhow::Result<Vec<ObjectId>> {
        let doomed = match self.backup {
            Some(backup) => backup.unpinned(unused).await?,
            None => unused,
        };
        if !doomed.is_empty() {
            self.marks.leave().await?;
        }
        Ok(doomed)
    }

    pub async fn delete_old_backups(&self) -> anyhow::Result<()> {
        let Some(backup) = self.backup else { return Ok(()) };
        for keys in backup.expired().await?.chunks(OBJECTS_PER_PAGE) {
            self.marks.leave().await?;
            self.delete("backup", keys).await;
        }
        Ok(())
    }

    /// What was out of use by this time is needed by no reader and no backup. A restore can go back to the checkpoint
    /// before a snapshot, so the grace period counts from the snapshot too.
    pub async fn horizon(&self, now: Timestamp) -> anyhow::Result<Timestamp> {
        let pin = match self.backup {
            Some(backup) => backup.pin().await?,
            None => None,
        };
        Ok(pin.map_or(now, |pin| pin.min(now)) - self.delete_after)
    }

    /// Says whether all are gone. They were found unused in `history`, and steps 4 and 5 hold for them too.
    pub async fn delete_table_files(&self, keys: &[String], history: History<'_>) -> anyhow::Result<bool> {
        self.marks.leave().await?;
        self.journal.barrier().await?;
        history.checked_position()?;
        let gone = self.delete(TABLE_FILES, keys).await.into_iter().filter(|is_gone| *is_gone).count();
        self.metrics.deleted_objects.inc_by(gone as u64);
        Ok(gone == keys.len())
    }

    /// Says of each key whether it is gone. Those that are not are reported, and come up again in the next turn.
    async fn delete(&self, job: &'static str, keys: &[String]) -> Vec<bool> {
        let outcomes = self.deleter.delete_each(keys).await;
        let failures = keys.iter().zip(&outcomes).filter_map(|(key, outcome)| Some((key, outcome.as_ref().err()?)));
        let count = failures.clone().count();
        if count > 0 {
            let named = Vec::from_iter(failures.take(NAMED_KEYS).map(|(key, error)| format!("{key} ({error})")));
            self.scheduler
                .failed(job, anyhow!("could not delete {count} of {} objects: {}", keys.len(), named.join(", ")));
        }
        outcomes.iter().map(Result::is_ok).collect()
    }
}
