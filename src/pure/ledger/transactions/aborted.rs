//! Aborted transactions, which consumers must be told of so that they can leave their records out.

use std::collections::VecDeque;
use std::ops::Range;

use crate::pure::ids::{EntryNumber, Offset, ProducerId};

/// The stretch of one partition in which a producer's transactional records are void.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aborted {
    pub producer: ProducerId,
    pub first_offset: Offset,
    pub marker_offset: Offset,
    /// The last stable offset just after this abort. Every transaction with a later marker began at or after it. So a
    /// search for the aborts that overlap a fetch can stop once this value reaches the end of the fetched range.
    pub stable_after: Offset,
}

impl Aborted {
    pub fn overlaps(&self, offsets: &Range<Offset>) -> bool {
        self.marker_offset >= offsets.start && self.first_offset < offsets.end
    }
}

/// One partition's aborted transactions, in the order of their markers.
#[derive(Debug, Default)]
pub struct Aborts {
    pub last_marker: Option<Offset>,
    /// The aborts whose markers are among the extents in memory, each with the entry that added it. Older aborts are
    /// only in the checkpoint.
    recent: VecDeque<(EntryNumber, Aborted)>,
}

impl Aborts {
    /// The state of a partition that was just loaded: all its aborts are in the checkpoint, and none is in memory.
    pub(in crate::pure::ledger) fn up_to(last_marker: Option<Offset>) -> Aborts {
        Aborts { last_marker, recent: VecDeque::new() }
    }

    /// The aborts in memory whose markers lie at or after `offset`.
    pub fn recent(&self, offset: Offset) -> impl Iterator<Item = &Aborted> {
        let first = self.recent.partition_point(|(_, aborted)| aborted.marker_offset < offset);
        self.recent.range(first..).map(|(_, aborted)| aborted)
    }

    pub(super) fn note(&mut self, entry: EntryNumber, aborted: Aborted) {
        self.last_marker = Some(aborted.marker_offset);
        self.recent.push_back((entry, aborted));
    }

    pub(in crate::pure::ledger) fn added_after(&self, entry: EntryNumber) -> impl Iterator<Item = Aborted> {
        self.recent.iter().filter(move |(added, _)| *added > entry).map(|(_, aborted)| *aborted)
    }

    pub(in crate::pure::ledger) fn release_through(&mut self, entry: EntryNumber) {
        self.recent.retain(|(added, _)| *added > entry);
        self.recent.shrink_to_fit();
    }
}
