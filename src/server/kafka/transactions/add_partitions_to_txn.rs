//! AddPartitionsToTxn, v0–5. From v4 it holds many transactions, and only Kafka's brokers send it.

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::add_partitions_to_txn_request::{AddPartitionsToTxnTopic, AddPartitionsToTxnTransaction};
use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};

use super::{Knows, error, propose, sender, transaction_version};
use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::{PartitionId, TransactionVersion};
use crate::pure::ledger::{AddToTransaction, Ledger};
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::code;
use crate::server::kafka::topics::TopicRef;

impl Serve for AddPartitionsToTxnRequest {
    async fn serve(self, call: &mut Call<'_>) -> AddPartitionsToTxnResponse {
        let version = transaction_version(call.broker, false);
        let mut response = AddPartitionsToTxnResponse::default();
        if call.version <= 3 {
            let only = AddPartitionsToTxnTransaction::default()
                .with_transactional_id(self.v3_and_below_transactional_id)
                .with_producer_id(self.v3_and_below_producer_id)
                .with_producer_epoch(self.v3_and_below_producer_epoch)
                .with_topics(self.v3_and_below_topics);
            response.results_by_topic_v3_and_below = answer(call, only, version).await.topic_results;
        }
        for transaction in self.transactions {
            response.results_by_transaction.push(answer(call, transaction, version).await);
        }
        response
    }
}

/// The versions that only brokers send take a broker's permission, and no other.
pub fn check_batched(_: &AddPartitionsToTxnRequest, call: &Call<'_>) -> Result<(), ResponseError> {
    if call.version >= 4 { call.may(Operation::ClusterAction, Resource::Cluster) } else { Ok(()) }
}

async fn answer(
    call: &Call<'_>,
    asked: AddPartitionsToTxnTransaction,
    version: TransactionVersion,
) -> AddPartitionsToTxnResult {
    let (mut outcomes, otherwise) = match add(call, &asked, version).await {
        Ok(outcomes) => (outcomes.into_iter(), Ok(())),
        Err(error) => (Vec::new().into_iter(), Err(error)),
    };
    let topic = |topic: AddPartitionsToTxnTopic| {
        let partitions = topic.partitions.iter().map(|&index| {
            let result = AddPartitionsToTxnPartitionResult::default().with_partition_index(index);
            result.with_partition_error_code(code(&outcomes.next().unwrap_or(otherwise)))
        });
        AddPartitionsToTxnTopicResult::default().with_results_by_partition(partitions.collect()).with_name(topic.name)
    };
    AddPartitionsToTxnResult::default()
        .with_topic_results(asked.topics.into_iter().map(topic).collect())
        .with_transactional_id(asked.transactional_id)
}

/// An outcome for each partition in order, or one error for all.
async fn add(
    call: &Call<'_>,
    asked: &AddPartitionsToTxnTransaction,
    version: TransactionVersion,
) -> Result<Vec<Result<(), ResponseError>>, ResponseError> {
    let journal = &call.broker.journal;
    if call.version <= 3 {
        call.may(Operation::Write, Resource::TransactionalId(&asked.transactional_id))?;
    }
    let mut found = find(call, &journal.ledger(), &asked.topics);
    if asked.verify_only || found.iter().any(Result::is_err) {
        journal.try_catch_up_to(call.arrived).await.or(Err(CoordinatorNotAvailable))?;
        found = find(call, &journal.ledger(), &asked.topics);
    }
    if found.iter().any(Result::is_err) {
        return Ok(found.into_iter().map(|partition| partition.and(Err(OperationNotAttempted))).collect());
    }
    let sender = sender(&asked.transactional_id, asked.producer_id, asked.producer_epoch, version)?;
    if asked.verify_only {
        let ledger = journal.ledger();
        let knows = Knows { producer_fenced: true, transaction_abortable: true };
        let verify = |partition| ledger.check_partition_joins(&sender, partition).map_err(|why| error(why, knows));
        return Ok(found.into_iter().flatten().map(verify).collect());
    }
    let add = AddToTransaction { sender, partitions: found.iter().flatten().copied().collect(), group: None };
    propose(call.broker, add, call.version >= 2).await.map(|()| vec![Ok(()); found.len()])
}

fn find(
    call: &Call<'_>,
    ledger: &Ledger,
    topics: &[AddPartitionsToTxnTopic],
) -> Vec<Result<PartitionId, ResponseError>> {
    let in_topic = |topic: &AddPartitionsToTxnTopic| {
        let named = TopicRef::Name(topic.name.clone());
        let allowed = if call.version <= 3 { call.may(Operation::Write, Resource::Topic(&topic.name)) } else { Ok(()) };
        Vec::from_iter(
            topic.partitions.iter().map(|&index| allowed.and_then(|()| Ok(named.find_partition(ledger, index)?.0))),
        )
    };
    topics.iter().flat_map(in_topic).collect()
}
