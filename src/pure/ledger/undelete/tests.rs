use std::time::Duration;

use super::{FIRST_PURGE_STEPS, PURGE_STEPS};
use crate::pure::config::TopicConfig;
use crate::pure::ids::{PartitionId, Sequenced, TopicId, TransactionResult, TransactionVersion};
use crate::pure::ledger::testing::Harness;
use crate::pure::ledger::*;
use crate::pure::tables::TopicTable;

const KEPT_FOR: Duration = Duration::from_secs(60);

fn configure(harness: &mut Harness, key: DocumentKey, name: &str, value: &str) {
    let (expected, fields) = (harness.ledger.document_version(&key), Fields::from([(name.into(), value.into())]));
    assert!(harness.run(SetDocument { key, expected, fields }));
}

fn harness() -> Harness {
    let mut harness = Harness::newest();
    configure(&mut harness, DocumentKey::ClusterConfig, TopicConfig::UNDELETE_TIME, "60000");
    harness
}

fn delete(harness: &mut Harness, topic: TopicId) -> Deletion {
    harness.run(DeleteTopicV2 { id: topic, purge: false }).unwrap();
    Deletion { topic, entry: harness.ledger.position().number }
}

fn undelete(harness: &mut Harness, deletion: Deletion, name: &str) -> Result<(), UndeleteRefusal> {
    harness.run(UndeleteTopic { deletion, name: name.into(), configs: Fields::new() })
}

fn refused(refusal: TopicRefusal) -> Result<(), UndeleteRefusal> {
    Err(UndeleteRefusal::Topic(refusal))
}

#[test]
fn a_retained_topic_is_hidden_and_counts_for_nothing_until_it_is_undeleted() {
    let mut harness = harness();
    let id = harness.create_topic("t", 2);
    configure(&mut harness, DocumentKey::TopicConfig(id.topic), "retention.ms", "5");
    harness.commit(id, &[(3, None)]);
    let claim = harness.commit_offsets("g", [id]);
    let deletion = delete(&mut harness, id.topic);
    harness.run(Reindex { partitions: vec![(id, Revision { number: 1, shed: 10 })] });
    harness.restart();

    assert_eq!(harness.commit(id, &[(1, None)]).batches, [BatchOutcome::NoSuchPartition]);
    assert_eq!(harness.run(DeleteGroup { claim, with_offsets: false }), Err(GroupRefusal::Fenced));
    let ledger = &harness.ledger;
    assert!(ledger.partition(id).is_none() && ledger.group("g").unwrap().positions().next().is_none());
    assert_eq!([Limit::Partitions, Limit::ConfigBytes].map(|it| ledger.usage(it)), [Some(0); 2]);
    assert_eq!(ledger.count_topics(), (0, 0));

    let successor = harness.create_topic("t", 1);
    assert_eq!(undelete(&mut harness, deletion, "t"), refused(TopicRefusal::Exists));
    undelete(&mut harness, deletion, "old").unwrap();
    assert_eq!(undelete(&mut harness, deletion, "again"), refused(TopicRefusal::Missing));
    harness.restart();
    let ledger = &harness.ledger;
    assert_eq!(["old", "t"].map(|name| ledger.topic_named(name).unwrap().id), [id.topic, successor.topic]);
    assert_eq!(TopicConfig::of(ledger, id.topic).topic["retention.ms"], "5");
    assert!(ledger.group("g").unwrap().positions().eq([(id, 1)]));
    assert_eq!(ledger.partition(id).map(|it| (it.high_watermark, it.bytes)), Some((3, 90)));
    assert_eq!((harness.index.len(), ledger.count_topics()), (1, (2, 3)));
}

#[test]
fn only_a_purge_tells_the_checkpoint_to_drop_the_records() {
    let mut harness = harness();
    let id = harness.create_topic("t", 1);
    harness.commit(id, &[(3, None)]);
    harness.commit_offsets("g", [id]);
    let dropped = |harness: &mut Harness| {
        let checkpoint = harness.ledger.checkpoint_after(0, SpillNames::default()).unwrap().unwrap();
        harness.restart();
        (checkpoint.cutoffs, checkpoint.deleted_topics)
    };
    let first = delete(&mut harness, id.topic);
    assert_eq!(dropped(&mut harness), (vec![], vec![]));
    undelete(&mut harness, first, "t").unwrap();
    assert_eq!(dropped(&mut harness), (vec![], vec![]));
    let second = delete(&mut harness, id.topic);
    harness.restart();
    assert_eq!(harness.run(PurgeRetainedTopics { deletions: vec![first, second, second] }), [false, true, false]);
    assert_eq!(dropped(&mut harness), (vec![(id, i64::MAX)], vec![id.topic]));
    assert!(harness.index.is_empty() && !harness.ledger.group("g").unwrap().has_offsets());
    assert_eq!((harness.ledger.retained_weight, harness.ledger.partition_count), (0, 0));
}

