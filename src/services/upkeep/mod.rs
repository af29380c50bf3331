//! Background jobs. A lease keeps two agents from doing the same work, but no job depends on that for safety: each may
//! be repeated, run twice at once, or be cut off at any step.

mod announce;
mod checkpoint;
mod compact;
mod delete;
mod expiry;
mod history;
mod mark;
mod merge;
mod offsets;
mod pace;
mod producers;
mod replace;
mod retention;
mod rewrite;
mod scheduler;
mod sweep;
mod transactions;
mod tuning;
mod verify;
mod window;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use crate::io::bucket::{Bucket, Deleter};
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
use checkpoint::Checkpoints;
use compact::Compactor;
use delete::Deletion;
use expiry::Expiry;
use mark::Marks;
use merge::Merger;
use offsets::OffsetExpiry;
use pace::Pace;
use producers::ProducerExpiry;
use retention::{Fronts, Retention};
use rewrite::Rewriter;
use scheduler::Scheduler;
use sweep::Sweep;
use transactions::TransactionExpiry;

pub use checkpoint::INTERVAL as CHECKPOINT_INTERVAL;
pub use tuning::Tuning;
pub use verify::{Tally, Verifier};

/// Until a deleted topic is purged, its partitions count against the cluster's limit.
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
    /// The one that new segments belong to.
    pub generation: Generation,
    /// `dev` has none.
    pub backup: Option<Arc<Backup>>,
    pub tuning: Tuning,
    pub metrics: Arc<Metrics>,
}

impl Upkeep {
    pub async fn run(self) -> Infallible {
        let scheduler =
            &Scheduler::new(self.store.clone(), self.cluster.clone(), self.metrics.clone(), self.tuning.interval);
        let (journal, store, aborts, tuning) = (&self.journal, &self.store, &self.aborts, &self.tuning);
        let (cluster, bucket, metrics) = (&*self.cluster, &*self.bucket, &*self.metrics);
        let Tuning { merge_after, delete_after, bytes_per_second, .. } = self.tuning;
        let (generation, backup) = (self.generation, self.backup.as_deref());

        let rewriter =
            &Rewriter { journal, store, bucket, metrics, generation, pace: Pace::default(), bytes_per_second };
        let checkpoints = &Checkpoints { scheduler, journal, store, cluster, bucket, metrics, generation, merge_after };
        let marks = &Marks { scheduler, journal, store, bucket, metrics, generation };
        let merger = Merger { scheduler, journal, store, rewriter, tuning, metrics };
        let compactor = Compactor {
            scheduler,
            journal,
            store,
            cluster,
            aborts,
            rewriter,
            tuning,
            metrics,
            memory: Default::default(),
            busy: Default::default(),
        };
        let retention = Retention { scheduler, journal, store, cluster, fronts: Fronts::default() };
        let expiry = Expiry { scheduler, journal, store, rewriter };
        let deletion =
            Deletion { scheduler, journal, store, marks, metrics, deleter: Deleter::new(bucket), backup, delete_after };
        let sweep = Sweep { journal, store, bucket, checkpoints, marks, metrics, generation };
        let producers = ProducerExpiry { journal, cluster };
        let offsets = OffsetExpiry { coordinator: &self.coordinator };
        let transactions =
            TransactionExpiry { journal, cluster, metrics, id_expiration: self.transactional_id_expiration };
        let purge = || async { Ok(journal.purge_deleted_topics().await?) };

        // Boxed, because a debug build copies a future several times, and all of them together would overflow the stack.
        tokio::select! {
            never = Box::pin(checkpoints.keep_writing()) => never,
            never = Box::pin(marks.keep_marking()) => never,
            never = Box::pin(scheduler.shared(merge::INTERVAL, "merge", || merger.run())) => never,
            never = Box::pin(compactor.keep_compacting()) => never,
            never = Box::pin(scheduler.in_turns(retention::INTERVAL, "retention", || retention.run())) => never,
            never = Box::pin(scheduler.in_turns(expiry::INTERVAL, "expiry", || expiry.run())) => never,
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
}

/// A topic's rules for retention and compaction. `None` if it has been deleted.
fn policy(journal: &Journal, topic: TopicId) -> Option<Cleanup> {
    let ledger = journal.ledger();
    Some(TopicConfig::of(&ledger, ledger.topic(topic)?.id).cleanup())
}
