//! The state of each record that a share group has begun on in one partition.
//!
//! Kafka limits the distance from the start offset to the last acquired record, so one slow record stops a partition.
//! Here the limit counts only the records that are not finished. That bounds the state just as well, because finished
//! neighbours are one run.

use std::ops::Range;
use std::sync::Arc;

use super::runs::{Runs, count};
use super::{AcknowledgeError, AcknowledgeType, Acknowledgements, Acquired, Cause, Holder, Rules};
use crate::pure::format::v2::shares::RecordState::{self, Archiving, Available, Finished};
use crate::pure::format::v2::shares::SharePartitionRow;
use crate::pure::ids::{Offset, Timestamp};
use crate::pure::limits::REDELIVERY_DIVISOR;

const UNTOUCHED: State = State::Free(Available { deliveries: 0 });
const FINISHED: State = State::Free(Finished);

#[derive(Clone, Debug, PartialEq)]
enum State {
    Free(RecordState),
    Locked(Lock),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Lock {
    pub holder: Arc<Holder>,
    pub expires: Timestamp,
    /// This one included.
    pub deliveries: i16,
}

/// How many records each thing has happened to, for the metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub accepted: u64,
    pub released: u64,
    pub rejected: u64,
    /// Their lock ran out, or their session ended.
    pub abandoned: u64,
    /// They reached the delivery limit.
    pub exhausted: u64,
}

/// Consecutive records that wait for their dead letters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeadLetters {
    pub offsets: Range<Offset>,
    pub deliveries: i16,
    pub cause: Cause,
}

/// How a record is handed out, going by how often it has failed. A record that crashes its consumer fails all that were
/// delivered with it, so each time it comes with fewer others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Company {
    Any,
    /// Only with records that have failed as often, and with this many times fewer than the member asks for.
    Fewer(u64),
    /// This is its last delivery, so it must not fail for another record's fault.
    Alone,
}

impl Company {
    pub fn after(deliveries: i16, rules: &Rules) -> Company {
        let half = (rules.delivery_limit / 2).max(2);
        match deliveries {
            _ if deliveries >= rules.delivery_limit - 1 => Company::Alone,
            _ if deliveries >= half => {
                Company::Fewer(REDELIVERY_DIVISOR.saturating_pow((deliveries - half + 1) as u32))
            }
            _ => Company::Any,
        }
    }
}

#[derive(Clone, Debug)]
pub struct SharePartition(Runs<State>);

impl SharePartition {
    pub fn resume(row: &SharePartitionRow) -> SharePartition {
        let mut runs = Runs::new(row.start);
        row.ranges().for_each(|(offsets, state)| runs.extend_to(offsets.end, State::Free(state)));
        SharePartition(runs)
    }

    pub fn row(&self) -> SharePartitionRow {
        let mut saved = Runs::new(self.0.start());
        for (offsets, state) in self.0.iter() {
            let state = match state {
                State::Free(state) => *state,
                State::Locked(lock) => lock.undone(),
            };
            saved.extend_to(offsets.end, state);
        }
        saved.trim(&Finished, &Available { deliveries: 0 });
        let runs = saved.iter().map(|(offsets, state)| (count(&offsets), *state)).collect();
        SharePartitionRow { start: saved.start(), runs }
    }

    /// Whether nothing is locked, waits to be delivered again, or waits for its dead letter.
    pub fn is_idle(&self) -> bool {
        self.0.is_empty()
    }

    pub fn locks(&self) -> impl Iterator<Item = &Lock> {
        self.0.iter().filter_map(|(_, state)| if let State::Locked(lock) = state { Some(lock) } else { None })
    }

    /// Gives up the records that retention or DeleteRecords has removed. Says whether there were any.
    pub fn follow_log_start(&mut self, log_start: Offset) -> bool {
        let is_behind = self.0.start() < log_start;
        if is_behind {
            self.0.advance_to(log_start);
            self.0.trim(&FINISHED, &UNTOUCHED);
        }
        is_behind
    }

    /// The records before `end` that may be acquired, in order, each range with its number of deliveries so far.
    pub fn available(&self, end: Offset, rules: &Rules) -> impl Iterator<Item = (Range<Offset>, i16)> {
        let begun = self.0.iter().filter_map(|(offsets, state)| match state {
            State::Free(Available { deliveries }) => Some((offsets, *deliveries)),
            _ => None,
        });
        let unfinished = self.0.iter().filter(|(_, state)| **state != FINISHED);
        let room = unfinished.map(|(offsets, _)| count(&offsets)).fold(rules.max_locks, u64::saturating_sub);
        let fresh = self.0.end()..self.0.end().saturating_add_unsigned(room);
        let all = begun.chain([(fresh, 0)]).map(move |(it, deliveries)| (it.start..it.end.min(end), deliveries));
        all.filter(|(offsets, _)| !offsets.is_empty())
    }

    /// Locks ranges that [`Self::available`] gave.
    pub fn acquire(&mut self, ranges: &[Acquired], holder: &Arc<Holder>, expires: Timestamp) {
        self.0.extend_to(ranges.last().map_or(Offset::MIN, |last| last.offsets.end), UNTOUCHED);
        let marks = Vec::from_iter(ranges.iter().map(|it| (it.offsets.clone(), it.deliveries)));
        self.change(&marks, |_, deliveries, _| {
            Some(State::Locked(Lock { holder: holder.clone(), expires, deliveries }))
        });
    }

