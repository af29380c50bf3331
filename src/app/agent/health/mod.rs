//! Reports the duties that have stalled, and sends this agent's clients to other agents where that helps them.

pub mod clock;
mod limits;
mod probes;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::io::bucket::Bucket;
use crate::io::metastore::Store;
use crate::pure::limits::{HEALTH_CHECK, UNHEALTHY_AFTER};
use crate::runtime::duties::{Change, Duty, Reports};
use crate::runtime::pretend::Pretence;
use crate::server::kafka::Broker;
use crate::services::cluster::Condition;

/// With one of these stalled, this agent fails its clients, and one that is well would not.
const OWN_FAULTS: [Duty; 4] = [Duty::CLOCK, Duty::LEDGER, Duty::UPLOAD, Duty::DOWNLOAD];
/// The same, but only if another agent says that it reaches the database. It has to be asked, because without the
/// database this agent's roster is out of date.
const DATABASE_FAULTS: [Duty; 2] = [Duty::FOLLOW, Duty::APPEND];

pub struct Health {
    pub broker: Arc<Broker>,
    pub store: Store,
    pub bucket: Arc<Bucket>,
    pub checkpoint_interval: Duration,
}

impl Health {
    pub async fn watch(self) -> Infallible {
        let Health { broker, store, bucket, checkpoint_interval } = &self;
        let (journal, duties) = (&broker.journal, &broker.metrics.duties);
        tokio::select! {
            never = report(broker) => never,
            never = move_clients(broker) => never,
            never = clock::watch(store, broker) => never,
            never = limits::watch(broker) => never,
            never = probes::uploads(duties, bucket) => never,
            never = probes::downloads(duties, bucket) => never,
            never = probes::appends(duties, journal) => never,
            never = probes::logins(duties, store) => never,
            never = probes::backlog(duties, journal, *checkpoint_interval) => never,
        }
    }
}

/// Logs the duties that stall and recover, and sets their metric. It also hands the stalls to the cluster, from where
/// the probes, `/status` and the heartbeats take them.
async fn report(Broker { cluster, journal, metrics, .. }: &Broker) -> Infallible {
    let mut reports = Reports::default();
    loop {
        sleep(HEALTH_CHECK).await;
        metrics.duties.begin(Duty::LEDGER).end(&journal.check_agreement());
        let stalls = if Pretence::Silence.is_on() { Vec::new() } else { metrics.duties.stalls() };
        for change in reports.update(stalls) {
            match change {
                Change::Stalled(it) => {
                    tracing::error!(duty = it.duty, seconds = it.seconds, cause = it.cause, "a duty has stalled");
                }
                Change::Recovered(it) => {
                    metrics.stalled_seconds.set(&it.duty, 0);
                    tracing::info!(duty = it.duty, seconds = it.seconds, "a duty has recovered");
                }
            }
        }
        reports.stalls().iter().for_each(|stall| metrics.stalled_seconds.set(&stall.duty, stall.seconds.max(1)));
        cluster.report_stalls(reports.stalls().to_vec());
    }
}

/// Marks this agent as unhealthy. Its clients move only while some other agent is healthy.
async fn move_clients(Broker { cluster, coordinator, .. }: &Broker) -> Infallible {
    let stall_of = |duties: &[Duty]| cluster.own_stalls().into_iter().find(|stall| stall.is_of(duties));
    // An agent that wakes from a freeze has lost its lease only until its next heartbeat, so one check is not enough.
    let mut checks_without_lease = 0u32;
    let mut lease_last_missed: Option<Instant> = None;
    loop {
        sleep(HEALTH_CHECK).await;
        checks_without_lease = if cluster.is_alive() { 0 } else { checks_without_lease.saturating_add(1) };
        lease_last_missed = (checks_without_lease > 2).then(Instant::now).or(lease_last_missed);
        // After an outage the heartbeat may get through first. Sending clients away for the moment until the other
        // duties do would fail their writes for nothing.
        let is_recovering = cluster.condition() == Condition::Healthy
            && lease_last_missed.is_some_and(|missed| missed.elapsed() < UNHEALTHY_AFTER);
        let is_stalled = || !is_recovering && stall_of(&DATABASE_FAULTS).is_some();
        let is_cut_off = || (checks_without_lease > 2 && !cluster.is_alive()) || is_stalled();
        let trouble = match stall_of(&OWN_FAULTS) {
            Some(stall) => Some(stall.to_string()),
            // Asking takes time, in which a general outage may end for this agent too.
            None if is_cut_off() && coordinator.another_reaches_store().await && is_cut_off() => {
                Some("cannot use the metadata store".into())
            }
            None => None,
        };
        if cluster.set_unhealthy(trouble.is_some()) {
            match trouble {
                Some(trouble) => tracing::warn!("{trouble}; sending clients to other agents, if any is well"),
                None => tracing::info!("taking clients again"),
            }
        }
    }
}
