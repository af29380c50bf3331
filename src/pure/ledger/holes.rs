//! Holes: the offsets that a jump skipped. They hold no records, so counts and lag leave them out.

use std::ops::Range;

use super::Ledger;
use super::table::{ROW_BYTES, Row};
use crate::pure::format::v2::holes::Holes;
use crate::pure::ids::{Offset, PartitionId};

impl Row for Holes {
    type Key = PartitionId;

    fn bytes(&self, _: &PartitionId) -> usize {
        ROW_BYTES + size_of_val(&self.0[..])
    }
}

impl Ledger {
    /// How many of a partition's `offsets` are in no hole.
    pub fn count_records(&self, id: PartitionId, offsets: Range<Offset>) -> u64 {
        let length = |start: Offset, end: Offset| end.max(start).abs_diff(start);
        let skipped =
            self.holes(id).iter().map(|hole| length(hole.start.max(offsets.start), hole.end.min(offsets.end)));
        skipped.fold(length(offsets.start, offsets.end), u64::saturating_sub)
    }

    /// The offset that lies so many records before `end`.
    pub fn offset_before(&self, id: PartitionId, end: Offset, records: u64) -> Offset {
        let mut offset = end.saturating_sub_unsigned(records);
        for hole in self.holes(id).iter().rev().filter(|hole| hole.end <= end) {
            if offset < hole.end {
                offset = offset.saturating_sub_unsigned(hole.end.abs_diff(hole.start));
            }
        }
        offset
    }

    fn holes(&self, id: PartitionId) -> &[Range<Offset>] {
        self.tables.holes.get(&id).map_or(&[], |holes| &holes.0)
    }

    /// Also forgets the partition's holes that retention has passed.
    pub(super) fn note_hole(&mut self, id: PartitionId, hole: Range<Offset>) {
        let log_start = self.kept_partition(id).map_or(0, |partition| partition.log_start_offset);
        self.tables.holes.upsert(id, |Holes(holes)| {
            holes.retain(|old| old.end > log_start);
            holes.push(hole);
        });
    }
}
