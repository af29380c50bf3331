//! What adopted objects hold beside the extents that the index refers to.

use serde::{Deserialize, Serialize};

use crate::pure::format::v1::ids::{Offset, PartitionId};
use crate::pure::format::v1::objects::ObjectId;

/// The small extents in the objects that one checkpoint adopted. Merging moves them to segments, and the objects go on
/// holding copies of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Copies {
    /// Oldest first.
    pub objects: Vec<Holder>,
    /// For each partition, the first offset that has a copy.
    pub starts: Vec<(PartitionId, Offset)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub object: ObjectId,
    /// The size of all its batches.
    pub len: u32,
    /// How much of that is copies.
    pub copied: u32,
}
