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
    /// No transaction with a later marker began before this, which is how a search by overlap knows when to stop.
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
    /// Those whose markers are among the extents in memory, with the entry that added each. The checkpoint has the rest.
    recent: VecDeque<(EntryNumber, Aborted)>,
}

impl Aborts {
    /// Those of a partition that was just loaded, which are all in the checkpoint.
    pub(in crate::pure::ledger) fn up_to(last_marker: Option<Offset>) -> Aborts {
        Aborts { last_marker, recent: VecDeque::new() }
    }

    /// Those in memory whose markers lie at or after `offset`.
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
