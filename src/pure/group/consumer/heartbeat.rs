//! ConsumerGroupHeartbeat, with which a member joins, reports, learns its partitions and leaves.

use std::time::Duration;

use uuid::Uuid;

use super::{ConsumerGroup, Member, Profile};
use crate::pure::group::assign::Assignor;
use crate::pure::group::pattern::Pattern;
use crate::pure::group::{Assigned, ConsumerHeartbeat, GroupError, MemberId, Step};

impl ConsumerGroup {
    pub fn heartbeat(
        &mut self,
        step: &mut Step,
        mut beat: ConsumerHeartbeat,
        unique: Uuid,
    ) -> Result<Assigned, GroupError> {
        let predecessor = match beat.epoch {
            ConsumerHeartbeat::LEAVE | ConsumerHeartbeat::AWAY => return self.depart(step, beat),
            ConsumerHeartbeat::JOIN => self.predecessor(&beat)?,
            _ => self.member(&beat.identity)?.check_epoch(&beat).map(|()| None)?,
        };
        if beat.identity.member.is_empty() {
            beat.identity.member = unique.to_string();
        }
        let id = beat.identity.member.clone();
        let before = self.members.get(predecessor.as_ref().unwrap_or(&id)).map(|member| &member.profile);
        if predecessor.is_some() || !before.is_some_and(|profile| profile.agrees_with(&beat)) {
            let profile = before.cloned().unwrap_or_default().updated(&beat)?;
            self.admit(step, &id, predecessor.as_deref(), profile)?;
        }
        let missed_a_reply = self.members.get(&id).is_some_and(|member| member.epoch != beat.epoch);
        self.update_target(step);
        self.reconcile(step, &id, beat.owned.as_ref());

        let member = self.members.get_mut(&id).ok_or(GroupError::UnknownMember)?;
        member.renew_session(step);
        // The reply that last listed its partitions may have answered a delayed request that the client had given up
        // on. So they are repeated once in each session timeout.
        let may_not_know =
            member.presence.told_at.is_none_or(|told| step.now.since(told) >= step.settings.consumer_session_timeout);
        let must_tell = may_not_know || missed_a_reply || beat.is_full();
        if must_tell {
            member.presence.told_at = Some(step.now);
        }
        Ok(Assigned {
            member: id,
            epoch: member.epoch,
            heartbeat_interval: step.settings.consumer_heartbeat_interval,
            partitions: must_tell.then(|| member.assigned.keys().copied().collect()),
        })
    }

    /// The static member whose place a joining member takes.
    fn predecessor(&self, beat: &ConsumerHeartbeat) -> Result<Option<MemberId>, GroupError> {
        let Some(id) = self.holder_of(beat.identity.instance.as_deref()) else { return Ok(None) };
        // A classic static member never says that it leaves.
        let has_left = |member: &Member| member.epoch == ConsumerHeartbeat::AWAY || member.profile.classic.is_some();
        if id == beat.identity.member || self.members.get(&id).is_some_and(has_left) {
            Ok(Some(id))
        } else {
            Err(GroupError::UnreleasedInstance)
        }
    }

    fn depart(&mut self, step: &mut Step, beat: ConsumerHeartbeat) -> Result<Assigned, GroupError> {
        self.member(&beat.identity)?;
        let id = beat.identity.member;
        if let Some(member) = self.members.get_mut(&id).filter(|_| beat.epoch == ConsumerHeartbeat::AWAY) {
            member.epoch = ConsumerHeartbeat::AWAY;
            member.forget_revoked(&mut self.holders);
            self.unsaved.note(&id);
            step.changed = true;
        } else {
            self.remove(step, std::slice::from_ref(&id));
        }
        Ok(Assigned { member: id, epoch: beat.epoch, heartbeat_interval: Duration::ZERO, partitions: None })
    }
}

impl Member {
    /// Whether the heartbeat only says "I am still here", so that ignoring it loses nothing.
    pub fn learns_nothing_from(&self, beat: &ConsumerHeartbeat) -> bool {
        beat.epoch > 0 && beat.epoch == self.epoch && self.revoking.is_empty() && self.profile.agrees_with(beat)
    }

    fn check_epoch(&self, beat: &ConsumerHeartbeat) -> Result<(), GroupError> {
        let owns_only_its_own = || beat.owned.as_ref().is_some_and(|o| o.iter().all(|p| self.assigned.contains_key(p)));
        let missed_a_reply = beat.epoch < self.epoch && beat.epoch == self.previous_epoch && owns_only_its_own();
        if beat.epoch == self.epoch || missed_a_reply { Ok(()) } else { Err(GroupError::FencedEpoch) }
    }
}

impl Profile {
    /// The client's address is left out: a member that reconnects from elsewhere is not worth a write.
    fn agrees_with(&self, beat: &ConsumerHeartbeat) -> bool {
        self.classic.is_none()
            && (beat.identity.instance.is_none() || beat.identity.instance == self.instance)
            && (beat.rack.is_none() || beat.rack == self.rack)
            && beat.rebalance_timeout.is_none_or(|timeout| timeout == self.rebalance_timeout)
            && beat.topics.as_ref().is_none_or(|topics| *topics == self.topics)
            && beat.pattern.as_deref().is_none_or(|pattern| pattern == self.pattern.as_deref().unwrap_or_default())
            && (beat.subscriber.is_none() || beat.subscriber == self.subscriber)
            && (beat.assignor.is_none() || beat.assignor.as_deref() == self.assignor.map(Assignor::name))
    }

    fn updated(self, beat: &ConsumerHeartbeat) -> Result<Profile, GroupError> {
        let pattern = match beat.pattern.as_deref() {
            None => self.pattern,
            Some("") => None,
            Some(source) => Pattern::compile(source).map(|_| Some(source.to_owned()))?,
        };
        Ok(Profile {
            instance: beat.identity.instance.clone().or(self.instance),
            rack: beat.rack.clone().or(self.rack),
            client: beat.client.clone(),
            rebalance_timeout: beat.rebalance_timeout.unwrap_or(self.rebalance_timeout),
            topics: beat.topics.clone().unwrap_or(self.topics),
            subscriber: beat.subscriber.clone().or(self.subscriber).filter(|_| pattern.is_some()),
            pattern,
            assignor: beat.assignor.as_deref().map(Assignor::named).transpose()?.or(self.assignor),
            classic: None,
        })
    }
}
