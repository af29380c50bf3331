//! A group as operators see it.

use std::collections::BTreeSet;

use super::classic::{ClassicGroup, Phase};
use super::consumer::ConsumerGroup;
use super::embedded::{Assignment, CONSUMER};
use super::{
    Catalog, ClassicDescription, ClassicMember, Client, ConsumerDescription, ConsumerMember, Description, Group,
    GroupKind, Identity, Membership, State, Summary,
};
use crate::pure::ids::PartitionId;

/// What the members of both protocols have in common.
pub struct Participant {
    pub identity: Identity,
    pub client: Client,
    pub assigned: BTreeSet<PartitionId>,
}

impl Description {
    pub fn overview(self, catalog: &Catalog) -> (Summary, Vec<Participant>) {
        match self {
            Description::Classic(ClassicDescription { state, protocol_type, members, .. }) => {
                let participant = |ClassicMember { identity, client, assignment, .. }| {
                    let decoded = Assignment::decode(&assignment, catalog).filter(|_| protocol_type == CONSUMER);
                    Participant { identity, client, assigned: decoded.unwrap_or_default().partitions }
                };
                let members = members.into_iter().map(participant).collect();
                (Summary { kind: GroupKind::Classic, state, protocol_type }, members)
            }
            Description::Consumer(ConsumerDescription { state, members, .. }) => {
                let participant =
                    |ConsumerMember { identity, client, assigned, .. }| Participant { identity, client, assigned };
                let summary = Summary { kind: GroupKind::Consumer, state, protocol_type: CONSUMER.into() };
                (summary, members.into_iter().map(participant).collect())
            }
        }
    }
}

impl GroupKind {
    pub fn name(self) -> &'static str {
        match self {
            GroupKind::Classic => "classic",
            GroupKind::Consumer => "consumer",
            GroupKind::Share => "share",
        }
    }
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            State::Empty => "Empty",
            State::PreparingRebalance => "PreparingRebalance",
            State::CompletingRebalance => "CompletingRebalance",
            State::Assigning => "Assigning",
            State::Reconciling => "Reconciling",
            State::Stable => "Stable",
        }
    }
}

impl Group {
    pub fn describe(&self) -> Description {
        match &self.0 {
            Membership::Classic(group) => Description::Classic(describe_classic(group)),
            Membership::Consumer(group) => Description::Consumer(describe_consumer(group)),
        }
    }

    pub(super) fn summary(&self) -> Summary {
        let (kind, state, protocol_type) = match &self.0 {
            Membership::Classic(group) => (GroupKind::Classic, classic_state(group), group.protocol_type.as_str()),
            Membership::Consumer(group) => (GroupKind::Consumer, consumer_state(group), CONSUMER),
        };
        Summary { kind, state, protocol_type: protocol_type.to_owned() }
    }
}

fn classic_state(group: &ClassicGroup) -> State {
    match group.phase {
        Phase::Empty => State::Empty,
        Phase::Joining => State::PreparingRebalance,
        Phase::Syncing => State::CompletingRebalance,
        Phase::Stable => State::Stable,
    }
}

fn consumer_state(group: &ConsumerGroup) -> State {
    if group.members.is_empty() {
        State::Empty
    } else if group.target_epoch < group.epoch {
        State::Assigning
    } else if group.members.values().all(|member| member.has_reached(group.target_epoch)) {
        State::Stable
    } else {
        State::Reconciling
    }
}

fn describe_classic(group: &ClassicGroup) -> ClassicDescription {
    let protocol = group.protocol.as_deref().filter(|_| group.phase == Phase::Stable);
    let members = group.members.iter().map(|(id, member)| ClassicMember {
        identity: Identity { member: id.clone(), instance: member.instance.clone() },
        client: member.client.clone(),
        metadata: protocol.and_then(|name| member.protocols.metadata(name)).cloned().unwrap_or_default(),
        assignment: protocol.map(|_| member.assignment.clone()).unwrap_or_default(),
    });
    ClassicDescription {
        state: classic_state(group),
        protocol_type: group.protocol_type.clone(),
        protocol: protocol.unwrap_or_default().to_owned(),
        members: members.collect(),
    }
}

fn describe_consumer(group: &ConsumerGroup) -> ConsumerDescription {
    let members = group.members.iter().map(|(id, member)| ConsumerMember {
        identity: Identity { member: id.clone(), instance: member.profile.instance.clone() },
        client: member.profile.client.clone(),
        rack: member.profile.rack.clone(),
        epoch: member.epoch,
        is_classic: member.profile.classic.is_some(),
        topics: member.profile.topics.clone(),
        pattern: member.profile.pattern.clone(),
        assigned: member.held().collect(),
        target: member.target.clone(),
    });
    ConsumerDescription {
        state: consumer_state(group),
        epoch: group.epoch,
        // With no members there is nothing left to assign.
        target_epoch: if group.members.is_empty() { group.epoch } else { group.target_epoch },
        assignor: group.assignor().name().to_owned(),
        members: members.collect(),
    }
}
