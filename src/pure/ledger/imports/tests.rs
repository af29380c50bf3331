use std::time::Duration;

use uuid::Uuid;

use super::*;
use crate::pure::ids::{Incarnation, Sequenced, TransactionResult, TransactionVersion};
use crate::pure::ledger::testing::Harness;
use crate::pure::ledger::*;

const SECOND: Duration = Duration::from_secs(1);

fn with_copy() -> (Harness, PartitionId) {
    let mut harness = Harness::newest();
    let id = harness.create_copy("orders", 1);
    (harness, id)
}

fn bounds(harness: &Harness, id: PartitionId) -> (Offset, Offset) {
    harness.ledger.partition(id).map(|it| (it.log_start_offset, it.high_watermark)).unwrap()
}

fn promote(harness: &mut Harness, id: PartitionId) {
    assert_eq!(harness.run(PromoteCopies { topics: vec![id.topic, id.topic] }), 1);
}

#[test]
fn a_range_is_copied_once_and_the_start_follows_the_sources() {
    let (mut harness, id) = with_copy();
    let mut first = harness.copied(id, 0, 100..110);
    first.parts[0].log_start = 103;
    assert_eq!([harness.run(first.clone()), harness.run(first)], [[true], [false]]);
    harness.restart();
    assert_eq!(bounds(&harness, id), (103, 110));

    let mut idle = harness.copied(id, 110, 110..110);
    idle.parts[0].log_start = 500;
    assert_eq!(harness.run(idle), [true]);
    assert_eq!(bounds(&harness, id), (110, 110));

    let late = harness.copied(id, 110, 110..120);
    harness.now = harness.now + 31 * SECOND;
    assert_eq!(harness.run(late), [false]);
}

#[test]
fn copied_objects_get_an_account() {
    let (mut harness, id) = with_copy();
    let commit = harness.copied(id, 0, 0..10);
    harness.run(commit.clone());
    let checkpoint = harness.ledger.checkpoint_after(0, Default::default()).unwrap().unwrap();
    assert_eq!(checkpoint.index.usage()[&commit.object].size, Some(commit.object_len));
}

#[test]
fn a_halt_applies_only_at_the_position_that_was_judged_and_a_final_one_lasts() {
    for is_final in [false, true] {
        let (mut harness, partition) = with_copy();
        harness.run(harness.copied(partition, 0, 0..10));
        let halt = Halt { reason: "why".into(), is_final };
        assert_eq!([0, 10].map(|at| harness.run(HaltCopy { partition, at, halt: halt.clone() })), [false, true]);
        harness.restart();
        assert_eq!(harness.run(harness.copied(partition, 10, 10..20)), [false]);
        assert_eq!(harness.ledger.copy_progress(partition).halted, Some(halt));
        harness.run(ResumeCopies { partitions: vec![partition] });
        assert_eq!(harness.run(harness.copied(partition, 10, 10..20)), [!is_final]);
    }
}

#[test]
fn nothing_but_its_import_moves_a_copy_until_it_is_promoted() {
    let (mut harness, id) = with_copy();
    harness.run(harness.copied(id, 0, 0..10));
    assert_eq!(harness.commit(id, &[(1, None)]).batches, [BatchOutcome::NoSuchPartition]);
    let producer = harness.run(InitProducer { id: "t".into(), timeout: SECOND, resuming: None }).unwrap();
    let version = TransactionVersion::V1 { arrived_after: harness.ledger.position().number };
    let sender = Sender { id: "t".into(), producer, version };
    harness.run(AddToTransaction { sender: sender.clone(), partitions: [id].into(), group: None }).unwrap();
    let version = TransactionVersion::V1 { arrived_after: harness.ledger.position().number };
    harness.run(EndTransaction { sender: Sender { version, ..sender }, result: TransactionResult::Abort }).unwrap();
    assert_eq!(bounds(&harness, id), (0, 10));

    promote(&mut harness, id);
    assert_eq!(harness.run(harness.copied(id, 10, 10..20)), [false]);
    assert_eq!(harness.commit(id, &[(1, None)]).batches, [BatchOutcome::Appended { base_offset: 10 }]);
}

#[test]
fn a_producer_from_the_source_goes_on_and_its_id_is_not_issued() {
    let (mut harness, id) = with_copy();
    promote(&mut harness, id);
    let issued = harness.run(IssueProducerId).unwrap();
    let mut write = |producer| harness.commit(id, &[(1, Some(Sequenced { producer, epoch: 0, first_sequence: 7 }))]);
    assert_eq!(write(0).batches, [BatchOutcome::Appended { base_offset: 0 }]);
    assert_eq!(write(issued).batches, [BatchOutcome::Gap { expected: 0 }]);
}

#[test]
fn a_jump_waits_for_the_promotion_unless_the_source_is_written_to_after_it() {
    for (is_written_later, end) in [(false, 1010), (true, 20)] {
        let (mut harness, id) = with_copy();
        harness.run(harness.copied(id, 0, 0..10));
        harness.run(JumpV2 { lost_until: harness.now, reached: vec![], gap: 1000 });
        harness.restart();
        harness.now = harness.now + SECOND * is_written_later.into();
        assert_eq!(harness.run(harness.copied(id, 10, 10..20)), [true]);
        promote(&mut harness, id);
        assert_eq!(bounds(&harness, id), (0, end));
    }
}

#[test]
fn offsets_stay_within_the_copy_and_yield_to_this_clusters_clients() {
    let (mut harness, id) = with_copy();
    harness.run(harness.copied(id, 0, 0..10));
    let copy = |harness: &mut Harness, offset| {
        let outcome = harness.run(CopyOffsets { group: "g".into(), offsets: vec![(id, offset, String::new())] });
        harness.restart();
        outcome.map(|()| harness.ledger.group("g").unwrap().offset(id).unwrap().value.offset)
    };
    assert_eq!([50, 4].map(|offset| copy(&mut harness, offset)), [Ok(10), Ok(4)]);

    let owner = Incarnation(Uuid::max());
    harness.run(ClaimGroup { group: "g".into(), owner, from: None, may_create: false }).unwrap();
    let mut claim = Claim { group: "g".into(), owner, revision: harness.ledger.position().number };
    let mut save = |harness: &mut Harness, member| {
        let members = [("m".to_owned(), member)].into();
        claim.revision = harness.run(SaveGroup { claim: claim.clone(), head: Bytes::new(), members }).unwrap();
    };
    save(&mut harness, Some(Bytes::from("state")));
    assert_eq!(copy(&mut harness, 5), Err(GroupRefusal::Fenced));
    save(&mut harness, None);
    let offsets = [(id, OffsetAndMetadata { offset: 8, leader_epoch: None, metadata: String::new() })].into();
    harness.run(CommitOffsets { claim, offsets, retention: None }).unwrap();
    assert_eq!(copy(&mut harness, 5), Ok(8));
}

#[test]
fn an_existing_topic_is_no_copy_and_a_deleted_copy_leaves_no_rows() {
    let (mut harness, id) = with_copy();
    harness.run(harness.copied(id, 0, 5..10));
    let topic = CreateTopic { id: TopicId(Uuid::max()), name: "orders".into(), partitions: 1, configs: Fields::new() };
    assert_eq!(harness.run(CreateCopy { topic, import: "old".into(), source_id: None }), Err(TopicRefusal::Exists));
    harness.run(DeleteTopicV2 { id: id.topic, purge: false }).unwrap();
    harness.restart();
    assert_eq!((harness.ledger.tables.imported_topics.len(), harness.ledger.tables.copy_progress.len()), (0, 0));
}
