use std::collections::BTreeMap;
use std::time::Duration;

use uuid::Uuid;

use super::TransactionRefusal::*;
use super::identity::LAST_EPOCH;
use super::*;
use crate::pure::ids::TransactionResult::{Abort, Commit};
use crate::pure::ids::{Incarnation, ProducerEpoch, Sequenced, TransactionResult};
use crate::pure::ledger::testing::Harness;
use crate::pure::ledger::{
    self, AbortOverdue, AbortTransaction, AddToTransaction, BatchOutcome, Claim, ClaimGroup, CommitOffsets,
    DeleteGroup, DeleteTopic, EndTransaction, ExpireTransactionalIds, InitProducer, OffsetAndMetadata, StageOffsets,
};

const TIMEOUT: Duration = Duration::from_secs(10);

fn init(harness: &mut Harness, id: &str, resuming: Option<ProducerEpoch>) -> Result<Sender, TransactionRefusal> {
    let producer = harness.run(InitProducer { id: id.into(), timeout: TIMEOUT, resuming })?;
    Ok(Sender { id: id.into(), producer, version: TransactionVersion::V2 })
}

/// The same producer under transaction version 1, with a request that arrives now.
fn v1(harness: &Harness, sender: &Sender) -> Sender {
    Sender { version: TransactionVersion::V1 { arrived_after: harness.ledger.position().number }, ..sender.clone() }
}

fn add_to_transaction(
    harness: &mut Harness,
    sender: &Sender,
    partition: PartitionId,
) -> Result<(), TransactionRefusal> {
    harness.run(AddToTransaction { sender: v1(harness, sender), partitions: [partition].into(), group: None })
}

fn write(harness: &mut Harness, sender: &Sender, to: PartitionId, sequence: i32) -> Result<Offset, TransactionRefusal> {
    let label = Sequenced { producer: sender.producer.id, epoch: sender.producer.epoch, first_sequence: sequence };
    let mut manifest = harness.manifest(to, &[(1, Some(label))]);
    manifest.runs[0].batches[0].transactional = Some(sender.version);
    match harness.run(ledger::Commit { objects: vec![manifest] }).unwrap()[0].batches[0] {
        BatchOutcome::Appended { base_offset } => Ok(base_offset),
        BatchOutcome::Transaction(refusal) => Err(refusal),
        other => panic!("{other:?}"),
    }
}

fn end(harness: &mut Harness, sender: &Sender, result: TransactionResult) -> Result<Sender, TransactionRefusal> {
    let producer = harness.run(EndTransaction { sender: sender.clone(), result })?;
    Ok(Sender { producer, ..sender.clone() })
}

fn ends(harness: &Harness, id: PartitionId) -> (Offset, Offset) {
    harness.ledger.partition(id).map(|partition| (partition.last_stable_offset(), partition.high_watermark)).unwrap()
}

fn claim(harness: &mut Harness) -> Claim {
    let owner = Incarnation(Uuid::nil());
    harness.run(ClaimGroup { group: "group".into(), owner, from: None, may_create: true }).unwrap();
    Claim { group: "group".into(), owner, revision: harness.ledger.position().number }
}

fn at(partition: PartitionId, offset: Offset) -> BTreeMap<PartitionId, OffsetAndMetadata> {
    [(partition, OffsetAndMetadata { offset, leader_epoch: None, metadata: "x".repeat(offset as usize) })].into()
}

fn stage(harness: &mut Harness, claim: &Claim, sender: &Sender, offsets: BTreeMap<PartitionId, OffsetAndMetadata>) {
    assert_eq!(harness.run(StageOffsets { claim: claim.clone(), sender: sender.clone(), offsets }), Ok(Ok(())));
}

/// Restarts, and checks that what was counted along the way is what the rows add up to.
fn restart(harness: &mut Harness) {
    let sizes = |ledger: &Ledger| (ledger.transaction_bytes(), ledger.group_bytes(), ledger.transactional_ids.clone());
    let before = sizes(&harness.ledger);
    harness.restart();
    assert_eq!(sizes(&harness.ledger), before);
}

#[test]
fn the_oldest_open_transaction_holds_the_last_stable_offset() {
    let harness = &mut Harness::default();
    let partition = harness.create_topic("t", 1);
    let [first, second] = ["first", "second"].map(|id| init(harness, id, None).unwrap());
    harness.commit(partition, &[(2, None)]);
    assert_eq!(write(harness, &first, partition, 0), Ok(2));
    assert_eq!(write(harness, &second, partition, 0), Ok(3));
    assert_eq!(write(harness, &first, partition, 1), Ok(4));
    restart(harness);
    assert_eq!(ends(harness, partition), (2, 5));
    end(harness, &first, Abort).unwrap();
    assert_eq!(ends(harness, partition), (3, 6));
    end(harness, &second, Commit).unwrap();
    assert_eq!(ends(harness, partition), (7, 7));
    let aborted = Aborted { producer: first.producer.id, first_offset: 2, marker_offset: 5, stable_after: 3 };
    assert_eq!(
        harness.ledger.checkpoint_after(0, Default::default()).unwrap().unwrap().aborted,
        [(partition, aborted)]
    );
}

