//! Batches that travel inside the journal. The ledger holds them until a checkpoint has spilled them into an object.

use std::collections::VecDeque;

use super::{BatchOutcome, CommitInline, Extent, InlineBatch, Ledger, Position, Source};
use crate::pure::format::Apply;
use crate::pure::ids::{EntryNumber, PartitionId, Timestamp};
use crate::pure::record::ValidBatch;

/// What a batch takes in memory beside its bytes.
const BATCH_OVERHEAD: usize = 256;

impl InlineBatch {
    pub fn of(partition: PartitionId, batch: &ValidBatch) -> InlineBatch {
        let pieces: Vec<&[u8]> = batch.pieces().map(AsRef::as_ref).collect();
        InlineBatch { partition, summary: batch.into(), bytes: pieces.concat().into() }
    }

    /// What a batch of `len` bytes counts as, so that tiny ones cannot fill memory.
    pub fn weight(len: usize) -> usize {
        len + BATCH_OVERHEAD
    }
}

impl Apply<Ledger> for CommitInline {
    fn apply(self, ledger: &mut Ledger) -> Vec<BatchOutcome> {
        self.batches.into_iter().map(|batch| ledger.commit_inline(batch)).collect()
    }
}

/// The batches that `Source::Inline` refers to, oldest first.
#[derive(Debug, Default)]
pub struct Inlined(VecDeque<EntryBatches>);

/// Those of one entry.
#[derive(Debug)]
struct EntryBatches {
    entry: Position,
    time: Timestamp,
    batches: Vec<InlineBatch>,
    /// The running total of weights, before this entry and after it.
    weights: std::ops::Range<usize>,
}

impl Inlined {
    pub fn get(&self, entry: Position, place: u32) -> Option<&InlineBatch> {
        let held = self.0.get(self.0.partition_point(|held| held.entry.number < entry.number));
        held.filter(|held| held.entry == entry)?.batches.get(place as usize)
    }

    pub fn weight(&self) -> usize {
        self.weight_from(0)
    }

    pub fn weight_after(&self, time: Timestamp) -> usize {
        self.weight_from(self.0.partition_point(|held| held.time <= time))
    }

    fn weight_from(&self, index: usize) -> usize {
        self.0.get(index).zip(self.0.back()).map_or(0, |(first, last)| last.weights.end - first.weights.start)
    }

    fn add(&mut self, entry: Position, time: Timestamp, batch: InlineBatch) -> Source {
        let total = self.0.back().map_or(0, |last| last.weights.end);
        let begun = self.0.pop_back_if(|last| last.entry == entry);
        let mut held = begun.unwrap_or(EntryBatches { entry, time, batches: Vec::new(), weights: total..total });
        let source = Source::Inline { entry, place: held.batches.len() as u32, len: batch.summary.len };
        held.weights.end += InlineBatch::weight(batch.bytes.len());
        held.batches.push(batch);
        self.0.push_back(held);
        source
    }

    pub(super) fn release_through(&mut self, entry: EntryNumber) {
        self.0.drain(..self.0.partition_point(|held| held.entry.number <= entry));
    }
}

impl Ledger {
    pub fn inlined(&self) -> &Inlined {
        &self.inlined
    }

    fn commit_inline(&mut self, mut batch: InlineBatch) -> BatchOutcome {
        // Spilling goes by this length, so it must be true whatever the entry claims.
        batch.summary.len = batch.bytes.len() as u32;
        let InlineBatch { partition, summary, .. } = batch;
        // One that is refused has passed through the database too, and counts against the budget.
        let source = self.inlined.add(self.header.position, self.header.time, batch);
        let base_offset = match self.append_batch(partition, &summary) {
            Ok(base_offset) => base_offset,
            Err(outcome) => return outcome,
        };
        let end_offset = base_offset.saturating_add(summary.records.into());
        self.index(partition, &[Extent { source, base_offset, end_offset, max_timestamp: summary.max_timestamp }]);
        BatchOutcome::Appended { base_offset }
    }
}
