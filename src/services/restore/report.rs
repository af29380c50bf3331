//! What a restore brings back, and what it cannot.

use std::fmt;
use std::pin::pin;

use futures::{StreamExt, TryStreamExt};

use super::replay::Replay;
use crate::io::bucket::Bucket;
use crate::pure::ids::{EntryNumber, Offset, Timestamp};
use crate::pure::object::{ObjectId, ObjectKind};

/// More would bury the rest of the report.
const MISSING_NAMED: usize = 20;

pub struct Report {
    snapshot: String,
    entry: EntryNumber,
    time: Timestamp,
    topics: usize,
    partitions: usize,
    groups: usize,
    objects: usize,
    /// Objects that the index refers to and the bucket lacks.
    missing: Vec<ObjectId>,
    /// How many ingest objects were written after the last entry, and when the last one was.
    later: Option<(usize, Timestamp)>,
    stranded: Option<EntryNumber>,
    /// The offsets that each partition skips, if a restore has chosen that.
    pub(super) gap: Option<Offset>,
}

impl Report {
    pub(super) async fn after(replay: &Replay<'_>, bucket: &Bucket) -> anyhow::Result<Report> {
        tracing::info!(objects = replay.needed.len(), "looking for the objects");
        let (ledger, mut missing, mut later) = (&replay.ledger, replay.needed.clone(), None);
        let mut listing = pin!(bucket.list(ObjectKind::Ingest).chain(bucket.list(ObjectKind::Segment)));
        while let Some(object) = listing.try_next().await? {
            if !missing.remove(&object) && object.kind == ObjectKind::Ingest && object.created >= ledger.time() {
                let (count, last) = later.unwrap_or_default();
                later = Some((count + 1, object.created.max(last)));
            }
        }
        let mut missing = Vec::from_iter(missing);
        missing.sort_unstable();
        Ok(Report {
            snapshot: replay.snapshot.key(),
            entry: ledger.position().number,
            time: ledger.time(),
            topics: ledger.topics().count(),
            partitions: ledger.topics().map(|topic| topic.partition_count).sum(),
            groups: ledger.groups().count(),
            objects: replay.needed.len(),
            missing,
            later,
            stranded: replay.stranded,
            gap: None,
        })
    }

    /// Whether the bucket held all that the backup calls for.
    pub fn is_whole(&self) -> bool {
        self.missing.is_empty() && self.stranded.is_none()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { snapshot, entry, time, topics, partitions, groups, objects, .. } = self;
        writeln!(f, "Snapshot       {snapshot}")?;
        writeln!(f, "Recovered      through entry {entry}, written at {time}")?;
        writeln!(f, "Contents       topics: {topics}, partitions: {partitions}, groups: {groups}, objects: {objects}")?;
        write!(f, "Not recovered  whatever was acknowledged after {time}; ")?;
        match self.later {
            Some((count, last)) => writeln!(f, "records went on arriving until {last} (ingest objects: {count})")?,
            None => writeln!(f, "the bucket shows no later records")?,
        }
        if let Some(gap) = self.gap {
            writeln!(f, "Offsets        each partition skips {gap}")?;
        }
        if let Some(last) = self.stranded {
            writeln!(
                f,
                "Missing        the file with entry {}, so the backup up to entry {last} is of no use",
                entry + 1
            )?;
        }
        for object in self.missing.iter().take(MISSING_NAMED) {
            writeln!(f, "Missing        {}", object.key())?;
        }
        match self.missing.len().saturating_sub(MISSING_NAMED) {
            0 => Ok(()),
            more => writeln!(f, "Missing        {more} more objects"),
        }
    }
}
