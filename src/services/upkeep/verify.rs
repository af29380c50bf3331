//! Checks the index against the bucket, changing neither. The cluster may be running.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use super::window::Window;
use crate::io::bucket::Bucket;
use crate::io::metastore::Store;
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{Extent, Source, Topic};
use crate::pure::limits::{MERGE_EXTENTS, VERIFY_WINDOW_BYTES};
use crate::pure::object::ObjectId;
use crate::services::journal::Journal;
use crate::services::read::{Index, ReadError};

/// Offsets that cannot be read, or soon may not be.
pub struct Finding {
    topic: String,
    partition: i32,
    offsets: Range<Offset>,
    problem: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Finding { topic, partition, offsets, problem } = self;
        write!(f, "{topic}-{partition}, offsets {} to {}: {problem}", offsets.start, offsets.end - 1)
    }
}

#[derive(Default)]
pub struct Tally {
    pub partitions: usize,
    pub bytes: u64,
    pub findings: usize,
}

pub struct Verifier<'a> {
    pub journal: &'a Journal,
    pub store: &'a Store,
    pub bucket: &'a Bucket,
    pub index: Index,
}

type Placed = (PartitionId, Extent);

impl Verifier<'_> {
    /// Reads every batch of one topic or of all, and tells `report` of each finding as it is made. All includes the
    /// deleted topics that can be undeleted.
    pub async fn run(&self, only: Option<&str>, mut report: impl FnMut(Finding)) -> anyhow::Result<Tally> {
        let mut partitions: Vec<_> = match only {
            Some(name) => {
                let topic = self.journal.ledger().topic_named(name).map(Topic::partition_ids);
                topic.ok_or_else(|| anyhow::anyhow!("there is no topic {name:?}"))?.collect()
            }
            None => self.journal.ledger().kept_partition_ids().collect(),
        };
        // This is their order in objects, so neighbours share requests.
        partitions.sort_unstable();
        let mut tally = Tally { partitions: partitions.len(), ..Tally::default() };
        let (mut gathered, mut bytes) = (Vec::new(), 0);
        for (place, &id) in partitions.iter().enumerate() {
            let mut rest = self.bounds(id);
            loop {
                let found = self.locate(id, rest.clone()).await?;
                let extents = found.unwrap_or_else(|error| {
                    tally.findings += 1;
                    report(self.finding(id, rest.clone(), &error));
                    Vec::new()
                });
                rest.start = extents.last().map_or(rest.end, |last| last.end_offset);
                bytes += extents.iter().map(Extent::len).sum::<usize>();
                gathered.extend(extents.into_iter().map(|extent| (id, extent)));
                let is_all = rest.is_empty() && place + 1 == partitions.len();
                if is_all || bytes >= VERIFY_WINDOW_BYTES || gathered.len() >= MERGE_EXTENTS {
                    let findings = self.check(std::mem::take(&mut gathered)).await?;
                    tally.findings += findings.len();
                    tally.bytes += std::mem::take(&mut bytes) as u64;
                    findings.into_iter().for_each(&mut report);
                }
                if rest.is_empty() {
                    break;
                }
            }
        }
        Ok(tally)
    }

    /// Empty for a partition that is gone.
    fn bounds(&self, id: PartitionId) -> Range<Offset> {
        self.journal
            .ledger()
            .kept_partition(id)
            .map_or(0..0, |partition| partition.log_start_offset..partition.high_watermark)
    }

    /// The first extents of those `offsets` that are still kept. The inner error is a hole in the index.
    async fn locate(&self, id: PartitionId, offsets: Range<Offset>) -> anyhow::Result<Result<Vec<Extent>, ReadError>> {
        let mut start = offsets.start;
        loop {
            match self.index.extents(id, start..offsets.end, VERIFY_WINDOW_BYTES, &mut None).await {
                Ok(extents) => return Ok(Ok(extents)),
                Err(ReadError::Gone) => return Ok(Ok(Vec::new())),
                Err(hole @ ReadError::Unindexed { .. }) => {
                    self.journal.barrier().await?;
                    match self.bounds(id) {
                        kept if kept.is_empty() => return Ok(Ok(Vec::new())),
                        kept if kept.start > start => start = kept.start,
                        _ => return Ok(Err(hole)),
                    }
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    async fn check(&self, placed: Vec<Placed>) -> anyhow::Result<Vec<Finding>> {
        let extents: Vec<_> = placed.iter().map(|(_, extent)| *extent).collect();
        let window = Window::download(self.bucket, &extents).await;
        let objects = Vec::from_iter(extents.iter().filter_map(Extent::object).collect::<BTreeSet<_>>());
        let accounts: BTreeMap<ObjectId, _> =
            objects.iter().copied().zip(self.store.are_used(&objects).await?).collect();
        let mut findings = Vec::new();
        // Inline batches are not in the bucket yet.
        for (id, extent) in placed.into_iter().filter(|(_, extent)| !matches!(extent.source, Source::Inline { .. })) {
            let problem = match (window.ready(&extent), extent.object()) {
                (Err(error), _) => error.to_string(),
                (_, Some(object))
                    if accounts[&object] != Some(true) && self.is_unaccounted(id, object, extent).await? =>
                {
                    format!("the object {} is booked as unused, and would be deleted", object.key())
                }
                _ => continue,
            };
            if self.is_current(id, extent).await? {
                findings.push(self.finding(id, extent.base_offset..extent.end_offset, &problem));
            }
        }
        Ok(findings)
    }

    /// An object gets its account with the checkpoint that takes in its extents.
    async fn is_unaccounted(&self, id: PartitionId, object: ObjectId, extent: Extent) -> anyhow::Result<bool> {
        let is_recent = self.journal.ledger().kept_partition(id).is_none_or(|it| it.recent_start() < extent.end_offset);
        Ok(!is_recent && self.store.are_used(&[object]).await? != [Some(true)])
    }

    /// Whether upkeep has neither moved nor dropped the extent since it was looked up.
    async fn is_current(&self, id: PartitionId, extent: Extent) -> anyhow::Result<bool> {
        self.index.refresh(&[id]).await;
        let offsets = extent.base_offset.max(self.bounds(id).start)..extent.end_offset;
        Ok(self.locate(id, offsets).await?.is_ok_and(|found| found.first() == Some(&extent)))
    }

    fn finding(&self, id: PartitionId, offsets: Range<Offset>, problem: &dyn fmt::Display) -> Finding {
        let ledger = self.journal.ledger();
        let topic = match (ledger.topic(id.topic), ledger.retained_topic(id.topic)) {
            (Some(topic), _) => topic.name.clone(),
            (_, Some(retained)) => format!("the deleted {}", retained.name),
            _ => id.topic.0.to_string(),
        };
        Finding { topic, partition: id.index, offsets, problem: problem.to_string() }
    }
}
