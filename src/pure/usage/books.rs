//! An agent's recent usage, in periods.
//!
//! Periods begin at multiples of their length, so those of all agents match, whenever each started. Their sum is what
//! the cluster did in that time.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Books, History, Tally, Window};
use crate::pure::ids::{Timestamp, TopicId, millis};
use crate::pure::limits::{USAGE_HISTORY, USAGE_PERIODS, USAGE_STEP};

impl Window {
    fn length(self) -> Duration {
        Duration::from_secs(if self == Window::Minute { 60 } else { 3600 })
    }

    fn period(self) -> Duration {
        self.length() / USAGE_PERIODS
    }

    /// It ends at `now`, in the midst of a period, so it is up to one period shorter than its name says.
    pub fn start(self, now: Timestamp) -> Timestamp {
        start_of(now, self.period()) + self.period() - self.length()
    }
}

/// The start of the step that holds this time.
pub fn step_of(time: Timestamp) -> Timestamp {
    start_of(time, USAGE_STEP)
}

fn start_of(time: Timestamp, length: Duration) -> Timestamp {
    Timestamp(time.0 - time.0.rem_euclid(millis(length)))
}

impl Books {
    pub fn new(began: Timestamp) -> Books {
        Books { began, steps: BTreeMap::new(), minute: BTreeMap::new(), hour: BTreeMap::new() }
    }

    /// Adds what was counted at about this time.
    pub fn enter(&mut self, tally: &Tally, time: Timestamp) {
        *self.steps.entry(step_of(time)).or_default() += &tally.totals;
        for (periods, window) in [(&mut self.minute, Window::Minute), (&mut self.hour, Window::Hour)] {
            periods.entry(start_of(time, window.period())).or_default().keep(tally);
        }
    }

    /// Adds the books of an agent that is stopping.
    pub fn inherit(&mut self, other: &Books) {
        self.began = self.began.min(other.began);
        for (start, totals) in &other.steps {
            *self.steps.entry(*start).or_default() += totals;
        }
        for (periods, more) in [(&mut self.minute, &other.minute), (&mut self.hour, &other.hour)] {
            more.iter().for_each(|(start, tally)| periods.entry(*start).or_default().keep(tally));
        }
    }

    /// Drops what no window reaches. One period is spared at each end, for an agent whose clock differs a little. What
    /// lies further ahead was entered before the clock was set back.
    pub fn forget(&mut self, now: Timestamp) {
        self.steps.retain(|start, _| (now - USAGE_HISTORY - USAGE_STEP..=now + USAGE_STEP).contains(start));
        for (periods, window) in [(&mut self.minute, Window::Minute), (&mut self.hour, Window::Hour)] {
            let kept = window.start(now) - window.period()..=now + window.period();
            periods.retain(|start, _| kept.contains(start));
        }
    }

    pub fn sum(&self, window: Window, from: Timestamp) -> Tally {
        let periods = if window == Window::Minute { &self.minute } else { &self.hour };
        let mut sum = Tally::default();
        periods.range(from..).for_each(|(_, tally)| sum.add(tally));
        sum
    }

    pub fn history(&self, from: Timestamp) -> History {
        let steps = self.steps.range(from..).map(|(start, totals)| (*start, totals.clone()));
        History { began: self.began, steps: steps.collect() }
    }

    /// How busy a topic was in about the last hour.
    pub(super) fn weight_of(&self, topic: TopicId) -> u64 {
        self.hour.values().filter_map(|tally| tally.topics.rows.get(&topic)).map(|counts| counts.weight()).sum()
    }
}
