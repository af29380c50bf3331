//! Exactly-once applications: group members that turn each input record into output, in a transaction with its offset.

use std::collections::BTreeMap;
use std::future::ready;
use std::rc::Rc;
use std::time::Duration;

use super::member::{Member, Style};
use super::{Duty, FOREVER, GROUP, OUTPUTS, offset_and_metadata};
use crate::pure::group::Caller;
use crate::pure::group::testing::{ORDERS, caller};
use crate::pure::ids::{Offset, PartitionId, ProducerEpoch, Sequenced, TransactionResult, TransactionVersion};
use crate::pure::ledger::{AddToTransaction, BatchOutcome, EndTransaction, InitProducer, Sender, TransactionRefusal};
use crate::services::coordinator::CoordinatorError;
use crate::testing::simulation::model::{Transaction, TransactionId};
use crate::testing::simulation::network::{Arrival, To};
use crate::testing::simulation::{Plant, World};

const TIMEOUT: Duration = Duration::from_secs(5);
/// For a step inside a transaction, after which the transaction is given up.
const ATTEMPTS: usize = 2;

/// One life of a transactional producer.
#[derive(Clone)]
struct Producer {
    world: Rc<World>,
    id: String,
    producer: ProducerEpoch,
    follows_kip_890: bool,
    sequences: BTreeMap<PartitionId, i32>,
}

pub async fn run(world: Rc<World>, number: u32, styles: &[Style]) {
    let (id, dice) = (format!("processor-{number}"), &world.dice);
    loop {
        let mut member = Member::new(world.clone(), dice.pick(styles), dice.chance(25).then(|| id.clone()));
        let mut producer = Producer::init(&world, &id, None).await;
        while !(dice.chance(40) && dice.mishap("restarts of clients")) {
            member.poll().await;
            if !member.owned.is_empty() {
                producer.process(dice.pick(&member.owned), member.caller()).await;
            }
            dice.sleep(0..5).await;
        }
        if dice.chance(50) {
            member.leave().await;
        }
    }
}

/// An agent that is behind takes a timely request for one that was overtaken, so that refusal is retriable.
fn decided<T, E>(outcome: Result<Result<T, TransactionRefusal>, E>) -> Option<Result<T, TransactionRefusal>> {
    outcome.ok().filter(|outcome| !matches!(outcome, Err(TransactionRefusal::Overtaken)))
}

impl Producer {
    async fn init(world: &Rc<World>, id: &str, mut resuming: Option<ProducerEpoch>) -> Producer {
        loop {
            let init = InitProducer { id: id.into(), timeout: TIMEOUT, resuming: resuming.take() };
            let outcome = world.insist(To::Anyone, FOREVER, async move |at| at.propose(init.clone()).await.ok()).await;
            if let Some(Ok(producer)) = outcome {
                let follows_kip_890 = world.dice.chance(50);
                return Producer {
                    world: world.clone(),
                    id: id.into(),
                    producer,
                    follows_kip_890,
                    sequences: [].into(),
                };
            }
        }
    }

    fn sender(&self, at: &Arrival) -> Sender {
        let version = if self.follows_kip_890 { TransactionVersion::V2 } else { at.v1 };
        Sender { id: self.id.as_str().into(), producer: self.producer, version }
    }