    /// Makes records available as if `holder` had never acquired them.
    pub fn give_back(&mut self, ranges: &[Range<Offset>], holder: &Holder) {
        self.change(&marks(ranges), |state, (), _| match state {
            State::Locked(lock) if *lock.holder == *holder => Some(State::Free(lock.undone())),
            _ => None,
        });
    }

    /// Finishes offsets at which `holder` found nothing to deliver. Those that another session holds are left to it: it
    /// may have got a record there before compaction removed that.
    pub fn skip(&mut self, gaps: &[Range<Offset>], holder: &Holder) -> bool {
        for gap in gaps {
            if gap.start <= self.0.end() {
                self.0.extend_to(gap.end, UNTOUCHED);
            }
        }
        self.change(&marks(gaps), |state, (), _| match state {
            State::Locked(lock) if *lock.holder == *holder => Some(FINISHED),
            State::Free(Available { .. }) => Some(FINISHED),
            _ => None,
        })
    }

    /// Takes all the acknowledgements or none. Offsets before `log_start` are passed over, since their records are gone.
    pub fn acknowledge(
        &mut self,
        member: &str,
        acknowledgements: &Acknowledgements,
        log_start: Offset,
        now: Timestamp,
        rules: &Rules,
        tally: &mut Tally,
    ) -> Result<(), AcknowledgeError> {
        for (offsets, kind) in acknowledgements.iter().filter(|(offsets, _)| offsets.end > log_start) {
            if self.is_idle() || offsets.start.max(log_start) < self.0.start() {
                return Err(AcknowledgeError::NotHeld);
            } else if offsets.end > self.0.end() {
                return Err(AcknowledgeError::NeverAcquired);
            } else if *kind == AcknowledgeType::Renew && !rules.may_renew {
                return Err(AcknowledgeError::RenewalDisabled);
            }
        }
        let is_held = |state: &State| matches!(state, State::Locked(lock) if lock.holder.member == member);
        if self.0.pieces(acknowledgements).iter().any(|(_, state, kind)| kind.is_some() && !is_held(state)) {
            return Err(AcknowledgeError::NotHeld);
        }
        self.change(acknowledgements, |state, kind, records| {
            let State::Locked(lock) = state else { return None };
            Some(match kind {
                AcknowledgeType::Gap => FINISHED,
                AcknowledgeType::Accept => {
                    tally.accepted += records;
                    FINISHED
                }
                AcknowledgeType::Release => {
                    tally.released += records;
                    lock.failed(records, rules, tally)
                }
                AcknowledgeType::Reject => {
                    tally.rejected += records;
                    lock.archived(Cause::Rejected, rules)
                }
                AcknowledgeType::Renew => State::Locked(Lock { expires: now + rules.lock_duration, ..lock.clone() }),
            })
        });
        Ok(())
    }

    /// Ends the locks for which `is_over` holds, as failed deliveries. Says whether there were any.
    pub fn abandon(&mut self, is_over: impl Fn(&Lock) -> bool, rules: &Rules, tally: &mut Tally) -> bool {
        if !self.locks().any(&is_over) {
            return false;
        }
        self.change(&[(Offset::MIN..Offset::MAX, ())], |state, (), records| match state {
            State::Locked(lock) if is_over(lock) => {
                tally.abandoned += records;
                Some(lock.failed(records, rules, tally))
            }
            _ => None,
        })
    }

    pub fn dead_letters(&self) -> impl Iterator<Item = DeadLetters> {
        self.0.iter().filter_map(|(offsets, state)| match *state {
            State::Free(Archiving { deliveries, cause }) => Some(DeadLetters { offsets, deliveries, cause }),
            _ => None,
        })
    }

    pub fn owes_dead_letters(&self) -> bool {
        self.dead_letters().next().is_some()
    }

    /// Finishes records whose dead letters are written.
    pub fn archive(&mut self, ranges: &[Range<Offset>]) -> bool {
        self.change(&marks(ranges), |state, (), _| matches!(state, State::Free(Archiving { .. })).then_some(FINISHED))
    }

    fn change<T: Copy>(
        &mut self,
        marks: &[(Range<Offset>, T)],
        to: impl FnMut(&State, T, u64) -> Option<State>,
    ) -> bool {
        let is_changed = self.0.change(marks, to);
        self.0.trim(&FINISHED, &UNTOUCHED);
        is_changed
    }
}

impl Lock {
    fn undone(&self) -> RecordState {
        Available { deliveries: self.deliveries.saturating_sub(1) }
    }

    fn failed(&self, records: u64, rules: &Rules, tally: &mut Tally) -> State {
        if self.deliveries < rules.delivery_limit {
            return State::Free(Available { deliveries: self.deliveries });
        }
        tally.exhausted += records;
        self.archived(Cause::DeliveryLimit, rules)
    }

    fn archived(&self, cause: Cause, rules: &Rules) -> State {
        State::Free(if rules.dead_letters.is_some() {
            Archiving { deliveries: self.deliveries, cause }
        } else {
            Finished
        })
    }
}

fn marks(ranges: &[Range<Offset>]) -> Vec<(Range<Offset>, ())> {
    ranges.iter().map(|offsets| (offsets.clone(), ())).collect()
}
