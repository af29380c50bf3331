//! The write path: gather batches into an object, upload it, commit it, and tell each sender what happened.
//!
//! ```text
//! Writer::append ─▶ allowance ─┬▶ sealer ─▶ uploads, overlapping ─┬▶ ready ─▶ committer ─▶ replies
//!                              └▶ inline, at once or paced ───────┘
//! ```
//!
//! The rules that choose between the two paths are in `pure::paths`.

mod allowance;
mod committer;
mod gaps;
mod order;
mod ready;
mod sealer;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use crate::io::bucket::Bucket;
use crate::io::cache::Caches;
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::ledger::{InlineBatch, TransactionRefusal};
use crate::pure::paths::Reason;
use crate::pure::record::ValidBatch;
use crate::runtime::budget::Reservation;
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::Cluster;
use crate::services::journal::{Journal, Undecided};
use allowance::{Allowance, Place};
use committer::Committer;
use order::Paths;
use ready::Ready;
use sealer::Sealer;

pub use order::WriteOrder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    pub base_offset: Offset,
    pub log_append_time: Option<Timestamp>,
}

/// All but `Unknown` mean that the batch is surely not in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    #[error("the bucket or the metadata store is unavailable; nothing was written")]
    Unavailable,
    #[error("the metadata store did not confirm the write in time; it may have happened")]
    Unknown,
    #[error("an earlier batch of this connection failed, and this one must not overtake it")]
    BehindFailure,
    #[error("the partition does not exist")]
    NoSuchPartition,
    #[error("the producer has since written with a higher epoch")]
    Fenced,
    #[error("the batch with sequence {expected} has not arrived yet")]
    Early { expected: i32 },
    #[error("the batch is out of order: sequence {expected} was expected")]
    OutOfOrder { expected: i32 },
    #[error("the cluster holds as many producers as it can; idle ones expire within ten minutes")]
    TooManyProducers,
    #[error("the cluster has so many producers that new ones must wait their turn")]
    Crowded,
    #[error(transparent)]
    Transaction(TransactionRefusal),
}

impl From<Undecided> for WriteError {
    fn from(undecided: Undecided) -> WriteError {
        match undecided {
            Undecided::NotApplied | Undecided::NeedsFormat(_) => WriteError::Unavailable,
            Undecided::Unknown => WriteError::Unknown,
        }
    }
}

pub type WriteResults = Vec<Result<Written, WriteError>>;

/// The batches of one request.
struct Submission {
    batches: Vec<(PartitionId, ValidBatch)>,
    /// What they count as against the inline budget.
    weight: usize,
    arrived: Timestamp,
    order: WriteOrder,
    reply: oneshot::Sender<WriteResults>,
    /// Its room in the queue for the journal, unless it goes into an object.
    inline: Option<Place>,
    _memory: Reservation,
}

/// How much an agent may spend on answering sooner.
#[derive(Clone, Copy)]
pub struct Spending {
    /// The mean time between two objects that are not full.
    pub put_pace: Option<Duration>,
    pub inline_bytes_per_second: usize,
}

pub struct Writer {
    paths: Paths,
    allowance: Arc<Allowance>,
}

impl Writer {
    /// The future does the work, and ends once the writer is dropped and every batch is answered.
    pub fn new(
        journal: Journal,
        bucket: Arc<Bucket>,
        cluster: Arc<Cluster>,
        caches: Arc<Caches>,
        spending: Spending,
        metrics: Arc<Metrics>,
    ) -> (Writer, impl Future<Output = ()>) {
        let (objects, for_objects) = mpsc::unbounded_channel();
        let (committer, events) = mpsc::unbounded_channel();
        let allowance = Arc::new(Allowance::new(journal.clone(), spending, metrics.clone()));
        let sealer = Sealer::new(bucket, &cluster, spending.put_pace, metrics.clone());
        let sealing = sealer.run(for_objects, committer.clone());
        let committing = Committer::new(journal, caches, allowance.clone(), Ready::new(events), metrics).run();
        (Writer { paths: Paths { objects, committer }, allowance: allowance.clone() }, async move {
            tokio::select! {
                biased;
                _ = futures::future::join(sealing, committing) => {}
                never = allowance.keep_reviewing(&cluster) => match never {},
            }
        })
    }

    /// Queues batches at once, behind all queued before, and says why they take their path, if there are any. `memory`
    /// is held until they are no longer in memory. The future gives a result for each; dropping it cancels nothing.
    pub fn append(
        &self,
        order: &WriteOrder,
        batches: Vec<(PartitionId, ValidBatch)>,
        memory: Reservation,
    ) -> (Option<Reason>, impl Future<Output = WriteResults> + use<>) {
        let (reply, results) = oneshot::channel();
        let count = batches.len();
        let reason = (count > 0).then(|| {
            let weight = batches.iter().map(|(_, batch)| InlineBatch::weight(batch.len())).sum();
            let (choice, inline) = self.allowance.choose(order, &batches, weight);
            let (arrived, _memory) = (clock::now(), memory);
            order.send(
                Submission { batches, weight, arrived, order: order.clone(), reply, inline, _memory },
                &self.paths,
            );
            choice.reason
        });
        (reason, async move { results.await.unwrap_or_else(|_| vec![Err(WriteError::Unknown); count]) })
    }
}
