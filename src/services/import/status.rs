//! How far the imports are, for the API and for metrics. Any agent can tell, whether or not it has the source.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::convert::Infallible;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::estate::TOPICS;
use super::plan::{self, Found, Plan};
use super::{ImportError, Imports};
use crate::pure::ledger::{Ledger, Topic};
use crate::pure::limits::{IMPORT_SPEED_WINDOW, IMPORT_STORED_PROBLEMS};
use crate::runtime::duties::Duty;

const MEASURING_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    NotStarted,
    /// The source has yet to answer for some partition, so the lag is not known.
    Starting,
    Copying,
    Halted,
    Stopped,
    Promoted,
}

#[derive(Serialize, Deserialize)]
pub struct ImportStatus {
    pub name: String,
    pub state: State,
    /// How many live agents have its source.
    pub agents: usize,
    pub copies: usize,
    pub promoted: usize,
    pub lag_records: u64,
    pub copied_bytes: u64,
    pub bytes_per_second: f64,
    /// `None` while the lag is not falling.
    pub seconds_left: Option<f64>,
    pub halted_partitions: usize,
    /// The first of them, each with its reason.
    pub halts: Vec<String>,
    /// What is failing now, and is being tried again.
    pub failures: Vec<String>,
    pub found: Found,
    pub topics: Vec<ImportedTopicStatus>,
}

#[derive(Serialize, Deserialize)]
pub struct ImportedTopicStatus {
    pub name: String,
    pub state: State,
    pub partitions: usize,
    pub lag_records: u64,
    pub copied_bytes: u64,
}

#[derive(Clone, Copy)]
struct Sample {
    at: Instant,
    lag: u64,
    bytes: u64,
}

/// Each running import's recent progress, oldest first.
#[derive(Default)]
pub struct Speeds(Mutex<BTreeMap<String, VecDeque<Sample>>>);

impl Speeds {
    fn note(&self, status: &ImportStatus) {
        let now = Sample { at: Instant::now(), lag: status.lag_records, bytes: status.copied_bytes };
        let mut all = self.0.lock();
        let samples = all.entry(status.name.clone()).or_default();
        // The lag of an import that is starting rises as partitions are found, which says nothing about its speed.
        samples.retain(|old| status.state == State::Copying && now.at - old.at < IMPORT_SPEED_WINDOW);
        samples.extend((status.state == State::Copying).then_some(now));
    }

    fn fill_in(&self, status: &mut ImportStatus) {
        let oldest = self.0.lock().get(&status.name).and_then(|samples| samples.front().copied());
        if status.state == State::Copying && status.lag_records == 0 {
            status.seconds_left = Some(0.0);
        }
        if let Some(Sample { at, lag, bytes }) = oldest.filter(|it| it.at.elapsed() >= MEASURING_INTERVAL / 2) {
            let (seconds, gained) = (at.elapsed().as_secs_f64(), lag.saturating_sub(status.lag_records));
            status.bytes_per_second = status.copied_bytes.saturating_sub(bytes) as f64 / seconds;
            let left = (gained > 0).then(|| status.lag_records as f64 * seconds / gained as f64);
            status.seconds_left = status.seconds_left.or(left);
        }
    }
}

impl Imports {
    /// This agent's sources, and all imports that were ever started.
    pub fn names(&self) -> BTreeSet<String> {
        Plan::names(&self.parts.journal.ledger()).chain(self.sources.keys()).cloned().collect()
    }

    pub fn status(&self, name: &str) -> Result<ImportStatus, ImportError> {
        let mut status = measure(&self.parts.journal.ledger(), name);
        if status.state == State::NotStarted {
            self.source(name)?;
        }
        let (cluster, agents, prefix) = (&self.parts.cluster, self.agents_with(name), format!("{name}: "));
        let others = agents.iter().filter(|agent| **agent != cluster.incarnation);
        let stalls = others.flat_map(|agent| cluster.stalls_of(*agent)).filter(|stall| stall.is_of(&[Duty::IMPORT]));
        let mut failures =
            BTreeSet::from_iter(stalls.filter_map(|it| it.cause.strip_prefix(&prefix).map(str::to_owned)));
        failures.extend(self.troubles.of(name));
        if agents.is_empty() && matches!(status.state, State::Starting | State::Copying) {
            failures.insert(format!("no agent that is well has --source {name}=FILE"));
        }
        (status.agents, status.failures) = (agents.len(), failures.into_iter().collect());
        self.speeds.fill_in(&mut status);
        Ok(status)
    }

