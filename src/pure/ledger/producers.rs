//! Idempotent producers: their ids, and what each last wrote to each partition.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::command::Apply;
use super::{BatchOutcome, Ledger, Partition, RowKey};
use crate::pure::ids::{EntryNumber, Offset, PartitionId, ProducerId, Sequenced, Timestamp};

/// Clients keep five batches in flight, but Java runs further ahead while it retries the first.
const BATCHES_REMEMBERED: usize = 16;

/// A crowded ledger takes this long to fill its other half. Upkeep forgets idle producers far sooner, so a flood of
/// short-lived ones is slowed down and never locks others out.
const CROWDED_FILL_SECONDS: usize = 2000;

/// How many producer states were added to a crowded ledger in one second of its time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct NewProducers {
    second: i64,
    count: usize,
}

/// What one producer last wrote to one partition.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProducerState {
    pub epoch: i16,
    pub next_sequence: i32,
    /// The largest timestamp in its last batch.
    pub last_timestamp: Timestamp,
    last_write: Timestamp,
    batches: VecDeque<Written>,
    /// The entry of its last batch, unless the checkpoint held that already.
    #[serde(skip)]
    pub(super) written: EntryNumber,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Written {
    pub first_sequence: i32,
    pub records: u32,
    pub base_offset: Offset,
    pub max_timestamp: Timestamp,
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
        // An empty batch leaves the sequence where it was, so only that kind can be both next and a repeat.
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
        // A queue would start with room for four, which adds up over producers that write once.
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
    /// Whether a labelled batch is the producer's next for an existing partition, and if not, what it is.
    pub(super) fn check_sequence(&self, id: PartitionId, label: Sequenced, records: u32) -> Result<(), BatchOutcome> {
        let topic = self.topic(id.topic).ok_or(BatchOutcome::NoSuchPartition)?;
        let partition = topic.partition(id.index).ok_or(BatchOutcome::NoSuchPartition)?;
        if let Some(state) = partition.producers.get(&label.producer) {
            return match state.check(label, records) {
                // The missing batches may have been acknowledged and then lost, and will not come again.
                Err(BatchOutcome::Gap { .. }) if self.has_jumped_after(state.last_write) => Ok(()),
                checked => checked,
            };
        }
        if self.producer_states >= self.header.parameters.max_producer_states {
            return Err(BatchOutcome::TooManyProducers);
        }
        if self.is_crowded_with_producers() && self.new_producers().count >= self.new_producers_per_second() {
            return Err(BatchOutcome::Crowded);
        }
        // Ids rise, so a producer newer than all that were forgotten is known never to have written here. It must
        // start at 0: were its second batch accepted after its first failed, librdkafka would count both as delivered.
        let forgotten = topic.forgotten_producer.max(partition.forgotten_producer);
        if self.has_issued(label.producer) && Some(label.producer) > forgotten {
            return expect_sequence(0, label.first_sequence);
        }
        Ok(())
    }

    pub(super) fn remember_batch(&mut self, id: PartitionId, label: Sequenced, written: Written) {
        let (time, entry) = (self.header.time, self.header.position.number);
        let Some(partition) = self.partition_mut(id) else { return };
        let known = partition.producers.len();
        let state = partition.producers.entry(label.producer).or_default();
        state.remember(label.epoch, written);
        (state.last_write, state.written, partition.written) = (time, entry, entry);
        if partition.producers.len() > known {
            let NewProducers { second, count } = self.new_producers();
            self.header.new_producers =
                NewProducers { second, count: count + usize::from(self.is_crowded_with_producers()) };
            self.producer_states += 1;
        }
    }

    pub(super) fn forget_producers_of_deleted(&mut self, id: PartitionId, partition: &Partition) {
        let mut newest = partition.forgotten_producer;
        for &producer in partition.producers.keys() {
            newest = newest.max(self.has_issued(producer).then_some(producer));
            self.touch(RowKey::Producer(id, producer));
        }
        self.producer_states -= partition.producers.len();
        self.header.forgotten_producer = self.header.forgotten_producer.max(newest);
    }

    /// The producers that have not written to a partition since `horizon`.
    pub fn idle_producers(&self, horizon: Timestamp) -> impl Iterator<Item = (PartitionId, ProducerId)> {
        self.partitions().flat_map(move |(id, partition)| {
            partition
                .producers()
                .filter(move |(_, state)| state.last_write < horizon)
                .map(move |(producer, _)| (id, producer))
        })
    }

    pub fn is_crowded_with_producers(&self) -> bool {
        self.producer_states >= self.header.parameters.max_producer_states / 2
    }

    fn new_producers(&self) -> NewProducers {
        let (second, last) = (self.header.time.0 / 1000, &self.header.new_producers);
        NewProducers { second, count: if last.second == second { last.count } else { 0 } }
    }

    fn new_producers_per_second(&self) -> usize {
        (self.header.parameters.max_producer_states / 2).div_ceil(CROWDED_FILL_SECONDS)
    }

    fn has_issued(&self, producer: ProducerId) -> bool {
        (0..self.header.next_producer_id).contains(&producer)
    }
}

/// Takes the next producer id, unless the ledger is too full of producers. An id costs no state until it writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IssueProducerId;

impl Apply for IssueProducerId {
    type Outcome = Option<ProducerId>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        if ledger.producer_states >= ledger.header.parameters.max_producer_states / 4 * 3 {
            return None;
        }
        let id = ledger.header.next_producer_id;
        ledger.header.next_producer_id = id.checked_add(1)?;
        Some(id)
    }
}

/// Forgets what producers wrote to partitions that they have left alone since `horizon`. The outcome counts them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpireProducers {
    pub horizon: Timestamp,
}

impl Apply for ExpireProducers {
    type Outcome = usize;

    fn apply(self, ledger: &mut Ledger) -> usize {
        let idle: Vec<_> = ledger.idle_producers(self.horizon).collect();
        for &(id, producer) in &idle {
            let issued = ledger.has_issued(producer).then_some(producer);
            if let Some(partition) = ledger.partition_mut(id) {
                partition.producers.remove(&producer);
                partition.forgotten_producer = partition.forgotten_producer.max(issued);
            }
            ledger.touch(RowKey::Partition(id));
            ledger.touch(RowKey::Producer(id, producer));
        }
        ledger.producer_states -= idle.len();
        idle.len()
    }
}
