//! The segment: batches that are ready to send, by partition and offset, and a footer that describes them.
//!
//! ```text
//! batches | format version (2) | contents | footer length (4) | footer CRC-32C (4) | "VRGS"
//! ```

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use crc_fast::{CrcAlgorithm, Digest};

use super::{ByteRange, Contents, ObjectId, Section, footer};
use crate::pure::ids::{Offset, PartitionId, Timestamp, millis};
use crate::pure::limits::EXTENT_BYTES;

const MAGIC: &[u8; 4] = b"VRGS";

/// Builds a segment's footer while the segment's batches are written.
pub struct SegmentLayout {
    pub contents: Contents,
    /// Time is cut into periods of this length, and a batch from a later period starts a new section. Retention drops a
    /// section only when its newest record has expired, so mixing periods would keep old records for too long.
    grain: Option<Duration>,
    last_section: Digest,
}

impl SegmentLayout {
    pub fn new(object: ObjectId, grain: Option<Duration>) -> SegmentLayout {
        let contents = Contents { object, len: 0, sections: Vec::new() };
        SegmentLayout { contents, grain, last_section: Digest::new(CrcAlgorithm::Crc32Iscsi) }
    }

    /// Records the next batches, which cover `offsets`. Returns false if the segment would exceed 4 GiB.
    pub fn push(&mut self, partition: PartitionId, offsets: Range<Offset>, time: Timestamp, batches: &[u8]) -> bool {
        let Contents { len, sections, .. } = &mut self.contents;
        let Ok(end) = u32::try_from(*len as usize + batches.len()) else { return false };
        let period = |time: Timestamp| self.grain.and_then(|grain| time.0.checked_div(millis(grain)));
        let is_continued = |last: &Section| {
            (last.partition, last.offsets.end) == (partition, offsets.start)
                && (end - last.range.start) as usize <= EXTENT_BYTES
                && period(time) <= period(last.max_timestamp)
        };
        let (base_offset, start, max_timestamp) = match sections.pop_if(|last| is_continued(last)) {
            Some(last) => (last.offsets.start, last.range.start, last.max_timestamp.max(time)),
            None => {
                self.last_section.reset();
                (offsets.start, *len, time)
            }
        };
        self.last_section.update(batches);
        let (range, crc) = (ByteRange::between(start, end), self.last_section.finalize() as u32);
        sections.push(Section { partition, offsets: base_offset..offsets.end, max_timestamp, range, crc });
        *len = end;
        true
    }

    pub fn footer(&self) -> Bytes {
        footer(&self.contents, MAGIC)
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;
    use crate::pure::format;
    use crate::pure::ids::TopicId;

    #[test]
    fn sections_join_what_follows_on_up_to_a_size() {
        let mut layout = SegmentLayout::new(ObjectId::segment(0, Timestamp(1), 2), None);
        let third = vec![7; EXTENT_BYTES / 3];
        for (index, offsets, time) in [(0, 0..2, 5), (0, 2..3, 4), (0, 4..5, 1), (1, 5..6, 1), (1, 6..7, 2)] {
            assert!(layout.push(PartitionId { topic: TopicId(Uuid::max()), index }, offsets, Timestamp(time), &third));
        }
        let last = layout.contents.sections[2].partition;
        assert!(layout.push(last, 7..8, Timestamp(3), &third) && layout.push(last, 8..9, Timestamp(0), &third));

        let shape = |it: &Section| (it.offsets.clone(), it.max_timestamp.0, it.range.start as usize / third.len());
        let sections = &layout.contents.sections;
        assert_eq!(
            Vec::from_iter(sections.iter().map(shape)),
            [(0..3, 5, 0), (4..5, 1, 2), (5..8, 3, 3), (8..9, 0, 6)]
        );
        assert_eq!(sections[2].crc, crc_fast::crc32_iscsi(&third.repeat(3)));

        let footer = layout.footer();
        let (contents, trailer) = footer.split_last_chunk::<12>().unwrap();
        assert_eq!((format::decode_versioned(contents), &trailer[8..]), (Ok(layout.contents), &b"VRGS"[..]));
    }

    #[test]
    fn a_section_takes_in_nothing_that_would_keep_it_much_longer() {
        let mut layout = SegmentLayout::new(ObjectId::segment(0, Timestamp(1), 2), Some(Duration::from_millis(10)));
        let partition = PartitionId { topic: TopicId(Uuid::max()), index: 0 };
        for (offset, time) in (0..).zip([11, 19, 20, 3, 29, 30]) {
            assert!(layout.push(partition, offset..offset + 1, Timestamp(time), b"x"));
        }
        assert_eq!(Vec::from_iter(layout.contents.sections.into_iter().map(|it| it.offsets)), [0..2, 2..5, 5..6]);
    }
}
