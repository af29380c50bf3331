//! This agent among the others: the cluster's identity, heartbeats and leases.

mod departures;
pub mod generation;
mod grace;
mod identity;
pub mod mark;
pub mod placement;
mod reports;
mod roster;
mod silent;
mod standing;
mod time;
pub mod zones;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::io::metastore::{self, Identity, Presence, StoreError};
use crate::pure::ids::{Incarnation, Timestamp};
use crate::pure::limits::{AGENT_EXPIRY, AGENT_LEASE, HEARTBEAT_INTERVAL};
use crate::runtime::clock;
use crate::runtime::duties::{Duty, Stall};
use crate::runtime::metrics::Metrics;

use grace::Grace;
pub use identity::{IDENTITY_FILE, Pairing, bind, inspect, owner, pair};
pub use reports::InlineReports;
pub use roster::{Endpoint, Heartbeat, MAIN_LISTENER, Registration, Roster};
pub use standing::Condition;
use standing::Standing;
pub use time::{Reading, Skewed};

pub struct Cluster {
    pub identity: Identity,
    pub incarnation: Incarnation,
    pub inline_reports: InlineReports,
    registration: Registration,
    store: Arc<dyn Presence>,
    standing: watch::Sender<Standing>,
    /// Until this moment, the last heartbeat keeps every other agent from treating this one as dead.
    lease_ends: Mutex<Instant>,
    /// Locked during a heartbeat. Otherwise a slow one could arrive after `leave`, and put this agent back on the
    /// roster.
    beating: tokio::sync::Mutex<Grace>,
    database_clock: Mutex<Reading>,
    own_stalls: Mutex<Vec<Stall>>,
    /// As of each agent's last heartbeat.
    heard_stalls: Mutex<BTreeMap<Incarnation, Vec<Stall>>>,
    silent: tokio::sync::Mutex<silent::Silent>,
    metrics: Arc<Metrics>,
}

#[derive(Debug, thiserror::Error)]
pub enum HeartbeatError {
    #[error(transparent)]
    Store(#[from] StoreError),
    /// An agent with a wrong clock sends no heartbeat, so the others take over its groups, jobs and clients.
    #[error(transparent)]
    Skewed(#[from] Skewed),
}

impl Cluster {
    /// Announces this agent with a first heartbeat.
    pub async fn join(
        store: Arc<dyn Presence>,
        identity: Identity,
        incarnation: Incarnation,
        registration: Registration,
        metrics: Arc<Metrics>,
    ) -> Result<Cluster, HeartbeatError> {
        let database_clock = Reading::take(&*store).await?.into();
        let roster = Roster { agents: [(incarnation, registration.clone())].into() };
        let standing = watch::Sender::new(Standing::new(roster));
        let (lease_ends, beating) = (Mutex::new(Instant::now()), Grace::new(Instant::now()).into());
        let cluster = Cluster {
            identity,
            incarnation,
            inline_reports: InlineReports::default(),
            registration,
            store,
            standing,
            lease_ends,
            beating,
            database_clock,
            own_stalls: Mutex::default(),
            heard_stalls: Mutex::default(),
            silent: Default::default(),
            metrics,
        };
        cluster.refresh(Instant::now()).await?;
        Ok(cluster)
    }

    /// The cluster id in Kafka's spelling.
    pub fn id(&self) -> String {
        self.identity.name()
    }

    pub fn zone(&self) -> Option<&str> {
        self.registration.zone.as_deref()
    }

    /// Whether the other agents surely still count this one as alive, by this one's monotonic clock.
    pub fn is_alive(&self) -> bool {
        Instant::now() < *self.lease_ends.lock()
    }

    /// The wall clock, if it agrees with the database's. Whatever refuses or destroys records by their age uses this.
    pub fn now(&self) -> Result<Timestamp, Skewed> {
        self.database_clock().vet(clock::wall(), Instant::now())
    }

    /// The journal's time, under the same condition. Whatever expires what the ledger or the database dated uses this.
    pub fn journal_time(&self) -> Result<Timestamp, Skewed> {
        let time = clock::now();
        self.now().map(|_| time)
    }

    pub fn database_clock(&self) -> Reading {
        *self.database_clock.lock()
    }

    /// The other agents learn of them from the next heartbeat.
    pub fn report_stalls(&self, stalls: Vec<Stall>) {
        *self.own_stalls.lock() = stalls;
    }

    pub fn own_stalls(&self) -> Vec<Stall> {
        self.own_stalls.lock().clone()
    }

    pub fn stalls_of(&self, agent: Incarnation) -> Vec<Stall> {
        if agent == self.incarnation {
            return self.own_stalls();
        }
        self.heard_stalls.lock().get(&agent).cloned().unwrap_or_default()
    }

    /// Whether this agent holds the lease for the job `name`. It takes a free one, and keeps it until it leaves or
    /// dies.
    pub async fn lease(&self, name: &str) -> metastore::Result<bool> {
        Ok(self.is_alive() && self.store.lease(name, self.incarnation, AGENT_EXPIRY).await?)
    }

    pub async fn keep_alive(&self) -> Infallible {
        loop {
            sleep(HEARTBEAT_INTERVAL).await;
            if let Err(error) = self.metrics.duties.watch(Duty::HEARTBEAT, self.refresh(Instant::now())).await {
                tracing::debug!(%error, "a heartbeat failed");
            }
        }
    }

    /// Takes this agent off the others' rosters, and gives up its leases. It goes on reading the roster.
    pub async fn leave(&self) {
        self.update(|condition, _| *condition = Condition::Draining { since: Instant::now() });
        let _beating = self.beating.lock().await;
        *self.lease_ends.lock() = Instant::now();
        if let Err(error) = self.store.leave(self.incarnation).await {
            tracing::warn!(%error, "could not tell the other agents of leaving; they will notice by themselves");
        }
    }

    /// Sends a heartbeat and reads the roster, unless a heartbeat has been sent since `moment`. So callers that wait at
    /// the same time cause only one.
    pub async fn refresh(&self, moment: Instant) -> Result<(), HeartbeatError> {
        let mut grace = self.beating.lock().await;
        if *self.lease_ends.lock() > moment + AGENT_LEASE {
            return Ok(());
        }
        let reading = Reading::take(&*self.store).await?;
        *self.database_clock.lock() = reading;
        self.now()?;
        let (sent, condition) = (Instant::now(), self.condition());
        let is_member = !matches!(condition, Condition::Draining { .. });
        if is_member {
            let own = Heartbeat { registration: self.registration_when(condition), stalls: Some(self.own_stalls()) };
            self.store.heartbeat(self.incarnation, &self.inline_reports.along_with(&own)).await?;
        }
        let heard = self.store.agents(AGENT_EXPIRY).await?;
        self.inline_reports.hear(&heard, self.incarnation);
        let (mut alive, mut heard_stalls) = (Vec::new(), BTreeMap::new());
        for (agent, json) in heard {
            if let Ok(Heartbeat { registration, stalls }) = serde_json::from_str(&json) {
                alive.push((agent, registration));
                heard_stalls.insert(agent, stalls.unwrap_or_default());
            }
        }
        *self.heard_stalls.lock() = heard_stalls;
        let spares_the_missing = grace.holds_at_reading(Instant::now());
        self.update(|_, roster| {
            if !spares_the_missing {
                roster.agents.clear();
            }
            roster.agents.extend(alive);
        });
        if is_member {
            *self.lease_ends.lock() = sent + AGENT_LEASE;
        }
        Ok(())
    }
}
