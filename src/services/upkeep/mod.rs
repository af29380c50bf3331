//! Background jobs. A lease keeps two agents from doing the same work, but no job depends on that for safety: each may
//! be repeated, run twice at once, or be cut off at any step.

mod announce;
mod checkpoint;
mod compact;
mod copies;
mod delete;
mod expiry;
mod history;
mod mark;
mod merge;
mod offsets;
mod pace;
mod patience;
mod producers;
mod replace;
mod retention;
mod rewrite;
mod scheduler;
mod sets;
mod sweep;
mod tables;
mod transactions;
mod tuning;
mod verify;
mod window;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use crate::io::bucket::{Bucket, Deleter};
use crate::io::cache::Caches;
use crate::io::metastore::Store;
use crate::pure::object::Generation;
use crate::runtime::metrics::Metrics;
use crate::services::backup::Backup;
use crate::services::cluster::Cluster;
use crate::services::coordinator::Coordinator;
use crate::services::journal::Journal;
use crate::services::read::{Aborts, Reader};
use crate::services::registry::{Registry, Workers};
use checkpoint::Checkpoints;
use compact::Compactor;
use copies::CopyCheck;
use delete::Deletion;
use expiry::Expiry;
use mark::Marks;
use merge::Merger;
use offsets::OffsetExpiry;
use pace::Pace;
use producers::ProducerExpiry;
use retention::{Fronts, Retention};
use rewrite::Rewriter;
use sweep::Sweep;
use tables::TableKeeper;
use transactions::TransactionExpiry;

pub use checkpoint::INTERVAL as CHECKPOINT_INTERVAL;
pub use scheduler::Scheduler;
pub use tables::check_table;
pub use tuning::Tuning;
pub use verify::{Tally, Verifier};

/// While a deleted topic is being purged, its partitions count against the cluster's limit.
const PURGE_INTERVAL: Duration = Duration::from_secs(10);

/// What the jobs are built from. Each gets only the parts that it needs, and none sees this.
pub struct Upkeep {
    pub journal: Journal,
    pub store: Store,
    pub cluster: Arc<Cluster>,
    pub coordinator: Arc<Coordinator>,
    pub transactional_id_expiration: Duration,
    pub aborts: Aborts,
    pub bucket: Arc<Bucket>,
    pub caches: Arc<Caches>,
    pub reader: Arc<Reader>,
    pub registry: Arc<Registry>,
    /// The threads on which records become the rows of tables.
    pub table_workers: Workers,
    /// The one that new segments belong to.
    pub generation: Generation,
    /// `dev` has none.
    pub backup: Option<Arc<Backup>>,
    pub tuning: Tuning,
    pub metrics: Arc<Metrics>,
}

impl Upkeep {
    /// Each job that can keep a core busy is a task of its own, so it holds up neither the others nor the light ones.
    pub async fn run(self) -> Infallible {
        let scheduler =
            Scheduler::new(self.store.clone(), self.cluster.clone(), self.metrics.clone(), self.tuning.interval);
        let jobs = Arc::new(Jobs { parts: self, scheduler, pace: Pace::default() });
        let mut tasks = JoinSet::new();
        tasks.spawn(jobs.clone().checkpoint());
        tasks.spawn(jobs.clone().merge());
        tasks.spawn(jobs.clone().compact());
        tasks.spawn(jobs.clone().expire());
        tasks.spawn(jobs.clone().keep_tables());
        tasks.spawn(jobs.tidy());
        match tasks.join_next().await {
            Some(Err(ended)) if ended.is_panic() => std::panic::resume_unwind(ended.into_panic()),
            // The runtime is shutting down.
            _ => std::future::pending().await,
        }
    }
}

struct Jobs {
    parts: Upkeep,
    scheduler: Scheduler,
    pace: Pace,
}

// Futures are boxed, because a debug build copies one several times, and all of them together would overflow the stack.
impl Jobs {
    async fn checkpoint(self: Arc<Self>) -> Infallible {
        Box::pin(self.checkpoints().keep_writing()).await
    }

    async fn merge(self: Arc<Self>) -> Infallible {
        let (scheduler, rewriter) = (&self.scheduler, &self.rewriter());
        let Upkeep { journal, store, tuning, metrics, .. } = &self.parts;
        let merger = Merger { scheduler, journal, store, rewriter, tuning, metrics };
        Box::pin(scheduler.shared(merge::INTERVAL, "merge", || merger.run())).await
    }

    async fn compact(self: Arc<Self>) -> Infallible {
        let (scheduler, rewriter) = (&self.scheduler, &self.rewriter());
        let Upkeep { journal, store, cluster, aborts, tuning, metrics, .. } = &self.parts;
        let (memory, busy) = Default::default();
        let compactor =
            Compactor { scheduler, journal, store, cluster, aborts, rewriter, tuning, metrics, memory, busy };
        Box::pin(compactor.keep_compacting()).await
    }

