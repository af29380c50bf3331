//! The steps that merging, compaction and expiry share: read index rows, write segments, and swap the rows.
//!
//! A swap is one transaction that replaces index rows and books the change in the objects' accounts. Three conditions
//! make it safe without a lease:
//!
//! - Every row that it removes must still be there, byte for byte. Of two jobs that read the same rows, only the first
//!   succeeds, so no offset is indexed twice or lost.
//! - It must come before its segments' deadline. After that the sweep may have taken them for orphans.
//! - The journal must still hold the last entry that the job saw. If not, the database has gone back in time, and the
//!   job may have acted on a log start or a config that no longer exists.
//!
//! An agent may die between any two steps. Before the swap, its new segments are orphans, which the sweep finds. After
//! it, the deletion job announces the swap before it deletes the old objects.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use bytes::Buf;
use tokio::time::sleep_until;
use tokio_util::task::AbortOnDropHandle;

use super::announce::announce;
use super::history::History;
use super::pace::Pace;
use super::patience::patiently;
use super::replace::overlaps;
use super::window::Window;
use crate::io::bucket::{Bucket, Upload};
use crate::io::cache::{Caches, LogId, Placed};
use crate::io::metastore::{Store, Stretch, Swapped};
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::ledger::{Extent, IndexChange, IndexRow};
use crate::pure::limits::{SEGMENT_DEADLINE, SEGMENT_WRITING, UPKEEP_ROWS_PER_QUERY};
use crate::pure::object::{Contents, Generation, ObjectId, SegmentLayout};
use crate::runtime::clock;
use crate::runtime::duties::Duty;
use crate::runtime::metrics::Metrics;
use crate::services::journal::Journal;

pub struct Rewriter<'a> {
    pub journal: &'a Journal,
    pub store: &'a Store,
    pub bucket: &'a Arc<Bucket>,
    pub caches: &'a Arc<Caches>,
    pub metrics: &'a Arc<Metrics>,
    pub generation: Generation,
    pub pace: &'a Pace,
    pub bytes_per_second: u64,
}

impl<'a> Rewriter<'a> {
    /// All rows of the stretches. It also catches up with the journal, so that the ledger knows every topic and
    /// transaction in them.
    pub async fn rows(&self, stretches: &[Stretch]) -> anyhow::Result<Vec<IndexRow>> {
        let rows = self.store.rows(stretches, usize::MAX).await?;
        self.journal.barrier().await?;
        Ok(rows)
    }

    /// The same for one partition's rows that end after `offset`, up to about `extents` extents.
    pub async fn rows_from(
        &self,
        id: PartitionId,
        mut offset: Offset,
        extents: usize,
    ) -> anyhow::Result<Vec<IndexRow>> {
        let (mut rows, mut found) = (Vec::new(), 0);
        let limit = extents.min(UPKEEP_ROWS_PER_QUERY);
        while found < extents {
            let page = self.store.rows(&[(id, offset..Offset::MAX)], limit).await?;
            let is_all = page.len() < limit;
            offset = page.last().map_or(offset, IndexRow::end_offset);
            found += page.iter().map(|row| row.extents.len()).sum::<usize>();
            rows.extend(page);
            if is_all {
                break;
            }
        }
        self.journal.barrier().await?;
        Ok(rows)
    }

    pub async fn download(&self, job: &'static str, extents: &[Extent]) -> Window {
        let bytes = extents.iter().map(Extent::len).sum();
        self.pace.admit(bytes, self.bytes_per_second).await;
        self.metrics.upkeep_read_bytes.add(job, bytes);
        Window::download(self.bucket, extents).await
    }

    /// Like `download`, but takes what it can from this agent's caches. If the ledger has been reloaded since the extents
    /// were found, the caches may hold other records at their offsets. The swap is refused then.
    ///
    /// It is a task of its own, so it goes on, on another core, while the caller works on the window before.
    pub fn copy_or_download(&self, job: &'static str, extents: &[(PartitionId, Extent)]) -> AbortOnDropHandle<Window> {
        let start = self.pace.book(extents.iter().map(|(_, extent)| extent.len()).sum(), self.bytes_per_second);
        let reloads = self.journal.reloads();
        let placed =
            |&(partition, extent): &(PartitionId, Extent)| Placed { log: LogId { partition, reloads }, extent };
        let wanted: Vec<Placed> = extents.iter().map(placed).collect();
        let (bucket, caches, metrics) = (self.bucket.clone(), self.caches.clone(), self.metrics.clone());
        AbortOnDropHandle::new(tokio::spawn(async move {
            sleep_until(start).await;
            let copies = caches.copies(&wanted).await;
            let mut rest: Vec<Extent> = wanted.iter().map(|placed| placed.extent).collect();
            rest.retain(|extent| !copies.contains_key(&extent.into()));
            metrics.upkeep_read_bytes.add(job, rest.iter().map(Extent::len).sum());
            let mut window = Window::download(&bucket, &rest).await;
            window.copies = copies;
            window
        }))
    }

