//! Drops the index of what lies before a partition's start, and of purged topics. That frees their objects.
//!
//! It goes by the log starts in the checkpoint, which may be behind the ledger's. Otherwise a snapshot could hold a log
//! start together with an index that lacks the records after it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::history::History;
use super::patience::patiently;
use super::rewrite::Rewriter;
use super::scheduler::Scheduler;
use super::sets::{Lane, by_partition, rows_each};
use super::window::{self, Window};
use crate::io::metastore::Store;
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{Extent, IndexChange, IndexRow, Source};
use crate::pure::limits::{PARTITIONS_PER_SET, TRIM_WINDOW_BYTES};
use crate::pure::object::ByteRange;
use crate::pure::record;
use crate::services::journal::Journal;
use crate::services::read::ReadError;

pub const INTERVAL: Duration = Duration::from_secs(60);
const JOB: &str = "expiry";

pub struct Expiry<'a> {
    pub scheduler: &'a Scheduler,
    pub journal: &'a Journal,
    pub store: &'a Store,
    pub rewriter: &'a Rewriter<'a>,
}

type Cutoff = (PartitionId, Offset);

impl Expiry<'_> {
    pub async fn run(&self, lane: Lane) -> anyhow::Result<()> {
        let history = History::of(self.journal);
        let mut cutoffs = self.store.cutoffs().await?;
        cutoffs.retain(|(id, _)| lane.holds(*id));
        if cutoffs.is_empty() {
            return Ok(());
        }
        cutoffs.sort_unstable();
        self.journal.barrier().await?;
        for set in cutoffs.chunks(PARTITIONS_PER_SET) {
            match self.cut_off(set.to_vec(), history).await {
                Err(error) if !self.journal.is_connected() => return Err(error),
                Err(error) => self.scheduler.failed(JOB, error.context(format!("in partitions from {}", set[0].0))),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    /// A partition whose rows another job changes meanwhile, or that cannot be trimmed, keeps its cutoff for the next
    /// turn.
    async fn cut_off(&self, mut open: Vec<Cutoff>, history: History<'_>) -> anyhow::Result<()> {
        let mut done = Vec::new();
        while !open.is_empty() {
            let each = rows_each(open.len());
            let fronts = Vec::from_iter(open.iter().map(|&(id, cutoff)| (id, 0..cutoff)));
            let rows = self.store.rows(&fronts, each).await?;
            let rows = by_partition(&rows);
            let (mut change, mut rests, mut unfinished) = (IndexChange::default(), Vec::new(), BTreeSet::new());
            for &(id, cutoff) in &open {
                let front = rows.get(&id).copied().unwrap_or_default();
                if front.get(each - 1).is_some_and(|last| last.end_offset() < cutoff) {
                    unfinished.insert(id);
                }
                for row in front.iter().filter(|row| row.extents[0].base_offset < cutoff) {
                    match Vec::from_iter(row.extents.iter().filter(|extent| extent.end_offset > cutoff).copied()) {
                        extents if extents.is_empty() => change.removed.push(row.clone()),
                        extents => rests.push((row, IndexRow { extents, ..*row }, cutoff)),
                    }
                }
            }
            let mut failed = self.trim_all(&mut rests).await;
            for (row, rest, _) in rests.into_iter().filter(|(row, rest, _)| *row != rest) {
                change.removed.push(row.clone());
                change.added.push(rest);
            }
            failed.extend(self.rewriter.swap(JOB, change, history).await?);
            open.retain(|(id, _)| !failed.contains(id));
            done.extend(open.extract_if(.., |(id, _)| !unfinished.contains(id)));
        }
        patiently(|| async { Ok(self.store.clear_cutoffs(&done).await?) }).await
    }

    /// Takes each row, what is left of it, and its cutoff. Where the cutoff lies inside the first extent that is left,
    /// that loses its first batches. Gives the partitions where it cannot be read.
    async fn trim_all(&self, rests: &mut [(&IndexRow, IndexRow, Offset)]) -> BTreeSet<PartitionId> {
        let mut cut = Vec::new();
        for (place, (_, rest, cutoff)) in rests.iter().enumerate() {
            cut.extend((rest.extents[0].base_offset < *cutoff).then_some((place, rest.extents[0])));
        }
        let (places, extents): (Vec<usize>, Vec<Extent>) = cut.into_iter().unzip();
        let (mut failed, mut errors, mut next) = (BTreeSet::new(), BTreeSet::new(), 0);
        while next < extents.len() {
            let now = next..next + window::fitting(&extents[next..], TRIM_WINDOW_BYTES);
            next = now.end;
            let window = self.rewriter.download(JOB, &extents[now.clone()]).await;
            for &place in &places[now] {
                let (_, rest, cutoff) = &mut rests[place];
                match trim(&window, rest.extents[0], *cutoff) {
                    Ok(trimmed) => rest.extents[0] = trimmed,
                    Err(error) => {
                        failed.insert(rest.partition);
                        errors.insert(error.to_string());
                    }
                }
            }
        }
        errors.into_iter().for_each(|error| self.scheduler.failed(JOB, anyhow::Error::msg(error)));
        failed
    }
}

/// The extent without its batches that end by `cutoff`.
fn trim(window: &Window, extent: Extent, cutoff: Offset) -> Result<Extent, ReadError> {
    let batches = window.ready(&extent)?;
    let ends = record::read_offsets(&batches, extent.base_offset).map_err(|_| ReadError::damaged(&extent))?;
    let Some(dropped) = ends.iter().take_while(|end| end.next_offset <= cutoff).last() else { return Ok(extent) };
    let range = ByteRange::between(extent.range().start + dropped.byte, extent.range().end());
    let source = match extent.source {
        Source::Ingest { object, object_len, .. } => Source::Ingest { object, object_len, range },
        Source::Segment { object, .. } => {
            Source::Segment { object, range, crc: crc_fast::crc32_iscsi(&batches[dropped.byte as usize..]) }
        }
        Source::Marker(_) | Source::Inline { .. } => return Ok(extent),
    };
    Ok(Extent { source, base_offset: dropped.next_offset, ..extent })
}
