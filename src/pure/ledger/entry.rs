//! Journal entries, and applying one.

use std::collections::BTreeSet;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::table::Row;
use super::{Command, Dated, Digest, Entry, Ledger, Outcome, Position};
use crate::pure::format;
use crate::pure::format::v1::rows::Writer;
use crate::pure::ids::{Incarnation, PartitionId, Timestamp, TopicId};

/// The counter of a writer that has appended nothing for this long is forgotten. A copy of an old entry would then no
/// longer be recognized, but that is safe: all its commands would be past their deadlines.
const WRITER_MEMORY: Duration = Duration::from_secs(3600);

impl Entry {
    /// An entry with one command, for a writer that appends no other entry.
    pub fn of(writer: Incarnation, command: impl Into<Command>, deadline: Timestamp, digest: Digest) -> Entry {
        Entry { writer, counter: 1, digest, commands: vec![Dated { deadline, command: command.into() }] }
    }
}

#[derive(Debug, Default)]
pub struct Applied {
    /// One outcome for each command, or `None` for a command that was skipped because it missed its deadline or needs a
    /// later format. The whole field is `None` if the entry was a duplicate or was emptied by an operator.
    pub outcomes: Option<Vec<Option<Outcome>>>,
    /// Partitions that grew or lost records.
    pub moved: Vec<PartitionId>,
    pub deleted: BTreeSet<TopicId>,
}

impl Row for Writer {
    type Key = Incarnation;
}

impl Ledger {
    /// Applies the next entry. One that an operator has emptied is `None`, and only takes up its number.
    pub fn apply(&mut self, position: Position, time: Timestamp, entry: Option<Entry>) -> Applied {
        self.header.position = position;
        self.tables.all_mut().for_each(|table| table.begin(position.number));
        self.header.time = self.header.time.max(time);
        let Some(entry) = entry.filter(|entry| self.admit(entry)) else {
            return Applied::default();
        };
        let outcomes: Vec<_> = entry
            .commands
            .into_iter()
            .map(|dated| self.is_applicable(&dated).then(|| dated.command.apply(self)))
            .collect();
        self.header.hash = xxh3_64_with_seed(&format::encode(&outcomes), self.header.hash);
        Applied {
            outcomes: Some(outcomes),
            moved: std::mem::take(&mut self.moved),
            deleted: std::mem::take(&mut self.deleted),
        }
    }

    pub fn digest(&self) -> Digest {
        Digest { number: self.header.position.number, hash: self.header.hash }
    }

    /// No writer sends a command that is newer than its ledger's format. But if the database loses the raise in a
    /// failover, an entry that was already on its way can land in a journal that is back at the older format.
    fn is_applicable(&self, dated: &Dated) -> bool {
        self.header.time <= dated.deadline && self.format.admits(&dated.command).is_ok()
    }

    /// Whether `entry` is newer than all of its writer's earlier ones.
    fn admit(&mut self, entry: &Entry) -> bool {
        match self.tables.writers.get(&entry.writer) {
            Some(writer) if entry.counter <= writer.counter => return false,
            Some(_) => {}
            None => self.forget_silent_writers(),
        }
        self.tables.writers.insert(entry.writer, Writer { counter: entry.counter, last_seen: self.header.time });
        true
    }

    fn forget_silent_writers(&mut self) {
        let horizon = self.header.time - WRITER_MEMORY;
        let silent = self.tables.writers.iter().filter(|(_, writer)| writer.last_seen < horizon);
        for incarnation in Vec::from_iter(silent.map(|(incarnation, _)| *incarnation)) {
            self.tables.writers.remove(&incarnation);
        }
    }
}
