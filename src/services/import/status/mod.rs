//! How far the imports are, for the API and for metrics. Any agent can tell, whether or not it has the source.

mod measure;
mod speeds;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::plan::{Found, Plan};
use super::{ImportError, Imports};
use crate::runtime::duties::Duty;
use measure::measure;

pub use speeds::Speeds;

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

impl Imports {
    /// This agent's sources, and all imports that were ever started.
    pub fn names(&self) -> BTreeSet<String> {
        Plan::names(&self.parts.journal.ledger()).chain(self.sources.keys()).cloned().collect()
    }

    pub fn status(&self, name: &str) -> Result<ImportStatus, ImportError> {
        let mut status = measure(&self.parts.journal, name);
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

            // Only this agent's own failures count. If it reported another agent's stall as its own, each would keep
            // the other's from ever ending.
            let cause = all.iter().find_map(|status| {
                let shared = if status.agents == 0 { status.failures.first() } else { status.halts.first() };
                let cause = self.troubles.of(&status.name).pop().or(shared.cloned())?;
                Some(format!("{}: {cause}", status.name))
            });
            metrics.duties.begin(Duty::IMPORT).end(&cause.map_or(Ok(()), Err));
        }
    }
}
