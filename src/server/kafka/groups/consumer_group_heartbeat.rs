//! ConsumerGroupHeartbeat, v0–1.
//!
//! Kafka resolves a regular expression in the background, and may put a new assignment off for a second. Here only a
//! large group puts either off, so a member of a small one can get its partitions a heartbeat sooner.

use kafka_protocol::ResponseError::InvalidRequest;
use kafka_protocol::messages::consumer_group_heartbeat_request::TopicPartitions as Owned;
use kafka_protocol::messages::consumer_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};

use crate::pure::acl::{Caller, Operation, Resource};
use crate::pure::format::{NeedsFormat, Version};
use crate::pure::group::Pattern;
use crate::pure::group::{Assigned, ConsumerHeartbeat};
use crate::pure::ids::{PartitionId, TopicId, millis};
use crate::server::kafka::check::denied;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::groups;
use crate::server::kafka::refusal::Refusal;
use crate::services::journal::Undecided;

impl Serve for ConsumerGroupHeartbeatRequest {
    async fn serve(self, call: &mut Call<'_>) -> ConsumerGroupHeartbeatResponse {
        let response = ConsumerGroupHeartbeatResponse::default();
        match heartbeat(self, call).await {
            Ok(assigned) => response
                .with_member_id(Some(assigned.member.into()))
                .with_member_epoch(assigned.epoch)
                .with_heartbeat_interval_ms(millis(assigned.heartbeat_interval).try_into().unwrap_or(i32::MAX))
                .with_assignment(assigned.partitions.map(|partitions| assignment(&Vec::from_iter(partitions)))),
            Err(refusal) => response.with_error_code(refusal.code()).with_error_message(refusal.message()),
        }
    }
}

async fn heartbeat(request: ConsumerGroupHeartbeatRequest, call: &mut Call<'_>) -> Result<Assigned, Refusal> {
    let mut topics = request.subscribed_topic_names.iter().flatten();
    topics.try_for_each(|topic| call.may(Operation::Describe, Resource::Topic(topic))).map_err(denied)?;
    if request.group_id.trim().is_empty() {
        return Err(Refusal::new(InvalidRequest, "The group id is empty."));
    }
    if call.version >= 1 && request.member_id.trim().is_empty() {
        return Err(Refusal::new(InvalidRequest, "The member id is empty."));
    }
    let format = call.broker.journal.ledger().format();
    if format < Version::V2 && request.subscribed_topic_regex.as_deref().is_some_and(Pattern::needs_format_2) {
        return Err(Undecided::from(NeedsFormat(Version::V2)).into());
    }
    let partitions = |Owned { topic_id, partitions, .. }| {
        partitions.into_iter().map(move |index| PartitionId { topic: TopicId(topic_id), index })
    };
    let has_pattern = request.subscribed_topic_regex.as_ref().is_some_and(|pattern| !pattern.is_empty());
    let beat = ConsumerHeartbeat {
        identity: groups::identity(&request.member_id, request.instance_id.as_deref()),
        epoch: request.member_epoch,
        client: groups::client(call),
        rack: request.rack_id.as_deref().map(str::to_owned),
        rebalance_timeout: (request.rebalance_timeout_ms != -1).then(|| groups::duration(request.rebalance_timeout_ms)),
        topics: request.subscribed_topic_names.map(|names| names.iter().map(|name| name.to_string()).collect()),
        pattern: request.subscribed_topic_regex.as_deref().map(str::to_owned),
        subscriber: (has_pattern && call.broker.access.is_enforced()).then(|| Caller::clone(&call.connection.caller)),
        assignor: request.server_assignor.as_deref().map(str::to_owned),
        owned: request.topic_partitions.map(|topics| topics.into_iter().flat_map(partitions).collect()),
    };
    Ok(call.broker.coordinator.consumer_heartbeat(&request.group_id, beat).await?)
}

fn assignment(sorted: &[PartitionId]) -> Assignment {
    let topic = |run: &[PartitionId]| {
        TopicPartitions::default()
            .with_topic_id(run[0].topic.0)
            .with_partitions(run.iter().map(|each| each.index).collect())
    };
    Assignment::default().with_topic_partitions(sorted.chunk_by(|a, b| a.topic == b.topic).map(topic).collect())
}
