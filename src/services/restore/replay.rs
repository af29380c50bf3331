//! Loads a snapshot and applies the entries after it, writing checkpoints as an agent would have.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use tokio::time::Instant;
use uuid::Uuid;

use super::Until;
use crate::io::bucket::Bucket;
use crate::io::metastore::{Identity, Restoring, Rows, StoredEntry};
use crate::pure::ids::{EntryNumber, Incarnation, Timestamp};
use crate::pure::ledger::{Command, Entry, Jump, Ledger, Position, SpillNames};
use crate::pure::object::{FIRST_GENERATION, Generation, ObjectId};
use crate::runtime::clock;
use crate::services::backup::{BackupFrame, File, FileReader, Name};
use crate::services::journal::Decoded;

/// In the journal's time. It bounds the part of the index that is in memory.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(10);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// Where a restore writes. A drill has none.
pub struct Destination<'a> {
    pub database: Restoring,
    pub bucket: &'a Bucket,
    pub generation: Generation,
}

pub struct Replay<'a> {
    pub snapshot: Name,
    pub ledger: Ledger,
    /// The objects that the index refers to.
    pub needed: HashSet<ObjectId>,
    /// The last entry of the newest file, if that could not be reached.
    pub stranded: Option<EntryNumber>,
    until: Option<Until>,
    has_stopped: bool,
    into: Option<Destination<'a>>,
    checkpointed: (EntryNumber, Timestamp),
    last_progress: Instant,
}

