//! Fetches some partitions from the broker that leads them, and hands what it gets to the committer.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;

use anyhow::anyhow;
use kafka_protocol::ResponseError::OffsetOutOfRange;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::committer::{Chunk, Verdict};
use super::cursor::Cursor;
use super::{Assignment, Shared};
use crate::pure::limits::{SOURCE_FETCH_WAIT, SOURCE_RETRY};
use crate::services::import::client::{Bound, Connection, Wanted, judge};
use crate::services::import::plan::Plan;
use crate::services::import::troubles::Trouble;

/// Partitions that have caught up are served first, so that they do not wait behind a backlog. But a source sends a
/// batch that is larger than the whole fetch only if it comes first. So one fetch in this many goes by waiting time alone.
const FETCHES_PER_FAIR_ONE: u64 = 8;

pub struct Fetcher {
    shared: Arc<Shared>,
    assignment: Assignment,
    cursors: Vec<Cursor>,
    /// What will become of the chunks that were handed over, oldest first.
    verdicts: VecDeque<oneshot::Receiver<Verdict>>,
    /// Why a partition failed in this round.
    failure: Option<String>,
    trouble: Trouble,
}

impl Fetcher {
    pub fn new(shared: Arc<Shared>, assignment: Assignment) -> Fetcher {
        let trouble = shared.imports.troubles.watch(&shared.source.name);
        Fetcher { shared, assignment, cursors: Vec::new(), verdicts: VecDeque::new(), failure: None, trouble }
    }

    pub async fn run(mut self) -> Infallible {
        loop {
            let mut outcome = self.follow().await;
            // The cursors run ahead of the ledger. So all commits must have ended before a partition is halted at its
            // cursor, and before new cursors are made from the ledger.
            for verdict in std::mem::take(&mut self.verdicts) {
                _ = verdict.await;
            }
            for cursor in std::mem::take(&mut self.cursors) {
                let Some(halting) = cursor.halting() else { continue };
                outcome =
                    outcome.and(self.shared.imports.halt(&self.shared.source.name, &cursor.target, halting).await);
            }
            self.trouble.note(&outcome);
            self.shared.doubts.notify_one();
            sleep(SOURCE_RETRY).await;
        }
    }

    /// Fetches from where the ledger is, until a partition must be halted or a commit did not go as expected.
    async fn follow(&mut self) -> anyhow::Result<()> {
        self.cursors = {
            let ledger = self.shared.imports.parts.journal.ledger();
            self.assignment.partitions.iter().filter_map(|(id, target)| Cursor::of(&ledger, *id, target)).collect()
        };
        if self.cursors.is_empty() {
            return Ok(());
        }
        let mut connection = Connection::open(&self.shared.source, &self.assignment.address).await?;
        let mut round = 0;
        while self.is_on_course()? {
            round += 1;
            self.verify(&mut connection).await?;
            self.shared.pace().await;
            let has_moved = self.fetch(&mut connection, round).await?;
            let failure = self.failure.take();
            if failure.is_some() {
                self.shared.doubts.notify_one();
            }
            // A source answers at once when any partition has an error.
            let must_pause = failure.is_some() && !has_moved;
            self.trouble.set(failure);
            if must_pause {
                sleep(SOURCE_FETCH_WAIT).await;
            }
        }
        Ok(())
    }

    fn is_on_course(&mut self) -> anyhow::Result<bool> {
        while let Some(verdict) = self.verdicts.front_mut().and_then(|verdict| verdict.try_recv().ok()) {
            self.verdicts.pop_front();
            if !verdict.map_err(|why| anyhow!(why))? {
                return Ok(false);
            }
        }
        Ok(self.cursors.iter().all(|cursor| cursor.halt.is_none()))
    }

