//! The values of a checkpoint's rows.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::ids::{
    EntryNumber, GroupId, Incarnation, Offset, PartitionId, Position, ProducerEpoch, ProducerId, SchemaId,
    SchemaVersion, Timestamp, TransactionResult,
};

/// Format 2 replaces it, and explains its fields.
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

/// How many producer states were added to a crowded ledger in one second of its time.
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

/// Where the rewriting of a partition's index stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Revision {
    /// Rises with every rewrite.
    pub number: i64,
    /// The bytes that all rewrites so far have taken away. Being a total, it may be announced twice or late.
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

/// Differs after every write, also between two in one entry, and after a removal and a new write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DocumentVersion {
    pub entry: EntryNumber,
    pub writes: u64,
}

/// The last three kinds are indexes, and have no fields.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RegistryKey {
    /// Counters. Every edit writes it.
    Head,
    /// Those of a subject, or the global ones.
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
    /// The entry that last claimed or saved it. A copy in memory is current while this stays the same.
    pub revision: EntryNumber,
    /// When its membership last changed, which for an empty group is when it became empty.
    pub changed_at: Timestamp,
    /// The head of its snapshot. It is empty until the group is first saved.
    pub head: Bytes,
}

/// One member's part of a group's snapshot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemberRow(pub Bytes);

/// Where a consumer says it is. All of it is given back as it came.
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
    /// Old clients can choose this themselves.
    pub retention: Option<Duration>,
}

/// The offsets that open transactions hold for one group and partition, in the order in which they were sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PendingOffsets(pub Vec<PendingOffset>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingOffset {
    pub producer: ProducerId,
    pub value: OffsetAndMetadata,
    /// An offset that was sent later counts already, so this one never will.
    pub is_superseded: bool,
}

/// A transactional id, and the one producer that may use it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TransactionMetadata {
    pub producer: ProducerEpoch,
    /// Who the producer was until a change that it may not have heard of. That producer is no zombie, and may catch up.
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
    /// With the offset of its first record in each, once it has one.
    pub partitions: BTreeMap<PartitionId, Option<Offset>>,
    pub groups: BTreeSet<GroupId>,
}
