//! The classic protocol: all members join, one of them assigns, and all fetch the result.

mod join;
mod rebalance;
mod session;
mod sync;

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Caller, Client, Epoch, GroupError, Identity, MemberId, Protocols, Step, Ticket};
use crate::pure::ids::Timestamp;

/// The serialized fields are part of the storage format.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ClassicGroup {
    pub generation: Epoch,
    pub phase: Phase,
    /// Empty if nobody has ever joined, as in a group that only stores offsets.
    pub protocol_type: String,
    pub protocol: Option<String>,
    leader: Option<MemberId>,
    #[serde(skip)]
    pub members: BTreeMap<MemberId, Member>,
    /// Ids that were handed out and have not come back yet, and until when they may.
    #[serde(skip)]
    pub pending: BTreeMap<MemberId, Timestamp>,
    /// When those who have not joined, or afterwards not synced, are dropped.
    #[serde(skip)]
    deadline: Option<Timestamp>,
    #[serde(skip)]
    gathering: Option<Gathering>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// No members. Anybody may commit offsets. Left when a member joins.
    #[default]
    Empty,
    /// Joins wait, while heartbeats and syncs are told to join. Left when all have joined, or at the deadline.
    Joining,
    /// A new generation has begun. Syncs wait and commits are refused. Left when the leader syncs.
    Syncing,
    /// Everything is answered at once. Left when a member comes, goes or changes, or the leader joins again.
    Stable,
}

/// The first rebalance of an empty group waits for as long as members keep coming.
#[derive(Debug)]
struct Gathering {
    someone_came: bool,
    at_most_until: Timestamp,
}

/// The serialized fields are part of the storage format.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Member {
    pub instance: Option<String>,
    pub client: Client,
    pub session_timeout: Duration,
    pub rebalance_timeout: Duration,
    pub protocols: Protocols,
    pub assignment: Bytes,
    #[serde(skip)]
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

    /// Says whether there were any.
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
