//! Chooses each request's path by the rules in `pure::paths`, and reports this agent's use of the inline budget to the
//! other agents.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::{Spending, WriteOrder};
use crate::pure::config::{Latency, TopicConfig};
use crate::pure::ids::PartitionId;
use crate::pure::limits::PATH_REVIEW;
use crate::pure::paths::{Choice, Chooser, Path, Request};
use crate::pure::record::ValidBatch;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::Cluster;
use crate::services::journal::Journal;

pub struct Allowance {
    journal: Journal,
    state: Mutex<State>,
    started: Instant,
    metrics: Arc<Metrics>,
}

struct State {
    chooser: Chooser,
    /// The weight of all `Place`s.
    queued: usize,
}

/// A request's room among those that wait to go inline, given back on drop.
pub struct Place {
    allowance: Arc<Allowance>,
    weight: usize,
    /// The earliest time at which the request may go to the journal.
    pub due: Instant,
}

impl Allowance {
    pub fn new(journal: Journal, spending: Spending, metrics: Arc<Metrics>) -> Allowance {
        let chooser = Chooser::new(spending.inline_bytes_per_second, spending.put_pace);
        Allowance { journal, state: Mutex::new(State { chooser, queued: 0 }), started: Instant::now(), metrics }
    }

    /// Also gives a `Place` if the request goes inline.
    pub fn choose(
        self: &Arc<Self>,
        order: &WriteOrder,
        batches: &[(PartitionId, ValidBatch)],
        weight: usize,
    ) -> (Choice, Option<Place>) {
        let (latency, held) = {
            let ledger = self.journal.ledger();
            let topics = batches.chunk_by(|a, b| a.0.topic == b.0.topic).map(|same| same[0].0.topic);
            let latency = topics.map(|topic| TopicConfig::of(&ledger, topic).latency()).min();
            (latency.unwrap_or(Latency::Normal), ledger.inlined().weight())
        };
        let (connection, unanswered) = (order.connection(), order.unanswered_weight());
        let mut state = self.state.lock();
        let (request, now) =
            (Request { connection, latency, weight, unanswered, queued: state.queued, held }, Instant::now());
        let choice = state.chooser.choose(request, now - self.started);
        let is_inline = choice.reason.path() == Path::Inline;
        state.queued += if is_inline { weight } else { 0 };
        drop(state);

        self.metrics.path_requests.inc(choice.reason.name());
        self.metrics.path_switches.add(choice.reason.path().name(), choice.is_switch.into());
        self.metrics.inline_overflows.inc_by((latency == Latency::Low && !is_inline).into());
        (choice, is_inline.then(|| Place { allowance: self.clone(), weight, due: now + choice.wait }))
    }

    pub fn note_object(&self, time: Duration) {
        self.state.lock().chooser.note_object(time);
    }

    pub async fn keep_reviewing(&self, cluster: &Cluster) -> Infallible {
        loop {
            let (others, held) = (cluster.inline_reports.of_others(), self.journal.ledger().inlined().weight());
            let (report, share) = {
                let chooser = &mut self.state.lock().chooser;
                (chooser.review(&others, held, self.started.elapsed()), chooser.share(Latency::Auto))
            };
            self.metrics.inline_share_bytes.set(share as i64);
            self.metrics.inline_saved_bytes.set(report.saved);
            cluster.inline_reports.publish(report);
            sleep(PATH_REVIEW).await;
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.allowance.state.lock().queued -= self.weight;
    }
}
