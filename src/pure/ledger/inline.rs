//! Batches that go through the journal and not through an object. The ledger keeps track of them until a checkpoint
//! has spilled them into one.

use std::collections::VecDeque;

use bytes::Bytes;

use super::{
    Attached, BatchOutcome, Command, CommitAttached, CommitInline, Entry, Extent, InlineBatch, Ledger, Position, Source,
};
use crate::pure::format::Apply;
use crate::pure::ids::{EntryNumber, Incarnation, PartitionId};
use crate::pure::object::{BatchSummary, ByteRange};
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

    /// Spilling goes by the summary's length, so that must be true whatever the entry claims.
    fn true_summary(&self) -> BatchSummary {
        BatchSummary { len: self.bytes.len() as u32, ..self.summary }
    }
}

impl CommitInline {
    /// Moves the batches' bytes to the end of an entry's attachment.
    pub fn attach_to(self, attachment: &mut Vec<u8>) -> CommitAttached {
        let start = attachment.len() as u32;
        self.batches.iter().for_each(|batch| attachment.extend_from_slice(&batch.bytes));
        CommitAttached { start, batches: self.batches.iter().map(|it| (it.partition, it.true_summary())).collect() }
    }
}

impl CommitAttached {
    /// Each batch's place in the attachment.
    pub fn ranges(&self) -> impl Iterator<Item = ByteRange> {
        self.batches.iter().scan(self.start, |start, (_, summary)| {
            let range = ByteRange { start: *start, len: summary.len };
            *start = range.end();
            Some(range)
        })
    }
}

impl Entry {
    /// The places of all the batches in its attachment.
    pub fn attached_ranges(&self) -> impl Iterator<Item = ByteRange> {
        let commits = self.commands.iter().filter_map(|dated| match &dated.command {
            Command::CommitAttached(commit) => Some(commit),
            _ => None,
        });
        commits.flat_map(CommitAttached::ranges)
    }
}

impl Apply<Ledger> for CommitInline {
    fn apply(self, ledger: &mut Ledger) -> Vec<BatchOutcome> {
        let commit = |batch: InlineBatch| {
            let (partition, summary) = (batch.partition, batch.true_summary());
            ledger.commit_inline(InlinedBatch { partition, summary, bytes: InlineBytes::Held(batch.bytes) })
        };
        self.batches.into_iter().map(commit).collect()
    }
}

impl Apply<Ledger> for CommitAttached {
    fn apply(self, ledger: &mut Ledger) -> Vec<BatchOutcome> {
        // A command does not know its entry's writer. `Ledger::locate_attachment` fills that in.
        let (entry, writer) = (ledger.position(), Incarnation(uuid::Uuid::nil()));
        let commit = |(&(partition, summary), range): (&(PartitionId, BatchSummary), ByteRange)| {
            let bytes = InlineBytes::Attached(Attached { entry, range, writer });
            ledger.commit_inline(InlinedBatch { partition, summary, bytes })
        };
        self.batches.iter().zip(self.ranges()).map(commit).collect()
    }
}

/// The batches that `Source::Inline` refers to, oldest first.
#[derive(Debug, Default)]
pub struct Inlined(VecDeque<EntryBatches>);

/// Those of one entry.
#[derive(Debug)]
struct EntryBatches {
    entry: Position,
    batches: Vec<InlinedBatch>,
    /// The running total of weights, before this entry and after it.
    weights: std::ops::Range<usize>,
}

#[derive(Clone, Debug)]
pub struct InlinedBatch {
    pub partition: PartitionId,
    pub summary: BatchSummary,
    pub bytes: InlineBytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InlineBytes {
    /// They came with the entry.
    Held(Bytes),
    Attached(Attached),
}

impl InlineBytes {
    pub fn attached(&self) -> Option<Attached> {
        match self {
            InlineBytes::Held(_) => None,
            InlineBytes::Attached(attached) => Some(*attached),
        }
    }
}

impl Inlined {
    pub fn get(&self, entry: Position, place: u32) -> Option<&InlinedBatch> {
        let held = self.0.get(self.0.partition_point(|held| held.entry.number < entry.number));
        held.filter(|held| held.entry == entry)?.batches.get(place as usize)
    }

    /// Whether any of them is of `entry` or of an earlier one.
    pub fn has_any_through(&self, entry: EntryNumber) -> bool {
        self.0.front().is_some_and(|oldest| oldest.entry.number <= entry)
    }

    /// Attached batches count in full, although their bytes are elsewhere.
    pub fn weight(&self) -> usize {
        self.0.front().zip(self.0.back()).map_or(0, |(first, last)| last.weights.end - first.weights.start)
    }

    fn add(&mut self, entry: Position, batch: InlinedBatch) -> Source {
        let total = self.0.back().map_or(0, |last| last.weights.end);
        let begun = self.0.pop_back_if(|last| last.entry == entry);
        let mut held = begun.unwrap_or(EntryBatches { entry, batches: Vec::new(), weights: total..total });
        let source = Source::Inline { entry, place: held.batches.len() as u32, len: batch.summary.len };
        held.weights.end += InlineBatch::weight(batch.summary.len as usize);
        held.batches.reserve_exact(held.batches.is_empty().into());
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

    /// Notes where the attached batches of the entry just applied can be had: from its writer, or from `attachment`
    /// if that came with the entry. No outcome depends on this.
    pub fn locate_attachment(&mut self, writer: Incarnation, attachment: &Bytes) {
        let last = self.inlined.0.back_mut().filter(|last| last.entry == self.header.position);
        for batch in last.into_iter().flat_map(|last| &mut last.batches) {
            if let InlineBytes::Attached(attached) = batch.bytes {
                batch.bytes = match attachment.get(attached.range.start as usize..attached.range.end() as usize) {
                    Some(bytes) => InlineBytes::Held(attachment.slice_ref(bytes)),
                    None => InlineBytes::Attached(Attached { writer, ..attached }),
                };
            }
        }
    }

    fn commit_inline(&mut self, batch: InlinedBatch) -> BatchOutcome {
        let InlinedBatch { partition, summary, .. } = batch;
        // A batch that is refused has passed through the database too, and counts against the budget.
        let source = self.inlined.add(self.header.position, batch);
        let base_offset = match self.append_batch(partition, &summary) {
            Ok(base_offset) => base_offset,
            Err(outcome) => return outcome,
        };
        let end_offset = base_offset.saturating_add(summary.records.into());
        self.index(partition, &[Extent { source, base_offset, end_offset, max_timestamp: summary.max_timestamp }]);
        BatchOutcome::Appended { base_offset }
    }
}
