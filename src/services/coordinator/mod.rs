//! Gives each group one owner among the agents, and gets every request to it.
//!
//! The owner is whoever holds the group's claim in the ledger. It keeps the group in memory, in a task of its own, and
//! only while its lease is fresh. Everything that members have been told is saved, so losing that task loses nothing.

mod call;
mod expiry;
#[cfg(test)]
pub mod fuzz;
mod members;
mod open;
mod outage;
mod owned;
mod route;
mod share;
mod term;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::io::peer::Peers;
use crate::pure::config::GroupConfig;
use crate::pure::group::{Caller, Catalog, Committer, Description, GroupError, Participant, Settings, Summary};
use crate::pure::ids::{EntryNumber, PartitionId};
use crate::pure::ledger::{OffsetAndMetadata, Sender, TransactionRefusal};
use crate::pure::limits::{DATABASE_TIMEOUT, LEASE_CHECK, PROMISED_IDS};
use crate::runtime::budget::Budget;
use crate::runtime::metrics::Metrics;
use crate::services::access::Access;
use crate::services::cluster::Cluster;
use crate::services::journal::Journal;
use call::{GroupCall, GroupResponse};
use open::Open;
use term::Term;

pub use call::CoordinatorError;
pub use share::{Log, ShareError};

pub struct Coordinator {
    journal: Journal,
    cluster: Arc<Cluster>,
    peers: Arc<Peers>,
    access: Arc<Access>,
    pub settings: Settings,
    metrics: Arc<Metrics>,
    open: Mutex<Open>,
    log: OnceLock<Arc<dyn Log>>,
    /// Bounds the member ids that all groups have handed out, since the ledger does not count them.
    promises: Budget,
    ids_made: AtomicU64,
    term: Mutex<Term>,
    topics: Mutex<Topics>,
    /// When the agents were last asked whether all have lost the metadata store, and whether they had.
    outage: tokio::sync::Mutex<Option<(Instant, bool)>>,
}

#[derive(Default)]
struct Topics {
    /// The ledger's count of reloads, and its last change of topics.
    as_of: Option<(u64, EntryNumber)>,
    catalog: Arc<Catalog>,
}

impl Coordinator {
    pub fn new(
        journal: Journal,
        cluster: Arc<Cluster>,
        peers: Arc<Peers>,
        access: Arc<Access>,
        settings: Settings,
        metrics: Arc<Metrics>,
    ) -> Arc<Coordinator> {
        let (open, log, ids_made, term, topics, outage) = Default::default();
        let promises = Budget::new(PROMISED_IDS);
        Arc::new(Coordinator {
            journal,
            cluster,
            peers,
            access,
            settings,
            metrics,
            open,
            log,
            promises,
            ids_made,
            term,
            topics,
            outage,
        })
    }

    /// Notices when the lease lapses, even if no request comes.
    pub async fn watch_lease(&self) -> Infallible {
        loop {
            self.term();
            sleep(LEASE_CHECK).await;
        }
    }

    /// Stops owning groups for good, and lets the other agents have them at once.
    pub async fn hand_over(&self) {
        self.term.lock().resign();
        let release = self.journal.release_groups(self.cluster.incarnation);
        if !matches!(timeout(DATABASE_TIMEOUT, release).await, Ok(Ok(()))) {
            tracing::warn!("could not release this agent's groups; the others take them once it has expired");
        }
    }

    pub async fn describe(self: &Arc<Self>, group: &str) -> Result<Description, CoordinatorError> {
        match self.call(group, GroupCall::Describe).await? {
            GroupResponse::Description(description) => Ok(description),
            _ => Err(CoordinatorError::Unavailable),
        }
    }

    pub async fn overview(self: &Arc<Self>, group: &str) -> Result<(Summary, Vec<Participant>), CoordinatorError> {
        let description = self.describe(group).await;
        // The owner may know of topics that this agent does not yet.
        self.journal.barrier().await?;
        match description {
            Err(CoordinatorError::Group(GroupError::NotAConsumerGroup)) => match self.describe_share(group).await {
                Ok(description) => Ok(description.overview()),
                Err(ShareError::Coordinator(failure)) => Err(failure),
                Err(_) => Err(CoordinatorError::Unavailable),
            },
            description => Ok(description?.overview(&self.catalog())),
        }
    }

