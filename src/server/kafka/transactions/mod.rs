//! The requests of transactions, and what they share. Any agent answers them, and none ever says
//! CONCURRENT_TRANSACTIONS, since a transaction has ended by the time that its producer hears so.

mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod describe_transactions;
mod end_txn;
mod list_transactions;
mod txn_offset_commit;
mod write_txn_markers;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::ProducerId;

use super::Broker;
use crate::pure::ids::{ProducerEpoch, TransactionResult, TransactionVersion};
use crate::pure::ledger::{Ledger, Operation, Sender, TransactionMetadata, TransactionRefusal};

pub use add_partitions_to_txn::check_batched;

/// Which of the newer error codes a request's version allows.
#[derive(Clone, Copy, Default)]
pub struct Knows {
    pub producer_fenced: bool,
    pub transaction_abortable: bool,
}

pub fn error(refusal: TransactionRefusal, knows: Knows) -> ResponseError {
    match refusal {
        TransactionRefusal::UnknownProducer => InvalidProducerIdMapping,
        TransactionRefusal::Fenced if knows.producer_fenced => ProducerFenced,
        TransactionRefusal::Fenced => InvalidProducerEpoch,
        TransactionRefusal::NotAdded if knows.transaction_abortable => TransactionAbortable,
        TransactionRefusal::NotAdded | TransactionRefusal::Contradiction => InvalidTxnState,
        // The ledger took the request for a late copy. If its client is still there to read this, it was not one, and
        // this agent's ledger was merely behind. So the client gets an error that it retries.
        TransactionRefusal::Overtaken => CoordinatorLoadInProgress,
        TransactionRefusal::NoRoom => PolicyViolation,
    }
}

/// Call it as the request arrives. Version 1 records the ledger's position, by which the ledger recognizes a request
/// that a later one has overtaken.
pub fn transaction_version(broker: &Broker, follows_kip_890: bool) -> TransactionVersion {
    if follows_kip_890 {
        return TransactionVersion::V2;
    }
    TransactionVersion::V1 { arrived_after: broker.journal.ledger().position().number }
}

fn sender(id: &str, producer: ProducerId, epoch: i16, version: TransactionVersion) -> Result<Sender, ResponseError> {
    if id.is_empty() {
        return Err(InvalidRequest);
    }
    Ok(Sender { id: id.into(), producer: ProducerEpoch { id: producer.0, epoch }, version })
}

/// Every transactional command is safe to repeat, so one without an outcome gets an error that clients retry.
pub async fn propose<T>(
    broker: &Broker,
    command: impl Operation<Outcome = Result<T, TransactionRefusal>>,
    producer_fenced: bool,
) -> Result<T, ResponseError> {
    let outcome = broker.journal.propose(command).await.or(Err(CoordinatorNotAvailable))?;
    outcome.map_err(|refusal| error(refusal, Knows { producer_fenced, ..Knows::default() }))
}

/// Kafka's name for the state of a transactional id.
fn state(ledger: &Ledger, metadata: &TransactionMetadata) -> &'static str {
    match metadata.result {
        _ if ledger.open_transaction(metadata.producer.id).is_some() => "Ongoing",
        None => "Empty",
        Some(TransactionResult::Commit) => "CompleteCommit",
        Some(TransactionResult::Abort) => "CompleteAbort",
    }
}
