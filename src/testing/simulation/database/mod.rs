//! The metadata store, in memory.

mod link;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Dice, Plant};
use crate::io::metastore::{Page, StoredEntry};
use crate::pure::format::{self, Version};
use crate::pure::ids::{EntryNumber, Incarnation, PartitionId, Timestamp};
use crate::pure::ledger::{Aborted, Attached, Checkpoint, Entry, IndexRow, Ledger, Position};
use crate::pure::object::{IngestObject, ObjectId, Scattered};
use crate::runtime::clock;
use crate::services::journal::Decoded;

pub use link::Link;

pub struct Database {
    dice: Arc<Dice>,
    plant: Option<Plant>,
    tables: Mutex<Tables>,
    /// Appends that are still on their way, though their callers have given up, with when each arrives.
    stragglers: Mutex<Vec<(Timestamp, Append)>>,
    appended: Notify,
}

#[derive(Default)]
pub struct Tables {
    /// From entry 0. Those before `trimmed` are never shown.
    journal: Vec<StoredEntry>,
    attachments: BTreeMap<EntryNumber, Bytes>,
    /// Later entries are pending, and are not shown either.
    head: EntryNumber,
    trimmed: EntryNumber,
    checkpointed: EntryNumber,
    rows: BTreeMap<Vec<u8>, Vec<u8>>,
    pub index: Vec<IndexRow>,
    pub aborted: Vec<(PartitionId, Aborted)>,
    /// The objects that checkpoints have spilled.
    pub bucket: BTreeMap<ObjectId, Scattered>,
    agents: BTreeMap<Incarnation, (Timestamp, String)>,

    /// Has applied every entry, and never restarted.
    pub reference: Ledger,
    /// Its digest after each.
    pub hashes: Vec<u64>,
    pub fingerprint: u64,
}

#[derive(Clone)]
struct Append {
    known: Position,
    stamp: i64,
    body: Vec<u8>,
    attachment: Bytes,
    clock: RangeInclusive<Timestamp>,
}

impl Database {
    pub fn new(dice: Arc<Dice>, plant: Option<Plant>) -> Database {
        let journal = vec![StoredEntry { stamp: 0, time: Timestamp(0), body: Vec::new() }];
        let tables = Tables { journal, hashes: vec![0], ..Tables::default() }.into();
        Database { dice, plant, tables, stragglers: Mutex::default(), appended: Notify::new() }
    }

