//! The index's unit: which offsets lie where.

use serde::{Deserialize, Serialize};

use super::Position;
use crate::pure::ids::{Marker, Offset, Timestamp};
use crate::pure::object::{ByteRange, ObjectId};
use crate::pure::record::MARKER_BYTES;

/// A run of one partition's batches. A partition's extents cover its offsets without a gap, and each has a batch that
/// ends where it does, so a consumer always gets past it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub source: Source,
    pub base_offset: Offset,
    /// The offset after its last record.
    pub end_offset: Offset,
    pub max_timestamp: Timestamp,
}

/// Where an extent's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    /// As producers sent them. Offsets are filled in on reading.
    Ingest {
        object: ObjectId,
        /// The size of all the object's batches.
        object_len: u32,
        range: ByteRange,
    },
    /// Ready to send. The batches carry their offsets, between which compaction may have left gaps.
    Segment {
        object: ObjectId,
        range: ByteRange,
        /// CRC-32C of the range.
        crc: u32,
    },
    /// Nowhere: the batch is built on reading, with the extent's last offset and its timestamp. An extent of more than
    /// one offset is a hole, which a jump left.
    Marker(Marker),
    /// One batch that came inside a journal entry, and is in the ledger's memory. No stored row has this source.
    Inline { entry: Position, place: u32, len: u32 },
}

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

    /// What its age counts from: its newest record, or the writing of its object if no record has a timestamp.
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
