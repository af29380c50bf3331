//! The classic protocol: all members join, one of them assigns, and all fetch the result.

mod join;
mod rebalance;
mod saved;
mod session;
mod sync;

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;

use super::{Caller, Client, Epoch, GroupError, Identity, MemberId, Protocols, Step, Ticket};
use crate::pure::ids::Timestamp;

pub use crate::pure::format::v1::snapshots::Phase;

#[derive(Debug, Default)]
pub struct ClassicGroup {
    pub generation: Epoch,
    pub phase: Phase,
    /// Empty if nobody has ever joined, as in a group that only stores offsets.
    pub protocol_type: String,
    pub protocol: Option<String>,
    leader: Option<MemberId>,
    pub members: BTreeMap<MemberId, Member>,
    /// Ids that were handed out and have not come back yet, and until when they may.
    pub pending: BTreeMap<MemberId, Timestamp>,
    /// When those who have not joined, or afterwards not synced, are dropped.
    deadline: Option<Timestamp>,
    gathering: Option<Gathering>,
}

/// The first rebalance of an empty group waits for as long as members keep coming.
#[derive(Debug)]
struct Gathering {
    someone_came: bool,
    at_most_until: Timestamp,
}

#[derive(Debug, Default)]
pub struct Member {
    pub instance: Option<String>,
    pub client: Client,
    pub session_timeout: Duration,
    pub rebalance_timeout: Duration,
    pub protocols: Protocols,
    pub assignment: Bytes,
    pub presence: Presence,
}

/// What only the present owner knows of a member.
#[derive(Debug, Default)]
pub struct Presence {
    expires: Timestamp,
    joining: Option<Ticket>,
    syncing: Option<Ticket>,
    /// It has not been part of any generation yet.
    is_new: bool,
    owes_sync: bool,
}

impl ClassicGroup {
    pub fn empty(generation: Epoch, protocol_type: String) -> ClassicGroup {
        ClassicGroup { generation, protocol_type, ..ClassicGroup::default() }
    }

    /// A group of members who must all join again.
    pub fn rejoining(
        step: &mut Step,
        generation: Epoch,
        protocol_type: &str,
        members: BTreeMap<MemberId, Member>,
    ) -> ClassicGroup {
        let mut group = ClassicGroup {
            generation,
            phase: Phase::Joining,
            protocol_type: protocol_type.to_owned(),
            leader: members.keys().next().cloned(),
            members,
            ..ClassicGroup::default()
        };
        group.protocol = group.elect_protocol();
        group.restart_timeouts(step);
        group
    }

    /// Answers every waiting request with "join again".
    pub fn dismiss_waiters(&mut self, step: &mut Step) {
        self.members.values_mut().for_each(|member| member.dismiss(step, &GroupError::RebalanceInProgress));
    }

    /// Checks that the caller is a member of the current generation.
    pub fn check(&self, caller: &Caller) -> Result<(), GroupError> {
        self.member(&caller.identity)?;
        if caller.epoch == self.generation { Ok(()) } else { Err(GroupError::IllegalGeneration) }
    }

    fn member(&self, identity: &Identity) -> Result<&Member, GroupError> {
        identity.resolve(&self.members, |member| &member.instance)
    }

    fn holder_of(&self, instance: Option<&str>) -> Option<MemberId> {
        let instance = instance?;
        self.members.iter().find(|(_, member)| member.instance.as_deref() == Some(instance)).map(|(id, _)| id.clone())
    }

    fn is_leader(&self, id: &str) -> bool {
        self.leader.as_deref() == Some(id)
    }

    fn remove(&mut self, step: &mut Step, id: &str) {
        let Some(mut member) = self.members.remove(id) else { return };
        member.dismiss(step, &GroupError::UnknownMember);
        if self.is_leader(id) {
            self.leader = self.members.keys().next().cloned();
        }
        step.changed = true;
    }

    /// Removes the members for which `is_gone` holds, and says whether there were any.
    fn remove_those(&mut self, step: &mut Step, mut is_gone: impl FnMut(&mut Step, &Member) -> bool) -> bool {
        let gone: Vec<MemberId> =
            self.members.iter().filter(|(_, member)| is_gone(step, member)).map(|(id, _)| id.clone()).collect();
        gone.iter().for_each(|id| self.remove(step, id));
        !gone.is_empty()
    }
}

impl Member {
    fn renew_session(&mut self, step: &mut Step) {
        if !self.presence.is_new {
            self.presence.expires = step.after(self.session_timeout);
        }
    }

    fn dismiss(&mut self, step: &mut Step, error: &GroupError) {
        step.answer(self.presence.joining.take(), Err(error.clone()));
        step.answer(self.presence.syncing.take(), Err(error.clone()));
    }
}
