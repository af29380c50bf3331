//! Which topics have metrics of their own, and the counters of those.

use std::cmp::Reverse;

use super::{Books, Counts, Table};
use crate::pure::ids::TopicId;

/// A topic takes the place of another only if it is this many times as busy, so that equals do not take turns.
const DISPLACING_FACTOR: u64 = 2;

/// No counter ever falls. A topic's begin when it gets its row, and what it did without one stays in the rest.
pub struct TopicSeries {
    pub table: Table<TopicId>,
    limit: usize,
}

impl TopicSeries {
    pub fn new(limit: usize) -> TopicSeries {
        TopicSeries { table: Table::default(), limit }
    }

    /// Adds what was just entered into `books`.
    pub fn add(&mut self, more: &Table<TopicId>, books: &Books) {
        self.table.rest += &more.rest;
        let mut newcomers = Vec::new();
        for (topic, counts) in &more.rows {
            match self.table.rows.get_mut(topic) {
                Some(row) => *row += counts,
                None => newcomers.push((*topic, counts)),
            }
        }
        newcomers.sort_unstable_by_key(|(_, counts)| Reverse(counts.weight()));
        if let Some((busiest, _)) = newcomers.first() {
            self.make_room_for(*busiest, books);
        }
        for (topic, counts) in newcomers {
            if self.table.rows.len() < self.limit {
                self.table.rows.insert(topic, Counts::clone(counts));
            } else {
                self.table.rest += counts;
            }
        }
    }

    fn make_room_for(&mut self, newcomer: TopicId, books: &Books) {
        if self.table.rows.len() >= self.limit
            && let Some((weight, quietest)) = self.table.rows.keys().map(|id| (books.weight_of(*id), *id)).min()
            && books.weight_of(newcomer) > DISPLACING_FACTOR * weight
        {
            self.table.rows.remove(&quietest);
        }
    }
}
