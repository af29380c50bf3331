//! The index of the hot segments: where each batch lies, by partition and offset.
//!
//! It does not go by object, so a batch is still found after it has been spilled or merged into another object. It
//! holds batches only as they were committed, never what compaction has made of them.

use std::collections::{HashMap, VecDeque};

use super::files::{FileNumber, Place};
use super::{LogId, Placed, Ready};
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::record::BatchEnd;

/// What a partition costs beside its batches, with the map's spare room.
const PARTITION_OVERHEAD: usize = 128;

#[derive(Default)]
pub struct HotIndex {
    /// The ledger's count of reloads under which the batches were found.
    reloads: u64,
    /// In the order of their offsets, with gaps where this agent has neither written nor read.
    partitions: HashMap<PartitionId, VecDeque<Batch>>,
    /// The summed capacity of those queues.
    slots: usize,
}

#[derive(Clone, Copy)]
struct Batch {
    next_offset: Offset,
    place: Place,
}

impl HotIndex {
    pub const BATCH_BYTES: usize = size_of::<Batch>();

    pub fn memory(&self) -> usize {
        self.slots * Self::BATCH_BYTES + self.partitions.len() * PARTITION_OVERHEAD
    }

    /// Adds the batches that lie back to back at `place`.
    pub fn insert(&mut self, log: LogId, place: Place, ends: &[BatchEnd]) {
        if log.reloads < self.reloads {
            return;
        }
        if log.reloads > self.reloads {
            *self = HotIndex { reloads: log.reloads, ..HotIndex::default() };
        }
        let batches = self.partitions.entry(log.partition).or_default();
        self.slots -= batches.capacity();
        if batches.len() + ends.len() > batches.capacity() {
            // Doubling would leave up to half of the index's memory unused.
            batches.reserve_exact(ends.len() + batches.len() / 8);
        }
        let mut start = 0;
        for end in ends {
            let place = Place { file: place.file, start: place.start + start, len: end.byte - start };
            let batch = Batch { next_offset: end.next_offset, place };
            match batches.binary_search_by_key(&batch.next_offset, |batch| batch.next_offset) {
                Ok(known) => batches[known] = batch,
                Err(new) => batches.insert(new, batch),
            }
            start = end.byte;
        }
        self.slots += batches.capacity();
    }

    /// The places of the batches among the extent's offsets, if together they have the extent's size. Neighbours in a
    /// file share a place. If the extent lies in a segment, compaction may have changed it and left its size the same.
    pub fn find(&self, Placed { log, extent }: &Placed) -> Option<Vec<Ready<Place>>> {
        let batches = self.partitions.get(&log.partition).filter(|_| log.reloads == self.reloads)?;
        let [first, end] = [extent.base_offset, extent.end_offset]
            .map(|offset| batches.partition_point(|batch| batch.next_offset <= offset));
        let (mut runs, mut bytes) = (Vec::<(Place, Vec<BatchEnd>)>::new(), 0);
        for &Batch { next_offset, place } in batches.range(first..end.max(first)) {
            bytes += place.len as usize;
            if bytes > extent.len() {
                return None;
            }
            match runs.last_mut() {
                Some((run, ends)) if (run.file, run.start + run.len) == (place.file, place.start) => {
                    run.len += place.len;
                    ends.push(BatchEnd { byte: run.len, next_offset });
                }
                _ => runs.push((place, vec![BatchEnd { byte: place.len, next_offset }])),
            }
        }
        let is_whole = bytes == extent.len() && runs.last()?.1.last()?.next_offset == extent.end_offset;
        is_whole.then(|| runs.into_iter().map(|(bytes, ends)| Ready { bytes, ends: ends.into() }).collect())
    }

    /// Whether the batch that ends at `next_offset` is known.
    pub fn has_batch(&self, log: LogId, next_offset: Offset) -> bool {
        let batches = self.partitions.get(&log.partition).filter(|_| log.reloads == self.reloads);
        batches.is_some_and(|batches| batches.binary_search_by_key(&next_offset, |batch| batch.next_offset).is_ok())
    }

    /// Forgets the batches of dropped files. One that was written out of order stays until those before it go.
    pub fn forget_files_before(&mut self, oldest: FileNumber) {
        self.partitions.retain(|_, batches| {
            let gone = batches.iter().take_while(|batch| batch.place.file < oldest).count();
            batches.drain(..gone);
            if batches.capacity() > batches.len() + batches.len() / 4 {
                batches.shrink_to(batches.len() + batches.len() / 8);
            }
            !batches.is_empty()
        });
        self.slots = self.partitions.values().map(VecDeque::capacity).sum();
    }
}
