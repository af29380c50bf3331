//! Decides what a caller may do and how much, and keeps the audit log.

pub mod audit;
mod connections;
mod store;
mod throttle;

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::time::{Instant, sleep};

use crate::pure::acl::quota::QuotaKind;
use crate::pure::acl::{Caller, Enforcement, Operation, Policy, Resource};
use crate::pure::limits::RULE_REFRESH;
use crate::runtime::metrics::Metrics;
use crate::services::journal::Journal;
use audit::Denials;
use connections::ConnectionLimit;
use store::Versions;
use throttle::Debts;

pub use connections::ConnectionSlot;
pub use store::EditError;

pub struct Settings {
    pub enforcement: Enforcement,
    pub connections_per_address: usize,
    pub connections_per_user: usize,
}

/// Decisions never take the ledger's lock, so they may be asked for while it is held.
pub struct Access {
    journal: Journal,
    enforcement: Enforcement,
    policy: RwLock<Arc<Policy>>,
    /// The versions of the documents that `policy` was built from.
    versions: tokio::sync::Mutex<Versions>,
    /// Held for the whole of an edit, so that this agent's edits do not make each other's compare-and-set fail.
    editing: tokio::sync::Mutex<()>,
    denials: Mutex<Denials>,
    debts: Mutex<Debts>,
    pub addresses: ConnectionLimit<IpAddr>,
    pub users: ConnectionLimit<String>,
    metrics: Arc<Metrics>,
}

/// What a client's quota says at the moment.
#[derive(Clone, Copy)]
pub struct Throttle {
    /// How long the client must pause to be within its quota again.
    pub pause: Duration,
    pub rate: f64,
}

impl Access {
    pub async fn open(journal: Journal, settings: Settings, metrics: Arc<Metrics>) -> Arc<Access> {
        let access = Access::without_rules(journal, settings, metrics);
        access.refresh().await;
        Arc::new(access)
    }

    pub fn without_rules(journal: Journal, settings: Settings, metrics: Arc<Metrics>) -> Access {
        Access {
            journal,
            policy: RwLock::new(Arc::new(Policy::new(settings.enforcement.clone(), []))),
            enforcement: settings.enforcement,
            versions: Default::default(),
            editing: Default::default(),
            denials: Default::default(),
            debts: Default::default(),
            addresses: ConnectionLimit::new(settings.connections_per_address),
            users: ConnectionLimit::new(settings.connections_per_user),
            metrics,
        }
    }

    /// Keeps the policy up to date with the changes that other agents make.
    pub async fn follow(&self) -> Infallible {
        loop {
            sleep(RULE_REFRESH).await;
            self.refresh().await;
            self.denials.lock().advance(Instant::now());
        }
    }

    pub fn is_enforced(&self) -> bool {
        self.enforcement.is_on
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.policy.read().clone()
    }

    /// Whether the caller may do the operation. A denial is counted, and written to the audit log.
    pub fn allows(&self, caller: &Caller, operation: Operation, resource: Resource<'_>) -> bool {
        let is_allowed = self.would_allow(caller, operation, resource);
        if !is_allowed {
            self.metrics.denials.inc();
            self.denials.lock().record(caller, operation, resource);
        }
        is_allowed
    }

    /// Like `allows`, but logs nothing. It is for filtering lists, where the client did not ask for the hidden item.
    pub fn would_allow(&self, caller: &Caller, operation: Operation, resource: Resource<'_>) -> bool {
        !self.is_enforced() || self.policy.read().allows(caller, operation, resource)
    }

    /// Counts `amount` against the client's quota, if it has one.
    pub fn charge(&self, kind: QuotaKind, user: &str, client: &str, amount: f64) -> Option<Throttle> {
        let quota = self.policy.read().quotas.find(kind, user, client)?;
        Some(Throttle { pause: self.debts.lock().charge(quota, amount, Instant::now()), rate: quota.rate })
    }
}
