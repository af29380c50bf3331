//! Backs the database up into the bucket: now and then a snapshot of its tables, and in between the journal.
//!
//! Upkeep's rewrites of the index are not in the journal, so a restore gets the index as it was at the snapshot. That
//! index may name objects that upkeep has replaced since. So a snapshot pins them: while it is kept, no object that
//! became unused after it began is deleted.

mod file;
mod name;
mod save;

use std::sync::Arc;
use std::time::Duration;

use crate::io::bucket::Bucket;
use crate::io::metastore::Postgres;
use crate::pure::ids::Timestamp;
use crate::pure::object::ObjectId;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::Cluster;
use crate::services::journal::Journal;

pub use file::{BackupFrame, File, FileReader, list};
pub use name::{BackupKind, Name};

pub struct Backup {
    pub database: Arc<Postgres>,
    pub bucket: Arc<Bucket>,
    pub journal: Journal,
    pub cluster: Arc<Cluster>,
    pub schedule: Schedule,
    pub metrics: Arc<Metrics>,
}

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// When off, no backups are written. Those that exist still pin their objects until they expire.
    pub is_on: bool,
    pub snapshot_interval: Duration,
    pub journal_interval: Duration,
    pub keep: Duration,
}

impl Backup {
    /// Leaves out the objects that a backup still needs. The caller must have found them unused before this call, so
    /// that a snapshot that begins during it cannot name them.
    pub async fn unpinned(&self, unused: Vec<ObjectId>) -> anyhow::Result<Vec<ObjectId>> {
        match self.pin().await? {
            Some(pin) => Ok(self.database.unused_before(&unused, pin).await?),
            None => Ok(unused),
        }
    }

    /// A restore may need whatever was in use at this time or later.
    pub async fn pin(&self) -> anyhow::Result<Option<Timestamp>> {
        // A snapshot drops its pin in the database only after its file is in the bucket. Reading the database first and
        // the bucket second thus finds it in at least one, even if it finishes in between.
        let copying = self.database.backup_status().await?.pinned;
        let snapshots = self.names(BackupKind::Snapshot).await?;
        // One that has expired pins nothing, or it would stop all deletion if the bucket refused to delete it.
        let expired = name::expired(&snapshots, &[], self.cluster.journal_time()?, self.schedule.keep, true);
        let kept = snapshots.iter().filter(|name| !expired.contains(name)).map(|name| name.time);
        Ok(kept.chain(copying).min())
    }

    /// The keys of the files that are no longer kept, snapshots first.
    pub async fn expired(&self) -> anyhow::Result<Vec<String>> {
        let (snapshots, journals) = (self.names(BackupKind::Snapshot).await?, self.names(BackupKind::Journal).await?);
        let expired =
            name::expired(&snapshots, &journals, self.cluster.journal_time()?, self.schedule.keep, self.schedule.is_on);
        Ok(expired.into_iter().map(Name::key).collect())
    }

    async fn names(&self, kind: BackupKind) -> anyhow::Result<Vec<Name>> {
        Ok(list(&self.bucket, kind).await?.into_iter().map(|file| file.name).collect())
    }
}