impl<'a> Replay<'a> {
    pub fn new(snapshot: Name, until: Option<Until>, into: Option<Destination<'a>>) -> Replay<'a> {
        Replay {
            snapshot,
            ledger: Ledger::default(),
            needed: HashSet::new(),
            stranded: None,
            until,
            has_stopped: false,
            into,
            checkpointed: (0, Timestamp(0)),
            last_progress: Instant::now(),
        }
    }

    pub fn position(&self) -> Position {
        self.ledger.position()
    }

    pub async fn read_snapshot(&mut self, bucket: &Bucket, file: File) -> anyhow::Result<()> {
        let key = file.name.key();
        tracing::info!(snapshot = key, "reading the tables");
        let hint = |error| anyhow!("{error}; to use an older snapshot, give --until a time before {}", file.name.time);
        let (mut reader, mut state) = (FileReader::new(bucket, file), Vec::new());
        let mut frame = reader.next().await.map_err(hint)?;
        while let Some(BackupFrame::Rows(rows)) = &frame {
            self.take_rows(rows, &mut state).await?;
            if self.is_progress_due() {
                tracing::info!(table = ?rows.table, percent = reader.percent_read(), "reading the tables");
            }
            frame = reader.next().await.map_err(hint)?;
        }
        self.ledger = Ledger::from_rows(state).map_err(|why| anyhow!("cannot read {key}: {why}"))?;
        self.checkpointed = (self.position().number, self.ledger.time());
        while let Some(BackupFrame::Entries { after, entries }) = frame {
            self.take_entries(after, entries).await?;
            frame = reader.next().await.map_err(hint)?;
        }
        ensure!(self.has_stopped || self.position().number == file.name.through, "{key} does not match its name");
        Ok(())
    }

    /// Files overlap after a retry, and fork after the database went back in time. The newest one that fits wins.
    pub async fn read_journal(&mut self, bucket: &Bucket, mut files: Vec<File>) -> anyhow::Result<()> {
        let last = files.last().filter(|file| file.name.time >= self.snapshot.time).map(|file| file.name.through);
        tracing::info!(from = self.position().number, to = last, "reading the journal");
        while self.may_go_on()
            && let Some(place) = files.iter().rposition(|file| file.name.continues(self.position().number))
        {
            let mut reader = FileReader::new(bucket, files.remove(place));
            while self.may_go_on() {
                let reached = self.position().number;
                let hint = |error| anyhow!("{error}; to restore what comes before it, give --until {reached}");
                let Some(BackupFrame::Entries { after, entries }) = reader.next().await.map_err(hint)? else { break };
                self.take_entries(after, entries).await?;
            }
            if self.is_progress_due() {
                tracing::info!(at = self.position().number, to = last, "reading the journal");
            }
        }
        self.stranded = last.filter(|last| self.may_go_on() && *last > self.position().number);
        self.checkpoint().await
    }

    /// Appends the jump, and commits.
    pub async fn finish(mut self, jump: Command, identity: &Identity) -> anyhow::Result<()> {
        let time = clock::now().max(self.ledger.time());
        let node_floor = Jump::node_floor(time);
        let entry = Entry::of(Incarnation(Uuid::new_v4()), jump, Timestamp(i64::MAX), self.ledger.digest());
        let stored = StoredEntry { stamp: rand::random(), time, body: self.ledger.format().encode(&entry) };
        self.ledger.apply(Position { number: self.position().number + 1, stamp: stored.stamp }, time, Some(entry));
        self.checkpoint().await?;
        self.into.context("a drill has no database")?.database.finish(identity, &stored, node_floor).await
    }

    fn may_go_on(&self) -> bool {
        !self.has_stopped && self.until.is_none_or(|until| until.allows(self.position().number + 1, self.ledger.time()))
    }

    async fn take_rows(&mut self, rows: &Rows, state: &mut Vec<(Vec<u8>, Vec<u8>)>) -> anyhow::Result<()> {
        match rows.table.as_str() {
            "state" => state.extend(rows.pairs(["key", "value"]).map(|(key, value)| (key.into(), value.into()))),
            "objects" => {
                let used = rows.pairs(["key", "used"]).filter(|(_, used)| *used != 0_i64.to_be_bytes());
                self.needed.extend(used.filter_map(|(key, _)| ObjectId::parse(str::from_utf8(key).ok()?)));
            }
            _ => {}
        }
        match &mut self.into {
            Some(into) => into.database.insert(rows).await,
            None => Ok(()),
        }
    }

    /// Passes over those that have been applied, and those of another history.
    async fn take_entries(&mut self, mut previous: Position, entries: Vec<StoredEntry>) -> anyhow::Result<()> {
        for stored in entries {
            let number = previous.number + 1;
            if previous == self.position() && !self.has_stopped {
                self.has_stopped = self.until.is_some_and(|until| !until.allows(number, stored.time));
                if !self.has_stopped {
                    self.apply(&stored).await?;
                }
            }
            previous = Position { number, stamp: stored.stamp };
        }
        Ok(())
    }

    async fn apply(&mut self, stored: &StoredEntry) -> anyhow::Result<()> {
        Decoded::after(&self.ledger, stored)?.apply(&mut self.ledger);
        if stored.time.since(self.checkpointed.1) >= CHECKPOINT_INTERVAL { self.checkpoint().await } else { Ok(()) }
    }

    async fn checkpoint(&mut self) -> anyhow::Result<()> {
        let generation = self.into.as_ref().map_or(FIRST_GENERATION, |into| into.generation);
        let names = SpillNames { generation, nonce: rand::random() };
        let Some(checkpoint) = self.ledger.checkpoint_after(self.checkpointed.0, names)? else { return Ok(()) };
        // Inline batches come out of the backup itself.
        let is_spilled = |id: &ObjectId| checkpoint.spilled.iter().any(|spill| spill.id == *id);
        let objects: Option<Vec<_>> = checkpoint.spilled.iter().map(|spill| spill.fill(Vec::new())).collect();
        let objects = objects.context("the backup lacks the bytes of some inline batches")?;
        self.needed.extend(checkpoint.index.usage().into_keys().filter(|id| !is_spilled(id)));
        if let Some(into) = &mut self.into {
            into.bucket.put_all(&objects).await?;
            into.database.write_checkpoint(&checkpoint).await?;
        }
        self.checkpointed = (checkpoint.through.number, self.ledger.time());
        self.ledger.release_through(checkpoint.through.number);
        Ok(())
    }

    fn is_progress_due(&mut self) -> bool {
        let is_due = self.last_progress.elapsed() >= PROGRESS_INTERVAL;
        if is_due {
            self.last_progress = Instant::now();
        }
        is_due
    }
}
