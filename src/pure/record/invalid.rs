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

    /// INVALID_RECORD, with the record listed in the response's `record_errors`.
    #[error("record {index} of the batch has no key, which a compacted topic requires")]
    MissingKey { index: u32 },

    /// INVALID_TIMESTAMP, with the record listed in the response's `record_errors`.
    #[error(
        "record {index} of the batch has timestamp {}, but message.timestamp.before.max.ms and \
         message.timestamp.after.max.ms allow only {} to {}", .timestamp.0, .earliest.0, .latest.0
    )]
    Timestamp { index: u32, timestamp: Timestamp, earliest: Timestamp, latest: Timestamp },

    /// INVALID_TIMESTAMP, with the record listed in the response's `record_errors`.
    #[error("record {index} of the batch is marked LogAppendTime, which only the broker may set")]
    StampedByProducer { index: u32 },

    /// MESSAGE_TOO_LARGE.
    #[error("the record batch has {bytes} bytes, more than the topic's max.message.bytes of {limit}")]
    TooLarge { bytes: usize, limit: usize },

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

impl Invalid {
    /// The record to list in a Produce response's `record_errors`, for the faults that Kafka lists there.
    pub fn culprit(&self) -> Option<u32> {
        match *self {
            Invalid::MissingKey { index } | Invalid::Timestamp { index, .. } | Invalid::StampedByProducer { index } => {
                Some(index)
            }
            _ => None,
        }
    }
}
