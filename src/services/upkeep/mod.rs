//! Background jobs. Each runs under a lease, and is safe to repeat or to lose halfway.

mod checkpoint;
mod compact;
mod delete;
mod expiry;
mod mark;
mod merge;
mod offsets;
mod producers;
mod replace;
mod retention;
mod rewrite;
mod sweep;
mod transactions;
mod tuning;
mod turns;
mod verify;
mod window;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;

use crate::io::bucket::Bucket;
use crate::io::metastore::Store;
use crate::pure::config::{Cleanup, TopicConfig};
use crate::pure::ids::TopicId;
use crate::pure::object::Generation;
use crate::runtime::metrics::Metrics;
use crate::services::backup::Backup;
use crate::services::cluster::Cluster;
use crate::services::coordinator::Coordinator;
use crate::services::journal::Journal;
use crate::services::read::Aborts;

pub use tuning::Tuning;
pub use turns::Pace;
pub use verify::{Tally, Verifier};

/// Until a deleted topic is purged, its partitions count against the cluster's limit.
const PURGE_INTERVAL: Duration = Duration::from_secs(10);

pub struct Upkeep {
    pub journal: Journal,
    pub store: Store,
    pub cluster: Arc<Cluster>,
    pub coordinator: Arc<Coordinator>,
    pub transactional_id_expiration: Duration,
    pub aborts: Aborts,
    pub bucket: Arc<Bucket>,
    /// The one that new segments belong to.
    pub generation: Generation,
    /// `dev` has none.
    pub backup: Option<Arc<Backup>>,
    pub tuning: Tuning,
    pub pace: Pace,
    pub metrics: Arc<Metrics>,
}

impl Upkeep {
    pub async fn run(self) -> Infallible {
        let fronts = retention::Fronts::default();
        tokio::select! {
            never = self.shared(checkpoint::INTERVAL, "checkpoint", || self.checkpoint_in_turn().map(Ok)) => never,
            never = self.shared(merge::INTERVAL, "merge", || self.merge()) => never,
            never = self.in_turns(retention::INTERVAL, "retention", || self.apply_retention(&fronts)) => never,
            never = self.in_turns(expiry::INTERVAL, "expiry", || self.expire_index()) => never,
            never = self.in_turns(delete::INTERVAL, "deletion", || self.delete_unused()) => never,
            never = self.in_turns(delete::INTERVAL, "backup", || self.delete_old_backups()) => never,
            never = self.in_turns(sweep::INTERVAL, "sweep", || self.sweep()) => never,
            never = self.shared(self.rhythm(compact::INTERVAL).0, "compaction", || self.compact()) => never,
            never = self.keep_marking() => never,
            never = self.every(PURGE_INTERVAL, "deleted topics", || async { Ok(self.journal.purge_deleted_topics().await?) }) => never,
            never = self.every(producers::INTERVAL, "producer expiry", || self.expire_producers()) => never,
            never = self.every(offsets::INTERVAL, "offset expiry", || self.expire_offsets()) => never,
            never = self.every(transactions::TIMEOUT_INTERVAL, "transaction timeouts", || self.abort_overdue_transactions()) => never,
            never = self.every(transactions::EXPIRY_INTERVAL, "transactional id expiry", || self.expire_transactional_ids()) => never,
        }
    }

    /// A light job, which stays with the agent that first took its lease.
    async fn every<F>(&self, usual: Duration, name: &'static str, job: impl Fn() -> F) -> Infallible
    where
        F: Future<Output = anyhow::Result<()>>,
    {
        let timed = || self.metrics.upkeep_seconds.time(name, job());
        self.shared(usual, name, || async { if self.cluster.lease(name).await? { timed().await } else { Ok(()) } })
            .await
    }

    /// A job that one agent at a time does, whichever comes first.
    async fn in_turns<F>(&self, usual: Duration, name: &'static str, job: impl Fn() -> F) -> Infallible
    where
        F: Future<Output = anyhow::Result<()>>,
    {
        let (asking, rest) = self.rhythm(usual);
        self.shared(asking, name, || self.take_turn((name, 0), rest, job()).map(Ok)).await
    }

    /// A job that every agent runs, and that takes turns for its pieces.
    async fn shared<F>(&self, usual: Duration, name: &'static str, job: impl Fn() -> F) -> Infallible
    where
        F: Future<Output = anyhow::Result<()>>,
    {
        loop {
            tokio::time::sleep(self.tuning.interval.unwrap_or(usual)).await;
            self.report(name, job().await);
        }
    }

    /// `None` if the topic has been deleted.
    fn policy(&self, topic: TopicId) -> Option<Cleanup> {
        let ledger = self.journal.ledger();
        Some(TopicConfig::of(&ledger, ledger.topic(topic)?.id).cleanup())
    }
}
