//! Which rows take the place of others once some of their extents have been written to segments. Pure.

use std::collections::BTreeMap;

use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{Extent, IndexChange, IndexRow, Source, Stage};
use crate::pure::limits::SEGMENT_ROW_EXTENTS;
use crate::pure::object::{Contents, Section};

/// The change that points the index at new segments, each of which comes with the stage for its rows. Consecutive
/// sections must together cover whole extents of `rows`. Those extents are replaced, and the others stay.
pub fn replace(rows: &[IndexRow], segments: &[(Contents, Option<Stage>)]) -> IndexChange {
    let mut change = IndexChange::default();
    let mut written: BTreeMap<(PartitionId, Offset), Offset> = BTreeMap::new();
    for (Contents { object, len, sections }, stage) in segments {
        change.segments.push((*object, *len));
        let extent = |section: &Section| Extent {
            source: Source::Segment { object: *object, range: section.range, crc: section.crc },
            base_offset: section.offsets.start,
            end_offset: section.offsets.end,
            max_timestamp: section.max_timestamp,
        };
        let runs = sections.chunk_by(|a, b| (a.partition, a.offsets.end) == (b.partition, b.offsets.start));
        // Whole runs, since a section ends inside an extent if compaction removed that extent's last batches.
        let span = |run: &[Section]| ((run[0].partition, run[0].offsets.start), run[run.len() - 1].offsets.end);
        written.extend(runs.clone().map(span));
        change.added.extend(runs.flat_map(|run| run.chunks(SEGMENT_ROW_EXTENTS)).map(|run| IndexRow {
            partition: run[0].partition,
            extents: run.iter().map(extent).collect(),
            stage: *stage,
        }));
    }
    for row in rows {
        let is_written = |extent: &Extent| {
            let before = written.range((row.partition, Offset::MIN)..=(row.partition, extent.base_offset)).next_back();
            before.is_some_and(|(_, end)| extent.end_offset <= *end)
        };
        if row.extents.iter().any(is_written) {
            let rests = row.extents.split(is_written).filter(|rest| !rest.is_empty());
            change.added.extend(rests.map(|rest| IndexRow { extents: rest.to_vec(), ..*row }));
            change.removed.push(row.clone());
        }
    }
    change
}

/// Whether the change would index more offsets of some partition than it removes, and so some of them twice.
pub fn overlaps(change: &IndexChange) -> bool {
    let mut gained: BTreeMap<PartitionId, Offset> = BTreeMap::new();
    for (rows, sign) in [(&change.added, 1), (&change.removed, -1)] {
        for row in rows {
            *gained.entry(row.partition).or_default() += sign * (row.end_offset() - row.extents[0].base_offset);
        }
    }
    gained.values().any(|offsets| *offsets > 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::ids::{Timestamp, TopicId};
    use crate::pure::object::{ByteRange, ObjectId};

    /// A segment with a section between each two of `bounds`.
    fn segment(bounds: &[Offset]) -> (Contents, Option<Stage>) {
        let section = |pair: &[Offset]| Section {
            partition: PartitionId { topic: TopicId(uuid::Uuid::nil()), index: 0 },
            offsets: pair[0]..pair[1],
            max_timestamp: Timestamp(0),
            range: ByteRange::between(0, 1),
            crc: 0,
        };
        let sections = bounds.windows(2).map(section).collect();
        (Contents { object: ObjectId::segment(0, Timestamp(0), 0), len: 1, sections }, None)
    }

    #[test]
    fn an_extent_that_two_sections_share_is_replaced() {
        let rows = replace(&[], &[segment(&[0, 10]), segment(&[10, 20]), segment(&[20, 30, 40])]).added;
        let mut change = replace(&rows, &[segment(&[0, 15, 30])]);
        let spans = change.added.iter().map(|row| (row.extents[0].base_offset, row.end_offset()));
        assert_eq!(Vec::from_iter(spans), [(0, 30), (30, 40)]);
        assert_eq!(change.removed, rows);
        assert!(!overlaps(&change));
        change.removed.remove(1);
        assert!(overlaps(&change));
    }
}
