//! The index's unit: which offsets lie where.

use super::{Extent, Source};
use crate::pure::ids::{Offset, Timestamp};
use crate::pure::object::{ByteRange, ObjectId};
use crate::pure::record::MARKER_BYTES;

impl Extent {
    /// The object that holds its bytes, if one does.
    pub fn object(&self) -> Option<ObjectId> {
        match self.source {
            Source::Ingest { object, .. } | Source::Segment { object, .. } => Some(object),
            Source::Marker(_) | Source::Inline { .. } => None,
        }
    }

    /// Its place in that object.
    pub fn range(&self) -> ByteRange {
        match self.source {
            Source::Ingest { range, .. } | Source::Segment { range, .. } => range,
            Source::Marker(_) => ByteRange { start: 0, len: MARKER_BYTES },
            Source::Inline { len, .. } => ByteRange { start: 0, len },
        }
    }

    /// The size of its batches.
    pub fn len(&self) -> usize {
        self.range().len as usize
    }

    /// The time that retention goes by: the newest record's timestamp, or the object's creation if no record has one.
    pub fn time(&self) -> Timestamp {
        self.object().filter(|_| self.max_timestamp.0 < 0).map_or(self.max_timestamp, |object| object.created)
    }

    /// About how many of its bytes lie at or after `offset`, supposing records of one size.
    pub fn bytes_from(&self, offset: Offset) -> usize {
        let all = self.end_offset.abs_diff(self.base_offset).max(1);
        let wanted = self.end_offset.saturating_sub(offset).max(0).unsigned_abs().min(all);
        (self.len() as u128 * u128::from(wanted)).div_ceil(u128::from(all)) as usize
    }
}
