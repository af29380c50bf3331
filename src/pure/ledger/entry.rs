//! Journal entries, and applying one.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Command, Ledger, Outcome, Position, RowKey};
use crate::pure::format;
use crate::pure::ids::{EntryNumber, Incarnation, PartitionId, Timestamp};

/// A silent writer is forgotten after this long. By then every command that it could resend has missed its deadline.
const WRITER_MEMORY: Duration = Duration::from_secs(3600);

/// All the commands that one agent had ready.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub writer: Incarnation,
    /// Rises with each new entry of the writer, so that one resent after a lost reply is applied once.
    pub counter: u64,
    pub digest: Digest,
    pub commands: Vec<Dated>,
}

impl Entry {
    /// The only entry of its writer.
    pub fn of(writer: Incarnation, command: impl Into<Command>, deadline: Timestamp, digest: Digest) -> Entry {
        Entry { writer, counter: 1, digest, commands: vec![Dated { deadline, command: command.into() }] }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dated {
    /// Fixed when the request arrived, so that an agent that wakes from a freeze cannot act on the past.
    pub deadline: Timestamp,
    pub command: Command,
}

/// The digest that an agent had reached at an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub number: EntryNumber,
    pub hash: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Writer {
    counter: u64,
    last_seen: Timestamp,
}

#[derive(Debug, Default)]
pub struct Applied {
    /// One per command, `None` if it missed its deadline. There are none at all for an entry that was ignored.
    pub outcomes: Option<Vec<Option<Outcome>>>,
    /// Partitions that grew, lost records or are gone.
    pub moved: Vec<PartitionId>,
}

impl Ledger {
    /// Applies the next entry. One that could not be decoded is `None`, and only takes up its number.
    pub fn apply(&mut self, position: Position, time: Timestamp, entry: Option<Entry>) -> Applied {
        self.header.position = position;
        self.header.time = self.header.time.max(time);
        let Some(entry) = entry.filter(|entry| self.admit(entry)) else {
            return Applied::default();
        };
        let outcomes: Vec<_> = entry
            .commands
            .into_iter()
            .map(|dated| (self.header.time <= dated.deadline).then(|| dated.command.apply(self)))
            .collect();
        self.header.hash = xxh3_64_with_seed(&format::encode(&outcomes), self.header.hash);
        Applied { outcomes: Some(outcomes), moved: std::mem::take(&mut self.moved) }
    }

    pub fn digest(&self) -> Digest {
        Digest { number: self.header.position.number, hash: self.header.hash }
    }

    /// Whether `entry` is newer than all of its writer's earlier ones.
    fn admit(&mut self, entry: &Entry) -> bool {
        match self.writers.get(&entry.writer) {
            Some(writer) if entry.counter <= writer.counter => return false,
            Some(_) => {}
            None => self.forget_silent_writers(),
        }
        self.writers.insert(entry.writer, Writer { counter: entry.counter, last_seen: self.header.time });
        self.touch(RowKey::Writer(entry.writer));
        true
    }

    fn forget_silent_writers(&mut self) {
        let horizon = self.header.time - WRITER_MEMORY;
        let silent: Vec<_> = self.writers.extract_if(.., |_, writer| writer.last_seen < horizon).collect();
        for (incarnation, _) in silent {
            self.touch(RowKey::Writer(incarnation));
        }
    }
}
