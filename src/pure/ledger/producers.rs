//! Idempotent producers: their ids, and what each last wrote to each partition.

use std::collections::VecDeque;

use super::table::Row;
use super::{BatchOutcome, ExpireProducers, ExpireProducersV2, Found, IssueProducerId, Ledger};
use crate::pure::format::Apply;
use crate::pure::format::v1::rows::{NewProducers, ProducerState, Written};
use crate::pure::ids::{PartitionId, ProducerId, Sequenced, Timestamp};

/// Kafka remembers five batches, as many as a client has in flight. But while the Java client retries one batch it can
/// get further ahead than that, and the retry must still be recognized as a duplicate.
const BATCHES_REMEMBERED: usize = 16;

/// Once the ledger holds half of `max_producer_states`, new states are admitted at a rate that would fill the other
/// half in this time. Upkeep forgets idle producers far sooner. So a flood of short-lived producers is slowed down, and
/// never fills the ledger and locks other producers out.
const CROWDED_FILL_SECONDS: usize = 2000;

impl Row for ProducerState {
    type Key = (PartitionId, ProducerId);
}

impl ProducerState {
    pub fn last_sequence(&self) -> i32 {
        self.next_sequence.wrapping_sub(1) & i32::MAX
    }

    fn check(&self, label: Sequenced, records: u32) -> Result<(), BatchOutcome> {
        if label.epoch < self.epoch {
            return Err(BatchOutcome::Fenced);
        }
        if label.epoch > self.epoch {
            return expect_sequence(0, label.first_sequence);
        }
        // A batch with the next sequence number is new, unless it is empty. An empty batch does not advance the
        // sequence, so it may be a retry, and is looked for among the remembered batches.
        if label.first_sequence == self.next_sequence && records > 0 {
            return Ok(());
        }
        match self.batches.iter().find(|old| old.first_sequence == label.first_sequence && old.records == records) {
            Some(old) => {
                Err(BatchOutcome::Duplicate { base_offset: old.base_offset, max_timestamp: old.max_timestamp })
            }
            None => expect_sequence(self.next_sequence, label.first_sequence),
        }
    }

    fn remember(&mut self, epoch: i16, batch: Written) {
        if self.epoch != epoch {
            (self.epoch, self.batches) = (epoch, VecDeque::new());
        }
        if self.batches.len() >= BATCHES_REMEMBERED {
            self.batches.pop_front();
        }
        // A `VecDeque` would allocate room for four batches, which adds up over producers that write once.
        self.batches.reserve_exact(self.batches.is_empty().into());
        self.batches.push_back(batch);
        self.next_sequence = batch.first_sequence.wrapping_add_unsigned(batch.records) & i32::MAX;
        self.last_timestamp = batch.max_timestamp;
    }
}

fn expect_sequence(expected: i32, actual: i32) -> Result<(), BatchOutcome> {
    // Sequences wrap at 2^31, so "ahead" is the nearer way round.
    match actual.wrapping_sub(expected) & i32::MAX {
        0 => Ok(()),
        ahead if ahead <= i32::MAX / 2 => Err(BatchOutcome::Gap { expected }),
        _ => Err(BatchOutcome::Behind { expected }),
    }
}

impl Ledger {
    /// Checks that an idempotent producer's batch is its next one in an existing partition. If not, the error is the
    /// batch's outcome, such as a duplicate or a gap.
    pub(super) fn check_sequence(&self, id: PartitionId, label: Sequenced, records: u32) -> Result<(), BatchOutcome> {
        if let Some(state) = self.tables.producers.get(&(id, label.producer)) {
            return match state.check(label, records) {
                // The database has lost entries since this producer last wrote. The missing batches may have been
                // acknowledged in those entries, so the producer will never send them again. Accept the gap.
                Err(BatchOutcome::Gap { .. }) if self.has_jumped_after(state.last_write) => Ok(()),
                checked => checked,
            };
        }
        if self.producer_states() >= self.header.parameters.max_producer_states {
            return Err(BatchOutcome::TooManyProducers);
        }
        if self.is_crowded_with_producers() && self.new_producers().count >= self.new_producers_per_second() {
            return Err(BatchOutcome::Crowded);
        }
        // The partition has no state for this producer: either the producer is new here, or its state was forgotten.
        // Producer ids only rise, so an id above all forgotten ones is certainly new, and must start at sequence 0. If
        // its second batch were accepted after its first had failed, librdkafka would report both as delivered. A
        // producer that may have been forgotten can continue at any sequence number.
        if self.may_have_forgotten(id, label.producer) { Ok(()) } else { expect_sequence(0, label.first_sequence) }
    }

