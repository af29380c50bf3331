//! Keeps this agent's copy of the ledger: follows the journal, and appends commands to it.

mod agreement;
mod appending;
mod applying;
mod attachments;
mod backlog;
mod deletions;
mod follower;
mod loss;
mod partitions;
mod proposals;
mod removals;
mod sequencer;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod watches;

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::io::metastore::JournalStore;
use crate::pure::format::{NeedsFormat, Version};
use crate::pure::ids::{EntryNumber, Incarnation, Timestamp};
use crate::pure::ledger::{Dated, Ledger, Limit, Operation};
use crate::pure::limits::{COMMIT_DEADLINE, DATABASE_TIMEOUT, MAX_WAITING_COMMANDS};
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use attachments::AttachedCache;
use backlog::Pressure;
use follower::Follower;
use proposals::Proposal;
use watches::Watches;

pub use applying::Decoded;
pub use attachments::attached_sets;
pub use sequencer::Sequencer;
pub use watches::Watch;

/// Why a command has no outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undecided {
    #[error("the metadata store did not take the change in time; nothing was changed")]
    NotApplied,
    /// It cannot be applied after any command that this agent proposes later.
    #[error("the metadata store did not confirm the change in time; it may have been made")]
    Unknown,
    #[error(transparent)]
    NeedsFormat(#[from] NeedsFormat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this agent's ledger differs from another's, so it stores and deletes nothing; see docs/upgrading.md")]
pub struct Diverged;

/// The ledger may lack what other agents have acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the metadata store cannot be reached")]
pub struct Stale;

#[derive(Clone)]
pub struct Journal {
    shared: Arc<Shared>,
    store: Arc<dyn JournalStore>,
    proposals: mpsc::Sender<Proposal>,
}

struct Shared {
    ledger: RwLock<Ledger>,
    watches: Arc<Watches>,
    progress: watch::Sender<Progress>,
    /// The latest moment as of which somebody needs the ledger.
    wanted: Mutex<Instant>,
    /// Like `wanted`, but only for barriers. Notifications do not count here, since no client waits for them.
    awaited: Mutex<Instant>,
    wake_sequencer: Notify,
    attached: AttachedCache,
    /// The newest entry whose attachment the database no longer had when it was asked.
    trimmed: AtomicI64,
    pressure: watch::Sender<Pressure>,
    checkpoint_put_off: Mutex<Option<Timestamp>>,
    /// Held while deleted topics are purged to make room for another.
    making_room: tokio::sync::Mutex<()>,
}

impl Shared {
    /// Asks the sequencer to catch up as of `moment`.
    fn request(&self, moment: Instant) {
        let mut wanted = self.wanted.lock();
        *wanted = moment.max(*wanted);
        self.wake_sequencer.notify_one();
    }

    fn request_barrier(&self, moment: Instant) {
        {
            let mut awaited = self.awaited.lock();
            *awaited = moment.max(*awaited);
        }
        self.request(moment);
    }

    /// Returns once a barrier is waiting. Only the sequencer may call this.
    async fn barrier_waits(&self) {
        while self.progress.borrow().caught_up >= Some(*self.awaited.lock()) {
            self.wake_sequencer.notified().await;
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Progress {
    /// The ledger holds everything that was committed before this moment.
    caught_up: Option<Instant>,
    /// When the last failed attempt to catch up began.
    failed: Option<Instant>,
    checkpointed: EntryNumber,
    reloads: u64,
    is_diverged: bool,
}

impl Journal {
    /// Loads the checkpoint. The journal does nothing until the sequencer runs.
    pub async fn open(
        store: Arc<dyn JournalStore>,
        writer: Incarnation,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<(Journal, Sequencer)> {
        let shared = Arc::new(Shared {
            ledger: RwLock::default(),
            watches: Arc::default(),
            progress: watch::Sender::default(),
            wanted: Mutex::new(Instant::now()),
            awaited: Mutex::new(Instant::now()),
            wake_sequencer: Notify::new(),
            attached: AttachedCache::default(),
            trimmed: AtomicI64::new(0),
            pressure: watch::Sender::default(),
            checkpoint_put_off: Mutex::default(),
            making_room: tokio::sync::Mutex::default(),
        });
        let mut follower = Follower::new(shared.clone(), store.clone(), metrics.clone());
        follower.load().await?;
        while !follower.read().await?.caught_up {}
        follower.agreement.forget_opponents();
        follower.note_agreement();
        let (proposals, inbox) = mpsc::channel(MAX_WAITING_COMMANDS);
        Ok((
            Journal { shared: shared.clone(), store: store.clone(), proposals },
            Sequencer::new(shared, follower, store, writer, inbox, metrics),
        ))
    }

    /// The ledger as far as it has been followed. No entry is applied while this is held.
    pub fn ledger(&self) -> RwLockReadGuard<'_, Ledger> {
        self.shared.ledger.read()
    }

    /// Appends a command that arrived just now, and gives its outcome once that is durable and applied.
    pub async fn propose<C: Operation>(&self, command: C) -> Result<C::Outcome, Undecided> {
        self.submit(command, clock::now() + COMMIT_DEADLINE).await.await
    }

    /// Queues a command behind all submitted before it. The inner future gives the outcome; dropping it cancels nothing.
    pub async fn submit<C: Operation>(
        &self,
        command: C,
        deadline: Timestamp,
    ) -> impl Future<Output = Result<C::Outcome, Undecided>> + use<C> {
        let (reply, outcome) = oneshot::channel();
        let dated = Dated { deadline, command: command.into() };
        let queued =
            self.yield_to_checkpoints(&dated).await && self.proposals.send(Proposal { dated, reply }).await.is_ok();
        async move {
            match outcome.await {
                Ok(outcome) => C::outcome(outcome?).ok_or(Undecided::Unknown),
                Err(_) if queued => Err(Undecided::Unknown),
                Err(_) => Err(Undecided::NotApplied),
            }
        }
    }

    /// Holds a command back while checkpoints are far behind, and says whether it may go on before its deadline.
    async fn yield_to_checkpoints(&self, dated: &Dated) -> bool {
        let mut pressure = self.shared.pressure.subscribe();
        loop {
            let pause = pressure.borrow_and_update().pause(&dated.command);
            match pause {
                Some(Duration::ZERO) => return true,
                Some(pause) => {
                    sleep(pause).await;
                    return true;
                }
                None if timeout(dated.deadline.since(clock::now()), pressure.changed()).await.is_err() => return false,
                None => {}
            }
        }
    }

    /// Waits until the ledger holds everything that any agent has acknowledged by now.
    pub async fn barrier(&self) -> Result<(), Stale> {
        self.catch_up_to(Instant::now()).await
    }

    /// A barrier as of an earlier moment, which often costs nothing. Callers that wait together share one read.
    pub async fn catch_up_to(&self, moment: Instant) -> Result<(), Stale> {
        if self.is_caught_up_to(moment) {
            return Ok(());
        }
        let mut progress = self.shared.progress.subscribe();
        self.shared.request_barrier(moment);
        let decided = progress.wait_for(|progress| progress.caught_up.max(progress.failed) >= Some(moment));
        drop(timeout(DATABASE_TIMEOUT, decided).await);
        self.is_caught_up_to(moment).then_some(()).ok_or(Stale)
    }

    /// Like `catch_up_to`, for callers that can make do with a stale ledger: during an outage they do not wait.
    pub async fn try_catch_up_to(&self, moment: Instant) -> Result<(), Stale> {
        if self.is_connected() || self.is_caught_up_to(moment) { self.catch_up_to(moment).await } else { Err(Stale) }
    }

    pub fn is_caught_up_to(&self, moment: Instant) -> bool {
        self.shared.progress.borrow().caught_up >= Some(moment)
    }

    /// Whether the last attempt to catch up succeeded.
    pub fn is_connected(&self) -> bool {
        let progress = self.shared.progress.borrow();
        progress.caught_up >= progress.failed
    }

    /// The last entry of the newest checkpoint seen.
    pub fn checkpointed(&self) -> EntryNumber {
        self.shared.progress.borrow().checkpointed
    }

    /// Whether so many partitions are active that the next checkpoint should wait, to cover more with the same rows.
    pub fn puts_off_checkpoint(&self) -> bool {
        self.shared.checkpoint_put_off.lock().is_some_and(|until| clock::now() < until)
    }

    /// How often the ledger has been replaced. What was derived from an earlier one may be of another history.
    pub fn reloads(&self) -> u64 {
        self.shared.progress.borrow().reloads
    }

    /// Checkpoints and deletions act on this agent's ledger for the whole cluster, so they must check this first.
    pub fn check_agreement(&self) -> Result<(), Diverged> {
        if self.shared.progress.borrow().is_diverged { Err(Diverged) } else { Ok(()) }
    }

    /// How much of a limit is in use.
    pub fn usage(&self, limit: Limit) -> usize {
        self.ledger().usage(limit).unwrap_or_else(|| self.shared.pressure.borrow().bytes)
    }

    /// Whether the cluster has reached a format, as far as this agent has followed the journal.
    pub fn has_format(&self, version: Version) -> bool {
        self.ledger().format() >= version
    }

    /// A way to wait for partitions to move.
    pub fn watch(&self) -> Watch {
        Watch::new(self.shared.watches.clone())
    }
}
