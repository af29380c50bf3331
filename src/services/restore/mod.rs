//! Rebuilds a lost database from the bucket.
//!
//! Every restore begins as a drill, so one that cannot work fences nobody. It then takes the bucket, reads the backup
//! again with whatever the old cluster added meanwhile, and fills the database.

mod replay;
mod report;

use std::str::FromStr;

use anyhow::{Context, bail};

use crate::io::bucket::Bucket;
use crate::io::metastore::{Identity, Postgres};
use crate::pure::ids::{EntryNumber, Timestamp, millis};
use crate::services::backup::{self, BackupKind, File};
use crate::services::cluster::{self, generation};
use replay::{Destination, Replay};

pub use report::Report;

/// The last entry to restore.
#[derive(Clone, Copy, Debug)]
pub enum Until {
    Entry(EntryNumber),
    Time(Timestamp),
}

impl Until {
    fn allows(self, entry: EntryNumber, time: Timestamp) -> bool {
        match self {
            Until::Entry(last) => entry <= last,
            Until::Time(last) => time <= last,
        }
    }
}

impl FromStr for Until {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Until, &'static str> {
        let entry = text.parse().ok().filter(|entry| *entry > 0).map(Until::Entry);
        let since_epoch = || humantime::parse_rfc3339_weak(text).ok()?.duration_since(std::time::UNIX_EPOCH).ok();
        let time = || since_epoch().map(|span| Until::Time(Timestamp(millis(span))));
        entry.or_else(time).ok_or("give an entry's number, or a time in UTC such as 2030-01-31T09:30:00Z")
    }
}

/// Reads all that a restore would, and writes nothing anywhere.
pub async fn drill(bucket: &Bucket, until: Option<Until>) -> anyhow::Result<Report> {
    cluster::owner(bucket).await?;
    let replay = replay(bucket, until, None).await?;
    Report::after(&replay, bucket).await
}

pub async fn restore(bucket: &Bucket, database: &Postgres, until: Option<Until>) -> anyhow::Result<Report> {
    database.check_empty().await?;
    let owner = cluster::owner(bucket).await?;
    tracing::info!("checking the backup");
    replay(bucket, until, None).await?;

    let restoring = database.begin_restore().await?;
    let generation = generation::take_next(bucket).await?;
    tracing::info!(generation, "took the bucket; agents of the old cluster will stop");
    let replay = replay(bucket, until, Some(Destination { database: restoring, bucket, generation })).await?;
    let report = Report::after(&replay, bucket).await?;
    generation::check(bucket, generation).await?;
    replay.finish(&Identity { generation, ..owner }).await?;
    Ok(report)
}

async fn replay<'a>(
    bucket: &Bucket,
    until: Option<Until>,
    into: Option<Destination<'a>>,
) -> anyhow::Result<Replay<'a>> {
    let snapshots = backup::list(bucket, BackupKind::Snapshot).await?;
    let oldest = snapshots.first().with_context(|| format!("{} holds no backup", bucket.name()))?.name;
    let is_early_enough = |File { name, .. }: &&File| until.is_none_or(|until| until.allows(name.after, name.time));
    let Some(&snapshot) = snapshots.iter().rfind(is_early_enough) else {
        bail!("the oldest backup begins at entry {} and {}; choose a later --until", oldest.after, oldest.time);
    };
    let mut journals = backup::list(bucket, BackupKind::Journal).await?;
    journals.retain(|file| file.name.generation == snapshot.name.generation);

    let mut replay = Replay::new(snapshot.name, until, into);
    replay.read_snapshot(bucket, snapshot).await?;
    replay.read_journal(bucket, journals).await?;
    match until {
        Some(Until::Entry(wanted)) if replay.position().number < wanted => {
            bail!("the backup ends at entry {}, before --until", replay.position().number)
        }
        _ => Ok(replay),
    }
}
