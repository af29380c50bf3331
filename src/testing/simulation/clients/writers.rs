//! Producers outside transactions, and how any batch is written.

use std::rc::Rc;

use futures::future::join_all;

use super::{Duty, FOREVER, OUTPUTS};
use crate::pure::ids::{PartitionId, Sequenced, TransactionVersion};
use crate::pure::ledger::{BatchOutcome, Commit, CommitInline, InlineBatch, IssueProducerId};
use crate::pure::object::{BatchSummary, Manifest, ObjectId, Run};
use crate::runtime::clock;
use crate::services::journal::Undecided;
use crate::testing::simulation::model::{Batch, BatchId, TransactionId};
use crate::testing::simulation::network::{Arrival, PATIENCE, To};
use crate::testing::simulation::{World, payload};

impl World {
    pub(super) fn new_batch(
        &self,
        partition: PartitionId,
        records: u32,
        sequenced: Option<Sequenced>,
        transaction: Option<TransactionId>,
    ) -> BatchId {
        let batches = &mut self.model.borrow_mut().batches;
        let (offset, acknowledged, has_surely_failed) = Default::default();
        batches.push(Batch { partition, records, sequenced, transaction, offset, acknowledged, has_surely_failed });
        batches.len() - 1
    }
}

impl Arrival {
    /// Commits a batch, inline or in an object whose nonce says which it is. A retry may take the other path.
    pub(super) async fn write(
        &self,
        id: BatchId,
        transactional: Option<TransactionVersion>,
    ) -> Result<BatchOutcome, Undecided> {
        let Batch { partition, records, sequenced, .. } = self.world.model.borrow().batches[id];
        let summary = BatchSummary { len: 100, records, max_timestamp: clock::now(), sequenced, transactional };
        let outcome = if self.world.dice.chance(50) {
            let batches = vec![InlineBatch { partition, summary, bytes: payload::of(id, records) }];
            self.world.dice.count("batches sent inline");
            self.propose(CommitInline { batches }).await?[0]
        } else {
            let object = ObjectId::ingest(0, clock::now(), id as u64);
            let runs = vec![Run { partition, start: 0, batches: vec![summary] }];
            let commit = Commit { objects: vec![Manifest { object, len: 100, runs }] };
            self.propose(commit).await?.ok_or(Undecided::NotApplied)?[0].batches[0]
        };
        if let BatchOutcome::Appended { base_offset } | BatchOutcome::Duplicate { base_offset, .. } = outcome {
            self.world.model.borrow_mut().acknowledge_batch(id, base_offset);
            let is_new = matches!(outcome, BatchOutcome::Appended { .. });
            self.world.dice.count(if is_new { "batches appended" } else { "duplicates recognized" });
        }
        Ok(outcome)
    }
}

/// Without idempotence, each arrival is a batch of its own.
pub async fn write_plainly(world: Rc<World>) {
    loop {
        let written = world.call(To::Anyone, PATIENCE, async |at: Arrival| {
            let id = at.world.new_batch(at.world.dice.pick(&OUTPUTS), at.world.dice.within(1..4), None, None);
            let outcome = at.write(id, None).await;
            at.world.model.borrow_mut().batches[id].has_surely_failed = outcome == Err(Undecided::NotApplied);
            outcome.ok()
        });
        if written.await.is_some() {
            world.model.borrow_mut().progressed(Duty::WritePlainly);
        }
        world.dice.sleep(0..12).await;
    }
}

/// Keeps several batches in flight, each to any agent.
pub async fn write_idempotently(world: Rc<World>) {
    let issuing = world.insist(To::Anyone, FOREVER, async |at: Arrival| {
        at.propose(IssueProducerId).await.ok()?.inspect(|id| at.world.model.borrow_mut().issued(*id))
    });
    let (producer, partition, mut next_sequence) = (issuing.await.unwrap(), world.dice.pick(&OUTPUTS), 0);
    loop {
        let window = (0..world.dice.within(1..4)).map(|_| {
            let (records, first_sequence) = (world.dice.within(1..4), next_sequence);
            next_sequence += records as i32;
            let id = world.new_batch(partition, records, Some(Sequenced { producer, epoch: 0, first_sequence }), None);
            world.insist(To::Anyone, FOREVER, async move |at| {
                at.write(id, None).await.ok().filter(|outcome| !matches!(outcome, BatchOutcome::Gap { .. }))
            })
        });
        for outcome in join_all(Vec::from_iter(window)).await {
            match outcome {
                Some(BatchOutcome::Appended { .. } | BatchOutcome::Duplicate { .. }) => {}
                refused => world.model.borrow_mut().fail(format!("a producer that did no wrong got {refused:?}")),
            }
        }
        world.model.borrow_mut().progressed(Duty::WriteIdempotently);
        world.dice.sleep(0..25).await;
    }
}
