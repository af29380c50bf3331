//! Agents that have just left the cluster. For a moment, Metadata still lists them for librdkafka, as brokers that lead
//! no partition.
//!
//! If one answer both moves a partition and drops its old leader, librdkafka forgets the new leader too, and takes up
//! to a second to ask again. Other clients get the true list, because franz-go would keep connecting to the agent that
//! left, and lose its group.

use tokio::time::Instant;

use super::{Registration, Roster};
use crate::pure::ids::Incarnation;
use crate::pure::limits::DEPARTURE_NOTICE;

#[derive(Default)]
pub struct Departures {
    /// Each agent, with the time until which it is still listed.
    recent: Vec<(Instant, Incarnation, Registration)>,
    last: Option<Instant>,
}

impl Departures {
    pub fn note(&mut self, before: &Roster, is_gone: impl Fn(Incarnation) -> bool, now: Instant) {
        self.recent.retain(|(until, ..)| now < *until);
        for (agent, registration) in
            before.agents.iter().filter(|(agent, registration)| registration.is_healthy && is_gone(**agent))
        {
            self.recent.push((now + DEPARTURE_NOTICE, *agent, registration.clone()));
            self.last = Some(now);
        }
    }

    pub fn last(&self) -> Option<Instant> {
        self.last
    }

    /// `roster` as it would be without the recent departures, if there are any.
    pub fn undone(&self, roster: &Roster, now: Instant) -> Option<Roster> {
        let mut recent = self.recent.iter().filter(|(until, ..)| now < *until).peekable();
        recent.peek()?;
        let mut agents = roster.agents.clone();
        agents.extend(recent.map(|(_, agent, registration)| (*agent, registration.clone())));
        Some(Roster { agents })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use uuid::Uuid;

    use super::*;
    use crate::pure::format::Version;

    #[test]
    fn an_agent_that_had_clients_is_named_for_a_moment_after_it_has_gone() {
        let registration = |is_healthy| Registration {
            endpoints: BTreeMap::new(),
            zone: None,
            peer: None,
            is_healthy,
            format: Version::V1,
            sources: Vec::new(),
        };
        let [staying, leaving, unhealthy] =
            [true, true, false].map(|is_healthy| (Incarnation(Uuid::new_v4()), registration(is_healthy)));
        let before = Roster { agents: [staying.clone(), leaving.clone(), unhealthy].into() };
        let (after, now) = (Roster { agents: [staying.clone()].into() }, Instant::now());

        let mut departures = Departures::default();
        departures.note(&before, |agent| agent != staying.0, now);
        assert_eq!(departures.undone(&after, now), Some(Roster { agents: [staying, leaving].into() }));
        assert_eq!(departures.undone(&after, now + DEPARTURE_NOTICE), None);
    }
}
