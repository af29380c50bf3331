//! A jump whose holes are no larger than they need to be, and that remembers where they are.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::pure::format::v1::ids::{Offset, PartitionId, Timestamp};

/// Like `Jump`, but the proposer says how far offsets move.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JumpV2 {
    pub lost_until: Timestamp,
    /// The high watermarks that partitions are known to have reached in the lost history.
    pub reached: Vec<(PartitionId, Offset)>,
    /// How many offsets each partition skips beyond that.
    pub gap: Offset,
}

/// The row of a partition's holes, in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Holes(pub Vec<Range<Offset>>);
