//! The catalog of Iceberg tables: for each topic that has one, its current metadata and the offsets that this covers.

use serde::{Deserialize, Serialize};

use crate::pure::format::v1::ids::{Offset, Timestamp, TopicId};

/// Replaces a table's state and moves the offsets that it covers, both or neither. The outcome says whether it did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitIceberg {
    pub topic: TopicId,
    /// The stamp of the row that this builds on. `None` creates the row.
    pub expected: Option<u64>,
    /// Random, so that a commit which the database lost is not mistaken for the one that took its place.
    pub stamp: u64,
    /// The last jump before the records were read. After another, they may be of a history that is lost.
    pub jumped: Option<Timestamp>,
    pub state: IcebergState,
    /// The partitions that have moved, each with the first offset that the table lacks.
    pub covered: Vec<(i32, Offset)>,
}

/// Empties a topic's table. The outcome says whether it had one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DropIceberg {
    pub topic: TopicId,
}

/// Gives tables a new baseline. Each comes with the version of its last baseline, if all files that were unused then
/// are gone. The row of a deleted topic goes once that is its last version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetIcebergBaselines {
    /// The bucket's generation.
    pub generation: u32,
    pub tables: Vec<(TopicId, Option<u64>)>,
}

/// The row of a topic's table. It outlasts the topic, until the table's files are deleted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IcebergTable {
    /// The key that all its files lie below.
    pub folder: String,
    pub created_at: Timestamp,
    /// Counts its commits. Each file is named for the version that it was written for.
    pub version: u64,
    pub stamp: u64,
    pub state: IcebergState,
    /// By partition, the first offset that the table lacks. Those beyond the end of the list are 0.
    pub covered: Vec<Offset>,
    pub baseline: Option<Baseline>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IcebergState {
    /// `None` until the first append, and after a drop.
    pub accepted: Option<IcebergHead>,
    /// The table of records that could not be converted. `None` until there is one.
    pub rejected: Option<IcebergHead>,
    pub last_rejection: Option<String>,
    /// Offsets that left the topic before the table had them.
    pub missed: u64,
    /// Why terms of the partitioning have no effect.
    pub notices: Vec<String>,
    /// When the last append, and the last tidying, began.
    pub appended_at: Timestamp,
    pub tidied_at: Timestamp,
    /// The last moment at which the table is known to have lacked nothing, or to have been off.
    pub caught_up_at: Timestamp,
    /// The last append left records for the next.
    pub is_behind: bool,
    /// How much tidying there is to do, in appends.
    pub untidiness: u32,
}

/// One Iceberg table's current metadata file, and the totals of its current snapshot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IcebergHead {
    pub key: String,
    pub rows: u64,
    pub files: u64,
    pub bytes: u64,
}

/// A table as it was at some moment. A file that was written for this version or an earlier one, and that these heads
/// do not lead to, has been unused since then, and no later commit can use it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub time: Timestamp,
    pub generation: u32,
    pub version: u64,
    /// The keys of the metadata files.
    pub heads: Vec<String>,
}
