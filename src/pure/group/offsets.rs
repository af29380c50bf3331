//! Who may commit, fetch and delete a group's offsets. The offsets themselves are in the ledger.

use std::collections::BTreeSet;

use super::classic::{ClassicGroup, Phase};
use super::consumer::{ConsumerGroup, Member};
use super::embedded::{CONSUMER, Subscription};
use super::{Caller, Catalog, Committer, Group, GroupError, Membership, Step};
use crate::pure::ids::{PartitionId, TopicId};

impl Committer {
    /// Why the commit fails if the group does not exist, or `None` if it creates the group.
    pub fn error_without_group(&self) -> Option<GroupError> {
        let error = if self.knows_epochs { GroupError::NotFound } else { GroupError::IllegalGeneration };
        (self.caller.epoch >= 0).then_some(error)
    }
}

impl Group {
    pub fn check_commit(
        &mut self,
        step: &mut Step,
        committer: &Committer,
        partitions: impl Iterator<Item = PartitionId>,
    ) -> Result<(), GroupError> {
        if committer.caller.epoch < 0 && self.is_empty() {
            return Ok(());
        }
        match &mut self.0 {
            Membership::Classic(group) => check_classic_commit(group, step, &committer.caller),
            Membership::Consumer(group) => check_consumer_commit(group, committer, partitions),
        }
    }

    /// Producers that predate KIP-447 name no member, and are fenced by their transactional id alone.
    pub fn check_transactional_commit(
        &self,
        caller: &Caller,
        partitions: impl Iterator<Item = PartitionId>,
    ) -> Result<(), GroupError> {
        let is_anonymous = caller.identity.member.is_empty() && caller.identity.instance.is_none();
        if caller.epoch < 0 && (is_anonymous || self.is_empty()) {
            return Ok(());
        }
        match &self.0 {
            Membership::Classic(group) => group.check(caller),
            Membership::Consumer(group) => {
                let committer = Committer { caller: caller.clone(), knows_epochs: true };
                // Producers know nothing of member epochs.
                check_consumer_commit(group, &committer, partitions).map_err(|error| {
                    if error == GroupError::StaleEpoch { GroupError::IllegalGeneration } else { error }
                })
            }
        }
    }

    /// For a fetch that names a member. Anybody may fetch without naming one.
    pub fn check_fetch(&self, caller: &Caller) -> Result<(), GroupError> {
        let Membership::Consumer(group) = &self.0 else { return Ok(()) };
        let member = group.members.get(&caller.identity.member).ok_or(GroupError::UnknownMember)?;
        if caller.epoch == member.epoch { Ok(()) } else { Err(wrong_epoch(member)) }
    }

    /// The topics whose offsets must be neither deleted nor expired. Fails if the group gives no way to tell.
    pub fn topics_in_use(&self, catalog: &Catalog) -> Result<BTreeSet<TopicId>, GroupError> {
        let group = match &self.0 {
            Membership::Consumer(group) => return Ok(group.subscribed_topics(catalog)),
            Membership::Classic(group) if group.members.is_empty() || group.protocol_type == CONSUMER => group,
            Membership::Classic(_) => return Err(GroupError::NotEmpty),
        };
        let mut topics = BTreeSet::new();
        for member in group.members.values() {
            let metadata = group.protocol.as_ref().and_then(|name| member.protocols.metadata(name));
            let Some(names) = metadata.and_then(|bytes| Subscription::decode_topics(bytes)) else {
                return Ok(catalog.iter().map(|(_, (topic, _))| topic).collect());
            };
            topics.extend(names.iter().filter_map(|name| catalog.find(name)).map(|(topic, _)| topic));
        }
        Ok(topics)
    }
}

fn check_classic_commit(group: &mut ClassicGroup, step: &mut Step, caller: &Caller) -> Result<(), GroupError> {
    group.check(caller)?;
    if group.phase == Phase::Syncing {
        return Err(GroupError::RebalanceInProgress);
    }
    group.hear_from(step, &caller.identity.member);
    Ok(())
}

fn check_consumer_commit(
    group: &ConsumerGroup,
    Committer { caller, knows_epochs }: &Committer,
    mut partitions: impl Iterator<Item = PartitionId>,
) -> Result<(), GroupError> {
    let member = group.members.get(&caller.identity.member).ok_or(GroupError::UnknownMember)?;
    if member.profile.classic.is_none() && !knows_epochs {
        return Err(GroupError::CommitVersionTooOld);
    }
    // KIP-1251: a commit that a heartbeat overtook stands if the member has had the partitions ever since.
    let has_held_throughout = |partition| {
        member.assigned.get(&partition).or(member.revoking.get(&partition)).is_some_and(|since| *since <= caller.epoch)
    };
    if caller.epoch == member.epoch || (caller.epoch < member.epoch && partitions.all(has_held_throughout)) {
        Ok(())
    } else {
        Err(wrong_epoch(member))
    }
}

fn wrong_epoch(member: &Member) -> GroupError {
    if member.profile.classic.is_some() { GroupError::IllegalGeneration } else { GroupError::StaleEpoch }
}
