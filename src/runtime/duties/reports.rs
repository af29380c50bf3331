//! Which stalls an agent reports, and when that is news. Pure.

use serde::{Deserialize, Serialize};

use super::Duty;

/// A duty that has gone too long without a success. Heartbeats and `/status` carry it as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stall {
    pub duty: String,
    pub seconds: u64,
    pub cause: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    Stalled(Stall),
    /// The stall as it was last seen.
    Recovered(Stall),
}

#[derive(Default)]
pub struct Reports {
    seen: Vec<Stall>,
    reported: Vec<Stall>,
}

impl Reports {
    /// Takes what has stalled now. A stall is reported only when it is seen twice in a row, because an agent that wakes
    /// from a freeze finds all of its work overdue for a moment.
    pub fn update(&mut self, stalls: Vec<Stall>) -> Vec<Change> {
        let is_in = |stall: &Stall, others: &[Stall]| others.iter().any(|other| other.duty == stall.duty);
        let confirmed = Vec::from_iter(stalls.iter().filter(|stall| is_in(stall, &self.seen)).cloned());
        let new = confirmed.iter().filter(|stall| !is_in(stall, &self.reported)).cloned().map(Change::Stalled);
        let over = self.reported.iter().filter(|stall| !is_in(stall, &confirmed)).cloned().map(Change::Recovered);
        let changes = new.chain(over).collect();
        (self.seen, self.reported) = (stalls, confirmed);
        changes
    }

    pub fn stalls(&self) -> &[Stall] {
        &self.reported
    }
}

impl Stall {
    pub fn is_of(&self, duties: &[Duty]) -> bool {
        duties.iter().any(|duty| duty.name == self.duty)
    }
}

impl std::fmt::Display for Stall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "\"{}\" has stalled for {} s: {}", self.duty, self.seconds, self.cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_is_news_at_its_second_sighting_and_at_its_end() {
        let stall = |seconds| Stall { duty: "upload".into(), seconds, cause: format!("cause {seconds}") };
        let mut reports = Reports::default();
        let sightings = [Some(1), None, Some(3), Some(4), Some(5), None, None];
        let changes = sightings.map(|seconds| reports.update(Vec::from_iter(seconds.map(stall))).pop());
        let expected =
            [None, None, None, Some(Change::Stalled(stall(4))), None, Some(Change::Recovered(stall(5))), None];
        assert_eq!(changes, expected);
    }
}
