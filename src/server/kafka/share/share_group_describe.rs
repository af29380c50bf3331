//! ShareGroupDescribe, v1.

use kafka_protocol::messages::share_group_describe_response::{Assignment, DescribedGroup, Member, TopicPartitions};
use kafka_protocol::messages::{ShareGroupDescribeRequest, ShareGroupDescribeResponse};

use super::by_topic;
use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::TopicId;
use crate::pure::ledger::Ledger;
use crate::pure::share::ShareMember;
use crate::server::kafka::check::denied;
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::groups;
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::topics::wire_name;
use crate::services::coordinator::CoordinatorError;

/// Kafka's only assignor for share groups.
const ASSIGNOR: &str = "simple";

groups::serve_descriptions!(ShareGroupDescribeRequest -> ShareGroupDescribeResponse, DescribedGroup, describe);

async fn describe(call: &Call<'_>, id: &str) -> Result<DescribedGroup, Refusal> {
    call.may(Operation::Describe, Resource::Group(id)).map_err(denied)?;
    let group = call.broker.coordinator.describe_share(id).await?;
    // The owner may know of topics that this agent does not yet.
    call.broker.journal.barrier().await.map_err(CoordinatorError::from)?;
    let described = DescribedGroup::default()
        .with_group_state(group.summary().state.name().into())
        .with_group_epoch(group.epoch)
        .with_assignment_epoch(group.epoch)
        .with_assignor_name(ASSIGNOR.into());
    let ledger = call.broker.journal.ledger();
    let members = Vec::from_iter(group.members.into_iter().map(|(id, each)| member(&ledger, id, each)));
    drop(ledger);
    let mut topics = members.iter().flat_map(|member| &member.assignment.topic_partitions);
    topics.try_for_each(|topic| call.may(Operation::Describe, Resource::Topic(&topic.topic_name))).map_err(denied)?;
    Ok(described.with_members(members))
}

fn member(ledger: &Ledger, id: String, member: ShareMember) -> Member {
    let topics = by_topic(member.assigned.into_iter().map(|id| (id, id.index))).filter_map(|(id, indexes)| {
        let name = wire_name(&ledger.topic(TopicId(id))?.name);
        Some(TopicPartitions::default().with_topic_id(id).with_topic_name(name).with_partitions(indexes))
    });
    Member::default()
        .with_member_id(id.into())
        .with_rack_id(member.rack.map(Into::into))
        .with_member_epoch(member.epoch)
        .with_client_id(member.client.id.into())
        .with_client_host(member.client.host.into())
        .with_subscribed_topic_names(member.topics.iter().map(|name| wire_name(name)).collect())
        .with_assignment(Assignment::default().with_topic_partitions(topics.collect()))
}