    pub async fn commit(
        self: &Arc<Self>,
        group: &str,
        committer: Committer,
        offsets: BTreeMap<PartitionId, OffsetAndMetadata>,
        retention: Option<Duration>,
        still_wanted: impl Future,
    ) -> Result<(), CoordinatorError> {
        let commit = GroupCall::Commit { committer, offsets, retention, may_rewind: false };
        self.set_offsets(group, commit, still_wanted).await.map(drop)
    }

    /// Adds offsets to a transaction, unless the group has fenced the consumer that read up to them.
    pub async fn stage_offsets(
        self: &Arc<Self>,
        group: &str,
        caller: Caller,
        sender: Sender,
        offsets: BTreeMap<PartitionId, OffsetAndMetadata>,
        still_wanted: impl Future,
    ) -> Result<Result<(), TransactionRefusal>, CoordinatorError> {
        let stage = GroupCall::Stage { caller, sender, offsets, may_rewind: false };
        match self.set_offsets(group, stage, still_wanted).await? {
            GroupResponse::Staged(staged) => Ok(staged),
            _ => Err(CoordinatorError::Unavailable),
        }
    }

    /// Whether a member may fetch its group's offsets. Any agent then reads them from its ledger.
    pub async fn check_fetch(self: &Arc<Self>, group: &str, caller: Caller) -> Result<(), CoordinatorError> {
        self.call(group, GroupCall::CheckFetch(caller)).await.map(drop)
    }

    /// Gives the partitions that were spared, because the group subscribes to their topic.
    pub async fn delete_offsets(
        self: &Arc<Self>,
        group: &str,
        partitions: Vec<PartitionId>,
    ) -> Result<BTreeSet<PartitionId>, CoordinatorError> {
        match self.call(group, GroupCall::DeleteOffsets(partitions)).await? {
            GroupResponse::Spared(partitions) => Ok(partitions),
            _ => Err(CoordinatorError::Unavailable),
        }
    }

    pub async fn delete(self: &Arc<Self>, group: &str) -> Result<(), CoordinatorError> {
        self.call(group, GroupCall::Delete).await.map(drop)
    }

    /// The agent's settings, under those of the group's configs that are set.
    fn settings_of(&self, group: &str) -> Settings {
        GroupConfig::of(&self.journal.ledger(), group, &self.settings).consumer_settings()
    }

    /// For a member's id. The incarnation is its only randomness, so a simulation can replay it.
    fn unique(&self) -> Uuid {
        let count = self.ids_made.fetch_add(1, Ordering::Relaxed);
        let hash = xxh3_128_with_seed(self.cluster.incarnation.0.as_bytes(), count);
        uuid::Builder::from_random_bytes(hash.to_be_bytes()).into_uuid()
    }

    /// A copy of the topics, so that a long assignment does not hold the ledger's lock. The caller must not hold it.
    pub fn catalog(&self) -> Arc<Catalog> {
        let mut cached = self.topics.lock();
        let reloads = self.journal.reloads();
        let ledger = self.journal.ledger();
        let as_of = Some((reloads, ledger.topics_changed()));
        let policy = self.access.is_enforced().then(|| self.access.policy());
        if cached.as_of != as_of || !cached.catalog.is_under(policy.as_ref()) {
            let topics = ledger.topics().map(|topic| (topic.name.clone(), topic.id, topic.partition_count as i32));
            let topics = Vec::from_iter(topics);
            drop(ledger);
            *cached =
                Topics { as_of, catalog: Arc::new(Catalog::new(cached.catalog.version() + 1, topics).under(policy)) };
        }
        cached.catalog.clone()
    }
}

/// Long work must not hold up the thread's other tasks: one of them may be what renews this agent's lease.
fn compute<T>(may_be_long: bool, work: impl FnOnce() -> T) -> T {
    let has_other_threads = || Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread;
    if may_be_long && has_other_threads() { tokio::task::block_in_place(work) } else { work() }
}
