//! The rules of log compaction. Pure.
//!
//! A pass first *surveys* the dirty part of a partition for the last offset of each key, as far as its memory goes.
//! Then it *cleans* everything up to there, front to back. What is left over is the next pass's dirty part.
//!
//! A pass may be cut off anywhere. The danger would be to remove a tombstone while an older value of its key is still
//! there, which would bring the key back. That cannot happen: a tombstone is removed only after a pass has covered it
//! and been completed, and that pass removed all older values.

mod revisit;
mod schedule;
mod tail;
#[cfg(test)]
mod tests;
mod transactions;

use std::collections::HashMap;
use std::ops::Range;

use crate::pure::config::Compaction;
use crate::pure::ids::{Offset, ProducerId, Timestamp};
use crate::pure::ledger::Aborted;
use crate::pure::record::{self, Damaged, KeyHash, Keyed, Stored};
use schedule::is_too_young;
use transactions::Transactions;

pub use revisit::Revisit;
pub use schedule::{INTERVALS, interval, is_due, leaves_unmerged};

/// How many keys fit in `memory`.
pub fn keys_in(memory: usize) -> usize {
    // A hash table has a power of two of slots, each with a byte of its own, and fills seven eighths of them.
    let slots = 1 << (memory / (size_of::<(KeyHash, Offset)>() + 1)).max(8).ilog2();
    slots / 8 * 7
}

pub struct Pass {
    rules: Compaction,
    now: Timestamp,
    /// Random, so that nobody can choose two keys whose hashes collide, and make one replace the other.
    seed: u64,
    max_keys: usize,
    last_offsets: HashMap<KeyHash, Offset>,
    /// What has been surveyed. Records from its end on are left alone.
    surveyed: Range<Offset>,
    limit: Offset,
    is_full: bool,
    /// The last record that consumers can see, which must stay. See `tail`.
    last_record: Option<Offset>,
    ends_in_gap: bool,
    revisit: Revisit,
    transactions: Transactions,
}

/// What is left of a run of batches.
#[derive(Debug)]
pub struct Cleaned {
    pub batches: Vec<u8>,
    /// The offset after the last of them, and their largest timestamp. `None` if there are none.
    pub end: Option<(Offset, Timestamp)>,
    pub is_changed: bool,
}

impl Pass {
    /// No key may occur twice before `dirty`, which must not reach past the last stable offset.
    pub fn new(rules: Compaction, dirty: Range<Offset>, max_keys: usize, now: Timestamp, seed: u64) -> Pass {
        let records = usize::try_from(dirty.end - dirty.start).unwrap_or(0);
        let last_offsets = HashMap::with_capacity(max_keys.min(records));
        let (surveyed, limit) = (dirty.start..dirty.start, dirty.end);
        let transactions = Transactions::default();
        Pass {
            rules,
            now,
            seed,
            max_keys,
            last_offsets,
            surveyed,
            limit,
            is_full: false,
            last_record: None,
            ends_in_gap: false,
            revisit: Revisit::Never,
            transactions,
        }
    }

    /// Where the survey goes on, unless it is over.
    pub fn unsurveyed(&self) -> Option<Offset> {
        (self.surveyed.end < self.limit).then_some(self.surveyed.end)
    }

    /// Where the survey ended. After cleaning, no key occurs twice before this offset.
    pub fn end(&self) -> Offset {
        self.surveyed.end
    }

    /// Whether the survey ended for lack of memory.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// When the first of the tombstones that were kept so far may go.
    pub fn revisit(&self) -> Revisit {
        self.revisit
    }

    /// Names the aborted transactions that overlap the runs that come next.
    pub fn expect(&mut self, aborted: &[Aborted]) {
        self.transactions.set_aborted(aborted);
    }

    fn is_void(&self, batch: &Stored<'_>, offset: Offset) -> bool {
        batch.transactional_producer().is_some_and(|producer| self.transactions.is_aborted(producer, offset))
    }

    /// Takes in the next run of batches.
    pub fn survey(&mut self, run: &[u8]) -> Result<(), Damaged> {
        for batch in record::batches(run) {
            let batch = batch?;
            let offsets = batch.offsets()?;
            if offsets.end <= self.surveyed.end || self.unsurveyed().is_none() {
                continue;
            }
            if is_too_young(&self.rules, batch.max_timestamp(), self.now) {
                self.limit = self.surveyed.end;
            } else if !batch.is_control() && !self.is_void(&batch, offsets.start) {
                batch.each_key(self.seed, |record| self.note(record))?;
            }
            self.surveyed.end = offsets.end.min(self.limit);
        }
        Ok(())
    }