    async fn expire(self: Arc<Self>) -> Infallible {
        let (scheduler, rewriter) = (&self.scheduler, &self.rewriter());
        let Upkeep { journal, store, cluster, tuning, .. } = &self.parts;
        let retention = Retention { scheduler, journal, store, cluster, fronts: Fronts::default() };
        let expiry = Expiry { scheduler, journal, store, rewriter };
        let check = CopyCheck { journal, store };
        tokio::select! {
            never = Box::pin(scheduler.in_lanes(retention::INTERVAL, "retention", journal, |lane| retention.run(lane))) => never,
            never = Box::pin(scheduler.in_lanes(expiry::INTERVAL, "expiry", journal, |lane| expiry.run(lane))) => never,
            never = Box::pin(scheduler.in_turns(copies::interval(tuning.purge_after), "copies", || check.run())) => never,
        }
    }

    async fn keep_tables(self: Arc<Self>) -> Infallible {
        let (scheduler, generation, marks) = (&self.scheduler, self.parts.generation, &self.marks());
        let Upkeep { journal, cluster, bucket, reader, registry, table_workers: workers, tuning, metrics, .. } =
            &self.parts;
        let keeper =
            TableKeeper { scheduler, journal, cluster, bucket, reader, registry, workers, generation, tuning, metrics };
        let deletion = self.deletion(marks);
        tokio::select! {
            never = Box::pin(keeper.keep_tables()) => never,
            never = Box::pin(keeper.delete_unused_files(&deletion)) => never,
        }
    }

    async fn tidy(self: Arc<Self>) -> Infallible {
        let (scheduler, checkpoints) = (&self.scheduler, &self.checkpoints());
        let Upkeep { journal, store, cluster, coordinator, bucket, metrics, .. } = &self.parts;
        let (generation, id_expiration) = (self.parts.generation, self.parts.transactional_id_expiration);
        let marks = &self.marks();
        let deletion = self.deletion(marks);
        let sweep = Sweep { journal, store, bucket, checkpoints, marks, metrics, generation };
        let producers = ProducerExpiry { journal, cluster };
        let offsets = OffsetExpiry { coordinator };
        let transactions = TransactionExpiry { journal, cluster, metrics, id_expiration };
        let purge = || async {
            // A wrong clock is reported elsewhere, and must not hold up the topics that are being purged already.
            if let Ok(now) = cluster.journal_time() {
                journal.purge_expired_topics(now).await?;
            }
            Ok(journal.purge_deleted_topics().await?)
        };
        tokio::select! {
            never = Box::pin(marks.keep_marking()) => never,
            never = Box::pin(scheduler.in_turns(delete::INTERVAL, "deletion", || deletion.delete_unused())) => never,
            never = Box::pin(scheduler.in_turns(delete::INTERVAL, "backup", || deletion.delete_old_backups())) => never,
            never = Box::pin(scheduler.in_turns(sweep::INTERVAL, "sweep", || sweep.run())) => never,
            never = Box::pin(scheduler.leased(PURGE_INTERVAL, "deleted topics", purge)) => never,
            never = Box::pin(scheduler.leased(producers::INTERVAL, "producer expiry", || producers.run())) => never,
            never = Box::pin(scheduler.leased(offsets::INTERVAL, "offset expiry", || offsets.run())) => never,
            never = Box::pin(scheduler.leased(transactions::TIMEOUT_INTERVAL, "transaction timeouts", || transactions.abort_overdue())) => never,
            never = Box::pin(scheduler.leased(transactions::EXPIRY_INTERVAL, "transactional id expiry", || transactions.expire_ids())) => never,
        }
    }

    fn marks(&self) -> Marks<'_> {
        let Upkeep { journal, store, bucket, metrics, .. } = &self.parts;
        Marks { scheduler: &self.scheduler, journal, store, bucket, metrics, generation: self.parts.generation }
    }

    fn deletion<'a>(&'a self, marks: &'a Marks<'a>) -> Deletion<'a> {
        let (scheduler, backup) = (&self.scheduler, self.parts.backup.as_deref());
        let Upkeep { journal, store, bucket, metrics, tuning, .. } = &self.parts;
        let (deleter, delete_after) = (Deleter::new(bucket), tuning.delete_after);
        Deletion { scheduler, journal, store, marks, metrics, deleter, backup, delete_after }
    }

    fn checkpoints(&self) -> Checkpoints<'_> {
        let (scheduler, generation) = (&self.scheduler, self.parts.generation);
        let Upkeep { journal, store, cluster, bucket, metrics, tuning, .. } = &self.parts;
        Checkpoints { scheduler, journal, store, cluster, bucket, metrics, generation, tuning }
    }

    fn rewriter(&self) -> Rewriter<'_> {
        let (generation, bytes_per_second) = (self.parts.generation, self.parts.tuning.bytes_per_second);
        let Upkeep { journal, store, bucket, caches, metrics, .. } = &self.parts;
        Rewriter { journal, store, bucket, caches, metrics, generation, pace: &self.pace, bytes_per_second }
    }
}