    async fn process(&mut self, index: i32, member: Caller) {
        let (world, input) = (self.world.clone(), PartitionId { topic: ORDERS, index });
        let Some(offset) = self.stable_offset(input).await else { return };
        let id = world.model.borrow().transactions.len();
        world.model.borrow_mut().transactions.push(Transaction { input: (index, offset), ..Transaction::default() });

        self.stall().await;
        let is_written = self.add_to_transaction().await && self.write(id).await;
        self.stall().await;
        let is_staged = is_written && self.stage(member, input, offset + 1).await;
        self.stall().await;
        let result =
            if is_staged && world.dice.chance(85) { TransactionResult::Commit } else { TransactionResult::Abort };
        world.model.borrow_mut().transactions[id].was_asked_to_commit = result == TransactionResult::Commit;

        let it = self.clone();
        let end = async move |at: Arrival| decided(at.propose(EndTransaction { sender: it.sender(&at), result }).await);
        let ended = world.insist(To::Anyone, FOREVER, end).await.and_then(Result::ok);
        if let Some(producer) = ended {
            world.model.borrow_mut().acknowledge_end(id, result);
            world.dice.count(if result == TransactionResult::Commit {
                "transactions committed"
            } else {
                "transactions aborted"
            });
            if result == TransactionResult::Commit {
                world.model.borrow_mut().progressed(Duty::Process(index));
            }
            if std::mem::replace(&mut self.producer, producer) != producer {
                self.sequences.clear();
            }
        }
        // After a write of unknown fate, only a new epoch makes its sequences sure again.
        if ended.is_none() || !(is_written || self.follows_kip_890) {
            *self = Producer::init(&world, &self.id, Some(self.producer)).await;
        }
    }

    /// Long enough, at times, for its group and its transaction to go on without it.
    async fn stall(&self) {
        if self.world.dice.chance(40) && self.world.dice.mishap("stalls of clients") {
            self.world.dice.sleep(1..70).await;
        }
    }

    async fn stable_offset(&self, input: PartitionId) -> Option<Offset> {
        let fetch = async move |at: Arrival| {
            at.agent.journal.barrier().await.ok()?;
            let ledger = at.agent.journal.ledger();
            let group = ledger.group(GROUP)?;
            let is_stable = !group.has_pending_offset(input) || at.world.plant == Some(Plant::PendingOffsetsAreIgnored);
            is_stable.then(|| group.offset(input).map_or(0, |committed| committed.value.offset))
        };
        self.world.insist(To::Anyone, 1, fetch).await
    }

    async fn add_to_transaction(&self) -> bool {
        let it = self.clone();
        let add = async move |at: Arrival| {
            let (partitions, group) = (OUTPUTS.into(), Some(GROUP.into()));
            decided(at.propose(AddToTransaction { sender: it.sender(&at), partitions, group }).await)
        };
        self.follows_kip_890 || self.world.insist(To::Anyone, ATTEMPTS, add).await == Some(Ok(()))
    }

    async fn write(&mut self, transaction: TransactionId) -> bool {
        for _ in 0..self.world.dice.within(1..3) {
            let (partition, records) = (self.world.dice.pick(&OUTPUTS), self.world.dice.within(1..4));
            let next = self.sequences.entry(partition).or_default();
            let first_sequence = std::mem::replace(next, *next + records as i32);
            let label = Sequenced { producer: self.producer.id, epoch: self.producer.epoch, first_sequence };
            let (id, it) = (self.world.new_batch(partition, records, Some(label), Some(transaction)), self.clone());
            let write = async move |at: Arrival| {
                let outcome = at.write(id, Some(it.sender(&at).version)).await.ok()?;
                (outcome != BatchOutcome::Transaction(TransactionRefusal::Overtaken)).then_some(outcome)
            };
            let outcome = self.world.insist(To::Anyone, ATTEMPTS, write).await;
            if !matches!(outcome, Some(BatchOutcome::Appended { .. } | BatchOutcome::Duplicate { .. })) {
                return false;
            }
        }
        true
    }

    async fn stage(&self, member: Caller, input: PartitionId, offset: Offset) -> bool {
        let member = if self.world.plant == Some(Plant::ZombiesCommit) { caller("", -1) } else { member };
        let it = self.clone();
        let stage = async move |at: Arrival| {
            let offsets = [(input, offset_and_metadata(offset))].into();
            match at.agent.coordinator.stage_offsets(GROUP, member.clone(), it.sender(&at), offsets, ready(())).await {
                Err(CoordinatorError::Group(_)) => {
                    at.world.dice.count("zombies fenced");
                    Some(false)
                }
                staged => decided(staged).map(|staged| staged.is_ok()),
            }
        };
        self.world.insist(To::OwnerOf(GROUP), ATTEMPTS, stage).await == Some(true)
    }
}
