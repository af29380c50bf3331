//! ShareGroupHeartbeat, v1.
//!
//! Kafka sets up a partition's state in the background, so its members get their partitions some heartbeats after they
//! join. Here the start offsets are saved along with the member, which gets its partitions at once.

use kafka_protocol::ResponseError::InvalidRequest;
use kafka_protocol::messages::share_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse};

use super::by_topic;
use crate::pure::acl::{Operation, Resource};
use crate::pure::group::Assigned;
use crate::pure::ids::millis;
use crate::pure::share::ShareHeartbeat;
use crate::server::kafka::check::denied;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::groups;
use crate::server::kafka::refusal::Refusal;

impl Serve for ShareGroupHeartbeatRequest {
    async fn serve(self, call: &mut Call<'_>) -> ShareGroupHeartbeatResponse {
        let response = ShareGroupHeartbeatResponse::default();
        let assigned = match heartbeat(self, call).await {
            Ok(assigned) => assigned,
            Err(refusal) => return response.with_error_code(refusal.code()).with_error_message(refusal.message()),
        };
        let assignment = assigned.partitions.map(|partitions| {
            let topics = by_topic(partitions.into_iter().map(|id| (id, id.index)));
            let topics =
                topics.map(|(id, indexes)| TopicPartitions::default().with_topic_id(id).with_partitions(indexes));
            Assignment::default().with_topic_partitions(topics.collect())
        });
        response
            .with_member_id(Some(assigned.member.into()))
            .with_member_epoch(assigned.epoch)
            .with_heartbeat_interval_ms(millis(assigned.heartbeat_interval).try_into().unwrap_or(i32::MAX))
            .with_assignment(assignment)
    }
}

async fn heartbeat(request: ShareGroupHeartbeatRequest, call: &mut Call<'_>) -> Result<Assigned, Refusal> {
    let beat = ShareHeartbeat {
        member: request.member_id.to_string(),
        epoch: request.member_epoch,
        client: groups::client(call),
        rack: request.rack_id.as_deref().map(str::to_owned),
        topics: request.subscribed_topic_names.map(|names| names.iter().map(|name| name.to_string()).collect()),
    };
    let mut topics = beat.topics.iter().flatten();
    topics.try_for_each(|topic| call.may(Operation::Describe, Resource::Topic(topic))).map_err(denied)?;
    if request.group_id.trim().is_empty() {
        return Err(Refusal::new(InvalidRequest, "The group id is empty."));
    }
    Ok(call.broker.coordinator.share_heartbeat(&request.group_id, beat).await?)
}
