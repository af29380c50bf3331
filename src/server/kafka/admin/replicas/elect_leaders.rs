//! ElectLeaders, v0–2. Every partition always has its preferred leader.

use kafka_protocol::ResponseError::{ElectionNotNeeded, InvalidRequest, RequestTimedOut, UnknownTopicOrPartition};
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_protocol::messages::{ElectLeadersRequest, ElectLeadersResponse};

use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::topics::wire_name;

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

impl Serve for ElectLeadersRequest {
    async fn serve(self, call: &mut Call<'_>) -> ElectLeadersResponse {
        let is_fresh = call.broker.journal.catch_up_to(call.arrived).await.is_ok();
        let is_valid = matches!(self.election_type, PREFERRED | UNCLEAN);
        let ledger = call.broker.journal.ledger();
        let answer = |wanted: TopicPartitions| {
            let topic = ledger.topic_named(&wanted.topic);
            let partitions = wanted.partitions.into_iter().map(|index| {
                let (error, message) = match topic.and_then(|topic| topic.partition_id(index)) {
                    _ if !is_valid => (InvalidRequest, "an election is either preferred or unclean"),
                    Some(_) => (ElectionNotNeeded, "the partition has its preferred leader"),
                    None if is_fresh => (UnknownTopicOrPartition, "the topic or partition does not exist"),
                    None => (RequestTimedOut, "the metadata store cannot be reached"),
                };
                PartitionResult::default()
                    .with_partition_id(index)
                    .with_error_code(error.code())
                    .with_error_message(Some(message.into()))
            });
            ReplicaElectionResult::default().with_topic(wanted.topic).with_partition_result(partitions.collect())
        };
        let results = match self.topic_partitions {
            Some(wanted) => wanted.into_iter().map(answer).collect(),
            // Asked for all, Kafka leaves out the partitions that need no election.
            None => ledger
                .topics()
                .map(|topic| ReplicaElectionResult::default().with_topic(wire_name(&topic.name)))
                .collect(),
        };
        ElectLeadersResponse::default()
            .with_error_code(if is_valid { 0 } else { InvalidRequest.code() })
            .with_replica_election_results(results)
    }
}