    fn note(&mut self, Keyed { offset, key, .. }: Keyed) {
        self.last_record = Some(offset);
        let Some(key) = key.filter(|_| (self.surveyed.end..self.limit).contains(&offset)) else { return };
        if let Some(last) = self.last_offsets.get_mut(&key) {
            *last = offset;
        } else if self.last_offsets.len() < self.max_keys {
            self.last_offsets.insert(key, offset);
        } else {
            (self.limit, self.is_full) = (offset, true);
        }
    }

    /// Cleans the next run. With `keep_end`, its last batch stays even if it is empty, because a consumer moves on
    /// only by the offsets of the batches that it gets. The last batch of the pass always stays, since it may be the
    /// last that a consumer can read.
    pub fn clean(&mut self, run: &[u8], keep_end: bool) -> Result<Cleaned, Damaged> {
        let mut cleaned = Cleaned { batches: Vec::with_capacity(run.len()), end: None, is_changed: false };
        let mut batches = record::batches(run).peekable();
        while let Some(batch) = batches.next().transpose()? {
            let offsets = batch.offsets()?;
            let must_stay = (keep_end && batches.peek().is_none()) || offsets.end == self.surveyed.end;
            self.transactions.reach(offsets.start);
            let verdict = match batch.transactional_producer() {
                _ if offsets.start >= self.surveyed.end => None,
                Some(producer) if batch.is_control() => {
                    (self.may_drop_marker(&batch, producer, offsets.start) && !must_stay).then(|| (vec![false], None))
                }
                _ => Some(self.judge(&batch, &offsets)?),
            };
            let start = cleaned.batches.len();
            let max_timestamp = match verdict {
                Some((keep, _)) if !keep.contains(&true) && !must_stay => {
                    cleaned.is_changed = true;
                    continue;
                }
                Some((keep, horizon)) if keep.contains(&false) || horizon != batch.delete_horizon() => {
                    cleaned.is_changed = true;
                    batch.write_sifted(&keep, horizon, &mut cleaned.batches)?
                }
                _ => {
                    cleaned.batches.extend_from_slice(batch.bytes());
                    batch.max_timestamp()
                }
            };
            if self.needs_closing(&batch)? {
                cleaned.is_changed |= tail::close(&mut cleaned.batches, start)?;
            }
            cleaned.end = Some((offsets.end, cleaned.end.map_or(max_timestamp, |(_, max)| max.max(max_timestamp))));
        }
        Ok(cleaned)
    }

    fn may_drop_marker(&mut self, marker: &Stored<'_>, producer: ProducerId, offset: Offset) -> bool {
        !self.transactions.needs_marker(producer, offset)
            && marker.max_timestamp() + self.rules.tombstone_life <= self.now
    }

    /// Which of a batch's records stay, and when the tombstones among them may go.
    fn judge(&mut self, batch: &Stored<'_>, offsets: &Range<Offset>) -> Result<Verdict, Damaged> {
        let is_void = self.is_void(batch, offsets.start);
        // In the dirty part, a horizon was set by a producer or by a pass that was cut off. Older values may then be
        // left, so it is ignored.
        let horizon = batch.delete_horizon().filter(|_| offsets.end <= self.surveyed.start);
        let is_expired = horizon.is_some_and(|horizon| horizon <= self.now);
        let (mut keep, mut has_tombstone) = (Vec::new(), false);
        batch.each_key(self.seed, |Keyed { offset, key, is_tombstone }| {
            let is_replaced = key.and_then(|key| self.last_offsets.get(&key)).is_some_and(|last| offset < *last);
            let goes = is_void || is_replaced || (is_tombstone && is_expired && Some(offset) != self.last_record);
            keep.push(!goes);
            has_tombstone |= is_tombstone && !goes;
        })?;
        let is_timed = has_tombstone && offsets.end <= self.surveyed.end;
        let horizon = is_timed.then(|| horizon.unwrap_or(self.now + self.rules.tombstone_life));
        if let Some(horizon) = horizon {
            self.revisit = self.revisit.min(if is_expired { Revisit::AfterNextWrite } else { Revisit::At(horizon) });
        }
        if let Some(producer) = batch.transactional_producer().filter(|_| keep.contains(&true)) {
            self.transactions.keep_records_of(producer);
        }
        Ok((keep, horizon))
    }
}

/// For each record of a batch whether it stays, and the batch's delete horizon.
type Verdict = (Vec<bool>, Option<Timestamp>);
