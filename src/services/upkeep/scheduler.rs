//! Runs the jobs at their intervals and shares them among agents. It knows nothing of what they do.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use xxhash_rust::xxh3::Xxh3;

use super::sets::Lane;
use crate::io::metastore::Store;
use crate::pure::limits::{AGENT_EXPIRY, DATABASE_RETRY, MAX_TURN_POLL, UPKEEP_SHARDS};
use crate::runtime::duties::Duty;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::Cluster;
use crate::services::journal::Journal;

pub struct Scheduler {
    store: Store,
    cluster: Arc<Cluster>,
    metrics: Arc<Metrics>,
    /// Replaces every job's own interval.
    interval: Option<Duration>,
    /// How often each duty has failed in whole or in part, or has had to leave a part to another turn.
    shortfalls: Mutex<BTreeMap<&'static str, u64>>,
    /// The shard in which each duty last failed.
    failed_shards: Mutex<BTreeMap<&'static str, u64>>,
}

impl Scheduler {
    pub fn new(store: Store, cluster: Arc<Cluster>, metrics: Arc<Metrics>, interval: Option<Duration>) -> Scheduler {
        Scheduler { store, cluster, metrics, interval, shortfalls: Mutex::default(), failed_shards: Mutex::default() }
    }

    /// Repeats a light job, which stays with the agent that first took its lease.
    pub async fn leased<F>(&self, usual: Duration, job: &'static str, work: impl Fn() -> F) -> Infallible
    where
        F: Future<Output = anyhow::Result<()>>,
    {
        loop {
            sleep(self.interval(usual)).await;
            self.under_lease(job, work()).await;
        }
    }

    /// Does such a job once, if this agent has its lease or can take it.
    pub async fn under_lease(&self, job: &'static str, work: impl Future<Output = anyhow::Result<()>>) {
        match self.metrics.duties.watch(Duty::LEASES, self.cluster.lease(job)).await {
            Ok(true) => self.attempt(job, Box::pin(self.metrics.upkeep_seconds.time(job, work))).await,
            Ok(false) => self.metrics.duties.succeeded(Duty::job(job)),
            Err(error) => self.report(job, &error.into()),
        }
    }

    /// Repeats a job that one agent at a time does, whichever comes first.
    pub async fn in_turns<F>(&self, usual: Duration, job: &'static str, work: impl Fn() -> F) -> Infallible
    where
        F: Future<Output = anyhow::Result<()>>,
    {
        let (asking, rest) = self.rhythm(usual);
        loop {
            sleep(asking).await;
            self.take_turn((job, 0), rest, work()).await;
        }
    }

    /// The same for each lane of a job, so that several agents share a large one.
    pub async fn in_lanes<F>(
        &self,
        usual: Duration,
        job: &'static str,
        journal: &Journal,
        work: impl Fn(Lane) -> F,
    ) -> Infallible
    where
        F: Future<Output = anyhow::Result<()>>,
    {
        let (asking, rest) = self.rhythm(usual);
        loop {
            sleep(asking).await;
            for lane in Lane::all(journal) {
                self.take_turn((job, lane.number as u64), rest, work(lane)).await;
            }
        }
    }

    /// Repeats a job that every agent runs, and that takes turns for its pieces.
    pub async fn shared<F>(&self, usual: Duration, job: &'static str, work: impl Fn() -> F) -> Infallible
    where
        F: Future<Output = anyhow::Result<()>>,
    {
        loop {
            sleep(self.interval(usual)).await;
            self.attempt(job, work()).await;
        }
    }

    /// Does some work unless another agent is working on that shard of the job, or began to less than `rest` ago. So
    /// work goes to whichever agent is free. A failure is reported, and holds up nothing else.
    ///
    /// The lease only saves effort: what the work writes is guarded in any case.
    pub async fn take_turn(
        &self,
        (job, shard): (&'static str, u64),
        rest: Duration,
        work: impl Future<Output = anyhow::Result<()>>,
    ) {
        if !self.cluster.is_alive() {
            return self.fall_short(job);
        }
        let (name, agent) = (format!("{job} {shard}"), self.cluster.incarnation);
        // One agent may get all the turns for hours. Another whose last turn failed needs one to learn if it is well.
        let is_owed = self.metrics.duties.since_failure(Duty::job(job)).is_some_and(|time| time > 2 * rest);
        let turn = self.store.begin_turn(&name, agent, AGENT_EXPIRY, if is_owed { Duration::ZERO } else { rest });
        match self.metrics.duties.watch(Duty::LEASES, turn).await {
            Ok(true) => self.attempt_shard(job, shard, Box::pin(self.metrics.upkeep_seconds.time(job, work))).await,
            Ok(false) => return self.fall_short(job),
            Err(error) => return self.report(job, &error.into()),
        }
        // This must get through: while this agent lives, no other can take a shard whose turn has not ended.
        while self.store.end_turn(&name, agent).await.is_err() {
            sleep(DATABASE_RETRY).await;
        }
    }

    pub fn interval(&self, usual: Duration) -> Duration {
        self.interval.unwrap_or(usual)
    }

    /// How often to ask for a turn at a job with this interval, and how long it rests. The rest is counted in the
    /// database, so neither more agents nor restarts change how often the job is done.
    pub fn rhythm(&self, usual: Duration) -> (Duration, Duration) {
        let interval = self.interval(usual);
        let asking = interval.min(MAX_TURN_POLL);
        (asking, interval - asking / 2)
    }

    /// While one shard keeps failing, the success of another must not make the job look well.
    async fn attempt_shard(&self, job: &'static str, shard: u64, work: impl Future<Output = anyhow::Result<()>>) {
        let (duty, began) = (Duty::job(job), Instant::now());
        let since_failure = || self.metrics.duties.since_failure(duty);
        let judged = async {
            let outcome = work.await;
            if since_failure().is_some() && self.failed_shards.lock().get(duty.name).is_some_and(|it| *it != shard) {
                self.fall_short(job);
            }
            outcome
        };
        self.attempt(job, judged).await;
        if since_failure().is_some_and(|time| time <= began.elapsed()) {
            self.failed_shards.lock().insert(duty.name, shard);
        }
    }

    /// All work of every job runs through here. It has succeeded only if every piece of it has.
    async fn attempt(&self, job: &'static str, work: impl Future<Output = anyhow::Result<()>>) {
        let duty = Duty::job(job);
        let shortfalls = || self.shortfalls.lock().get(duty.name).copied();
        let (before, attempt) = (shortfalls(), self.metrics.duties.begin(duty));
        let outcome = work.await;
        if outcome.is_err() || shortfalls() == before {
            attempt.end(&outcome);
        }
        if let Err(error) = outcome {
            self.report(job, &error);
        }
    }

    /// A job calls this for a piece that failed, when it goes on with the others.
    pub fn failed(&self, job: &'static str, error: anyhow::Error) {
        self.metrics.duties.failed(Duty::job(job), &error);
        self.report(job, &error);
    }

    fn report(&self, job: &'static str, error: &anyhow::Error) {
        self.fall_short(job);
        self.metrics.upkeep_errors.inc(job);
        tracing::warn!(job, error = format!("{error:#}"), "upkeep failed; it will be tried again");
    }

    /// Keeps the attempts at a job that are under way from counting as a success.
    pub fn fall_short(&self, job: &'static str) {
        *self.shortfalls.lock().entry(Duty::job(job).name).or_default() += 1;
    }
}

/// Pieces of a job that are in different shards can be done by different agents at once.
pub fn shard(piece: impl Hash) -> u64 {
    let mut hasher = Xxh3::new();
    piece.hash(&mut hasher);
    hasher.digest() % UPKEEP_SHARDS
}
