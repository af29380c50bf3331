use super::PURGE_STEPS;
use crate::pure::ids::{Offset, Sequenced};
use crate::pure::ledger::testing::Harness;
use crate::pure::ledger::*;

#[test]
fn a_large_topic_is_gone_at_once_and_purged_in_steps() {
    let mut harness = Harness::newest();
    let (kept, first) = (harness.create_topic("kept", 1), harness.create_topic("large", PURGE_STEPS as u32));
    let partitions = Vec::from_iter(harness.ledger.topic(first.topic).unwrap().partition_ids());
    let producer = harness.run(IssueProducerId).unwrap();
    let label = |first_sequence| Some(Sequenced { producer, epoch: 0, first_sequence });
    let objects = partitions.iter().map(|id| harness.manifest(*id, &[(1, label(0))])).collect();
    harness.run(Commit { objects }).unwrap();
    for group in ["a", "b"] {
        harness.commit_offsets(group, partitions.iter().copied().chain([kept]));
    }
    harness.checkpoint();

    let rows = harness.rows.len();
    harness.run(DeleteTopicV2 { id: first.topic, purge: false }).unwrap();
    harness.restart();
    assert!(rows - harness.rows.len() < PURGE_STEPS / 10, "the deletion itself removes few rows");
    assert!(harness.ledger.partition(partitions[PURGE_STEPS - 1]).is_none());
    assert!(harness.ledger.group("b").unwrap().offsets().map(|(id, _)| id).eq([kept]));
    let unpurged = partitions[0]..=partitions[PURGE_STEPS - 1];
    assert!(harness.ledger.visit_partitions(unpurged, |id, _| panic!("{id} was deleted")).is_some());
    assert_eq!(harness.ledger.count_topics(), (1, 1));
    let again = harness.create_topic("large", 1);
    assert_eq!(harness.commit(again, &[(1, label(1))]).batches, [BatchOutcome::Appended { base_offset: 0 }]);

    let mut commands = 0;
    while harness.ledger.has_topics_to_purge() {
        let rows = harness.rows.len();
        harness.run(PurgeDeletedTopics);
        harness.restart();
        assert!(rows.saturating_sub(harness.rows.len()) <= PURGE_STEPS);
        commands += 1;
    }
    assert_eq!(commands, 4);
    assert_eq!([Limit::Partitions, Limit::ProducerStates].map(|it| harness.ledger.usage(it)), [Some(2), Some(1)]);
    assert!(harness.ledger.group_bytes() < 1000 && harness.index.iter().all(|row| row.partition.topic != first.topic));
}

#[test]
fn a_small_topic_needs_no_purging() {
    let mut harness = Harness::newest();
    let partition = harness.create_topic("small", 3);
    harness.commit(partition, &[(1, None)]);
    harness.commit_offsets("g", [partition]);
    harness.run(DeleteTopicV2 { id: partition.topic, purge: false }).unwrap();
    assert!(!harness.ledger.has_topics_to_purge() && harness.ledger.usage(Limit::Partitions) == Some(0));
    let checkpoint = harness.ledger.checkpoint_after(0, SpillNames::default()).unwrap().unwrap();
    assert_eq!(
        (checkpoint.cutoffs, checkpoint.deleted_topics),
        (vec![(partition, Offset::MAX)], vec![partition.topic])
    );
}