    pub fn begin_segment(&self, part_bytes: usize, grain: Option<Duration>) -> SegmentWriter<'a> {
        let id = ObjectId::segment(self.generation, clock::now(), rand::random());
        SegmentWriter { layout: SegmentLayout::new(id, grain), upload: self.bucket.upload(id, part_bytes) }
    }

    /// Makes the change and announces it, except for partitions whose rows another job has changed since they were
    /// read. Returns the partitions that were left out.
    pub async fn swap(
        &self,
        job: &'static str,
        mut change: IndexChange,
        history: History<'_>,
    ) -> anyhow::Result<BTreeSet<PartitionId>> {
        ensure!(!overlaps(&change), "the new index rows would overlap those that stay");
        let oldest = change.segments.iter().map(|(segment, _)| segment.created).min();
        let deadline = oldest.unwrap_or_else(clock::now) + SEGMENT_DEADLINE;
        let mut left_out = BTreeSet::new();
        while !change.removed.is_empty() || !change.segments.is_empty() {
            let swap = || async { Ok(self.store.swap(&change, history.checked_position()?, deadline).await?) };
            match patiently(swap).await? {
                Swapped::Done(revisions) => {
                    self.metrics.upkeep_swaps.inc(job);
                    self.metrics.duties.progressed(Duty::job(job));
                    self.metrics.upkeep_written_bytes.add(job, change.segments.iter().map(|it| it.1 as usize).sum());
                    announce(self.journal, self.store, &revisions, history).await?;
                    break;
                }
                Swapped::Outdated(partitions) => left_out.extend(partitions),
                Swapped::Refused => bail!("the swap came too late, or the database went back in time"),
            }
            change.leave_out(&left_out);
        }
        Ok(left_out)
    }
}

pub struct SegmentWriter<'a> {
    layout: SegmentLayout,
    upload: Upload<'a>,
}

impl SegmentWriter<'_> {
    pub async fn push(
        &mut self,
        partition: PartitionId,
        offsets: Range<Offset>,
        max_timestamp: Timestamp,
        batches: impl Buf + AsRef<[u8]>,
    ) -> anyhow::Result<()> {
        ensure!(
            self.layout.push(partition, offsets, max_timestamp, batches.as_ref()),
            "a segment cannot hold more than 4 GiB"
        );
        Ok(self.upload.write(batches).await?)
    }

    /// The size of its batches so far.
    pub fn bytes(&self) -> usize {
        self.layout.contents.len as usize
    }

    pub async fn finish(mut self) -> anyhow::Result<Contents> {
        self.upload.write(self.layout.footer()).await?;
        self.upload.finish().await?;
        Ok(self.layout.contents)
    }
}

/// Whether a segment that was begun at `began` must be finished now, so that its swap comes before the deadline.
pub fn is_time_to_swap(began: Timestamp) -> bool {
    clock::now().since(began) > SEGMENT_WRITING
}

#[cfg(test)]
mod tests {
    use object_store::memory::InMemory;
    use tokio::time::{sleep, timeout};

    use super::*;
    use crate::io::cache::Ready;
    use crate::pure::ledger::Source;
    use crate::pure::limits::MIB;
    use crate::pure::record::testing::valid_batch;
    use crate::runtime::budget::Memory;
    use crate::services::journal::testing::{create_topic, journal, store};

    #[tokio::test]
    async fn a_window_is_downloaded_while_its_caller_does_something_else() {
        let (store, folder) = store().await;
        let (journal, metrics) = (journal(&store).await, Arc::<Metrics>::default());
        let rewriter = Rewriter {
            journal: &journal,
            store: &store,
            bucket: &Arc::new(Bucket::simulated(Arc::new(InMemory::new()), metrics.clone())),
            caches: &Caches::new(folder.path().join("cache"), 0, &Memory::share_out(100 * MIB, 1), metrics.clone()),
            metrics: &metrics,
            generation: 0,
            pace: &Pace::default(),
            bytes_per_second: MIB as u64,
        };
        let batch: Vec<u8> = valid_batch(&[&[7_u8; 1000]], None).pieces().flatten().copied().collect();
        let (partition, batch) = (create_topic(&journal, "t").await, Ready::numbered(batch, 0).unwrap().bytes);
        let mut writer = rewriter.begin_segment(MIB, None);
        writer.push(partition, 0..1, Timestamp(0), batch.clone()).await.unwrap();
        let Contents { object, sections, .. } = writer.finish().await.unwrap();
        let source = Source::Segment { object, range: sections[0].range, crc: sections[0].crc };
        let extent = Extent { source, base_offset: 0, end_offset: 1, max_timestamp: Timestamp(0) };

        let downloading = rewriter.copy_or_download("merge", &[(partition, extent)]);
        let finished = async {
            while !downloading.is_finished() {
                sleep(Duration::from_millis(1)).await;
            }
        };
        timeout(Duration::from_secs(60), finished).await.unwrap();
        assert_eq!(downloading.await.unwrap().ready(&extent).unwrap(), batch);
    }
}
