//! Which way a connection's batches reach the ledger: inline in a journal entry, or through an object.
//!
//! A client's throughput is its window, which is what it keeps unanswered, divided by the time that an answer takes.
//! Inline answers are quick, but the cluster can afford only so many bytes of them. Objects are slow, and unlimited.
//!
//! | A connection that | takes |
//! |---|---|
//! | sends less than its share of the budget | the inline path |
//! | sends more, while the cluster has budget saved up | the inline path |
//! | sends more, and waits less for its share than it would for an object | the inline path, paced to its share |
//! | would wait longer | objects only, until it has been well under its share for a while |
//!
//! A paced client fills its window, and then waits for window ÷ share. So comparing the two waits also tells which
//! path would carry more for it, and nobody has to know its window.
//!
//! Times are counted from any fixed moment, on a clock that never steps.

mod budget;
mod flow;
mod puts;
mod reason;
mod shares;
#[cfg(test)]
mod tests;
mod window;

use std::collections::BTreeMap;
use std::time::Duration;

use crate::pure::config::Latency;
use crate::pure::ids::Incarnation;
use crate::pure::limits::{INLINE_RETURN_SHARE, MAX_INLINE_WAIT, UNPACED_OBJECT_TIME};
use budget::Budget;
use flow::Flow;
use shares::{Demand, Shares};

pub use budget::Report;
pub use puts::PutBudget;
pub use reason::{Path, Reason};
pub use window::Window;

/// Tells an agent's connections apart. None is used twice.
pub type ConnectionId = u64;

/// One Produce request, and the state of the agent at its arrival. Sizes are as `InlineBatch::weight` counts them.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub connection: ConnectionId,
    /// The weakest among its topics. A request has one answer, so it gains nothing unless all of it goes inline.
    pub latency: Latency,
    pub weight: usize,
    /// The connection's earlier requests that have no answer yet.
    pub unanswered: usize,
    /// What waits in this agent to go inline.
    pub queued: usize,
    /// The cluster's inline batches that no checkpoint has released yet.
    pub held: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub reason: Reason,
    /// How long a paced request is held back.
    pub wait: Duration,
    /// Whether the connection has just left the inline path, or come back to it.
    pub is_switch: bool,
}

/// One agent's part in sharing out the cluster's inline budget.
pub struct Chooser {
    budget: Budget,
    shares: Shares,
    /// The connections that have lately written to topics that may go inline.
    flows: BTreeMap<ConnectionId, Flow>,
    /// How long a write through an object takes here, and what is assumed while none has been seen.
    object_time: Duration,
    assumed_object_time: Duration,
    reviewed: Duration,
}

impl Chooser {
    pub fn new(bytes_per_second: usize, put_pace: Option<Duration>) -> Chooser {
        let (budget, object_time) = (Budget::new(bytes_per_second), put_pace.unwrap_or(UNPACED_OBJECT_TIME));
        Chooser {
            shares: Shares::of(budget.to_share(), []),
            budget,
            flows: BTreeMap::new(),
            object_time,
            assumed_object_time: object_time,
            reviewed: Duration::ZERO,
        }
    }

    pub fn choose(&mut self, request: Request, now: Duration) -> Choice {
        let by_object = |reason, is_switch| Choice { reason, wait: Duration::ZERO, is_switch };
        if request.latency == Latency::Normal {
            return by_object(Reason::Topic, false);
        }
        let share = self.shares.class(request.latency).pace;
        let flow = self.flows.entry(request.connection).or_insert_with(|| Flow::new(share, now));
        flow.note(&request, share, now);
        if let Some(reason) = flow.left_for {
            return by_object(reason, false);
        }
        let patience = self.object_time.min(MAX_INLINE_WAIT);
        let admitted = self
            .budget
            .check_room(&request)
            .and_then(|()| flow.admit(request.weight, share, self.budget.has_saved(request.weight), patience, now));
        match admitted {
            Ok((reason, wait)) => {
                self.budget.spend(request.weight);
                Choice { reason, wait, is_switch: std::mem::take(&mut flow.has_returned) }
            }
            Err(reason) => {
                flow.leave(reason, now);
                by_object(reason, true)
            }
        }
    }

    /// Notes how long an object took, from the arrival of its first batch to its commit.
    pub fn note_object(&mut self, time: Duration) {
        self.object_time = (self.object_time * 3 + time.min(MAX_INLINE_WAIT)) / 4;
    }

    /// Shares the budget out anew, and brings back the connections that have calmed down. It is due a few times a second,
    /// and gives the report for the other agents.
    pub fn review(&mut self, others: &BTreeMap<Incarnation, Report>, held: usize, now: Duration) -> Report {
        let passed = now.saturating_sub(std::mem::replace(&mut self.reviewed, now));
        self.budget.settle(others, passed);
        // The measured time drifts back to the assumed one. After a slow spell no connection is sent to objects, so
        // without this the agent would never measure them again.
        self.object_time = (self.object_time * 199 + self.assumed_object_time) / 200;
        self.flows.retain(|_, flow| flow.measure(passed, now));

        let (report, has_room) = (self.report(now), self.budget.may_hold(held));
        let shares = Shares::of(self.budget.to_share(), others.values().chain([&report]));
        let mut is_spare_taken = false;
        for flow in self.flows.values_mut().filter(|flow| flow.left_for.is_some()) {
            let class = shares.class(flow.latency);
            // All that are under their fair share fit together. What the heavy ones leave unused is offered to one
            // connection at a time, or many would come for it at once and all be sent back.
            let is_under = |share: f64| flow.rate < INLINE_RETURN_SHARE * share;
            let (is_entitled, fits_spare) = (is_under(class.fair), is_under(class.spare));
            if !(is_entitled || fits_spare) {
                flow.leave(if class.fair < 1.0 { Reason::NoBudget } else { Reason::Heavy }, now);
            } else if has_room && flow.is_calm(now) && (is_entitled || !is_spare_taken) {
                is_spare_taken |= !is_entitled;
                flow.left_for = None;
                flow.has_returned = true;
            }
        }
        self.shares = shares;
        report
    }

    /// What one connection may send inline each second.
    pub fn share(&self, latency: Latency) -> f64 {
        self.shares.class(latency).pace
    }

    fn report(&self, now: Duration) -> Report {
        let inline = |latency| {
            let flows = self.flows.values().filter(|flow| flow.left_for.is_none() && flow.latency == latency);
            Demand::grouped(flows.map(|flow| flow.demand(now)))
        };
        let in_objects = |least| {
            let flows = self.flows.values().filter(|flow| flow.left_for.is_some() && flow.latency >= least);
            Demand::grouped(flows.map(|flow| flow.rate))
        };
        Report {
            low: inline(Latency::Low),
            auto: inline(Latency::Auto),
            low_objects: in_objects(Latency::Low),
            objects: in_objects(Latency::Auto),
            ..self.budget.report()
        }
    }
}
