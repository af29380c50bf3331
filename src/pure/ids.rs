//! Identifiers and units that every layer shares.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use uuid::Uuid;

pub use crate::pure::format::v1::ids::{
    EntryNumber, Incarnation, Marker, Offset, PartitionId, ProducerEpoch, ProducerId, SchemaId, SchemaVersion,
    Sequenced, Timestamp, TopicId, TransactionResult, TransactionVersion,
};

/// Kafka's broker id. It belongs to an advertised address, not to one agent process.
pub type NodeId = i32;

impl Timestamp {
    /// The last moment that can be written as a date.
    pub const END_OF_9999: Timestamp = Timestamp(253_402_300_799_999);

    /// How long after `earlier` this is; zero if it is not after it.
    pub fn since(self, earlier: Timestamp) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let since_epoch = Timestamp::END_OF_9999.min(*self).since(Timestamp(0));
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

impl PartitionId {
    pub const MIN: PartitionId = PartitionId { topic: TopicId(Uuid::nil()), index: i32::MIN };
    pub const MAX: PartitionId = PartitionId { topic: TopicId(Uuid::max()), index: i32::MAX };
}

impl fmt::Display for PartitionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic.0, self.index)
    }
}
