//! The consumer protocol of KIP-848: the broker sets a target, and each member moves towards it at its own pace.

mod classic_members;
mod heartbeat;
mod reconcile;
mod saved;
mod target;

use std::collections::{BTreeMap, BTreeSet};

use self::reconcile::Holders;
use super::{Epoch, GroupError, Identity, MemberId, Step};
use crate::pure::ids::{PartitionId, Timestamp, TopicId};
use crate::pure::limits;

pub use crate::pure::format::v1::snapshots::{ClassicProfile, Profile};

#[derive(Debug)]
pub struct ConsumerGroup {
    /// Rises whenever the members, their subscriptions or the subscribed topics change.
    pub epoch: Epoch,
    /// The epoch for which the members' targets were computed.
    pub target_epoch: Epoch,
    /// The topics, and their partition counts, from which the targets were computed.
    topics: BTreeMap<TopicId, i32>,
    pub members: BTreeMap<MemberId, Member>,
    holders: Holders,
    /// The version of the catalog that `topics` was last compared with.
    catalog_seen: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Member {
    pub profile: Profile,
    pub epoch: Epoch,
    /// Still accepted, in case the reply that raised the epoch was lost.
    pub previous_epoch: Epoch,
    pub target: BTreeSet<PartitionId>,
    /// What it may consume, and since which of its epochs.
    pub assigned: BTreeMap<PartitionId, Epoch>,
    /// What it was told to give up, and may still be consuming.
    pub revoking: BTreeMap<PartitionId, Epoch>,
    pub presence: Presence,
}

/// What only the present owner knows of a member.
#[derive(Debug, Default)]
pub struct Presence {
    expires: Timestamp,
    /// When it must have revoked its partitions or, if it is classic, have joined or synced.
    must_act_by: Option<Timestamp>,
    /// When this owner last sent it its present partitions. The last owner's reply may have been lost.
    told_at: Option<Timestamp>,
}

impl ConsumerGroup {
    /// A group in which everybody has reached the target of `epoch`.
    pub fn new(epoch: Epoch) -> ConsumerGroup {
        ConsumerGroup {
            epoch,
            target_epoch: epoch,
            topics: BTreeMap::new(),
            members: BTreeMap::new(),
            holders: Holders::default(),
            catalog_seen: None,
        }
    }

    /// Adds a member along with whatever it holds.
    pub fn insert(&mut self, id: MemberId, member: Member) {
        member.held().for_each(|partition| self.holders.add(partition));
        self.members.insert(id, member);
    }

    /// LeaveGroup, from a classic member or an operator.
    pub fn leave(&mut self, step: &mut Step, leavers: &[Identity]) -> Vec<Result<(), GroupError>> {
        let mut gone = Vec::new();
        let mut note = |leaver: &Identity| {
            let id = match leaver.member.as_str() {
                "" => self.holder_of(leaver.instance.as_deref()).ok_or(GroupError::UnknownMember)?,
                id => self.member(leaver).map(|_| id.to_owned())?,
            };
            gone.push(id);
            Ok(())
        };
        let results = leavers.iter().map(&mut note).collect();
        self.remove(step, &gone);
        results
    }

    pub fn expire(&mut self, step: &mut Step) {
        let mut is_late = |presence: &Presence| {
            step.is_past(presence.expires) || presence.must_act_by.is_some_and(|deadline| step.is_past(deadline))
        };
        let gone: Vec<MemberId> =
            self.members.iter().filter(|(_, member)| is_late(&member.presence)).map(|(id, _)| id.clone()).collect();
        self.remove(step, &gone);
    }

    pub fn restart_timeouts(&mut self, step: &mut Step) {
        for member in self.members.values_mut() {
            member.renew_session(step);
            if member.presence.must_act_by.is_some() || !member.revoking.is_empty() {
                member.presence.must_act_by = Some(step.after(member.profile.rebalance_timeout));
            }
        }
    }

    fn member(&self, identity: &Identity) -> Result<&Member, GroupError> {
        identity.resolve(&self.members, |member| &member.profile.instance)
    }

