//! Deletes objects that nothing has referred to for the grace period, and old backups.
//! Nothing else in an agent deletes from the bucket.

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
            // Agents must have heard of every swap before what it replaced is gone.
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

    /// The last word before a deletion: those of `unused` that nothing outside the index needs, such as a backup. It
    /// fails unless this database may speak for the bucket.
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
