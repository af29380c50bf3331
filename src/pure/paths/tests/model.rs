//! Clients and agents in simulated time. An inline commit takes 2 ms, and an object 250.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use uuid::Uuid;

use crate::pure::config::Latency;
use crate::pure::ids::Incarnation;
use crate::pure::limits::{KIB, MIB, PATH_REVIEW};
use crate::pure::paths::{Chooser, Path, Reason, Report, Request};

pub const BUDGET: usize = 4 * MIB;
const COMMIT: Duration = Duration::from_millis(2);
const OBJECT: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct Client {
    pub agent: usize,
    pub latency: Latency,
    /// Bytes a second that it has to send.
    pub rate: usize,
    pub request: usize,
    /// In requests.
    pub window: usize,
}

impl Client {
    pub fn light() -> Client {
        Client { agent: 0, latency: Latency::Auto, rate: 20 * KIB, request: KIB, window: 5 }
    }

    /// Java's defaults, flat out on one partition.
    pub fn untuned() -> Client {
        Client { rate: 30 * MIB, request: 16 * KIB, ..Client::light() }
    }

    pub fn tuned(rate: usize) -> Client {
        Client { rate, request: rate / 20, window: 1000, ..Client::light() }
    }
}

/// What a client did in one run.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub inline: usize,
    pub by_object: usize,
    pub switches: usize,
    pub longest_wait: Duration,
    pub last_reason: Option<Reason>,
}

#[derive(Default)]
struct State {
    unsent: usize,
    /// When each is answered, and whether it is inline.
    in_flight: VecDeque<(Duration, bool)>,
}

pub struct Model {
    pub clients: Vec<Client>,
    states: Vec<State>,
    agents: Vec<Chooser>,
    /// As of the last heartbeats, which come at every second review.
    reports: BTreeMap<Incarnation, Report>,
    now: Duration,
}

impl Model {
    pub fn new(agents: usize, clients: Vec<Client>) -> Model {
        Model {
            states: clients.iter().map(|_| State::default()).collect(),
            clients,
            agents: (0..agents).map(|_| Chooser::new(BUDGET, Some(OBJECT))).collect(),
            reports: BTreeMap::new(),
            now: Duration::ZERO,
        }
    }

    pub fn run(&mut self, seconds: u64) -> Vec<Seen> {
        let mut seen = vec![Seen::default(); self.clients.len()];
        for _ in 0..seconds * 500 {
            self.now += COMMIT;
            if self.now.as_millis().is_multiple_of(PATH_REVIEW.as_millis()) {
                self.review();
            }
            seen.iter_mut().enumerate().for_each(|(client, seen)| self.send(client, seen));
        }
        seen
    }

    fn review(&mut self) {
        let before = self.reports.clone();
        for (index, agent) in self.agents.iter_mut().enumerate() {
            let (id, mut others) = (Incarnation(Uuid::from_u128(index as u128)), before.clone());
            others.remove(&id);
            let report = agent.review(&others, 0, self.now);
            if self.now.as_millis().is_multiple_of(2 * PATH_REVIEW.as_millis()) {
                self.reports.insert(id, report);
            }
        }
    }

    fn send(&mut self, index: usize, seen: &mut Seen) {
        let Client { agent, latency, rate, request: weight, window } = self.clients[index];
        let state = &mut self.states[index];
        while state.in_flight.pop_front_if(|(answered, _)| *answered <= self.now).is_some() {}
        // A client with a full buffer blocks its application.
        state.unsent = (state.unsent + rate / 500).min(5 * weight + rate / 500);
        while state.unsent >= weight && state.in_flight.len() < window {
            let unanswered = state.in_flight.len() * weight;
            let queued = state.in_flight.iter().filter(|(_, is_inline)| *is_inline).count() * weight;
            let request = Request { connection: index as u64, latency, weight, unanswered, queued, held: 0 };
            let choice = self.agents[agent].choose(request, self.now);
            let is_inline = choice.reason.path() == Path::Inline;
            *(if is_inline { &mut seen.inline } else { &mut seen.by_object }) += weight;
            seen.switches += usize::from(choice.is_switch && !is_inline);
            seen.longest_wait = seen.longest_wait.max(choice.wait);
            seen.last_reason = Some(choice.reason);
            state.unsent -= weight;
            state.in_flight.push_back((self.now + if is_inline { choice.wait + COMMIT } else { OBJECT }, is_inline));
        }
    }
}
