//! The cluster's inline budget as one agent sees it: what is saved up, and how much may wait or be held.
//!
//! Every agent keeps its own account of the savings. It adds the budget as time passes, and takes off what it spends
//! at once and what the others spend when their heartbeats tell of it. Agents that burst together therefore overspend
//! for a moment. The account then goes negative, and shares are smaller until the debt is paid.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::shares::Demand;
use super::{Reason, Request};
use crate::pure::ids::Incarnation;
use crate::pure::limits::{
    INLINE_BACKLOG_SECONDS, INLINE_QUEUE_BYTES, INLINE_SAVED_BYTES, INLINE_SAVED_SECONDS, LIGHT_WINDOW_BYTES,
};

/// A debt is paid back at the rate that would clear it in this many seconds.
const REPAYMENT_SECONDS: f64 = 4.0;
/// How much of the way to the others' mean an account moves in a second. Accounts start apart, and would stay so.
const CONVERGENCE: f64 = 0.2;

/// What an agent tells the others with each heartbeat. It is stored as JSON, so releases may add optional fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// All that it has sent inline since it started.
    pub(super) spent: u64,
    /// Its account of the cluster's savings.
    pub saved: i64,
    /// Its connections on the inline path, by their topics' `virga.latency`.
    pub(super) low: Vec<Demand>,
    pub(super) auto: Vec<Demand>,
    /// Those that have left that path: the `low` ones, and all.
    pub(super) low_objects: Vec<Demand>,
    pub(super) objects: Vec<Demand>,
}

pub(super) struct Budget {
    per_second: f64,
    saved: f64,
    /// The bound on savings, and on debt.
    most_saved: f64,
    spent: u64,
    /// What each other agent had spent at its last report.
    heard: BTreeMap<Incarnation, u64>,
}

impl Budget {
    pub fn new(bytes_per_second: usize) -> Budget {
        let most = bytes_per_second.saturating_mul(INLINE_SAVED_SECONDS).min(INLINE_SAVED_BYTES.max(bytes_per_second));
        let (per_second, most_saved) = (bytes_per_second as f64, most as f64);
        Budget { per_second, saved: most_saved, most_saved, spent: 0, heard: BTreeMap::new() }
    }

    /// The bytes a second that are shared among the connections. Even in debt that is a quarter of the budget, so that
    /// the lightest connections are not slowed down.
    pub fn to_share(&self) -> f64 {
        (self.per_second + self.saved / REPAYMENT_SECONDS).clamp(self.per_second / 4.0, self.per_second)
    }

    /// The last second's worth is kept back, since the others may have spent that much without having said so yet.
    pub fn has_saved(&self, weight: usize) -> bool {
        self.saved - weight as f64 >= self.per_second
    }

    pub fn may_hold(&self, weight: usize) -> bool {
        weight as f64 <= self.per_second * INLINE_BACKLOG_SECONDS as f64 + self.most_saved
    }

    /// The bounds that hold whatever a connection's share is. They keep inline batches from piling up anywhere.
    pub fn check_room(&self, request: &Request) -> Result<(), Reason> {
        let queue = INLINE_QUEUE_BYTES.max((self.per_second / 2.0) as usize);
        let (window, queued) = (request.unanswered + request.weight, request.queued + request.weight);
        // The last quarter of the queue is for light connections, so that a burst cannot push them out.
        let room = if window <= LIGHT_WINDOW_BYTES { queue } else { queue / 4 * 3 };
        if self.per_second == 0.0 {
            Err(Reason::NoBudget)
        } else if window > queue / 2 {
            Err(Reason::Heavy)
        } else if !self.may_hold(request.held + queued) {
            Err(Reason::Backlog)
        } else if self.saved - (request.weight as f64) < -self.most_saved {
            Err(Reason::NoBudget)
        } else if queued > room {
            Err(Reason::DatabaseSlow)
        } else {
            Ok(())
        }
    }

    pub fn spend(&mut self, weight: usize) {
        self.saved -= weight as f64;
        self.spent += weight as u64;
    }

    /// Adds the budget of the time that has `passed`, and takes off what the others have spent meanwhile.
    pub fn settle(&mut self, others: &BTreeMap<Incarnation, Report>, passed: Duration) {
        let news = |(agent, report): (&Incarnation, &Report)| {
            self.heard.get(agent).map_or(0.0, |before| report.spent.saturating_sub(*before) as f64)
        };
        let spent: f64 = others.iter().map(news).sum();
        self.heard = others.iter().map(|(agent, report)| (*agent, report.spent)).collect();
        self.saved += self.per_second * passed.as_secs_f64() - spent;
        if !others.is_empty() {
            let mean = others.values().map(|report| report.saved as f64).sum::<f64>() / others.len() as f64;
            self.saved += (mean - self.saved) * (CONVERGENCE * passed.as_secs_f64()).min(1.0);
        }
        self.saved = self.saved.clamp(-self.most_saved, self.most_saved);
    }

    pub fn report(&self) -> Report {
        Report { spent: self.spent, saved: self.saved as i64, ..Report::default() }
    }
}
