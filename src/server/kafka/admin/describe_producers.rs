//! DescribeProducers, v0. A partition that is named twice is described once.

use kafka_protocol::messages::describe_producers_response::{PartitionResponse, ProducerState, TopicResponse};
use kafka_protocol::messages::{DescribeProducersRequest, DescribeProducersResponse, TopicName};

use crate::pure::acl::{Operation, Resource};
use crate::pure::config;
use crate::pure::ids::PartitionId;
use crate::pure::ledger::{Ledger, TopicRefusal};
use crate::server::kafka::check::denied;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::topics;

impl Serve for DescribeProducersRequest {
    async fn serve(self, call: &mut Call<'_>) -> DescribeProducersResponse {
        let fresh = call.broker.journal.catch_up_to(call.arrived).await;
        let ledger = call.broker.journal.ledger();
        let find = |name: &TopicName, index| -> Result<PartitionId, Refusal> {
            fresh?;
            config::validate_topic_name(name)?;
            call.may(Operation::Read, Resource::Topic(name)).map_err(denied)?;
            let topic = topics::find_valid(&ledger, name)?;
            Ok(topic.partition_id(index).ok_or(TopicRefusal::Missing)?)
        };
        let answer = |name: &TopicName, index| {
            let answer = PartitionResponse::default().with_partition_index(index);
            match find(name, index) {
                Ok(id) => answer.with_active_producers(describe(&ledger, id)),
                Err(refusal) => answer.with_error_code(refusal.code()).with_error_message(refusal.message()),
            }
        };
        let wanted = topics::merged(self.topics.into_iter().map(|topic| (topic.name, topic.partition_indexes)));
        let answers = wanted.into_iter().map(|(name, indexes)| {
            let partitions = indexes.into_iter().map(|index| answer(&name, index)).collect();
            TopicResponse::default().with_name(name).with_partitions(partitions)
        });
        DescribeProducersResponse::default().with_topics(answers.collect())
    }
}

fn describe(ledger: &Ledger, place: PartitionId) -> Vec<ProducerState> {
    let producers = ledger.producers(place).map(|(id, state)| {
        ProducerState::default()
            .with_producer_id(id.into())
            .with_producer_epoch(state.epoch.into())
            .with_last_sequence(state.last_sequence())
            .with_last_timestamp(state.last_timestamp.0)
            .with_coordinator_epoch(-1)
            .with_current_txn_start_offset(ledger.transaction_start(id, place).unwrap_or(-1))
    });
    producers.collect()
}
