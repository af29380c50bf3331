//! What compaction must know of transactions: which records are void, and which markers are still needed.

use std::collections::{BTreeMap, HashSet};

use crate::pure::ids::{Offset, ProducerId};
use crate::pure::ledger::Aborted;

#[derive(Default)]
pub struct Transactions {
    /// The first offset of each aborted transaction near the batches at hand, by its producer and marker.
    aborted: BTreeMap<(ProducerId, Offset), Offset>,
    /// The producers that have had a record kept since their last marker.
    with_records: HashSet<ProducerId>,
    cleaned_until: Offset,
    /// Cleaning went back to repeat a part. `with_records` may then be incomplete, so all further markers are kept.
    has_lost_track: bool,
}

impl Transactions {
    pub fn set_aborted(&mut self, aborted: &[Aborted]) {
        self.aborted = aborted.iter().map(|it| ((it.producer, it.marker_offset), it.first_offset)).collect();
    }

    /// Whether the producer's batch or marker at `offset` belongs to a transaction whose records are void.
    pub fn is_aborted(&self, producer: ProducerId, offset: Offset) -> bool {
        let next = self.aborted.range((producer, offset)..=(producer, Offset::MAX)).next();
        next.is_some_and(|(_, first_offset)| *first_offset <= offset)
    }

    /// Notes that cleaning has come to the batch at `offset`.
    pub fn reach(&mut self, offset: Offset) {
        self.has_lost_track |= offset < self.cleaned_until;
        self.cleaned_until = offset + 1;
    }

    pub fn keep_records_of(&mut self, producer: ProducerId) {
        self.with_records.insert(producer);
    }

    /// Notes that cleaning has passed a marker, and says whether it must stay. A commit marker stays while a record of
    /// its transaction does. An abort marker always stays: fetches still name its transaction as aborted, so without
    /// the marker consumers would drop everything that the producer wrote later.
    pub fn needs_marker(&mut self, producer: ProducerId, offset: Offset) -> bool {
        self.with_records.remove(&producer) || self.is_aborted(producer, offset) || self.has_lost_track
    }
}
