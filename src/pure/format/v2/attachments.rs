//! Inline batches whose bytes lie beside their journal entry, in its attachment. Every agent reads every entry, but
//! only an agent with a reader gets these bytes.
//!
//! Where an entry and its attachment are kept as one value, as in a backup, the attachment follows the entry.

use serde::{Deserialize, Serialize};

use crate::pure::format::v1::ids::{Incarnation, PartitionId, Position};
use crate::pure::format::v1::objects::{BatchSummary, ByteRange};

/// Does what `CommitInline` does. The batches lie back to back in the attachment, from byte `start`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitAttached {
    pub start: u32,
    pub batches: Vec<(PartitionId, BatchSummary)>,
}

/// Where one such batch is. A peer call is a list of these, and its answer is their bytes, back to back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attached {
    pub entry: Position,
    pub range: ByteRange,
    /// The agent that appended the entry, and so may still have the batch in memory.
    pub writer: Incarnation,
}
