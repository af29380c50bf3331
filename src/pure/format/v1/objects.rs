//! Objects' names and footers, and the extents by which the index refers to them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::ids::{Marker, Offset, PartitionId, Position, Sequenced, Timestamp, TransactionVersion};

/// Counts how often the cluster was restored from a backup. Agents of an earlier generation must stop. It has nothing
/// to do with a consumer group's generation.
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

/// What an ingest object holds. It is stored as the object's footer, and also sent to the journal in a `Commit`.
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
    /// CRC-32C of the range. A batch's own CRC does not cover its base offset, so it would miss damage there.
    pub crc: u32,
}

/// A run of one partition's batches. A partition's extents cover its offsets without a gap. The last batch of an extent
/// always ends at `end_offset`, even after compaction. Otherwise a consumer that had read the last batch would fetch
/// the same extent for ever.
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
    /// In an ingest object, as producers sent the batches. Offsets are filled in on reading.
    Ingest {
        object: ObjectId,
        /// The size of all the object's batches.
        object_len: u32,
        range: ByteRange,
    },
    /// In a segment, ready to send. The batches carry their offsets, between which compaction may have left gaps.
    Segment {
        object: ObjectId,
        range: ByteRange,
        /// CRC-32C of the range.
        crc: u32,
    },
    /// A transaction marker, which is stored in no object. Its batch is built on reading, at the extent's last offset
    /// and with the extent's timestamp. If the extent covers more than one offset, it is a hole that a jump left.
    Marker(Marker),
    /// One batch that came inside a journal entry, and is in the ledger's memory. No stored row has this source.
    Inline { entry: Position, place: u32, len: u32 },
}
