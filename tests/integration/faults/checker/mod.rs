//! Judges a history. It is pure, and knows nothing of Virga but what Kafka's clients are promised.

mod answers;
mod facts;
mod readers;
mod records;
mod silence;
mod stalls;
mod tests;
mod transactions;

use std::fmt;

use super::history::{Deed, Event};
use facts::Facts;

pub use silence::silences;
pub use stalls::stalls;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A record that was acknowledged or read is not in the log, at that offset, in the end.
    Lost,
    Duplicated,
    /// The log breaks the order of sending, or a reader was taken backwards.
    Reordered,
    /// A record was read whose transaction was not to be committed.
    AbortedRead,
    /// A record was read that was refused, or never sent to that partition.
    Phantom,
    /// One offset held two records.
    TwoValues,
    /// A reader, or a whole group, passed over a record.
    Skipped,
    /// Only some of a transaction's records and offsets took effect.
    HalfApplied,
    OffsetMovedBack,
    /// An agent named an end before a record that had been acknowledged or read.
    StaleEnd,
    Stall,
    /// An agent was stuck, and its probe said that all was well.
    Silent,
    /// A client gave up, or an agent crashed or raised an alarm.
    Failure,
}

#[derive(Debug)]
pub struct Anomaly {
    pub kind: Kind,
    /// The index of the event that is to blame, or that was betrayed.
    pub event: usize,
    pub detail: String,
}

impl Kind {
    fn at(self, event: usize, detail: String) -> Anomaly {
        Anomaly { kind: self, event, detail }
    }
}

impl fmt::Display for Anomaly {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}, line {}: {}", self.kind, self.event + 1, self.detail)
    }
}

/// In the order of the history. Its last sweep says what the log holds in the end.
pub fn check(events: &[Event]) -> Vec<Anomaly> {
    let facts = Facts::of(events);
    let checks = [
        records::lost,
        records::undelivered,
        records::with_two_values,
        records::never_written,
        records::duplicated,
        records::reordered,
        readers::out_of_step,
        readers::missed_by_groups,
        transactions::torn,
        transactions::apart_from_offsets,
        answers::stale,
    ];
    let mut anomalies: Vec<_> =
        checks.iter().flat_map(|check| check(&facts)).chain(stalls(events)).chain(silences(events)).collect();
    for (index, event) in events.iter().enumerate() {
        if let Deed::Failed(reason) = event.deed {
            anomalies.push(Kind::Failure.at(index, format!("{}: {reason}", event.actor)));
        }
    }
    if facts.sweeps.is_empty() {
        anomalies.push(Kind::Stall.at(events.len(), "nobody read the whole log".into()));
    }
    anomalies.sort_by(|a, b| (a.event, a.kind, &a.detail).cmp(&(b.event, b.kind, &b.detail)));
    anomalies
}
