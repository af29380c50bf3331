//! Puts checkpoints off when very many partitions are active, and slows writers down when checkpoints stall.
//!
//! Until a checkpoint holds an entry, every agent keeps that entry's part of the index in memory, and a starting agent
//! must replay it. Only overdue entries count, so no load is ever held back while checkpoints come on time.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use crate::pure::ids::{EntryNumber, Timestamp};
use crate::pure::ledger::{Applied, Command, Extent};
use crate::pure::limits::{BACKLOG_PAUSE, CHECKPOINT_OVERDUE, MAX_CHECKPOINT_DELAY, PARTITIONS_PER_CHECKPOINT};

/// What an entry takes in the database and in this queue, beside its body.
const ENTRY_OVERHEAD: usize = 128;

/// The entries that no checkpoint holds yet, oldest first.
#[derive(Default)]
pub struct Backlog(VecDeque<Counted>);

struct Counted {
    number: EntryNumber,
    time: Timestamp,
    /// The running total of bytes, before this entry and after it.
    bytes: Range<usize>,
    /// The same of the partitions that entries moved.
    moves: Range<usize>,
}

impl Backlog {
    pub fn add(&mut self, number: EntryNumber, time: Timestamp, body_bytes: usize, applied: &Applied) {
        let (before, moved) = self.0.back().map_or((0, 0), |last| (last.bytes.end, last.moves.end));
        let bytes = ENTRY_OVERHEAD + body_bytes + applied.moved.len() * size_of::<(EntryNumber, Extent)>();
        let moves = moved..moved + applied.moved.len();
        self.0.push_back(Counted { number, time, bytes: before..before + bytes, moves });
    }

    /// How much later than usual the next checkpoint may come. `changed` counts the partitions that changed lately.
    pub fn delay(&self, changed: usize) -> Duration {
        let moves = self.0.front().zip(self.0.back()).map_or(0, |(first, last)| last.moves.end - first.moves.start);
        let excess = changed.min(moves).saturating_sub(PARTITIONS_PER_CHECKPOINT);
        Duration::from_secs((10 * excess / PARTITIONS_PER_CHECKPOINT) as u64).min(MAX_CHECKPOINT_DELAY)
    }

    /// Until when the next checkpoint is put off. It is not once the entries take half of `limit`, from where they
    /// would slow writers down if they were overdue.
    pub fn put_off_until(&self, delay: Duration, limit: usize) -> Option<Timestamp> {
        let (first, last) = self.0.front().zip(self.0.back())?;
        (!delay.is_zero() && last.bytes.end - first.bytes.start < limit / 2).then(|| first.time + delay)
    }

    pub fn release_through(&mut self, checkpointed: EntryNumber) {
        self.0.drain(..self.0.partition_point(|entry| entry.number <= checkpointed));
    }

    pub fn overdue_bytes(&self, now: Timestamp) -> usize {
        let overdue = self.0.partition_point(|entry| entry.time + CHECKPOINT_OVERDUE <= now);
        overdue.checked_sub(1).map_or(0, |last| self.0[last].bytes.end - self.0[0].bytes.start)
    }
}

/// The backlog beside its limit.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Pressure {
    pub bytes: usize,
    pub limit: usize,
}

impl Pressure {
    /// How long a command is held back, or `None` if it must wait for a checkpoint. Records are most of a backlog, so
    /// they yield first, and groups keep working. What an operator needs to get out of the trouble never waits.
    pub fn pause(self, command: &Command) -> Option<Duration> {
        let share = self.bytes as f64 / self.limit.max(1) as f64;
        match command {
            Command::SetLimit(_) | Command::RaiseFormat(_) => Some(Duration::ZERO),
            Command::Commit(_) | Command::CommitInline(_) | Command::CommitCopied(_) => {
                (share < 1.0).then(|| BACKLOG_PAUSE.mul_f64((2.0 * share - 1.0).max(0.0)))
            }
            _ => (share < 2.0).then_some(Duration::ZERO),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::ids::{PartitionId, TopicId};
    use crate::pure::ledger::{Commit, IssueProducerId, Limit, SetLimit};

    #[test]
    fn only_overdue_entries_count() {
        let mut backlog = Backlog::default();
        (1..=3).for_each(|number| backlog.add(number, Timestamp(number), 1000 - ENTRY_OVERHEAD, &Applied::default()));
        let overdue =
            |backlog: &Backlog| [0, 2, 9].map(|time| backlog.overdue_bytes(Timestamp(time) + CHECKPOINT_OVERDUE));
        assert_eq!(overdue(&backlog), [0, 2000, 3000]);
        backlog.release_through(2);
        assert_eq!(overdue(&backlog), [0, 0, 1000]);
    }

    #[test]
    fn a_checkpoint_is_put_off_only_for_many_partitions_and_while_there_is_room() {
        let mut backlog = Backlog::default();
        let moved = vec![PartitionId { topic: TopicId(uuid::Uuid::nil()), index: 0 }; 50_000];
        let applied = Applied { moved, ..Applied::default() };
        (1..=3).for_each(|number| backlog.add(number, Timestamp(number), 0, &applied));
        assert_eq!([15_000, 30_000, 100_000].map(|changed| backlog.delay(changed).as_secs()), [0, 10, 55]);
        let (delay, roomy) = (Duration::from_secs(1), usize::MAX);
        assert_eq!([roomy, 1 << 20].map(|limit| backlog.put_off_until(delay, limit)), [Some(Timestamp(1001)), None]);
        assert_eq!(backlog.put_off_until(Duration::ZERO, roomy), None);
        backlog.release_through(3);
        assert_eq!(backlog.delay(100_000), Duration::ZERO);
    }

    #[test]
    fn records_slow_down_and_stop_before_other_commands_do() {
        let pauses = |command: Command| [50, 75, 100, 200].map(|bytes| Pressure { bytes, limit: 100 }.pause(&command));
        let at_once = Some(Duration::ZERO);
        assert_eq!(pauses(Commit { objects: vec![] }.into()), [at_once, Some(BACKLOG_PAUSE / 2), None, None]);
        assert_eq!(pauses(IssueProducerId.into()), [at_once, at_once, at_once, None]);
        assert_eq!(pauses(SetLimit { limit: Limit::BacklogBytes, value: 1 }.into()), [at_once; 4]);
    }
}
