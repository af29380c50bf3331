//! Decides which requests go inline: those for low-latency topics, while the cluster's budget lasts.

use std::sync::Arc;
use std::time::Duration;

use crate::pure::config::TopicConfig;
use crate::pure::ids::PartitionId;
use crate::pure::ledger::InlineBatch;
use crate::pure::limits::{INLINE_BACKLOG_SECONDS, INLINE_QUEUE_BYTES};
use crate::pure::record::ValidBatch;
use crate::runtime::budget::{Budget, Reservation};
use crate::runtime::metrics::Metrics;
use crate::services::journal::Journal;

pub struct Allowance {
    journal: Journal,
    /// For all agents together: each sees in its ledger what the others have spent.
    bytes_per_second: usize,
    queue: Budget,
    metrics: Arc<Metrics>,
}

impl Allowance {
    pub fn new(journal: Journal, bytes_per_second: usize, metrics: Arc<Metrics>) -> Allowance {
        Allowance { journal, bytes_per_second, queue: Budget::new(INLINE_QUEUE_BYTES), metrics }
    }

    /// A request has one answer, so it gains nothing unless all of its batches go inline.
    pub fn admit(&self, batches: &[(PartitionId, ValidBatch)]) -> Option<Reservation> {
        let ledger = self.journal.ledger();
        let mut topics = batches.chunk_by(|a, b| a.0.topic == b.0.topic).map(|same| same[0].0.topic);
        if !topics.all(|topic| TopicConfig::of(&ledger, topic).is_low_latency()) {
            return None;
        }
        let weight: usize = batches.iter().map(|(_, batch)| InlineBatch::weight(batch.len())).sum();
        let (coming, inlined) = (self.queue.used() + weight, ledger.inlined());
        // By the database's clock, like the entries. This agent's may be seconds off.
        let second_ago = ledger.time() - Duration::from_secs(1);
        let fits = inlined.weight_after(second_ago) + coming <= self.bytes_per_second
            && inlined.weight() + coming <= self.bytes_per_second.saturating_mul(INLINE_BACKLOG_SECONDS);
        let room = fits.then(|| self.queue.try_reserve(weight)).flatten();
        if room.is_none() {
            self.metrics.inline_overflows.inc();
        }
        room
    }
}
