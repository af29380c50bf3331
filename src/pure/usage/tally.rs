//! Counts by topic, user and client. Clients choose the keys, so every table has a bound, and a sum of the rest.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use super::{Client, Counts, Part, Table, Tally, Transfer};
use crate::pure::limits::{USAGE_CLIENTS, USAGE_OPEN_ROWS, USAGE_TOPICS};

impl Tally {
    /// Counts a request of any kind.
    pub fn note_request(&mut self, client: &Client, is_denied: bool) {
        self.for_client(client, |counts| {
            counts.requests += 1;
            counts.errors += u64::from(is_denied);
        });
    }

    /// Counts what a request moved. `parts` are sorted by topic.
    pub fn note_transfer(&mut self, client: &Client, transfer: Transfer, parts: &[Part]) {
        let all = Part::sum(parts);
        self.for_client(client, |counts| counts.note(transfer, all));
        for part in parts.chunk_by(|a, b| a.topic == b.topic).map(Part::sum) {
            let Some(topic) = part.topic else { continue };
            self.topics.change(&topic, |counts| {
                counts.requests += 1;
                counts.note(transfer, part);
            });
        }
    }

    /// Adds to a period of an agent's books.
    pub(super) fn keep(&mut self, more: &Tally) {
        self.add_within(more, USAGE_TOPICS, USAGE_CLIENTS);
    }

    /// Adds to a sum of periods or of agents.
    pub fn add(&mut self, more: &Tally) {
        self.add_within(more, USAGE_OPEN_ROWS, USAGE_OPEN_ROWS);
    }

    fn add_within(&mut self, more: &Tally, topics: usize, clients: usize) {
        self.totals += &more.totals;
        self.topics.add(&more.topics, topics);
        self.users.add(&more.users, clients);
        self.clients.add(&more.clients, clients);
    }

    fn for_client(&mut self, client: &Client, change: impl Fn(&mut Counts)) {
        change(&mut self.totals.counts);
        self.users.change(&client.user, &change);
        self.clients.change(client, &change);
    }
}

impl<Key: Eq + Hash> Default for Table<Key> {
    fn default() -> Table<Key> {
        Table { rows: HashMap::new(), rest: Counts::default() }
    }
}

impl<Key: Clone + Eq + Hash> Table<Key> {
    fn change(&mut self, key: &Key, change: impl FnOnce(&mut Counts)) {
        if let Some(counts) = self.rows.get_mut(key) {
            change(counts);
        } else if self.rows.len() < USAGE_OPEN_ROWS {
            change(self.rows.entry(key.clone()).or_default());
        } else {
            change(&mut self.rest);
        }
    }

    /// Keeps the rows of the `limit` busiest.
    fn add(&mut self, more: &Table<Key>, limit: usize) {
        self.rest += &more.rest;
        for (key, counts) in &more.rows {
            *self.rows.entry(key.clone()).or_default() += counts;
        }
        if self.rows.len() > limit {
            let mut rows = Vec::from_iter(std::mem::take(&mut self.rows));
            rows.select_nth_unstable_by_key(limit, |(_, counts)| Reverse(counts.weight()));
            for (_, counts) in rows.drain(limit..) {
                self.rest += &counts;
            }
            self.rows.extend(rows);
        }
    }
}