    fn holder_of(&self, instance: Option<&str>) -> Option<MemberId> {
        let instance = instance?;
        self.members.iter().find(|(_, m)| m.profile.instance.as_deref() == Some(instance)).map(|(id, _)| id.clone())
    }

    /// Makes `profile` that of the member `id`, which is created or takes over from `predecessor` if need be.
    fn admit(
        &mut self,
        step: &mut Step,
        id: &str,
        predecessor: Option<&str>,
        profile: Profile,
    ) -> Result<(), GroupError> {
        let place = predecessor.unwrap_or(id);
        let before = self.members.get(place).map(|member| &member.profile);
        if predecessor.is_none() && before == Some(&profile) {
            return Ok(());
        }
        let others = self.members.iter().filter(|(other, _)| *other != place).map(|(_, member)| &member.profile);
        check_room(&profile, others)?;
        if place != id && self.members.contains_key(id) {
            return Err(GroupError::Invalid("The member id belongs to another member.".to_owned()));
        }
        let wants_the_same = before.is_some_and(|before| {
            (&before.topics, &before.pattern, before.assignor) == (&profile.topics, &profile.pattern, profile.assignor)
                && before.subscriber == profile.subscriber
        });

        let mut member = self.members.remove(place).unwrap_or_default();
        if predecessor.is_some() {
            // The successor starts from epoch zero, and may commit for all that it inherits.
            (member.epoch, member.previous_epoch) = (0, 0);
            member.assigned.values_mut().for_each(|since| *since = 0);
        }
        member.profile = profile;
        self.members.insert(id.to_owned(), member);
        step.changed = true;
        if !wants_the_same {
            self.raise_epoch(step);
        }
        Ok(())
    }

    fn remove(&mut self, step: &mut Step, ids: &[MemberId]) {
        for member in ids.iter().filter_map(|id| self.members.remove(id)) {
            member.held().for_each(|partition| self.holders.remove(partition));
        }
        if !ids.is_empty() {
            self.raise_epoch(step);
        }
    }

    fn raise_epoch(&mut self, step: &mut Step) {
        self.epoch = self.epoch.saturating_add(1);
        step.changed = true;
    }
}

fn check_room<'a>(newcomer: &'a Profile, others: impl Iterator<Item = &'a Profile>) -> Result<(), GroupError> {
    let profiles: Vec<&Profile> = others.chain([newcomer]).collect();
    let patterns: BTreeSet<&String> = profiles.iter().filter_map(|profile| profile.pattern.as_ref()).collect();
    let fits = profiles.len() <= limits::GROUP_MEMBERS
        && patterns.len() <= limits::GROUP_PATTERNS
        && profiles.iter().map(|profile| profile.bytes()).sum::<usize>() <= limits::GROUP_METADATA_BYTES;
    if fits { Ok(()) } else { Err(GroupError::Full) }
}

impl Member {
    /// Everything that it may be consuming.
    pub fn held(&self) -> impl Iterator<Item = PartitionId> {
        self.assigned.keys().chain(self.revoking.keys()).copied()
    }

    fn renew_session(&mut self, step: &mut Step) {
        let classic = self.profile.classic.as_ref().map(|classic| classic.session_timeout);
        self.presence.expires = step.after(classic.unwrap_or(step.settings.consumer_session_timeout));
    }
}

impl Profile {
    fn bytes(&self) -> usize {
        let topics: usize = self.topics.iter().map(|topic| size_of::<String>() + topic.len()).sum();
        let texts: usize = [&self.pattern, &self.rack].into_iter().flatten().map(String::len).sum();
        let subscriber = self.subscriber.iter().flat_map(|caller| caller.groups.iter().chain([&caller.user]));
        let subscriber: usize = subscriber.map(|name| size_of::<String>() + name.len()).sum();
        topics + texts + subscriber + self.classic.as_ref().map_or(0, |classic| classic.protocols.bytes())
    }
}
