//! Why a batch is refused.

use crate::pure::ids::Timestamp;

/// Why a batch is refused. Each variant names the error that Apache Kafka gives for it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    /// CORRUPT_MESSAGE: a wrong CRC, or a length or magic number that no batch has.
    #[error("the record batch is corrupt: {0}")]
    Corrupt(&'static str),

    /// INVALID_RECORD: the batch as a whole breaks a rule.
    #[error("the record batch is invalid: {0}")]
    Batch(&'static str),

    /// INVALID_RECORD: one record is malformed, missing or too large. Kafka lets some of these through: it renumbers
    /// wrong offset deltas, and does not hold a compressed record's fields to its length.
    #[error("record {index} of the batch is invalid: {reason}")]
    Record { index: u32, reason: &'static str },

    /// INVALID_RECORD, with the `culprits` listed in the response's `record_errors`.
    #[error("record {index} of the batch has no key, which a compacted topic requires")]
    MissingKey { index: u32, culprits: Vec<Culprit> },

    /// INVALID_TIMESTAMP, with the `culprits` listed in the response's `record_errors`.
    #[error(
        "record {index} of the batch has timestamp {}, but message.timestamp.before.max.ms and \
         message.timestamp.after.max.ms allow only {} to {}", .timestamp.0, .earliest.0, .latest.0
    )]
    Timestamp { index: u32, timestamp: Timestamp, earliest: Timestamp, latest: Timestamp, culprits: Vec<Culprit> },

    /// INVALID_TIMESTAMP, with the `culprits` listed in the response's `record_errors`.
    #[error("record {index} of the batch is marked LogAppendTime, which only the broker may set")]
    StampedByProducer { index: u32, culprits: Vec<Culprit> },

    /// MESSAGE_TOO_LARGE.
    #[error("the record batch has {bytes} bytes, more than the topic's max.message.bytes of {limit}")]
    TooLarge { bytes: usize, limit: usize },

    /// MESSAGE_TOO_LARGE.
    #[error("under the topic's compression.type, the record batch has more than its max.message.bytes of {limit}")]
    TooLargeRecompressed { limit: usize },

    /// MESSAGE_TOO_LARGE, which makes clients split the batch. Kafka has no such limit.
    #[error("the request's records decompress to more bytes than the broker will examine; send smaller batches")]
    AllowanceSpent,

    /// UNSUPPORTED_COMPRESSION_TYPE. Kafka fails with UNKNOWN_SERVER_ERROR.
    #[error("compression type {0} does not exist")]
    UnknownCodec(i16),

    /// INVALID_RECORD, since a retry cannot help. Kafka fails with UNKNOWN_SERVER_ERROR.
    #[error("the records cannot be decompressed with the codec that the batch names")]
    Undecodable,
}

/// A record for which its batch is refused. Clients fail the batch's other records with another error, since those
/// can be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Culprit {
    pub index: u32,
    /// `None` for the record that the batch's own error describes.
    pub reason: Option<&'static str>,
}

impl Invalid {
    /// The records to list in a Produce response's `record_errors`, for the faults that Kafka lists there.
    pub fn culprits(&self) -> Option<&[Culprit]> {
        match self {
            Invalid::MissingKey { culprits, .. }
            | Invalid::Timestamp { culprits, .. }
            | Invalid::StampedByProducer { culprits, .. } => Some(culprits),
            _ => None,
        }
    }

    /// Lists `all` as its culprits, if it is a fault that has any.
    pub(super) fn blaming(mut self, all: Vec<Culprit>) -> Invalid {
        if let Invalid::MissingKey { index, culprits }
        | Invalid::Timestamp { index, culprits, .. }
        | Invalid::StampedByProducer { index, culprits } = &mut self
        {
            *culprits = all;
            culprits.iter_mut().filter(|it| it.index == *index).for_each(|it| it.reason = None);
        }
        self
    }
}
