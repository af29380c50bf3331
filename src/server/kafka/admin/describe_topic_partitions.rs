//! DescribeTopicPartitions, v0: what Metadata says of topics, by name and in pages.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition as DescribedPartition,
    DescribeTopicPartitionsResponseTopic as DescribedTopic,
};
use kafka_protocol::messages::{BrokerId, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};

use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::NodeId;
use crate::pure::ledger::Ledger;
use crate::pure::limits::PARTITIONS_PER_PAGE;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::topics::{self, wire_name};
use crate::server::kafka::view::ClusterView;

impl Serve for DescribeTopicPartitionsRequest {
    async fn serve(self, call: &mut Call<'_>) -> DescribeTopicPartitionsResponse {
        let mut names: BTreeSet<&str> = self.topics.iter().map(|topic| topic.name.as_str()).collect();
        let start = self.cursor.as_ref().map_or(("", 0), |cursor| (cursor.topic_name.as_str(), cursor.partition_index));
        let is_in_reach = self.cursor.is_none() || names.is_empty() || names.contains(start.0);
        let (true, Ok(first_partition)) = (is_in_reach, usize::try_from(start.1)) else {
            return refuse(&self);
        };
        // A request for all topics has no place for an error, so it makes do with what is known, as Metadata does.
        let is_fresh = call.broker.journal.try_catch_up_to(call.arrived).await.is_ok();
        let ledger = call.broker.journal.ledger();
        if names.is_empty() {
            names.extend(
                ledger.topics().map(|topic| topic.name.as_str()).filter(|name| call.sees(Resource::Topic(name))),
            );
        }
        let (allowed, denied): (Vec<&str>, Vec<&str>) =
            names.range(start.0..).partition(|name| call.may(Operation::Describe, Resource::Topic(name)).is_ok());
        let wanted = allowed.into_iter().map(|name| (name, if name == start.0 { first_partition } else { 0 }));
        let room = usize::try_from(self.response_partition_limit).unwrap_or(0).clamp(1, PARTITIONS_PER_PAGE);
        let mut response = page(wanted, room, &ledger, call, is_fresh);
        response.topics.extend(denied.into_iter().map(|name| refused(name, ResponseError::TopicAuthorizationFailed)));
        response
    }
}

/// Describes each topic from the given partition on, until `room` partitions are described.
fn page<'a>(
    wanted: impl Iterator<Item = (&'a str, usize)>,
    mut room: usize,
    ledger: &Ledger,
    call: &Call<'_>,
    is_fresh: bool,
) -> DescribeTopicPartitionsResponse {
    let mut response = DescribeTopicPartitionsResponse::default();
    let view = ClusterView::of(call);
    let cursor = |name, index| Some(Cursor::default().with_topic_name(wire_name(name)).with_partition_index(index));
    for (name, first) in wanted {
        if room == 0 {
            return response.with_next_cursor(cursor(name, 0));
        }
        let described = DescribedTopic::default()
            .with_name(Some(wire_name(name)))
            .with_topic_authorized_operations(call.operations_on(Resource::Topic(name)));
        match topics::find_valid(ledger, name) {
            Ok(topic) => {
                let mut leaders = view.leaders(topic).skip(first);
                let partitions: Vec<_> = leaders.by_ref().take(room).map(describe).collect();
                room -= partitions.len();
                let described = described.with_topic_id(topic.id.0).with_is_internal(topics::is_kafka_internal(name));
                response.topics.push(described.with_partitions(partitions));
                if let Some((next, _)) = leaders.next() {
                    return response.with_next_cursor(cursor(name, next));
                }
            }
            Err(refusal) if is_fresh => response.topics.push(described.with_error_code(refusal.code())),
            Err(_) => response.topics.push(described.with_error_code(ResponseError::RequestTimedOut.code())),
        }
    }
    response
}

fn describe((index, leader): (i32, NodeId)) -> DescribedPartition {
    DescribedPartition::default()
        .with_partition_index(index)
        .with_leader_id(BrokerId(leader))
        .with_replica_nodes(vec![BrokerId(leader)])
        .with_isr_nodes(vec![BrokerId(leader)])
        .with_eligible_leader_replicas(Some(Vec::new()))
        .with_last_known_elr(Some(Vec::new()))
}

fn refuse(request: &DescribeTopicPartitionsRequest) -> DescribeTopicPartitionsResponse {
    DescribeTopicPartitionsResponse::default()
        .with_topics(request.topics.iter().map(|topic| refused(&topic.name, ResponseError::InvalidRequest)).collect())
}

fn refused(name: &str, error: ResponseError) -> DescribedTopic {
    DescribedTopic::default().with_name(Some(wire_name(name))).with_error_code(error.code())
}
