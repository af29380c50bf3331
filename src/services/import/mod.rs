//! Copies another Kafka cluster into this one, with its offsets. `docs/migrating.md` has the operator's view.
//!
//! Sources are settings of an agent, so no secret enters the ledger, and no caller can choose where an agent connects.
//! The ledger holds only an import's plan and its progress. The agents that have a source share its partitions among
//! them (`records`), and one of them also copies everything else (`estate`).
//!
//! An agent's share lasts as long as the lease that its heartbeats renew. That only saves effort: the ledger takes each
//! range of offsets once, whoever brings it.

mod check;
mod client;
mod control;
mod estate;
#[cfg(test)]
pub mod fuzz;
mod plan;
mod promote;
mod records;
mod source;
mod status;
mod troubles;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::sleep;

use crate::io::bucket::Bucket;
use crate::pure::ids::Incarnation;
use crate::pure::limits::IMPORT_REVIEW;
use crate::runtime::budget::Budget;
use crate::runtime::metrics::Metrics;
use crate::services::access::Access;
use crate::services::cluster::{Cluster, placement};
use crate::services::journal::{Journal, Stale, Undecided};
use crate::services::registry::Registry;
use plan::Plan;
use status::Speeds;
use troubles::Troubles;

pub use check::ImportCheck;
pub use control::ImportOptions;
pub use plan::{Findings, Found};
pub use promote::{Promotion, PromotionOptions};
pub use source::Source;
pub use status::{ImportStatus, ImportedTopicStatus};

/// What imports are built from.
pub struct Parts {
    pub journal: Journal,
    pub cluster: Arc<Cluster>,
    pub bucket: Arc<Bucket>,
    pub access: Arc<Access>,
    pub registry: Arc<Registry>,
    /// The memory for writes that are not committed yet, which imports share with producers.
    pub writes: Budget,
    /// Shortens the intervals at which everything but records is copied.
    pub interval: Option<Duration>,
    pub metrics: Arc<Metrics>,
}

pub struct Imports {
    parts: Parts,
    sources: BTreeMap<String, Arc<Source>>,
    /// A fetched answer takes room in both. The first keeps imports to half of the second, so that producers go on.
    memory: [Budget; 2],
    troubles: Troubles,
    speeds: Speeds,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("this agent has no source {0:?}; start the agents with --source {0}=FILE")]
    NoSource(String),
    #[error("the import {0:?} has not been started")]
    NotStarted(String),
    #[error("{0}")]
    Invalid(String),
    /// The state of the source or of the copies does not allow it.
    #[error("{0}")]
    Refused(String),
    #[error("{0:#}")]
    Source(#[from] anyhow::Error),
    #[error(transparent)]
    Stale(#[from] Stale),
    #[error(transparent)]
    Undecided(#[from] Undecided),
}

/// A running import, and the agents that share it. Their work begins anew whenever this changes.
#[derive(Clone, PartialEq)]
struct Shift {
    plan: Plan,
    agents: Vec<Incarnation>,
    /// A ledger that was reloaded may have gone back, to before what the fetchers take for copied.
    reloads: u64,
}

impl Imports {
    pub fn new(parts: Parts, sources: Vec<Source>) -> Imports {
        let sources = sources.into_iter().map(|source| (source.name.clone(), Arc::new(source))).collect();
        let memory = [Budget::new(parts.writes.capacity() / 2), parts.writes.clone()];
        Imports { parts, sources, memory, troubles: Troubles::default(), speeds: Speeds::default() }
    }

    pub async fn run(self: &Arc<Self>) -> Infallible {
        let serving = join_all(self.sources.values().map(|source| self.serve(source)));
        tokio::join!(self.keep_measuring(), serving).0
    }

    async fn serve(self: &Arc<Self>, source: &Arc<Source>) -> Infallible {
        loop {
            let shift = self.shift(&source.name);
            let changed = async {
                while self.shift(&source.name) == shift {
                    sleep(IMPORT_REVIEW).await;
                }
            };
            tokio::select! {
                () = changed => {}
                never = Box::pin(self.work(source, shift.as_ref())) => return never,
            }
        }
    }

    async fn work(self: &Arc<Self>, source: &Arc<Source>, shift: Option<&Shift>) -> Infallible {
        let Some(shift) = shift else { return pending().await };
        tokio::select! {
            never = self.copy_records(source, shift) => never,
            never = self.copy_estate(source, &shift.plan), if self.owns(shift, source.name.as_bytes()) => never,
        }
    }

    /// `None` if this agent has no part in the import now.
    fn shift(&self, name: &str) -> Option<Shift> {
        let plan = Plan::of(&self.parts.journal.ledger(), name).filter(|plan| plan.is_running)?;
        let (cluster, agents) = (&self.parts.cluster, self.agents_with(name));
        let reloads = self.parts.journal.reloads();
        (cluster.is_alive() && agents.contains(&cluster.incarnation)).then_some(Shift { plan, agents, reloads })
    }

    fn agents_with(&self, source: &str) -> Vec<Incarnation> {
        let roster = self.parts.cluster.roster();
        let able = roster.agents.iter().filter(|(_, it)| it.is_healthy && it.sources.iter().any(|name| name == source));
        able.map(|(agent, _)| *agent).collect()
    }

    fn owns(&self, shift: &Shift, work: &[u8]) -> bool {
        placement::owner(work, shift.agents.iter().copied()) == Some(self.parts.cluster.incarnation)
    }

    fn source(&self, name: &str) -> Result<&Arc<Source>, ImportError> {
        self.sources.get(name).ok_or_else(|| ImportError::NoSource(name.into()))
    }
}
