//! Identifiers and units that every layer shares.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// A record's position in its partition.
pub type Offset = i64;

/// An entry's position in the journal. Numbers have no gaps.
pub type EntryNumber = i64;

/// Tells idempotent producers apart.
pub type ProducerId = i64;

/// What clients call an advertised address.
pub type NodeId = i32;

/// Names a schema, in the registry and at the start of keys and values.
pub type SchemaId = i32;

/// A schema's place in a subject, from 1.
pub type SchemaVersion = i32;

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// How long after `earlier` this is; zero if it is not after it.
    pub fn since(self, earlier: Timestamp) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const END_OF_9999: i64 = 253_402_300_799_999;
        let since_epoch = Timestamp(self.0.min(END_OF_9999)).since(Timestamp(0));
        humantime::format_rfc3339_millis(std::time::UNIX_EPOCH + since_epoch).fmt(f)
    }
}

impl Add<Duration> for Timestamp {
    type Output = Timestamp;

    fn add(self, span: Duration) -> Timestamp {
        Timestamp(self.0.saturating_add(millis(span)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Timestamp;

    fn sub(self, span: Duration) -> Timestamp {
        Timestamp(self.0.saturating_sub(millis(span)))
    }
}

/// A duration in whole milliseconds, saturating.
pub fn millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}

/// One life of a topic: a topic recreated under the same name has another id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TopicId(pub Uuid);

/// One partition of one topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    pub topic: TopicId,
    pub index: i32,
}

impl fmt::Display for PartitionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic.0, self.index)
    }
}

/// One run of one agent process. Leases and claims belong to it, and end with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Incarnation(pub Uuid);

/// An idempotent producer's label on a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sequenced {
    pub producer: ProducerId,
    pub epoch: i16,
    pub first_sequence: i32,
}

/// One life of a producer. A higher epoch fences the lower ones.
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
    /// KIP-890: writing adds them, and each transaction has an epoch of its own.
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
