//! Deletes objects that nothing has referred to for the grace period, and old backups. No other job can delete.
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

use super::announce::announce;
use super::history::History;
use super::mark::Marks;
use crate::io::bucket::Deleter;
use crate::io::metastore::{Store, Use};
use crate::pure::limits::OBJECTS_PER_PAGE;
use crate::pure::object::ObjectId;
use crate::runtime::metrics::Metrics;
use crate::services::backup::Backup;
use crate::services::journal::Journal;

pub const INTERVAL: Duration = Duration::from_secs(60);

pub struct Deletion<'a> {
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
            announce(self.journal, self.store).await?;
            let Some(last) = unused.last() else { return Ok(()) };
            after = Some(*last);
            let doomed = self.cleared_for_deletion(unused).await?;
            if doomed.is_empty() {
                continue;
            }
            history.checked_position()?;
            self.deleter.delete(&doomed).await?;
            self.metrics.deleted_objects.inc_by(doomed.len() as u64);
            self.store.forget(&doomed).await?;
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
            self.deleter.delete_keys(keys.to_vec()).await?;
        }
        Ok(())
    }
}
