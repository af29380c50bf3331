//! JoinGroup: admitting members, and telling them of their generation.

use uuid::Uuid;

use super::{ClassicGroup, Member, Phase};
use crate::pure::group::{GroupError, Identity, Join, Joined, MemberId, Reply, Step, Ticket};
use crate::pure::limits;

impl ClassicGroup {
    /// On success the ticket is answered in this step or a later one. On failure the caller answers it.
    pub fn join(&mut self, step: &mut Step, ticket: Ticket, join: Join, unique: Uuid) -> Result<(), GroupError> {
        let id = join.identity.member.clone();
        let predecessor = self.holder_of(join.identity.instance.as_deref());
        self.check_room(&join, predecessor.as_ref().unwrap_or(&id))?;
        self.check_protocols(&join)?;

        if id.is_empty() {
            let id = format!("{}-{unique}", join.identity.instance.as_ref().unwrap_or(&join.client.id));
            if let Some(predecessor) = predecessor {
                self.replace(step, ticket, &predecessor, id, join);
            } else if join.learns_id_first && join.identity.instance.is_none() {
                self.pending.insert(id.clone(), step.after(join.session_timeout));
                return Err(GroupError::MemberIdRequired(id));
            } else {
                self.admit(step, ticket, id, join);
            }
        } else if join.identity.instance.is_none() && self.pending.remove(&id).is_some() {
            self.admit(step, ticket, id, join);
        } else {
            let is_unchanged = self.member(&join.identity)?.protocols == join.protocols;
            // A leader that joins again wants a rebalance, such as for new partitions. Any other unchanged member has
            // only missed its answer, and gets that again.
            let may_stay = self.phase == Phase::Syncing || (self.phase == Phase::Stable && !self.is_leader(&id));
            if is_unchanged && may_stay {
                step.answer(Some(ticket), Ok(Reply::Joined(self.joined(&id))));
            } else {
                self.note_join(step, ticket, &id, join);
                self.rebalance(step);
            }
        }
        Ok(())
    }

    /// `place` is the member whose place the joiner would take, if there is such a member.
    fn check_room(&self, join: &Join, place: &str) -> Result<(), GroupError> {
        let others = self.members.iter().filter(|(id, _)| *id != place);
        let bytes: usize = others.map(|(_, member)| member.protocols.bytes()).sum();
        let has_place = self.members.contains_key(place) || self.pending.contains_key(place);
        let has_room = has_place || self.members.len() + self.pending.len() < limits::GROUP_MEMBERS;
        if has_room && bytes + join.protocols.bytes() <= limits::GROUP_METADATA_BYTES {
            Ok(())
        } else {
            Err(GroupError::Full)
        }
    }

    fn check_protocols(&self, join: &Join) -> Result<(), GroupError> {
        let type_fits = match self.phase {
            Phase::Empty => !join.protocol_type.is_empty(),
            _ => join.protocol_type == self.protocol_type,
        };
        let mut shared = join.protocols.shared_with(self.members.values().map(|member| &member.protocols));
        if type_fits && shared.next().is_some() { Ok(()) } else { Err(GroupError::InconsistentProtocol) }
    }

    fn admit(&mut self, step: &mut Step, ticket: Ticket, id: MemberId, join: Join) {
        if let Some(gathering) = &mut self.gathering {
            gathering.someone_came = true;
        }
        self.protocol_type.clone_from(&join.protocol_type);
        self.leader.get_or_insert_with(|| id.clone());
        let mut member = Member { instance: join.identity.instance.clone(), ..Member::default() };
        member.presence.is_new = true;
        member.presence.expires = step.after(limits::NEW_MEMBER_WAIT);
        self.members.insert(id.clone(), member);
        step.changed = true;
        self.note_join(step, ticket, &id, join);
        self.rebalance(step);
    }

    /// A static member has restarted. If nothing else changes, it gets its old assignment with no rebalance.
    fn replace(&mut self, step: &mut Step, ticket: Ticket, old: &str, id: MemberId, join: Join) {
        let Some(mut member) = self.members.remove(old) else { return };
        member.dismiss(step, &GroupError::FencedInstance);
        member.renew_session(step);
        self.members.insert(id.clone(), member);
        step.changed = true;
        let was_leader = self.is_leader(old);
        if was_leader {
            self.leader = Some(id.clone());
        }
        let can_skip_assignment = join.can_skip_assignment;
        self.note_join(step, ticket, &id, join);
        if self.phase != Phase::Stable || self.elect_protocol() != self.protocol {
            return self.rebalance(step);
        }

        let mut joined = self.joined(&id);
        if was_leader && can_skip_assignment {
            joined.skip_assignment = true;
        } else if was_leader {
            // An older client cannot be told to skip the assignment, and a stable group would ignore the one that it
            // computed. So the reply names its old id as the leader.
            old.clone_into(&mut joined.leader);
            joined.members.clear();
        }
        let waiting = self.members.get_mut(&id).and_then(|member| member.presence.joining.take());
        step.answer(waiting, Ok(Reply::Joined(joined)));
    }

    /// Notes what a member offers, and that it waits.
    fn note_join(&mut self, step: &mut Step, ticket: Ticket, id: &str, join: Join) {
        let Some(member) = self.members.get_mut(id) else { return };
        member.client = join.client;
        member.session_timeout = join.session_timeout;
        member.rebalance_timeout = join.rebalance_timeout;
        member.protocols = join.protocols;
        step.answer(member.presence.joining.replace(ticket), Err(GroupError::RebalanceInProgress));
        // While the group is joining, nothing is revealed until the rebalance ends, so this need not be saved before
        // then.
        step.changed |= self.phase != Phase::Joining;
    }

    pub(super) fn joined(&self, id: &str) -> Joined {
        let protocol = self.protocol.clone().unwrap_or_default();
        let listed = |(id, member): (&MemberId, &Member)| {
            let identity = Identity { member: id.clone(), instance: member.instance.clone() };
            (identity, member.protocols.metadata(&protocol).cloned().unwrap_or_default())
        };
        Joined {
            member: id.to_owned(),
            generation: self.generation,
            protocol_type: self.protocol_type.clone(),
            leader: self.leader.clone().unwrap_or_default(),
            members: if self.is_leader(id) { self.members.iter().map(listed).collect() } else { Vec::new() },
            protocol,
            skip_assignment: false,
        }
    }
}