    /// A partition is fetched only once its leader has confirmed what was copied under earlier leaders.
    async fn verify(&mut self, connection: &mut Connection) -> anyhow::Result<()> {
        let mut doubtful = Vec::from_iter(self.cursors.iter_mut().filter(|cursor| !cursor.is_verified));
        doubtful.sort_by(|a, b| a.target.topic.cmp(&b.target.topic));
        let copies = Vec::from_iter(doubtful.iter().map(|cursor| (&cursor.target, cursor.end, cursor.leader_epoch)));
        let truncations = connection.truncations(&copies).await?;
        for (cursor, is_truncated) in doubtful.into_iter().zip(truncations) {
            match is_truncated {
                Ok(true) => cursor.truncate(),
                Ok(false) => cursor.is_verified = true,
                Err(why) => self.failure = Some(format!("cannot read {}: {why}", cursor.target)),
            }
        }
        Ok(())
    }

    /// Says whether any records came.
    async fn fetch(&mut self, connection: &mut Connection, round: u64) -> anyhow::Result<bool> {
        let shared = &*self.shared;
        let mut cursors = Vec::from_iter(self.cursors.iter_mut().filter(|cursor| cursor.is_verified));
        if cursors.is_empty() {
            return Ok(false);
        }
        cursors.sort_by_key(|cursor| (cursor.is_behind && !round.is_multiple_of(FETCHES_PER_FAIR_ONE), cursor.served));
        let positions = cursors.iter().map(|cursor| (&cursor.target, cursor.offset)).collect();
        let (max_bytes, began) = (shared.fetch_bytes, Instant::now());
        let wanted = Wanted { positions, max_bytes, max_partition_bytes: max_bytes, wait: SOURCE_FETCH_WAIT };
        let (answers, memory) = connection.fetch(wanted, &shared.imports.memory).await?;

        let (mut parts, mut missed, mut bytes) = (Vec::new(), Vec::new(), 0);
        for (cursor, data) in cursors.into_iter().zip(answers) {
            let Some(data) = data else { continue };
            bytes += data.records.as_ref().map_or(0, |records| records.len());
            match judge(data.error_code, "Read on the topic") {
                Ok(()) => {
                    let before = cursor.offset;
                    parts.extend(cursor.advance(data));
                    cursor.served = if cursor.offset > before { round } else { cursor.served };
                }
                Err(_) if data.error_code == OffsetOutOfRange.code() => missed.push(cursor),
                Err(why) => self.failure = Some(format!("cannot read {}: {why}", cursor.target)),
            }
        }
        shared.spend(began, bytes);
        let has_moved = parts.iter().any(|(_, stretches)| !stretches.is_empty());
        if parts.is_empty() {
            drop(memory);
        } else {
            let (verdict, receiver) = oneshot::channel();
            self.verdicts.push_back(receiver);
            shared
                .chunks
                .send(Chunk { parts, verdict, _memory: memory })
                .map_err(|_| anyhow!("the committer ended"))?;
        }
        if let Some(failure) = find_starts(shared, connection, missed).await? {
            self.failure = Some(failure);
        }
        Ok(has_moved)
    }
}

/// Settles the partitions whose offsets the source does not have. It says why one could not be, if any could not.
async fn find_starts(
    shared: &Shared,
    connection: &mut Connection,
    mut missed: Vec<&mut Cursor>,
) -> anyhow::Result<Option<String>> {
    if missed.is_empty() {
        return Ok(None);
    }
    missed.sort_by(|a, b| a.target.topic.cmp(&b.target.topic));
    let targets = Vec::from_iter(missed.iter().map(|cursor| &cursor.target));
    let starts = connection.bounds(&targets, Bound::LogStart).await?;
    let (source, mut failure) = (&shared.source.name, None);
    let skips_expired = Plan::of(&shared.imports.parts.journal.ledger(), source).is_some_and(|plan| plan.skips_expired);
    for (cursor, start) in missed.into_iter().zip(starts) {
        let (from, partition) = (cursor.offset, cursor.target.to_string());
        match start {
            Ok(to) if cursor.miss(to, skips_expired) => {
                tracing::warn!(source, partition, from, to, "the source deleted records before they were copied");
            }
            Ok(_) => {}
            Err(why) => failure = Some(format!("cannot read {partition}: {why}")),
        }
    }
    Ok(failure)
}
