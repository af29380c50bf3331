//! Client telemetry (KIP-714): which metrics a client is asked for, and what it pushes.

#[cfg(test)]
pub mod fuzz;
mod otlp;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::group::Pattern;
use super::limits::TELEMETRY_INTERVAL;

pub use otlp::Pushed;

/// What a subscription can ask about a client.
pub const SELECTORS: [&str; 6] = [
    "client_instance_id",
    "client_id",
    "client_software_name",
    "client_software_version",
    "client_source_address",
    "client_source_port",
];

/// A client's value for each of the [`SELECTORS`].
pub type ClientLabels = [String; SELECTORS.len()];

const ALL_METRICS: &str = "*";

pub struct Subscription {
    /// The beginnings of names.
    pub metrics: Vec<String>,
    pub interval: Duration,
    /// Each with its place among the [`SELECTORS`]. A client must match all.
    pub patterns: Vec<(usize, Pattern)>,
}

/// What all subscriptions together ask of one client.
#[derive(Debug, PartialEq, Eq)]
pub struct Requested {
    /// A hash of the client's instance id and of the other fields. Every agent computes the same, so a client may push
    /// to any of them.
    pub id: i32,
    pub metrics: BTreeSet<String>,
    pub interval: Duration,
}

impl Requested {
    pub fn of(client: &ClientLabels, subscriptions: &[Subscription]) -> Requested {
        let applies = |it: &&Subscription| it.patterns.iter().all(|(place, pattern)| pattern.matches(&client[*place]));
        let applying = Vec::from_iter(subscriptions.iter().filter(applies));
        let interval = applying.iter().map(|it| it.interval).min().unwrap_or(TELEMETRY_INTERVAL);
        let mut metrics = BTreeSet::from_iter(applying.iter().flat_map(|it| &it.metrics).cloned());
        if metrics.contains(ALL_METRICS) {
            metrics.retain(|name| name == ALL_METRICS);
        }
        let contents =
            format!("{} {} {}", client[0], interval.as_millis(), Vec::from_iter(metrics.iter().cloned()).join(","));
        Requested { id: xxh3_64(contents.as_bytes()) as i32, metrics, interval }
    }
}
