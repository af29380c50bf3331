//! SyncGroup: passing the leader's assignment on to everyone.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{ClassicGroup, Phase};
use crate::pure::group::{GroupError, MemberId, Reply, Step, Sync, Synced, Ticket};
use crate::pure::limits;

impl ClassicGroup {
    /// On success the ticket is answered in this step or a later one. On failure the caller answers it.
    pub fn sync(&mut self, step: &mut Step, ticket: Ticket, sync: Sync) -> Result<(), GroupError> {
        self.check(&sync.caller)?;
        let other_type = sync.protocol_type.is_some_and(|claimed| claimed != self.protocol_type);
        if other_type || (sync.protocol.is_some() && sync.protocol != self.protocol) {
            return Err(GroupError::InconsistentProtocol);
        }
        if self.phase == Phase::Joining {
            return Err(GroupError::RebalanceInProgress);
        }
        let id = &sync.caller.identity.member;
        if self.phase == Phase::Syncing && self.is_leader(id) {
            self.assign(step, sync.assignments)?;
        } else if self.phase == Phase::Syncing && weigh(&sync.assignments) > limits::STRAY_ASSIGNMENT_BYTES {
            return Err(GroupError::Invalid("Only the leader may send assignments.".to_owned()));
        }
        if let Some(member) = self.members.get_mut(id) {
            member.presence.owes_sync = false;
            step.answer(member.presence.syncing.replace(ticket), Err(GroupError::RebalanceInProgress));
        }
        if self.phase == Phase::Stable {
            self.answer_syncs(step);
        }
        Ok(())
    }

    fn assign(&mut self, step: &mut Step, assignments: Vec<(MemberId, Bytes)>) -> Result<(), GroupError> {
        let mut assignments = BTreeMap::from_iter(assignments);
        if assignments.values().map(Bytes::len).sum::<usize>() > limits::GROUP_METADATA_BYTES {
            return Err(GroupError::Full);
        }
        for (id, member) in &mut self.members {
            member.assignment = assignments.remove(id).unwrap_or_default();
        }
        self.phase = Phase::Stable;
        step.changed = true;
        Ok(())
    }

    fn answer_syncs(&mut self, step: &mut Step) {
        for member in self.members.values_mut().filter(|member| member.presence.syncing.is_some()) {
            let synced = Synced {
                protocol_type: Some(self.protocol_type.clone()),
                protocol: self.protocol.clone(),
                assignment: member.assignment.clone(),
            };
            step.answer(member.presence.syncing.take(), Ok(Reply::Synced(synced)));
            member.renew_session(step);
        }
    }
}

fn weigh(assignments: &[(MemberId, Bytes)]) -> usize {
    size_of_val(assignments) + assignments.iter().map(|(id, assignment)| id.len() + assignment.len()).sum::<usize>()
}
