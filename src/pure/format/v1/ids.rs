//! Identifiers and units, which all other stored values are made of.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// A record's position in its partition.
pub type Offset = i64;

/// An entry's position in the journal. Numbers have no gaps.
pub type EntryNumber = i64;

/// Tells idempotent producers apart.
pub type ProducerId = i64;

/// Names a schema, in the registry and at the start of keys and values.
pub type SchemaId = i32;

/// A schema's place in a subject, from 1.
pub type SchemaVersion = i32;

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

/// Kafka's topic id. A topic that is recreated under the same name gets another id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TopicId(pub Uuid);

/// One partition of one topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    pub topic: TopicId,
    pub index: i32,
}

/// One run of one agent process. Leases and claims belong to it, and end with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Incarnation(pub Uuid);

/// The producer id, epoch and base sequence in the header of an idempotent producer's batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sequenced {
    pub producer: ProducerId,
    pub epoch: i16,
    pub first_sequence: i32,
}

/// A producer id with its epoch. A higher epoch fences the lower ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProducerEpoch {
    pub id: ProducerId,
    pub epoch: i16,
}

/// Which of Kafka's two transaction versions a request follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TransactionVersion {
    /// Partitions and groups are added before they are written to, and an epoch spans many transactions.
    V1 {
        /// The last entry that the agent had applied when the request reached it.
        arrived_after: EntryNumber,
    },
    /// KIP-890: writing to a partition or group adds it to the transaction, and each transaction has its own epoch.
    V2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TransactionResult {
    Abort,
    Commit,
}

/// The end of a transaction in one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Marker {
    pub producer: ProducerEpoch,
    pub result: TransactionResult,
}

/// Identifies an entry. A database that loses entries in a failover gives their numbers to new entries. The stamp is
/// random, so it tells the new entry from the lost one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    pub number: EntryNumber,
    pub stamp: i64,
}

pub type GroupId = Arc<str>;

/// Names a member within its group.
pub type MemberId = String;

/// A classic group's generation, or a KIP-848 group's or member's epoch. One becomes the other when a group migrates.
pub type Epoch = i32;

pub type TransactionalId = Arc<str>;
