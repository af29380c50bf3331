//! The consumer protocol of KIP-848: the broker sets a target, and each member moves towards it at its own pace.

mod census;
mod classic_members;
mod heartbeat;
mod reconcile;
mod saved;
mod target;

use std::collections::{BTreeMap, BTreeSet};

use self::census::Census;
use self::reconcile::Holders;
use super::{Epoch, GroupError, Identity, MemberId, Step};
use crate::pure::ids::{PartitionId, Timestamp, TopicId};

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
    census: Census,
    unsaved: Unsaved,
    /// The version of the catalog that `topics` was last compared with.
    catalog_seen: Option<u64>,
    /// When this owner last brought the targets up to date.
    target_checked_at: Option<Timestamp>,
}

/// The members that the next save must include. Whatever changes a member's saved fields notes it here.
#[derive(Debug, Default)]
struct Unsaved(Option<BTreeSet<MemberId>>);

impl Unsaved {
    fn note(&mut self, id: &str) {
        if let Some(ids) = &mut self.0 {
            ids.insert(id.to_owned());
        }
    }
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
            census: Census::default(),
            unsaved: Unsaved::default(),
            catalog_seen: None,
            target_checked_at: None,
        }
    }

    /// Adds a member along with whatever it holds.
    pub fn insert(&mut self, id: MemberId, member: Member) {
        member.held().for_each(|partition| self.holders.add(partition));
        self.census.add(&id, &member.profile);
        self.unsaved.note(&id);
        self.members.insert(id, member);
    }

    /// The reverse of [`ConsumerGroup::insert`].
    fn take_out(&mut self, id: &str) -> Option<Member> {
        let member = self.members.remove(id)?;
        member.held().for_each(|partition| self.holders.remove(partition));
        self.census.remove(id, &member.profile);
        self.unsaved.note(id);
        Some(member)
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
        self.census.holder_of(instance?).cloned()
    }

    pub fn is_all_classic(&self) -> bool {
        self.census.is_all_classic()
    }

    /// The members that may have changed, come or gone since the last call. `None` at the first call, when any may.
    pub fn take_unsaved(&mut self) -> Option<BTreeSet<MemberId>> {
        self.unsaved.0.replace(BTreeSet::new())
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
        self.census.check_room(&profile, before)?;
        if place != id && self.members.contains_key(id) {
            return Err(GroupError::Invalid("The member id belongs to another member.".to_owned()));
        }
        let wants_the_same = before.is_some_and(|before| {
            (&before.topics, &before.pattern, before.assignor) == (&profile.topics, &profile.pattern, profile.assignor)
                && before.subscriber == profile.subscriber
        });

        let mut member = self.take_out(place).unwrap_or_default();
        if predecessor.is_some() {
            // The successor starts from epoch zero, and may commit for all that it inherits.
            member.epoch = 0;
            member.previous_epoch = 0;
            member.assigned.values_mut().for_each(|since| *since = 0);
        }
        member.profile = profile;
        self.insert(id.to_owned(), member);
        step.changed = true;
        if !wants_the_same {
            self.raise_epoch(step);
        }
        Ok(())
    }

    fn remove(&mut self, step: &mut Step, ids: &[MemberId]) {
        for id in ids {
            self.take_out(id);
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
