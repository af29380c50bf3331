//! Copies: topics whose records come from another cluster, at the offsets that they have there.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::pure::format::v1::entries::CreateTopic;
use crate::pure::format::v1::ids::{GroupId, Offset, PartitionId, Timestamp, TopicId};
use crate::pure::format::v1::objects::{ByteRange, ObjectId};

/// Creates a topic that takes no writes but those of its import, until it is promoted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreateCopy {
    pub topic: CreateTopic,
    pub import: String,
    pub source_id: Option<Uuid>,
}

/// Appends the batches of an ingest object to copies, and moves their bounds. The outcome says for each part whether it
/// was applied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitCopied {
    /// It is not in the bucket if no part has any runs.
    pub object: ObjectId,
    /// The size of all the object's batches.
    pub object_len: u32,
    pub parts: Vec<CopiedPart>,
}

/// What one fetch from the source brought for one partition.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopiedPart {
    pub partition: PartitionId,
    /// The part applies only if this is the copy's high watermark, so that two agents cannot copy a range twice.
    pub from: Offset,
    /// The offset of the first run. If it lies after `from`, the offsets between them become a hole.
    pub start: Offset,
    pub runs: Vec<CopiedRun>,
    /// The source's log start offset.
    pub log_start: Offset,
    /// The source's high watermark.
    pub source_end: Offset,
    /// That of the last batch that has been read from the source.
    pub leader_epoch: Option<i32>,
}

/// Batches that lie back to back, and whose ranges of offsets follow each other without a gap.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopiedRun {
    pub range: ByteRange,
    pub offsets: u32,
    pub max_timestamp: Timestamp,
}

/// Ends the copying of a partition, if its high watermark is `at`. The outcome says whether it did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HaltCopy {
    pub partition: PartitionId,
    pub at: Offset,
    pub halt: Halt,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Halt {
    pub reason: String,
    /// The source's log is no longer the one that was copied, so copying can never go on.
    pub is_final: bool,
}

/// Lets the copying of these partitions go on, unless their halts are final.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResumeCopies {
    pub partitions: Vec<PartitionId>,
}

/// Gives a group the offsets that it has on the source, each with its metadata, and creates the group if need be. It
/// changes nothing for a group with members, and leaves every offset that a client of this cluster has committed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopyOffsets {
    pub group: GroupId,
    pub offsets: Vec<(PartitionId, Offset, String)>,
}

/// Turns copies into ordinary topics. The outcome is how many of them were copies.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PromoteCopies {
    pub topics: Vec<TopicId>,
}

/// The row of a topic that an import created. It outlasts the promotion, so that the import knows the topic as its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportedTopic {
    pub import: String,
    /// The topic's id on the source. Kafka has had ids since 2.8.
    pub source_id: Option<Uuid>,
    pub is_promoted: bool,
}

/// The row of one partition of a copy.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CopyProgress {
    /// The source's high watermark as it was last seen. `None` until the source has answered for the partition.
    pub source_end: Option<Offset>,
    /// The leader epoch of the last batch read, by which a source that truncates its log is noticed.
    pub leader_epoch: Option<i32>,
    /// The size of all batches that were copied.
    pub bytes: u64,
    pub halted: Option<Halt>,
    /// Where a jump would have moved the high watermark. See `ledger/imports`.
    pub postponed_jump: Option<Offset>,
}
