//! This agent's condition and its roster, which together decide where its clients are sent.

use std::sync::Arc;

use tokio::time::Instant;

use super::departures::Departures;
use super::{Cluster, Registration, Roster};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Healthy,
    /// It cannot do what clients need, and another agent might. `app/agent/health` decides that.
    Unhealthy,
    /// It has left the cluster, and serves on while its clients move.
    Draining {
        since: Instant,
    },
}

pub(super) struct Standing {
    condition: Condition,
    roster: Arc<Roster>,
    roster_changed: Instant,
    departures: Departures,
}

impl Standing {
    pub(super) fn new(roster: Roster) -> Standing {
        Standing {
            condition: Condition::Healthy,
            roster: Arc::new(roster),
            roster_changed: Instant::now(),
            departures: Departures::default(),
        }
    }

    fn is_fenced(&self) -> bool {
        self.condition == Condition::Unhealthy
            && self.roster.agents.values().any(|registration| registration.is_healthy)
    }
}

impl Cluster {
    /// While the database is unreachable this stays as it was, so clients stay where they are.
    pub fn roster(&self) -> Arc<Roster> {
        self.standing.borrow().roster.clone()
    }

    /// The roster with the agents that have only just left it, if any has.
    pub fn roster_before_departures(&self) -> Option<Roster> {
        let standing = self.standing.borrow();
        standing.departures.undone(&standing.roster, Instant::now())
    }

    pub fn last_departure(&self) -> Option<Instant> {
        self.standing.borrow().departures.last()
    }

    pub fn roster_changed(&self) -> Instant {
        self.standing.borrow().roster_changed
    }

    pub fn condition(&self) -> Condition {
        self.standing.borrow().condition
    }

    /// Whether this agent is unhealthy while another is healthy. When all are unhealthy, clients may as well stay.
    pub fn is_fenced(&self) -> bool {
        self.standing.borrow().is_fenced()
    }

    /// Waits until `is_fenced`.
    pub async fn fenced(&self) {
        drop(self.standing.subscribe().wait_for(Standing::is_fenced).await);
    }

    /// Says whether the condition changed. An agent that is draining stays so.
    pub fn set_unhealthy(&self, is_unhealthy: bool) -> bool {
        let (from, to) = if is_unhealthy {
            (Condition::Healthy, Condition::Unhealthy)
        } else {
            (Condition::Unhealthy, Condition::Healthy)
        };
        self.update(|condition, _| {
            if *condition == from {
                *condition = to;
            }
        })
    }

    pub(super) fn registration_when(&self, condition: Condition) -> Registration {
        Registration { is_healthy: condition == Condition::Healthy, ..self.registration.clone() }
    }

    /// Changes the condition or the roster, and then makes this agent's own entry in the roster match its condition.
    /// Says whether anything changed.
    pub(super) fn update(&self, change: impl FnOnce(&mut Condition, &mut Roster)) -> bool {
        self.standing.send_if_modified(|standing| {
            let (mut condition, mut roster) = (standing.condition, Roster { agents: standing.roster.agents.clone() });
            change(&mut condition, &mut roster);
            roster.agents.insert(self.incarnation, self.registration_when(condition));
            self.metrics.live_agents.set(roster.agents.len() as i64);
            self.metrics.fit.set((condition == Condition::Healthy).into());
            let is_news = condition != standing.condition || roster != *standing.roster;
            if is_news {
                let (now, is_draining) = (Instant::now(), matches!(condition, Condition::Draining { .. }));
                let is_gone = |agent| !roster.agents.contains_key(&agent) || (agent == self.incarnation && is_draining);
                standing.departures.note(&standing.roster, is_gone, now);
                (standing.condition, standing.roster, standing.roster_changed) = (condition, Arc::new(roster), now);
            }
            is_news
        })
    }
}
