//! AlterPartitionReassignments, v0–1. A valid reassignment is done at once, and changes nothing.

use kafka_protocol::ResponseError::{InvalidReplicationFactor, NoReassignmentInProgress};
use kafka_protocol::messages::alter_partition_reassignments_request::{ReassignablePartition, ReassignableTopic};
use kafka_protocol::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use kafka_protocol::messages::{AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse};

use crate::pure::ledger::TopicRefusal;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::{self, Refusal};
use crate::server::kafka::view::ClusterView;

impl Serve for AlterPartitionReassignmentsRequest {
    async fn serve(self, call: &mut Call<'_>) -> AlterPartitionReassignmentsResponse {
        let fresh = call.broker.journal.catch_up_to(call.arrived).await;
        let ledger = call.broker.journal.ledger();
        let view = ClusterView::of(call);
        let check = |name: &str, wanted: &ReassignablePartition| {
            fresh?;
            let partition = ledger.topic_named(name).and_then(|topic| topic.partition_id(wanted.partition_index));
            partition.ok_or(TopicRefusal::Missing)?;
            let Some(replicas) = &wanted.replicas else {
                return Err(Refusal::new(NoReassignmentInProgress, "there is no reassignment to cancel"));
            };
            super::check(replicas, &view)?;
            if replicas.len() > 1 && !self.allow_replication_factor_change {
                return Err(Refusal::new(InvalidReplicationFactor, "every partition has one replica"));
            }
            Ok(())
        };
        let answer = |topic: ReassignableTopic| {
            let partitions = topic.partitions.iter().map(|wanted| {
                let (code, message) = refusal::code_and_message(check(&topic.name, wanted));
                ReassignablePartitionResponse::default()
                    .with_partition_index(wanted.partition_index)
                    .with_error_code(code)
                    .with_error_message(message)
            });
            ReassignableTopicResponse::default().with_partitions(partitions.collect()).with_name(topic.name)
        };
        AlterPartitionReassignmentsResponse::default()
            .with_allow_replication_factor_change(self.allow_replication_factor_change)
            .with_error_message(None)
            .with_responses(self.topics.into_iter().map(answer).collect())
    }
}
