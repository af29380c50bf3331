//! DescribeTransactions, v0. Kafka also lists the partitions of `__consumer_offsets` that a transaction wrote to.

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::describe_transactions_response::{TopicData, TransactionState};
use kafka_protocol::messages::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, ProducerId, TransactionalId,
};

use super::state;
use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::{PartitionId, millis};
use crate::pure::ledger::{Ledger, Transaction};
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::repeats;
use crate::server::kafka::topics::wire_name;

impl Serve for DescribeTransactionsRequest {
    async fn serve(mut self, call: &mut Call<'_>) -> DescribeTransactionsResponse {
        let journal = &call.broker.journal;
        let fresh = journal.try_catch_up_to(call.arrived).await.or(Err(CoordinatorNotAvailable));
        // An id that is named twice is described once, or a small request could ask for a huge response.
        repeats::remove(&mut self.transactional_ids, Clone::clone);
        let answer = |id: TransactionalId| {
            let allowed = call.may(Operation::Describe, Resource::TransactionalId(&id));
            let described = allowed.and(fresh).and_then(|()| describe(&journal.ledger(), &id)).map(|mut state| {
                state.topics.retain(|topic| call.sees(Resource::Topic(&topic.topic)));
                state
            });
            described
                .unwrap_or_else(|error| TransactionState::default().with_error_code(error.code()))
                .with_transactional_id(id)
        };
        DescribeTransactionsResponse::default()
            .with_transaction_states(self.transactional_ids.into_iter().map(answer).collect())
    }
}

fn describe(ledger: &Ledger, id: &str) -> Result<TransactionState, ResponseError> {
    let metadata =
        ledger.transaction_metadata(id).ok_or(if id.is_empty() { InvalidRequest } else { TransactionalIdNotFound })?;
    Ok(TransactionState::default()
        .with_transaction_state(state(ledger, metadata).into())
        .with_transaction_timeout_ms(millis(metadata.timeout).try_into().unwrap_or(i32::MAX))
        .with_transaction_start_time_ms(metadata.began.map_or(-1, |time| time.0))
        .with_producer_id(ProducerId(metadata.producer.id))
        .with_producer_epoch(metadata.producer.epoch)
        .with_topics(
            ledger.open_transaction(metadata.producer.id).map(|open| topics(ledger, open)).unwrap_or_default(),
        ))
}

fn topics(ledger: &Ledger, open: &Transaction) -> Vec<TopicData> {
    let topic = |run: &[&PartitionId]| {
        let topic = TopicData::default().with_topic(wire_name(&ledger.topic(run[0].topic)?.name));
        Some(topic.with_partitions(run.iter().map(|partition| partition.index).collect()))
    };
    Vec::from_iter(open.partitions.keys()).chunk_by(|a, b| a.topic == b.topic).filter_map(topic).collect()
}