#[test]
fn requests_that_were_held_up_stay_out_of_the_next_transaction() {
    let harness = &mut Harness::default();
    let partition = harness.create_topic("t", 1);
    let producer = init(harness, "id", None).unwrap();
    add_to_transaction(harness, &producer, partition).unwrap();
    let late = v1(harness, &producer);
    end(harness, &late, Abort).unwrap();
    assert_eq!(write(harness, &late, partition, 0), Err(NotAdded));

    add_to_transaction(harness, &producer, partition).unwrap();
    assert_eq!(write(harness, &late, partition, 0), Err(Overtaken));
    assert_eq!(end(harness, &late, Abort).err(), Some(Overtaken));
    assert_eq!(write(harness, &v1(harness, &producer), partition, 0), Ok(1));

    let next = end(harness, &producer, Abort).unwrap();
    assert_eq!(write(harness, &next, partition, 0), Ok(3));
    assert_eq!(write(harness, &producer, partition, 1), Err(Fenced));
    assert_eq!(end(harness, &producer, Abort).err(), Some(Fenced));
    assert_eq!(ends(harness, partition), (3, 4));
}

#[test]
fn the_held_up_retry_of_an_end_does_not_end_the_next_transaction() {
    for result in [Commit, Abort] {
        let harness = &mut Harness::default();
        let partition = harness.create_topic("t", 1);
        let producer = init(harness, "id", None).unwrap();
        add_to_transaction(harness, &producer, partition).unwrap();
        end(harness, &v1(harness, &producer), result).unwrap();
        let retry = v1(harness, &producer);
        end(harness, &retry, result).unwrap();

        add_to_transaction(harness, &producer, partition).unwrap();
        assert_eq!(write(harness, &v1(harness, &producer), partition, 0), Ok(1));
        harness.restart();
        assert_eq!(end(harness, &retry, result).err(), Some(Overtaken));
        assert_eq!(ends(harness, partition), (1, 2));
    }
}

#[test]
fn an_operators_abort_takes_only_the_transaction_that_it_names() {
    let harness = &mut Harness::newest();
    let partition = harness.create_topic("t", 1);
    let producer = init(harness, "id", None).unwrap();
    let begin = |harness: &mut Harness, sequence| {
        add_to_transaction(harness, &producer, partition).unwrap();
        let opened = harness.ledger.position().number;
        write(harness, &v1(harness, &producer), partition, sequence).unwrap();
        AbortTransaction { id: "id".into(), opened }
    };
    let first = begin(harness, 0);
    end(harness, &v1(harness, &producer), Commit).unwrap();
    assert!(!harness.run(first.clone()));

    // The producer was not fenced, and its next transaction has the same epoch.
    let second = begin(harness, 1);
    assert!(!harness.run(first));
    assert!(!harness.run(AbortTransaction { id: "other".into(), ..second.clone() }));
    restart(harness);
    assert_eq!(ends(harness, partition), (2, 3));

    assert!(harness.run(second.clone()));
    assert!(!harness.run(second));
    assert_eq!(ends(harness, partition), (4, 4));
    assert_eq!(harness.ledger.transaction_metadata("id").unwrap().result, Some(Abort));
    assert_eq!(add_to_transaction(harness, &producer, partition), Err(Fenced));
    assert_eq!(end(harness, &v1(harness, &producer), Commit).err(), Some(Fenced));
}

#[test]
fn an_empty_batch_does_not_release_the_records_of_another_transaction() {
    let harness = &mut Harness::default();
    let partition = harness.create_topic("t", 1);
    let [empty, open] = ["empty", "open"].map(|id| init(harness, id, None).unwrap());
    let label = Sequenced { producer: empty.producer.id, epoch: 0, first_sequence: 0 };
    let mut manifest = harness.manifest(partition, &[(0, Some(label))]);
    manifest.runs[0].batches[0].transactional = Some(empty.version);
    harness.run(ledger::Commit { objects: vec![manifest] });
    assert_eq!(write(harness, &open, partition, 0), Ok(0));
    end(harness, &empty, Abort).unwrap();
    assert_eq!(ends(harness, partition).0, 0);
}

#[test]
fn a_timeout_needs_no_upkeep_to_take_effect() {
    let harness = &mut Harness::default();
    let partition = harness.create_topic("t", 1);
    let [eager, silent] = ["eager", "silent"].map(|id| init(harness, id, None).unwrap());
    write(harness, &eager, partition, 0).unwrap();
    write(harness, &silent, partition, 0).unwrap();
    harness.now = harness.now + TIMEOUT;
    assert_eq!(write(harness, &eager, partition, 1), Ok(2));
    assert!(harness.run(AbortOverdue).is_empty());

    harness.now = harness.now + Duration::from_millis(1);
    assert_eq!(write(harness, &eager, partition, 2), Err(Fenced));
    assert_eq!(add_to_transaction(harness, &eager, partition), Err(Fenced));
    assert_eq!(end(harness, &eager, Commit).err(), Some(Contradiction));
    assert_eq!(harness.run(AbortOverdue), ["silent".into()]);
    assert_eq!(ends(harness, partition), (5, 5));
    assert_eq!(init(harness, "silent", Some(silent.producer)).unwrap().producer.epoch, 1);
}