    /// Keeps the speeds, the metrics and the duty up to date.
    pub(super) async fn keep_measuring(&self) -> Infallible {
        let metrics = &self.parts.metrics;
        loop {
            sleep(MEASURING_INTERVAL).await;
            let mut all = Vec::from_iter(self.names().iter().filter_map(|name| self.status(name).ok()));
            all.iter().for_each(|status| self.speeds.note(status));
            all.retain(|status| matches!(status.state, State::Starting | State::Copying));
            let gauge = |value: fn(&ImportStatus) -> Option<u64>| {
                all.iter().filter_map(move |status| Some((status.name.clone(), value(status)?)))
            };
            metrics.import_lag_records.replace(gauge(|it| Some(it.lag_records)));
            metrics.import_seconds_left.replace(gauge(|it| it.seconds_left.map(|seconds| seconds.ceil() as u64)));
            metrics.import_halted_partitions.replace(gauge(|it| Some(it.halted_partitions as u64)));

            // Another agent's stall is not repeated, or two agents would keep each other's going.
            let cause = all.iter().find_map(|status| {
                let shared = if status.agents == 0 { status.failures.first() } else { status.halts.first() };
                let cause = self.troubles.of(&status.name).pop().or(shared.cloned())?;
                Some(format!("{}: {cause}", status.name))
            });
            metrics.duties.begin(Duty::IMPORT).end(&cause.map_or(Ok(()), Err));
        }
    }
}

/// All that the ledger knows.
fn measure(ledger: &Ledger, name: &str) -> ImportStatus {
    let (mut halts, mut halted_partitions, mut topics) = (Vec::new(), 0, Vec::new());
    for (topic, imported) in ledger.imported_by(name) {
        let mut status = measure_topic(ledger, topic);
        for id in topic.partition_ids() {
            let Some(halt) = &ledger.copy_progress(id).halted else { continue };
            (status.state, halted_partitions) = (State::Halted, halted_partitions + 1);
            let has_room = halts.len() < IMPORT_STORED_PROBLEMS;
            halts.extend(has_room.then(|| format!("{}-{} has halted: {}", topic.name, id.index, halt.reason)));
        }
        status.state = if imported.is_promoted { State::Promoted } else { status.state };
        topics.push(status);
    }
    topics.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    let (found, promoted) = (plan::found(ledger, name), topics.iter().filter(|it| it.state == State::Promoted).count());
    let is_starting = !found.contains_key(TOPICS) || topics.iter().any(|topic| topic.state == State::Starting);
    let state = match Plan::of(ledger, name).map(|plan| plan.is_running) {
        None => State::NotStarted,
        Some(true) if is_starting => State::Starting,
        Some(true) => State::Copying,
        Some(false) if promoted > 0 && promoted == topics.len() => State::Promoted,
        Some(false) => State::Stopped,
    };
    if state == State::Stopped {
        let resting = topics.iter_mut().filter(|topic| matches!(topic.state, State::Starting | State::Copying));
        resting.for_each(|topic| topic.state = State::Stopped);
    }
    ImportStatus {
        name: name.into(),
        state,
        agents: 0,
        copies: topics.len() - promoted,
        promoted,
        lag_records: topics.iter().map(|topic| topic.lag_records).fold(0, u64::saturating_add),
        copied_bytes: topics.iter().map(|topic| topic.copied_bytes).fold(0, u64::saturating_add),
        bytes_per_second: 0.0,
        seconds_left: None,
        halted_partitions,
        halts,
        failures: Vec::new(),
        found,
        topics,
    }
}

fn measure_topic(ledger: &Ledger, topic: &Topic) -> ImportedTopicStatus {
    let (mut state, mut lag_records, mut copied_bytes) = (State::Copying, 0_u64, 0_u64);
    for (id, copy) in topic.partition_ids().zip(ledger.partitions(topic)) {
        let progress = ledger.copy_progress(id);
        copied_bytes = copied_bytes.saturating_add(progress.bytes);
        match progress.source_end {
            Some(end) => {
                lag_records = lag_records.saturating_add(end.max(copy.high_watermark).abs_diff(copy.high_watermark))
            }
            None => state = State::Starting,
        }
    }
    ImportedTopicStatus {
        name: topic.name.clone(),
        state,
        partitions: topic.partition_count,
        lag_records,
        copied_bytes,
    }
}