    fn may_have_forgotten(&self, id: PartitionId, producer: ProducerId) -> bool {
        let in_topic = self.topic(id.topic).and_then(|topic| topic.forgotten_producer);
        self.if_issued(producer) <= in_topic.max(self.partition(id).and_then(|partition| partition.forgotten_producer))
    }

    /// Whether a batch of this producer would be accepted even if the one before it were missing.
    pub fn accepts_gap(&self, id: PartitionId, producer: ProducerId) -> bool {
        match self.tables.producers.get(&(id, producer)) {
            Some(state) => self.has_jumped_after(state.last_write),
            None => self.may_have_forgotten(id, producer),
        }
    }

    pub(super) fn remember_batch(&mut self, id: PartitionId, label: Sequenced, written: Written) {
        let (time, known, is_crowded) = (self.time(), self.producer_states(), self.is_crowded_with_producers());
        self.tables.producers.upsert((id, label.producer), |state| {
            state.remember(label.epoch, written);
            state.last_write = time;
        });
        if self.producer_states() > known {
            let NewProducers { second, count } = self.new_producers();
            self.header.new_producers = NewProducers { second, count: count + usize::from(is_crowded) };
        }
    }

    /// The producers that a partition remembers.
    pub fn producers(&self, id: PartitionId) -> impl Iterator<Item = (ProducerId, &ProducerState)> {
        let states = self.tables.producers.range((id, ProducerId::MIN)..=(id, ProducerId::MAX));
        states.map(|((_, producer), state)| (*producer, state))
    }

    /// How many pairs of partition and producer are remembered.
    pub fn producer_states(&self) -> usize {
        self.tables.producers.len()
    }

    /// The producers that have not written to a partition since `horizon`.
    pub fn idle_producers(
        &self,
        horizon: Timestamp,
        after: Option<&(PartitionId, ProducerId)>,
    ) -> Found<(PartitionId, ProducerId)> {
        self.tables.producers.search(after, |state| state.last_write < horizon)
    }

    fn forget_producer(&mut self, (id, producer): (PartitionId, ProducerId)) {
        self.tables.producers.remove(&(id, producer));
        let issued = self.if_issued(producer);
        self.tables.partitions.update(&id, |it| it.forgotten_producer = it.forgotten_producer.max(issued));
    }

    pub fn is_crowded_with_producers(&self) -> bool {
        self.producer_states() >= self.header.parameters.max_producer_states / 2
    }

    fn new_producers(&self) -> NewProducers {
        let (second, last) = (self.header.time.0 / 1000, &self.header.new_producers);
        NewProducers { second, count: if last.second == second { last.count } else { 0 } }
    }

    fn new_producers_per_second(&self) -> usize {
        (self.header.parameters.max_producer_states / 2).div_ceil(CROWDED_FILL_SECONDS)
    }

    /// The id, if this cluster issued it. A client can make an id up, and a huge one would make all real producers look
    /// as if they might have been forgotten.
    pub(super) fn if_issued(&self, producer: ProducerId) -> Option<ProducerId> {
        (0..self.header.next_producer_id).contains(&producer).then_some(producer)
    }
}

impl Apply<Ledger> for IssueProducerId {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        if ledger.producer_states() >= ledger.header.parameters.max_producer_states / 4 * 3 {
            return None;
        }
        let id = ledger.header.next_producer_id;
        ledger.header.next_producer_id = id.checked_add(1)?;
        Some(id)
    }
}

impl Apply<Ledger> for ExpireProducers {
    fn apply(self, ledger: &mut Ledger) -> usize {
        let producers = ledger.tables.producers.iter().filter(|(_, state)| state.last_write < self.horizon);
        ExpireProducersV2 { horizon: self.horizon, producers: producers.map(|(key, _)| *key).collect() }.apply(ledger)
    }
}

impl Apply<Ledger> for ExpireProducersV2 {
    fn apply(self, ledger: &mut Ledger) -> usize {
        let known = ledger.producer_states();
        for key in self.producers {
            if ledger.tables.producers.get(&key).is_some_and(|state| state.last_write < self.horizon) {
                ledger.forget_producer(key);
            }
        }
        known - ledger.producer_states()
    }
}
