//! Asking a chunk's owner for less than all of it.

use serde::{Deserialize, Serialize};

use crate::pure::format::v1::calls::Chunk;
use crate::pure::format::v1::objects::ByteRange;

/// The payload of `PeerCallKind::ChunkPart`. The answer is the bytes of `range` as they are in the bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChunkPart {
    pub chunk: Chunk,
    /// It counts from the object's start, and lies within the chunk.
    pub range: ByteRange,
}
