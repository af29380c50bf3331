//! Rebuilds a lost database from the bucket.
//!
//! Every restore begins as a drill, so one that cannot work fences nobody. It then takes the bucket, reads the backup
//! again with whatever the old cluster added meanwhile, and fills the database.

mod gap;
mod replay;
mod report;

use std::str::FromStr;

use anyhow::{Context, bail, ensure};

use crate::io::bucket::Bucket;
use crate::io::metastore::{Identity, Postgres};
use crate::pure::format::Version;
use crate::pure::ids::{EntryNumber, Offset, PartitionId, Timestamp, millis};
use crate::pure::ledger::{Jump, JumpV2};
use crate::pure::object::Generation;
use crate::runtime::clock;
use crate::services::backup::{self, BackupKind, File};
use crate::services::cluster::mark::MarkFile;
use crate::services::cluster::{self, generation};
use gap::BackupEnd;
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

/// `gap` is the operator's choice of how many offsets to skip.
pub async fn restore(
    bucket: &Bucket,
    database: &Postgres,
    until: Option<Until>,
    gap: Option<Offset>,
) -> anyhow::Result<Report> {
    database.check_empty().await?;
    let owner = cluster::owner(bucket).await?;
    tracing::info!("checking the backup");
    let format = replay(bucket, until, None).await?.ledger.format();
    ensure!(
        gap.is_none() || format >= Version::V2,
        "--offset-gap needs a backup of format version 2, and this one has {format}"
    );

    let restoring = database.begin_restore().await?;
    let generation = generation::take_next(bucket).await?;
    tracing::info!(generation, "took the bucket; agents of the old cluster will stop");
    let replay = replay(bucket, until, Some(Destination { database: restoring, bucket, generation })).await?;
    let mut report = Report::after(&replay, bucket).await?;
    let lost_until = replay.ledger.time();
    let jump = if replay.ledger.format() < Version::V2 {
        Jump { lost_until }.into()
    } else {
        let (reached, gap) = match gap {
            Some(gap) => (Vec::new(), gap),
            None => measure_loss(bucket, &replay, until, generation).await?,
        };
        report.gap = Some(gap);
        JumpV2 { lost_until, reached, gap }.into()
    };
    generation::check(bucket, generation).await?;
    replay.finish(jump, &Identity { generation, ..owner }).await?;
    Ok(report)
}

/// The high watermarks that the whole backup shows, and the gap for what came after its end.
async fn measure_loss(
    bucket: &Bucket,
    restored: &Replay<'_>,
    until: Option<Until>,
    generation: Generation,
) -> anyhow::Result<(Vec<(PartitionId, Offset)>, Offset)> {
    // The rest of the backup may be damaged, which is one reason to stop early. It then counts as lost time instead.
    let whole = if until.is_some() { replay(bucket, None, None).await.ok() } else { None };
    let Replay { ledger, snapshot, .. } = whole.as_ref().unwrap_or(restored);
    let reached = whole.as_ref().map(|whole| gap::reached(&restored.ledger, &whole.ledger)).unwrap_or_default();
    let end = BackupEnd { generation: snapshot.generation, entry: ledger.position().number, time: ledger.time() };
    Ok((reached, gap::choose(end, &MarkFile::read(bucket).await?, generation, clock::now())))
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
