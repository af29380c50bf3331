//! The values of a checkpoint's rows.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::ids::{
    EntryNumber, GroupId, Incarnation, Offset, PartitionId, Position, ProducerEpoch, ProducerId, SchemaId,
    SchemaVersion, Timestamp, TransactionResult,
};

/// The ledger's header under format 1. See `v2::header::Header`, which replaces it, for the meaning of the fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub position: Position,
    pub time: Timestamp,
    pub hash: u64,
    pub parameters: Parameters,
    pub topics_changed: EntryNumber,
    pub next_producer_id: ProducerId,
    pub forgotten_producer: Option<ProducerId>,
    pub new_producers: NewProducers,
    pub jumped: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameters {
    pub max_object_age: Duration,
    pub max_partitions: usize,
    pub max_producer_states: usize,
    pub max_group_bytes: usize,
    pub max_transaction_bytes: usize,
}

/// How many producer states were added in one second of the ledger's time. They are counted only while the ledger holds
/// at least half of `max_producer_states`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewProducers {
    pub second: i64,
    pub count: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Writer {
    pub counter: u64,
    pub last_seen: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct TopicRow {
    pub name: String,
    pub partitions: usize,
    pub forgotten_producer: Option<ProducerId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartitionRow {
    pub log_start_offset: Offset,
    pub high_watermark: Offset,
    pub bytes: u64,
    pub revision: Revision,
    pub forgotten_producer: Option<ProducerId>,
    pub last_abort_marker: Option<Offset>,
}

/// How often upkeep has rewritten a partition's index, and what that did to the partition's size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Revision {
    /// Rises with every rewrite.
    pub number: i64,
    /// The bytes that all rewrites so far have removed. It is a running total and not a difference, so the partition's
    /// size stays right if an announcement is repeated, late or skipped.
    pub shed: i64,
}

/// What one producer last wrote to one partition.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProducerState {
    pub epoch: i16,
    pub next_sequence: i32,
    /// The largest timestamp in its last batch.
    pub last_timestamp: Timestamp,
    pub last_write: Timestamp,
    pub batches: VecDeque<Written>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Written {
    pub first_sequence: i32,
    pub records: u32,
    pub base_offset: Offset,
    pub max_timestamp: Timestamp,
}

pub type Fields = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Document {
    pub version: DocumentVersion,
    pub fields: Fields,
}

/// Identifies one write of a document. It changes with every write, even between two writes in one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DocumentVersion {
    pub entry: EntryNumber,
    pub writes: u64,
}

/// The key of a document of the schema registry. The last three kinds are indexes, and their documents have no fields.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RegistryKey {
    /// The registry's counters. Every edit writes this document, so its version serves as the registry's revision.
    Head,
    /// The settings of a subject, or with `None` the global settings.
    Settings(Option<String>),
    Schema(SchemaId),
    Version(String, SchemaVersion),
    Fingerprint(String, SchemaId),
    /// A version that holds a schema.
    Use(SchemaId, String, SchemaVersion),
    /// A schema that refers to a version.
    Referrer(String, SchemaVersion, SchemaId),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GroupRow {
    pub owner: Option<Incarnation>,
    /// The entry that last claimed or saved the group. The owner's copy in memory is current while this stays the same.
    pub revision: EntryNumber,
    /// When its membership last changed, which for an empty group is when it became empty.
    pub changed_at: Timestamp,
    /// The head of its snapshot. It is empty until the group is first saved.
    pub head: Bytes,
}

/// One member's part of a group's snapshot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemberRow(pub Bytes);

/// What a consumer commits for one partition. OffsetFetch returns all of it unchanged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OffsetAndMetadata {
    pub offset: Offset,
    pub leader_epoch: Option<i32>,
    pub metadata: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommittedOffset {
    pub value: OffsetAndMetadata,
    pub committed_at: Timestamp,
    /// The `retention_time_ms` that old versions of OffsetCommit carry.
    pub retention: Option<Duration>,
}

/// The offsets that open transactions hold for one group and partition, in the order in which they were sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PendingOffsets(pub Vec<PendingOffset>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingOffset {
    pub producer: ProducerId,
    pub value: OffsetAndMetadata,
    /// A later commit or deletion has already taken effect for this partition. This offset is dropped even if its
    /// transaction commits, because it would overwrite the newer one.
    pub is_superseded: bool,
}

/// A transactional id, and the one producer that may use it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TransactionMetadata {
    pub producer: ProducerEpoch,
    /// The producer id and epoch before the last epoch bump. The producer may not have heard of the bump, if a reply
    /// was lost or its transaction timed out. So a request with these values is not from a zombie, and may get the new
    /// epoch.
    pub previous_producer: Option<ProducerEpoch>,
    pub timeout: Duration,
    /// When the producer's latest transaction began.
    pub began: Option<Timestamp>,
    /// How that transaction ended, once it has.
    pub result: Option<TransactionResult>,
    /// The entry that last ended a transaction.
    pub last_end: EntryNumber,
    pub last_used: Timestamp,
}

/// A transaction that is open.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Transaction {
    /// The entry that opened it.
    pub opened: EntryNumber,
    pub deadline: Timestamp,
    /// The partitions in the transaction, each with the offset of the transaction's first record there, once it has
    /// one.
    pub partitions: BTreeMap<PartitionId, Option<Offset>>,
    pub groups: BTreeSet<GroupId>,
}