    pub fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock()
    }

    pub fn land_stragglers(&self) {
        for (_, append) in self.stragglers.lock().extract_if(.., |(due, _)| *due <= clock::now()) {
            self.confirm(self.add(append));
        }
    }

    /// Adds a pending entry.
    fn add(&self, Append { known, stamp, mut body, attachment, clock }: Append) -> Option<EntryNumber> {
        let (mut tables, time) = (self.tables(), clock::now());
        if !clock.contains(&time) || tables.stamp_of(known.number) != Some(known.stamp) {
            return None;
        }
        if self.plant == Some(Plant::ResendAppliesTwice) && tables.journal.iter().any(|entry| entry.body == body) {
            let writer = Incarnation(self.dice.uuid());
            body = Version::of(&body).unwrap().encode(&Entry { writer, ..format::decode_versioned(&body).unwrap() });
        }
        tables.fingerprint = xxh3_64_with_seed(&body, tables.fingerprint ^ time.0.cast_unsigned());
        let stored = StoredEntry { stamp, time, body };
        replay(&mut tables.reference, &stored);
        let digest = tables.reference.digest();
        tables.hashes.push(digest.hash);
        tables.journal.push(stored);
        if !attachment.is_empty() {
            tables.attachments.insert(digest.number, attachment);
            self.dice.count("entries with attachments");
        }
        self.dice.count(if tables.reference.format() == Version::V1 {
            "entries at format 1"
        } else {
            "entries after the raise"
        });
        Some(digest.number)
    }

    /// Shows an entry, and with it all before it.
    fn confirm(&self, added: Option<EntryNumber>) {
        let mut tables = self.tables();
        tables.head = tables.head.max(added.unwrap_or(0));
        self.appended.notify_waiters();
    }

    fn attached(&self, batch: &Attached) -> Option<Bytes> {
        let tables = self.tables();
        if tables.stamp_of(batch.entry.number) != Some(batch.entry.stamp) {
            self.dice.count("attachments read behind the trim");
            return None;
        }
        self.dice.count("attachments read");
        let start = if self.plant == Some(Plant::AttachmentsAreShifted) { 0 } else { batch.range.start as usize };
        Some(tables.attachments[&batch.entry.number].slice(start..start + batch.range.len as usize))
    }

    fn page(&self, known: Position, stale_under: Plant) -> Page {
        let tables = self.tables();
        let is_stale = self.plant == Some(stale_under) && self.dice.chance(30);
        let head = if is_stale { known.number.max(tables.checkpointed) } else { tables.head };
        let anchor = tables.stamp_of(known.number);
        let most = if self.dice.mishap("short pages") { 1 } else { 64 };
        let numbers = (known.number + 1..=head).take(most).filter(|_| anchor.is_some());
        let copy = |entry: &StoredEntry| StoredEntry { body: entry.body.clone(), ..*entry };
        let entries = numbers.map(|number| copy(&tables.journal[number as usize])).collect();
        if anchor.is_none() {
            self.dice.count("reads behind the trim");
        }
        Page { head, checkpointed: tables.checkpointed, anchor, entries }
    }

    /// Trims the journal too, far sooner than agents would.
    pub fn write_checkpoint(&self, mut checkpoint: Checkpoint, mut spilled: Vec<IngestObject>) {
        let mut tables = self.tables();
        if checkpoint.previous != tables.checkpointed {
            return self.dice.count("checkpoints overtaken");
        }
        match self.plant {
            Some(Plant::CheckpointDropsRows) => checkpoint.removed.clear(),
            Some(Plant::CheckpointDropsIndex) => drop(checkpoint.index.added.pop()),
            Some(Plant::CheckpointDropsAborts) => checkpoint.aborted.clear(),
            Some(Plant::SpillIsLost) => spilled.clear(),
            _ => {}
        }
        for object in spilled {
            tables.bucket.insert(object.manifest.object, object.bytes);
            self.dice.count("objects spilled");
        }
        tables.rows.extend(checkpoint.written);
        checkpoint.removed.iter().for_each(|key| _ = tables.rows.remove(key));
        tables.index.extend(checkpoint.index.added);
        tables.aborted.extend(checkpoint.aborted);
        tables.checkpointed = checkpoint.through.number;
        tables.trimmed = tables.trimmed.max(tables.checkpointed - i64::from(self.dice.within(0..30)));
        self.dice.count("checkpoints");
    }
}

fn replay(ledger: &mut Ledger, stored: &StoredEntry) {
    Decoded::after(ledger, stored).unwrap().apply(ledger);
}

impl Tables {
    fn stamp_of(&self, number: EntryNumber) -> Option<i64> {
        self.journal.get(number as usize).filter(|_| number >= self.trimmed).map(|entry| entry.stamp)
    }

    /// Ends the run by comparing the reference with the ledger that a new agent would load.
    pub fn check_restart(&mut self) -> Result<(), String> {
        let loaded = Ledger::from_rows(std::mem::take(&mut self.rows).into_iter().collect());
        let mut loaded = loaded.map_err(|why| format!("the checkpoint differs from any ledger: {why}"))?;
        self.journal[self.checkpointed as usize + 1..].iter().for_each(|stored| replay(&mut loaded, stored));
        let (loaded, reference) = (loaded.into_image(), std::mem::take(&mut self.reference).into_image());
        if loaded == reference { Ok(()) } else { Err(format!("a loaded ledger differs:\n{loaded}\n{reference}")) }
    }
}