#[test]
fn only_the_latest_holder_may_resume() {
    let harness = &mut Harness::default();
    let partition = harness.create_topic("t", 1);
    let zombie = init(harness, "id", None).unwrap();
    let producer = init(harness, "id", None).unwrap();
    write(harness, &producer, partition, 0).unwrap();
    assert_eq!(init(harness, "id", Some(zombie.producer)).err(), Some(Fenced));
    assert_eq!(ends(harness, partition), (0, 1));
    for _ in ["first try", "retry"] {
        assert_eq!(init(harness, "id", Some(producer.producer)).unwrap().producer.epoch, 2);
        assert_eq!(ends(harness, partition), (2, 2));
    }
}

#[test]
fn after_the_last_epoch_comes_a_new_producer_id() {
    let harness = &mut Harness::default();
    let partition = harness.create_topic("t", 1);
    let mut producer = init(harness, "id", None).unwrap();
    while producer.producer.epoch < LAST_EPOCH {
        producer = end(harness, &producer, Abort).unwrap();
    }
    write(harness, &producer, partition, 0).unwrap();
    let fresh = ProducerEpoch { id: producer.producer.id + 1, epoch: 0 };
    for _ in ["first try", "retry"] {
        assert_eq!(end(harness, &producer, Commit).unwrap().producer, fresh);
        restart(harness);
    }
    assert_eq!(write(harness, &producer, partition, 1), Err(UnknownProducer));
    assert_eq!(write(harness, &Sender { producer: fresh, ..producer }, partition, 0), Ok(2));
}

#[test]
fn the_offset_that_was_sent_last_wins() {
    let harness = &mut Harness::default();
    let partition = harness.create_topic("t", 1);
    let claim = claim(harness);
    let committed = |harness: &mut Harness| {
        restart(harness);
        let group = harness.ledger.group("group").unwrap();
        (group.offset(partition).map(|offset| offset.value.offset), group.has_pending_offset(partition))
    };
    let producers = ["a", "b", "c", "d"].map(|id| init(harness, id, None).unwrap());
    (1..).zip(&producers).for_each(|(offset, producer)| stage(harness, &claim, producer, at(partition, offset)));
    assert_eq!(committed(harness), (None, true));
    for (producer, result, expected) in [(2, Abort, None), (1, Commit, Some(2)), (0, Commit, Some(2))] {
        end(harness, &producers[producer], result).unwrap();
        assert_eq!(committed(harness), (expected, true));
    }
    harness.run(CommitOffsets { claim, offsets: at(partition, 9), retention: None }).unwrap();
    end(harness, &producers[3], Commit).unwrap();
    assert_eq!(committed(harness), (Some(9), false));
}

#[test]
fn a_transaction_outlives_its_topic_and_its_group() {
    let harness = &mut Harness::default();
    let [doomed, kept] = ["doomed", "kept"].map(|name| harness.create_topic(name, 1));
    let (claim, producer) = (claim(harness), init(harness, "id", None).unwrap());
    write(harness, &producer, doomed, 0).unwrap();
    write(harness, &producer, kept, 0).unwrap();
    stage(harness, &claim, &producer, at(kept, 1));
    harness.run(DeleteTopic { id: doomed.topic }).unwrap();
    assert!(harness.run(DeleteGroup { claim: claim.clone(), with_offsets: false }).is_err());
    harness.run(DeleteGroup { claim, with_offsets: true }).unwrap();
    restart(harness);
    end(harness, &producer, Commit).unwrap();
    assert_eq!(ends(harness, kept), (2, 2));
    assert_eq!(harness.ledger.group_bytes(), 0);
}

#[test]
fn state_is_bounded_and_idle_ids_expire() {
    let harness = &mut Harness::default();
    let first = harness.create_topic("t", 9);
    harness.ledger.header.parameters.max_transaction_bytes = 4 * ROW_BYTES + 8;
    let [busy, idle] = ["busy", "idle"].map(|id| init(harness, id, None).unwrap());
    assert_eq!(init(harness, "more", None).err(), Some(NoRoom));
    write(harness, &busy, first, 0).unwrap();
    assert_eq!(write(harness, &busy, PartitionId { index: 1, ..first }, 0), Err(NoRoom));
    assert_eq!(write(harness, &busy, first, 1), Ok(1));

    assert_eq!(harness.run(ExpireTransactionalIds { horizon: harness.now }), 0);
    assert_eq!(harness.run(ExpireTransactionalIds { horizon: harness.now + TIMEOUT }), 1);
    restart(harness);
    assert_eq!(write(harness, &idle, first, 0), Err(UnknownProducer));
    end(harness, &busy, Commit).unwrap();
    assert_eq!(init(harness, "idle", None).unwrap().producer, ProducerEpoch { id: 2, epoch: 0 });
}
