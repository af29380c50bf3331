use super::*;
use crate::pure::ledger::testing::Harness;
use crate::pure::ledger::{DeleteTopicV2, IcebergHead, JumpV2};

/// A topic of three partitions, whose first has ten records, and the row of its table.
fn harness() -> (Harness, TopicId) {
    let mut harness = Harness::newest();
    let first = harness.create_topic("t", 3);
    harness.commit(first, &[(10, None)]);
    assert!(harness.run(harness.iceberg_commit(first.topic, "", Vec::new())));
    (harness, first.topic)
}

fn head(harness: &Harness, topic: TopicId) -> (Option<String>, Offset) {
    let table = harness.ledger.iceberg(topic).unwrap();
    (table.state.accepted.clone().map(|IcebergHead { key, .. }| key), table.covered(0))
}

#[test]
fn of_two_commits_on_one_base_only_the_first_moves_the_pointer_and_the_offsets() {
    let (mut harness, topic) = harness();
    let first = harness.iceberg_commit(topic, "first", vec![(0, 4)]);
    let second = CommitIceberg { stamp: 77, ..harness.iceberg_commit(topic, "second", vec![(0, 10)]) };
    assert_eq!([first.clone(), second, first].map(|commit| harness.run(commit)), [true, false, false]);
    harness.restart();
    assert_eq!(head(&harness, topic), (Some("first".into()), 4));
}

#[test]
fn offsets_move_only_forward_and_within_the_log() {
    let (mut harness, topic) = harness();
    assert!(harness.run(harness.iceberg_commit(topic, "kept", vec![(0, 4), (2, 0)])));
    for wrong in [(0, 3), (0, 11), (1, 1), (3, 0), (-1, 0)] {
        assert!(!harness.run(harness.iceberg_commit(topic, "wrong", vec![(0, 5), wrong])), "{wrong:?}");
    }
    assert_eq!(head(&harness, topic), (Some("kept".into()), 4));
}

#[test]
fn records_that_were_read_before_a_jump_or_a_drop_are_not_committed_after_it() {
    let (mut harness, topic) = harness();
    let before = harness.iceberg_commit(topic, "lost", vec![(0, 10)]);
    harness.run(JumpV2 { lost_until: harness.now, reached: Vec::new(), gap: 100 });
    assert!(!harness.run(before));
    assert!(harness.run(harness.iceberg_commit(topic, "past the hole", vec![(0, 110)])));

    let before = harness.iceberg_commit(topic, "dropped", Vec::new());
    assert_eq!([(); 2].map(|()| harness.run(DropIceberg { topic })), [true, false]);
    assert!(!harness.run(before));
    assert_eq!(head(&harness, topic), (None, 0));
}

#[test]
fn the_row_of_a_deleted_topic_stays_until_its_last_version_is_swept() {
    let (mut harness, topic) = harness();
    let renew = |harness: &mut Harness| {
        let swept = harness.ledger.iceberg(topic).unwrap().baseline.as_ref().map(|baseline| baseline.version);
        harness.run(SetIcebergBaselines { generation: 0, tables: vec![(topic, swept)] });
        harness.ledger.iceberg(topic).map(|table| table.baseline.clone().unwrap().heads)
    };
    assert!(harness.run(harness.iceberg_commit(topic, "head", Vec::new())));
    assert_eq!([(); 2].map(|()| renew(&mut harness).unwrap()), [["head"]; 2]);
    harness.run(DeleteTopicV2 { id: topic, purge: false }).unwrap();
    assert!(!harness.run(harness.iceberg_commit(topic, "late", Vec::new())));
    assert_eq!([(); 2].map(|()| renew(&mut harness)), [Some(Vec::new()), None]);
}
