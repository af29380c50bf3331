//! Staying and going: heartbeats, leaves and timeouts.

use super::{ClassicGroup, Phase};
use crate::pure::group::{Caller, GroupError, Identity, Step};
use crate::pure::limits;

impl ClassicGroup {
    pub fn heartbeat(&mut self, step: &mut Step, caller: &Caller) -> Result<(), GroupError> {
        self.check(caller)?;
        self.hear_from(step, &caller.identity.member);
        if self.phase == Phase::Joining { Err(GroupError::RebalanceInProgress) } else { Ok(()) }
    }

    pub fn hear_from(&mut self, step: &mut Step, id: &str) {
        if let Some(member) = self.members.get_mut(id) {
            member.renew_session(step);
        }
    }

    /// However many leave, there is one rebalance.
    pub fn leave(&mut self, step: &mut Step, leavers: &[Identity]) -> Vec<Result<(), GroupError>> {
        let before = self.members.len();
        let results = leavers.iter().map(|leaver| self.let_go(step, leaver)).collect();
        self.regroup(step, self.members.len() < before);
        results
    }

    pub fn expire(&mut self, step: &mut Step) {
        self.pending.retain(|_, deadline| !step.is_past(*deadline));
        let lost_members = self.remove_those(step, |step, member| {
            // A member cannot heartbeat while it waits for us.
            let waits = member.presence.joining.is_some() || member.presence.syncing.is_some();
            (member.presence.is_new || !waits) && step.is_past(member.presence.expires)
        });
        self.regroup(step, lost_members);
        if self.deadline.is_some_and(|deadline| step.is_past(deadline)) {
            self.stop_waiting(step);
        }
    }

    pub fn restart_timeouts(&mut self, step: &mut Step) {
        for member in self.members.values_mut() {
            let timeout = if member.presence.is_new { limits::NEW_MEMBER_WAIT } else { member.session_timeout };
            member.presence.expires = step.after(timeout);
            // Who has synced is not saved, so a new owner expects a SyncGroup from everybody. Otherwise a leader that
            // never sends its own would block the group.
            member.presence.owes_sync |= self.phase == Phase::Syncing && member.presence.syncing.is_none();
        }
        let is_rebalancing = matches!(self.phase, Phase::Joining | Phase::Syncing);
        if self.gathering.is_none() && (is_rebalancing || self.deadline.is_some()) {
            self.deadline = Some(step.after(self.rebalance_timeout()));
        }
    }

    fn let_go(&mut self, step: &mut Step, leaver: &Identity) -> Result<(), GroupError> {
        if leaver.member.is_empty() {
            // An operator removes a static member by its instance id alone.
            let id = self.holder_of(leaver.instance.as_deref()).ok_or(GroupError::UnknownMember)?;
            self.remove(step, &id);
        } else if self.pending.remove(&leaver.member).is_none() {
            self.member(leaver)?;
            self.remove(step, &leaver.member);
        }
        Ok(())
    }

    fn regroup(&mut self, step: &mut Step, lost_members: bool) {
        if lost_members {
            self.rebalance(step);
        } else {
            self.end_joining_if_complete(step);
        }
    }
}
