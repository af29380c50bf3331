//! Classic members of a consumer group. Each is led through a rebalance of its own whenever it has to move.

use bytes::Bytes;
use uuid::Uuid;

use super::{ClassicProfile, ConsumerGroup, Member, Profile};
use crate::pure::group::embedded::{Assignment, CONSUMER, Subscription};
use crate::pure::group::{Caller, Catalog, GroupError, Join, Joined, Step, Sync, Synced};
use crate::pure::ids::PartitionId;

impl ConsumerGroup {
    pub fn classic_join(&mut self, step: &mut Step, join: Join, unique: Uuid) -> Result<Joined, GroupError> {
        let others = self.members.values().filter_map(|member| Some(&member.profile.classic.as_ref()?.protocols));
        let fits = join.protocol_type == CONSUMER && join.protocols.shared_with(others).next().is_some();
        let favourite = join.protocols.0.first().filter(|_| fits).ok_or(GroupError::InconsistentProtocol)?;
        let protocol = favourite.name.clone();
        let subscription =
            Subscription::decode(&favourite.metadata, step.catalog).ok_or(GroupError::InconsistentProtocol)?;

        let (id, predecessor) = match (join.identity.member.as_str(), join.identity.instance.as_deref()) {
            ("", None) if join.learns_id_first => return Err(GroupError::MemberIdRequired(unique.to_string())),
            ("", instance) => (unique.to_string(), self.holder_of(instance)),
            (id, None) => (id.to_owned(), None),
            (id, Some(_)) => self.member(&join.identity).map(|_| (id.to_owned(), None))?,
        };
        let profile = Profile {
            instance: join.identity.instance,
            rack: subscription.rack,
            client: join.client,
            rebalance_timeout: join.rebalance_timeout,
            topics: subscription.topics,
            pattern: None,
            subscriber: None,
            assignor: None,
            classic: Some(ClassicProfile { session_timeout: join.session_timeout, protocols: join.protocols }),
        };
        self.admit(step, &id, predecessor.as_deref(), profile)?;
        self.update_target(step);
        self.reconcile(step, &id, Some(&subscription.owned));

        let member = self.members.get_mut(&id).ok_or(GroupError::UnknownMember)?;
        member.renew_session(step);
        member.presence.must_act_by = Some(step.after(join.rebalance_timeout));
        Ok(Joined {
            member: id,
            generation: member.epoch,
            protocol_type: CONSUMER.to_owned(),
            protocol,
            leader: String::new(),
            members: Vec::new(),
            skip_assignment: false,
        })
    }

    pub fn classic_sync(&mut self, step: &mut Step, sync: &Sync) -> Result<Synced, GroupError> {
        let target_epoch = self.target_epoch;
        let member = self.classic_member(&sync.caller)?;
        let favourite = member.profile.classic.as_ref().and_then(|classic| classic.protocols.names().next());
        let other_type = sync.protocol_type.as_deref().is_some_and(|claimed| claimed != CONSUMER);
        if other_type || (sync.protocol.is_some() && sync.protocol.as_deref() != favourite) {
            return Err(GroupError::InconsistentProtocol);
        }
        member.renew_session(step);
        // A member that is behind the target must join again, unless it has partitions to give up. It learns of those
        // from this reply, so it gets one.
        if member.epoch < target_epoch && member.revoking.is_empty() {
            return Err(member.summon(step));
        }
        member.presence.must_act_by = None;
        let assignment = member.encode(member.assigned.keys().copied().collect(), step.catalog);
        Ok(Synced { protocol_type: sync.protocol_type.clone(), protocol: sync.protocol.clone(), assignment })
    }

    pub fn classic_heartbeat(&mut self, step: &mut Step, caller: &Caller) -> Result<(), GroupError> {
        self.classic_member(caller)?.renew_session(step);
        self.update_target(step);
        let member = self.members.get_mut(&caller.identity.member).ok_or(GroupError::UnknownMember)?;
        let mut missing = member.target.iter().filter(|partition| !member.assigned.contains_key(partition)).peekable();
        let can_complete = missing.peek().is_some() && missing.all(|partition| self.holders.is_free(*partition));
        if member.epoch < self.target_epoch || !member.revoking.is_empty() || can_complete {
            return Err(member.summon(step));
        }
        Ok(())
    }

    fn classic_member(&mut self, caller: &Caller) -> Result<&mut Member, GroupError> {
        self.member(&caller.identity)?;
        match self.members.get_mut(&caller.identity.member).filter(|member| member.profile.classic.is_some()) {
            None => Err(GroupError::UnknownMember),
            Some(member) if member.epoch != caller.epoch => Err(GroupError::IllegalGeneration),
            Some(member) => Ok(member),
        }
    }
}

impl Member {
    /// These partitions as a classic assignment that this member can read.
    pub fn encode(&self, mut partitions: Vec<PartitionId>, catalog: &Catalog) -> Bytes {
        partitions.sort_unstable();
        let favourite = self.profile.classic.as_ref().and_then(|classic| classic.protocols.0.first());
        Assignment::encode(&partitions, favourite.map_or(&[], |protocol| &protocol.metadata), catalog)
    }

    /// Tells it to join again, and starts the time that it has for that.
    fn summon(&mut self, step: &mut Step) -> GroupError {
        self.presence.must_act_by.get_or_insert_with(|| step.after(self.profile.rebalance_timeout));
        GroupError::RebalanceInProgress
    }
}