#[test]
fn an_expired_topic_stays_deleted_whether_or_not_it_is_purged_yet() {
    let mut harness = harness();
    let id = harness.create_topic("t", 1);
    let deletion = delete(&mut harness, id.topic);
    configure(&mut harness, DocumentKey::ClusterConfig, TopicConfig::UNDELETE_TIME, "999999");
    harness.now = harness.now + KEPT_FOR;
    assert_eq!(undelete(&mut harness, deletion, "t"), refused(TopicRefusal::Missing));
}

#[test]
fn no_command_deletes_a_protected_topic() {
    let mut harness = Harness::newest();
    let id = harness.create_topic("t", 1).topic;
    for key in [DocumentKey::TopicConfig(id), DocumentKey::ClusterConfig] {
        configure(&mut harness, key.clone(), TopicConfig::PROTECTED, " True ");
        assert_eq!(
            [false, true].map(|purge| harness.run(DeleteTopicV2 { id, purge })),
            [Err(DeletionRefusal::Protected); 2]
        );
        assert_eq!(harness.run(DeleteTopic { id }), Err(TopicRefusal::Exists));
        configure(&mut harness, key, "other", "");
    }
    assert_eq!(harness.run(DeleteTopic { id }), Ok(()));
}

#[test]
fn a_transaction_that_is_open_at_the_deletion_ends_in_the_retained_topic() {
    for result in [TransactionResult::Commit, TransactionResult::Abort] {
        let mut harness = harness();
        let id = harness.create_topic("t", 1);
        let producer = harness.run(InitProducer { id: "x".into(), timeout: KEPT_FOR, resuming: None }).unwrap();
        let sender = Sender { id: "x".into(), producer, version: TransactionVersion::V2 };
        let label = Sequenced { producer: producer.id, epoch: 0, first_sequence: 0 };
        let mut manifest = harness.manifest(id, &[(2, Some(label))]);
        manifest.runs[0].batches[0].transactional = Some(sender.version);
        harness.run(Commit { objects: vec![manifest] });
        let claim = harness.commit_offsets("g", [id]);
        let offsets = [(id, OffsetAndMetadata { offset: 2, leader_epoch: None, metadata: String::new() })].into();
        harness.run(StageOffsets { claim, sender: sender.clone(), offsets }).unwrap().unwrap();

        let deletion = delete(&mut harness, id.topic);
        harness.restart();
        harness.run(EndTransaction { sender, result }).unwrap();
        undelete(&mut harness, deletion, "t").unwrap();
        let (partition, is_aborted) = (harness.ledger.partition(id).unwrap(), result == TransactionResult::Abort);
        assert_eq!((partition.last_stable_offset(), partition.aborts.last_marker), (3, is_aborted.then_some(2)));
        assert!(harness.ledger.group("g").unwrap().positions().eq([(id, if is_aborted { 1 } else { 2 })]));
    }
}

#[test]
fn producers_go_on_at_any_sequence_and_are_forgotten_in_steps() {
    for count in [2, FIRST_PURGE_STEPS + PURGE_STEPS + 1] {
        let mut harness = harness();
        let first = harness.create_topic("t", count as u32);
        let producer = harness.run(IssueProducerId).unwrap();
        let batch = |first_sequence| [(1, Some(Sequenced { producer, epoch: 0, first_sequence }))];
        let last = PartitionId { index: count as i32 - 1, ..first };
        let objects =
            (0..=last.index).map(|index| harness.manifest(PartitionId { index, ..first }, &batch(0))).collect();
        harness.run(Commit { objects }).unwrap();
        let deletion = delete(&mut harness, first.topic);
        harness.restart();
        let successor = harness.create_topic("t", 1);
        assert_eq!(harness.commit(successor, &batch(1)).batches, [BatchOutcome::Appended { base_offset: 0 }]);

        if count > PURGE_STEPS {
            assert_eq!(undelete(&mut harness, deletion, "old"), Err(UndeleteRefusal::Unfinished));
        }
        undelete(&mut harness, deletion, "old").unwrap();
        for (id, sequence) in [(first, 7), (last, 0)] {
            assert_eq!(harness.commit(id, &batch(sequence)).batches, [BatchOutcome::Appended { base_offset: 1 }]);
        }
    }
}

