//! Changing a group's protocol, with its members in it.

use std::collections::BTreeMap;

use super::classic::{self, ClassicGroup};
use super::consumer::{self, ClassicProfile, ConsumerGroup, Profile};
use super::embedded::{Assignment, CONSUMER, Subscription};
use super::{Catalog, ConsumerHeartbeat, Epoch, Group, GroupError, Membership, Request, Step};

/// The epoch of a consumer group that nobody has joined yet.
const FIRST_EPOCH: Epoch = 1;
/// More epochs than a group can go through in the journal entries that a restore loses.
pub const LOST_EPOCHS: Epoch = 10_000;

impl Group {
    /// A joining KIP-848 member turns any group into a consumer group. A classic one turns only an empty group back.
    pub(super) fn adopt_protocol_of(&mut self, step: &mut Step, request: &Request) -> Result<(), GroupError> {
        self.0 = match (&mut self.0, request) {
            (Membership::Classic(group), Request::ConsumerHeartbeat(beat)) if beat.epoch == ConsumerHeartbeat::JOIN => {
                Membership::Consumer(upgrade(step, group)?)
            }
            (Membership::Consumer(group), Request::Join(join)) if group.members.is_empty() => {
                if !join.identity.member.is_empty() {
                    return Err(GroupError::UnknownMember);
                }
                Membership::Classic(ClassicGroup::empty(step.least_epoch, String::new()))
            }
            _ => return Ok(()),
        };
        step.changed = true;
        Ok(())
    }

    /// After a restore, members may be in a later generation or epoch than the restored group. So the group drops them
    /// all, and continues from a number that none of them can have reached.
    pub fn start_over(&mut self, step: &mut Step) {
        step.changed |= !self.is_empty();
        let past = |epoch: Epoch| epoch.saturating_add(LOST_EPOCHS).max(step.least_epoch);
        self.0 = match &self.0 {
            Membership::Classic(group) => {
                Membership::Classic(ClassicGroup::empty(past(group.generation), group.protocol_type.clone()))
            }
            Membership::Consumer(group) => Membership::Consumer(ConsumerGroup::new(past(group.epoch))),
        };
    }

    /// Once the last KIP-848 member has gone, the classic ones get their own assignors back.
    pub(super) fn downgrade_if_all_classic(&mut self, step: &mut Step) {
        let Membership::Consumer(group) = &self.0 else { return };
        if group.members.is_empty() || !group.is_all_classic() {
            return;
        }
        let members =
            group.members.iter().filter_map(|(id, member)| Some((id.clone(), downgrade(member, step.catalog)?)));
        // Not the group's epoch, which the departure has raised: members must be able to commit before they rejoin.
        let generation = group.members.values().map(|member| member.epoch).max().unwrap_or(group.epoch);
        self.0 = Membership::Classic(ClassicGroup::rejoining(step, generation, CONSUMER, members.collect()));
        step.changed = true;
    }
}

fn upgrade(step: &mut Step, old: &mut ClassicGroup) -> Result<ConsumerGroup, GroupError> {
    if old.members.is_empty() {
        return Ok(ConsumerGroup::new(FIRST_EPOCH.max(step.least_epoch)));
    }
    if old.protocol_type != CONSUMER {
        return Err(GroupError::CannotUpgrade("its members are not consumers".to_owned()));
    }
    let mut group = ConsumerGroup::new(old.generation);
    for (id, member) in &old.members {
        let member = upgrade_member(member, old, step.catalog).map_err(|why| GroupError::CannotUpgrade(why.into()))?;
        group.insert(id.clone(), member);
    }
    old.dismiss_waiters(step);
    group.restart_timeouts(step);
    Ok(group)
}

fn upgrade_member(
    member: &classic::Member,
    group: &ClassicGroup,
    catalog: &Catalog,
) -> Result<consumer::Member, &'static str> {
    let chosen = group.protocol.as_ref().and_then(|name| member.protocols.metadata(name));
    let metadata = chosen.or(member.protocols.0.first().map(|protocol| &protocol.metadata));
    let subscription = metadata.and_then(|bytes| Subscription::decode(bytes, catalog));
    let subscription = subscription.ok_or("a member's subscription is malformed")?;
    let assignment = Assignment::decode(&member.assignment, catalog).ok_or("a member's assignment is malformed")?;
    if assignment.has_user_data {
        return Err("its assignor passes data of its own to the members");
    }
    let epoch = group.generation;
    // A cooperative member goes on consuming what it brought to a rebalance, until it joins without it.
    let revoking: BTreeMap<_, _> = subscription.owned.difference(&assignment.partitions).map(|p| (*p, epoch)).collect();
    Ok(consumer::Member {
        profile: Profile {
            instance: member.instance.clone(),
            rack: subscription.rack,
            client: member.client.clone(),
            rebalance_timeout: member.rebalance_timeout,
            topics: subscription.topics,
            pattern: None,
            subscriber: None,
            assignor: None,
            classic: Some(ClassicProfile {
                session_timeout: member.session_timeout,
                protocols: member.protocols.clone(),
            }),
        },
        epoch,
        previous_epoch: epoch,
        assigned: assignment.partitions.iter().map(|partition| (*partition, epoch)).collect(),
        revoking,
        target: assignment.partitions,
        presence: consumer::Presence::default(),
    })
}

fn downgrade(member: &consumer::Member, catalog: &Catalog) -> Option<classic::Member> {
    let ClassicProfile { session_timeout, protocols } = member.profile.classic.clone()?;
    Some(classic::Member {
        instance: member.profile.instance.clone(),
        client: member.profile.client.clone(),
        session_timeout,
        rebalance_timeout: member.profile.rebalance_timeout,
        protocols,
        // What it holds, not its target: the group may be upgraded again before the member has rejoined.
        assignment: member.encode(member.held().collect(), catalog),
        presence: classic::Presence::default(),
    })
}
