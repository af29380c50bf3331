//! ConsumerGroupDescribe, v0–1. A classic group is "not found", upon which tools ask DescribeGroups.

use std::collections::BTreeSet;

use kafka_protocol::messages::consumer_group_describe_response::{Assignment, DescribedGroup, Member, TopicPartitions};
use kafka_protocol::messages::{ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, TopicName};

use crate::pure::acl::{Operation, Resource};
use crate::pure::group::{ConsumerMember, Description, GroupError};
use crate::pure::ids::PartitionId;
use crate::pure::ledger::Ledger;
use crate::server::kafka::Broker;
use crate::server::kafka::check::denied;
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::groups;
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::topics::wire_name;
use crate::services::coordinator::CoordinatorError;

groups::serve_descriptions!(ConsumerGroupDescribeRequest -> ConsumerGroupDescribeResponse, DescribedGroup, describe);

async fn describe(call: &Call<'_>, id: &str) -> Result<DescribedGroup, Refusal> {
    call.may(Operation::Describe, Resource::Group(id)).map_err(denied)?;
    let group = look_up(call.broker, id, call.version).await?;
    let assignments = group.members.iter().flat_map(|member| [&member.assignment, &member.target_assignment]);
    assignments
        .flat_map(|assignment| &assignment.topic_partitions)
        .try_for_each(|topic| call.may(Operation::Describe, Resource::Topic(&topic.topic_name)))
        .map_err(denied)?;
    Ok(group)
}

async fn look_up(broker: &Broker, id: &str, version: i16) -> Result<DescribedGroup, CoordinatorError> {
    if id.is_empty() {
        return Err(CoordinatorError::InvalidGroupId);
    }
    let Description::Consumer(group) = broker.coordinator.describe(id).await? else {
        return Err(GroupError::NotAConsumerGroup.into());
    };
    // The owner may know of topics that this agent does not yet.
    broker.journal.barrier().await?;
    let ledger = broker.journal.ledger();
    Ok(DescribedGroup::default()
        .with_group_state(group.state.name().into())
        .with_group_epoch(group.epoch)
        .with_assignment_epoch(group.target_epoch)
        .with_assignor_name(group.assignor.into())
        .with_members(group.members.into_iter().map(|each| member(&ledger, each, version)).collect()))
}

fn member(ledger: &Ledger, member: ConsumerMember, version: i16) -> Member {
    let described = Member::default()
        .with_member_id(member.identity.member.into())
        .with_instance_id(member.identity.instance.map(Into::into))
        .with_rack_id(member.rack.map(Into::into))
        .with_member_epoch(member.epoch)
        .with_client_id(member.client.id.into())
        .with_client_host(member.client.host.into())
        .with_subscribed_topic_names(member.topics.into_iter().map(|name| TopicName(name.into())).collect())
        .with_subscribed_topic_regex(Some(member.pattern.unwrap_or_default().into()))
        .with_assignment(assignment(ledger, member.assigned))
        .with_target_assignment(assignment(ledger, member.target));
    if version >= 1 { described.with_member_type((!member.is_classic).into()) } else { described }
}

fn assignment(ledger: &Ledger, partitions: BTreeSet<PartitionId>) -> Assignment {
    let topic = |run: &[PartitionId]| {
        let topic = ledger.topic(run[0].topic)?;
        let named = TopicPartitions::default().with_topic_id(topic.id.0).with_topic_name(wire_name(&topic.name));
        Some(named.with_partitions(run.iter().map(|each| each.index).collect()))
    };
    let sorted = Vec::from_iter(partitions);
    Assignment::default().with_topic_partitions(sorted.chunk_by(|a, b| a.topic == b.topic).filter_map(topic).collect())
}