#[test]
fn retained_topics_have_room_of_their_own_and_need_room_to_come_back() {
    let mut harness = harness();
    harness.run(SetLimit { limit: Limit::Partitions, value: 1000 }).unwrap();
    let old = harness.create_topic("t", 1000);
    let objects = (0..1000).map(|index| harness.manifest(PartitionId { index, ..old }, &[(1, None)])).collect();
    harness.run(Commit { objects }).unwrap();
    for group in 0..10 {
        harness.commit_offsets(&group.to_string(), (0..1000).map(|index| PartitionId { index, ..old }));
    }
    let deletion = delete(&mut harness, old.topic);
    let id = harness.create_topic("t", 1000).topic;
    assert_eq!(harness.run(DeleteTopicV2 { id, purge: false }), Err(DeletionRefusal::NoRoom));
    assert_eq!(harness.ledger.lacking_room_to_retain(id), 1000);
    assert_eq!(undelete(&mut harness, deletion, "old"), refused(TopicRefusal::TooManyPartitions));

    harness.run(PurgeRetainedTopics { deletions: vec![deletion] });
    harness.restart();
    assert!(harness.ledger.has_topics_to_purge(), "one command removes only so many rows");
    delete(&mut harness, id);
    harness.create_topic("t", 1000);
    harness.run(PurgeDeletedTopics);
    assert!(!harness.ledger.has_topics_to_purge() && harness.ledger.count_topics() == (1, 1000));
}

#[test]
fn a_jump_passes_what_a_retained_topic_may_have_got_in_the_lost_entries() {
    let mut harness = harness();
    let id = harness.create_topic("t", 1);
    harness.commit(id, &[(3, None)]);
    let deletion = delete(&mut harness, id.topic);
    harness.run(JumpV2 { lost_until: harness.now, reached: vec![(id, 10)], gap: 100 });
    harness.restart();
    undelete(&mut harness, deletion, "t").unwrap();
    assert_eq!(
        (harness.ledger.partition(id).unwrap().high_watermark, harness.ledger.count_records(id, 0..110)),
        (110, 3)
    );
}

#[test]
fn a_table_comes_back_with_its_rows_and_takes_no_other_tables_name() {
    let mut harness = harness();
    let old = harness.create_topic("t", 1).topic;
    let add_table = |harness: &mut Harness, topic| {
        configure(harness, DocumentKey::TopicConfig(topic), "virga.table.name", "orders");
        assert!(harness.run(harness.iceberg_commit(topic, "head", Vec::new())));
        harness.now = harness.now + KEPT_FOR / 4;
    };
    add_table(&mut harness, old);
    let overtaken = harness.iceberg_commit(old, "late", Vec::new());
    let deletion = delete(&mut harness, old);
    harness.run(SetIcebergBaselines { generation: 0, tables: vec![(old, Some(1))] });
    assert!(TopicTable::named(&harness.ledger).is_empty());
    assert_eq!(harness.ledger.iceberg(old).unwrap().baseline.as_ref().unwrap().heads, ["head"]);

    let new = harness.create_topic("t", 1).topic;
    add_table(&mut harness, new);
    undelete(&mut harness, deletion, "old").unwrap();
    assert!(!harness.run(overtaken));
    let tables = Vec::from_iter(TopicTable::named(&harness.ledger).into_iter().map(|(name, it)| (name, it.topic.id)));
    assert_eq!(tables, [("orders".to_owned(), new), (format!("orders_{}", old.0.simple()), old)]);

    let deletion = delete(&mut harness, old);
    harness.run(PurgeRetainedTopics { deletions: vec![deletion] });
    assert_eq!(harness.ledger.iceberg(old).unwrap().state.accepted, None);
}

#[test]
fn a_copy_stays_one_only_under_its_own_name() {
    let mut harness = harness();
    let id = harness.create_copy("t", 1);
    assert_eq!(harness.run(harness.copied(id, 0, 0..5)), [true]);
    for (name, position) in [("t", Some(5)), ("other", None)] {
        let deletion = delete(&mut harness, id.topic);
        assert_eq!(harness.run(harness.copied(id, 5, 5..9)), [false]);
        assert_eq!(harness.run(PromoteCopies { topics: vec![id.topic] }), 0);
        undelete(&mut harness, deletion, name).unwrap();
        assert_eq!(harness.ledger.copy_position(id), position);
    }
    assert_eq!(harness.ledger.imported_by("old").count(), 0);
    assert_eq!(harness.commit(id, &[(1, None)]).batches, [BatchOutcome::Appended { base_offset: 5 }]);
}
