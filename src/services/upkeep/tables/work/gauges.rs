//! The metrics that every agent reports for every table that is on.

use std::collections::HashMap;

use crate::pure::ids::{Timestamp, TopicId};
use crate::pure::tables::{Lag, TopicTable};
use crate::runtime::metrics::Metrics;

#[derive(Default)]
pub struct Gauges {
    /// Each table's name, and when it last lacked nothing. The ledger learns that only with a commit, and a table that
    /// gets no records makes few.
    last: HashMap<TopicId, (String, Timestamp)>,
}

pub struct Reading {
    topic: TopicId,
    name: String,
    caught_up_at: Timestamp,
    /// In the order of the gauges in `show`.
    values: [u64; 4],
}

impl Gauges {
    pub fn read(&self, name: String, table: &TopicTable<'_>, lag: Lag, now: Timestamp) -> Reading {
        let (topic, state) = (table.topic.id, table.state());
        let known = state.map(|state| state.caught_up_at).max(self.last.get(&topic).map(|(_, seen)| *seen));
        let caught_up_at = known.filter(|_| lag.exists).unwrap_or(now);
        let rejected = state.and_then(|state| state.rejected.as_ref()).map_or(0, |head| head.rows);
        let values = [lag.records, now.since(caught_up_at).as_secs(), rejected, state.map_or(0, |state| state.missed)];
        Reading { topic, name, caught_up_at, values }
    }

    pub fn show(&mut self, readings: Vec<Reading>, metrics: &Metrics) {
        let is_known = |it: &Reading| self.last.get(&it.topic).is_some_and(|(name, _)| *name == it.name);
        // Replacing all series would make them miss a scrape that comes just then.
        let have_names_changed = readings.len() != self.last.len() || !readings.iter().all(is_known);
        let Metrics { table_lag_records, table_lag_seconds, table_rejected_rows, table_missed_records, .. } = metrics;
        for (place, gauge) in
            [table_lag_records, table_lag_seconds, table_rejected_rows, table_missed_records].iter().enumerate()
        {
            let values = readings.iter().map(|reading| (reading.name.clone(), reading.values[place]));
            if have_names_changed {
                gauge.replace(values);
            } else {
                values.for_each(|(name, value)| gauge.set(name, value));
            }
        }
        self.last = readings.into_iter().map(|it| (it.topic, (it.name, it.caught_up_at))).collect();
    }
}
