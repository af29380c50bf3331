//! Consumer groups: the requests, ownership among agents, and offsets.

pub mod member;
mod offsets;
mod offsets_topic;
mod ownership;
mod requests;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::{GroupId, ListGroupsRequest, OffsetCommitRequest, OffsetFetchRequest};

use crate::support::{Client, eventually_some, text, topic_name};

const TOPIC: &str = "orders";

fn group_id(name: &str) -> GroupId {
    GroupId(text(name))
}

pub fn outcome(code: i16) -> Result<(), ResponseError> {
    ResponseError::try_from_code(code).map_or(Ok(()), Err)
}

/// Repeats a request for as long as a client would look for the coordinator again.
#[track_caller]
pub fn patiently<T>(mut request: impl FnMut() -> Result<T, ResponseError>) -> Result<T, ResponseError> {
    eventually_some("the group has a coordinator", || match request() {
        Err(ResponseError::CoordinatorNotAvailable | ResponseError::NotCoordinator) => None,
        result => Some(result),
    })
}

/// A commit to partition 0 by somebody who is not a member.
pub fn commit_request(group: &str, topic: &str, offset: i64) -> OffsetCommitRequest {
    let partition = OffsetCommitRequestPartition::default().with_committed_offset(offset);
    let topic = OffsetCommitRequestTopic::default().with_name(topic_name(topic)).with_partitions(vec![partition]);
    OffsetCommitRequest::default().with_group_id(group_id(group)).with_topics(vec![topic])
}

pub fn commit(client: &mut Client, request: &OffsetCommitRequest) -> Result<(), ResponseError> {
    outcome(client.call(9, request).topics[0].partitions[0].error_code)
}

/// All of a group's offsets, as topic and offset.
pub fn committed(client: &mut Client, group: &str) -> Result<Vec<(String, i64)>, ResponseError> {
    let response = client.call(7, &OffsetFetchRequest::default().with_group_id(group_id(group)).with_topics(None));
    outcome(response.error_code)?;
    let topics = response.topics.iter();
    Ok(topics.flat_map(|topic| topic.partitions.iter().map(|p| (topic.name.to_string(), p.committed_offset))).collect())
}

pub fn at(topic: &str, offset: i64) -> (String, i64) {
    (topic.to_owned(), offset)
}

/// The groups that one broker lists, as name and state.
pub fn listed(client: &mut Client) -> Vec<(String, String)> {
    let response = client.call(5, &ListGroupsRequest::default());
    assert_eq!(response.error_code, 0);
    response.groups.iter().map(|group| (group.group_id.to_string(), group.group_state.to_string())).collect()
}
