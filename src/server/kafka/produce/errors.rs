//! What a producer is told of a batch that was not written.

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::produce_response::PartitionProduceResponse;

use super::record_errors;
use crate::pure::ledger::TransactionRefusal;
use crate::pure::record::{Culprit, Invalid};
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::transactions::{self, Knows};
use crate::services::write::WriteError;

/// A refusal, and the records that caused it if Kafka would name any.
pub struct Rejection(pub Refusal, pub Option<Vec<Culprit>>);

pub fn reject(answer: &mut PartitionProduceResponse, Rejection(refusal, culprits): Rejection, version: i16) {
    // Clients of v3 predate the storage error, and would not retry it.
    answer.error_code =
        if refusal.error == KafkaStorageError && version == 3 { NotLeaderOrFollower.code() } else { refusal.code() };
    // Left at 0, it would read as a success at the start of the log.
    answer.base_offset = -1;
    answer.error_message = refusal.message();
    answer
        .record_errors
        .extend(culprits.into_iter().flatten().map(|culprit| record_errors::on_wire(culprit, &refusal)));
}

pub fn invalid_error(invalid: &Invalid) -> ResponseError {
    match invalid {
        Invalid::Corrupt(_) => CorruptMessage,
        Invalid::Batch(_) | Invalid::Record { .. } | Invalid::MissingKey { .. } | Invalid::Undecodable => InvalidRecord,
        Invalid::Timestamp { .. } | Invalid::StampedByProducer { .. } => InvalidTimestamp,
        Invalid::TooLarge { .. } | Invalid::TooLargeRecompressed { .. } | Invalid::AllowanceSpent => MessageTooLarge,
        Invalid::UnknownCodec(_) => UnsupportedCompressionType,
    }
}

pub fn write_error(error: WriteError, version: i16) -> ResponseError {
    match error {
        // Clients read this as "not written; retry", and the next as "perhaps written; retry".
        WriteError::Unavailable | WriteError::BehindFailure | WriteError::Early { .. } | WriteError::Crowded => {
            KafkaStorageError
        }
        WriteError::Unknown => RequestTimedOut,
        WriteError::NoSuchPartition => UnknownTopicOrPartition,
        WriteError::Fenced => InvalidProducerEpoch,
        WriteError::OutOfOrder { .. } => OutOfOrderSequenceNumber,
        WriteError::TooManyProducers => PolicyViolation,
        WriteError::Transaction(TransactionRefusal::Overtaken) => KafkaStorageError,
        WriteError::Transaction(refusal) => {
            transactions::error(refusal, Knows { producer_fenced: false, transaction_abortable: version >= 11 })
        }
    }
}
