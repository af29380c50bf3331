//! From one generation to the next.

use std::time::Duration;

use bytes::Bytes;

use super::{ClassicGroup, Gathering, Phase};
use crate::pure::group::{GroupError, MemberId, Reply, Step};

impl ClassicGroup {
    /// Starts a rebalance unless one is under way, and ends its joining if nobody is missing.
    pub(super) fn rebalance(&mut self, step: &mut Step) {
        if self.phase != Phase::Joining {
            self.begin_joining(step);
        }
        self.end_joining_if_complete(step);
    }

    pub(super) fn end_joining_if_complete(&mut self, step: &mut Step) {
        let is_open = self.phase == Phase::Joining && self.gathering.is_none() && self.pending.is_empty();
        if is_open && self.members.values().all(|member| member.presence.joining.is_some()) {
            self.end_joining(step);
        }
    }

    /// The group's deadline has passed.
    pub(super) fn stop_waiting(&mut self, step: &mut Step) {
        self.deadline = None;
        match (self.phase, self.gathering.take()) {
            (Phase::Joining, Some(Gathering { someone_came: true, at_most_until })) if step.now < at_most_until => {
                let delay = step.settings.initial_rebalance_delay.min(at_most_until.since(step.now));
                self.deadline = Some(step.after(delay));
                self.gathering = Some(Gathering { someone_came: false, at_most_until });
            }
            (Phase::Joining, _) => self.end_joining(step),
            (Phase::Syncing | Phase::Stable, _) => {
                if self.remove_those(step, |_, member| member.presence.owes_sync) {
                    self.rebalance(step);
                }
            }
            (Phase::Empty, _) => {}
        }
    }

    pub(super) fn rebalance_timeout(&self) -> Duration {
        self.members.values().map(|member| member.rebalance_timeout).max().unwrap_or_default()
    }

    pub(super) fn elect_protocol(&self) -> Option<String> {
        let leader = self.members.get(self.leader.as_ref()?)?;
        leader.protocols.elect(self.members.values().map(|member| &member.protocols)).map(str::to_owned)
    }

    fn begin_joining(&mut self, step: &mut Step) {
        for member in self.members.values_mut() {
            member.presence.owes_sync = false;
            if self.phase == Phase::Syncing {
                member.assignment = Bytes::new();
            }
            if let Some(ticket) = member.presence.syncing.take() {
                step.answer(Some(ticket), Err(GroupError::RebalanceInProgress));
                member.renew_session(step);
            }
        }
        let mut wait = self.rebalance_timeout();
        if self.phase == Phase::Empty {
            self.gathering = Some(Gathering { someone_came: false, at_most_until: step.now + wait });
            wait = step.settings.initial_rebalance_delay;
        }
        self.deadline = Some(step.after(wait));
        self.phase = Phase::Joining;
        step.changed = true;
    }

    fn end_joining(&mut self, step: &mut Step) {
        // A static member keeps its place until its session ends.
        self.remove_those(step, |_, member| member.presence.joining.is_none() && member.instance.is_none());
        let present: Vec<MemberId> =
            self.members.iter().filter(|(_, m)| m.presence.joining.is_some()).map(|(id, _)| id.clone()).collect();
        if present.is_empty() && !self.members.is_empty() {
            // Only absent static members are left, so there is no leader yet and the group waits again. It waits at
            // least a second, or a rebalance timeout of zero would make it spin.
            self.deadline = Some(step.after(self.rebalance_timeout().max(Duration::from_secs(1))));
            return;
        }
        self.leader = self.leader.take().filter(|leader| present.contains(leader)).or(present.first().cloned());
        self.generation = self.generation.saturating_add(1);
        self.protocol = self.elect_protocol();
        step.changed = true;
        if self.members.is_empty() {
            self.phase = Phase::Empty;
            self.deadline = None;
            return;
        }

        self.phase = Phase::Syncing;
        self.deadline = Some(step.after(self.rebalance_timeout()));
        for id in present {
            let joined = self.joined(&id);
            let waiting = self.members.get_mut(&id).and_then(|member| member.presence.joining.take());
            step.answer(waiting, Ok(Reply::Joined(joined)));
        }
        for member in self.members.values_mut() {
            member.presence.is_new = false;
            member.presence.owes_sync = true;
            member.renew_session(step);
        }
    }
}
