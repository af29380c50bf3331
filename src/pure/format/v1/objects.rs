//! Objects' names and footers, and the extents by which the index refers to them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::ids::{Marker, Offset, PartitionId, Position, Sequenced, Timestamp, TransactionVersion};

/// Counts a bucket's owners: a restored cluster takes the next one.
pub type Generation = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ObjectKind {
    Ingest,
    Segment,
}

/// Names an object. The creation time lets a sweep tell an orphan from an object that may yet be committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    pub kind: ObjectKind,
    pub generation: Generation,
    pub created: Timestamp,
    /// Random, which makes keys unique and spreads them over prefixes.
    #[serde(with = "postcard::fixint::le")]
    pub nonce: u64,
}

/// A stretch of an object's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ByteRange {
    pub start: u32,
    pub len: u32,
}

/// What an object holds. It is the object's footer, and also what the journal is told.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub object: ObjectId,
    /// The size of all batches: the object without its footer.
    pub len: u32,
    pub runs: Vec<Run>,
}

/// Batches of one partition that lie back to back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub partition: PartitionId,
    pub start: u32,
    pub batches: Vec<BatchSummary>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchSummary {
    pub len: u32,
    pub records: u32,
    pub max_timestamp: Timestamp,
    pub sequenced: Option<Sequenced>,
    pub transactional: Option<TransactionVersion>,
}

/// What a segment holds. It is the segment's footer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    pub object: ObjectId,
    /// The size of all batches: the object without its footer.
    pub len: u32,
    pub sections: Vec<Section>,
}

/// About a mebibyte of one partition's batches. Sections are the sparse index by offset and time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    pub partition: PartitionId,
    pub offsets: Range<Offset>,
    pub max_timestamp: Timestamp,
    pub range: ByteRange,
    /// CRC-32C of the range. A batch's own leaves out its offset.
    pub crc: u32,
}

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
