use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use uuid::Uuid;

use super::BatchOutcome::*;
use super::testing::{BATCH_LEN, Harness};
use super::*;
use crate::pure::format;
use crate::pure::ids::Sequenced;

fn label(producer: ProducerId, epoch: i16, first_sequence: i32) -> Option<Sequenced> {
    Some(Sequenced { producer, epoch, first_sequence })
}

fn at(base_offset: i64) -> BatchOutcome {
    Appended { base_offset }
}

fn again(base_offset: i64) -> BatchOutcome {
    Duplicate { base_offset, max_timestamp: Timestamp(0) }
}

/// Sends (epoch, first sequence, records) as a new producer, and checks each outcome, with a restart before each.
#[track_caller]
fn check_producer(steps: &[(i16, i32, u32, BatchOutcome)]) {
    let mut harness = Harness::default();
    let partition = harness.create_topic("t", 1);
    let producer = harness.run(IssueProducerId).unwrap();
    for (step, &(epoch, sequence, records, expected)) in steps.iter().enumerate() {
        harness.restart();
        assert_eq!(
            harness.commit(partition, &[(records, label(producer, epoch, sequence))]).batches,
            [expected],
            "step {step}"
        );
    }
}

#[test]
fn a_retry_gets_its_original_offset() {
    check_producer(&[(0, 0, 2, at(0)), (0, 2, 3, at(2)), (0, 0, 2, again(0)), (0, 2, 3, again(2)), (0, 5, 1, at(5))]);
}

#[test]
fn a_refused_batch_uses_up_no_sequence() {
    let (gap, behind) = (Gap { expected: 2 }, Behind { expected: 2 });
    check_producer(&[(0, 0, 2, at(0)), (0, 3, 1, gap), (0, 1, 1, behind), (0, 0, 1, behind), (0, 2, 1, at(2))]);
}

#[test]
fn a_new_producer_or_epoch_starts_at_zero() {
    let gap = Gap { expected: 0 };
    check_producer(&[
        (0, 1, 1, gap),
        (0, 0, 1, at(0)),
        (1, 1, 1, gap),
        (1, 0, 1, at(1)),
        (0, 1, 1, Fenced),
        (0, 0, 1, Fenced),
    ]);
}

#[test]
fn sequences_wrap() {
    let most = i32::MAX - 1;
    check_producer(&[(0, 0, most as u32, at(0)), (0, most, 5, at(most.into())), (0, 3, 1, at(i64::from(most) + 5))]);
}

#[test]
fn sixteen_batches_are_remembered() {
    let writes = (0..17).map(|sequence| (0, sequence, 1, at(sequence.into())));
    check_producer(&writes.chain([(0, 1, 1, again(1)), (0, 0, 1, Behind { expected: 17 })]).collect::<Vec<_>>());
}

#[test]
fn a_forgotten_producer_may_go_on_but_a_newer_one_may_not_skip() {
    let forgettings: [fn(&mut Harness, PartitionId) -> PartitionId; 2] = [
        |harness, partition| {
            assert_eq!(harness.run(ExpireProducers { horizon: Timestamp(0) }), 0);
            assert_eq!(harness.run(ExpireProducers { horizon: Timestamp(1) }), 1);
            partition
        },
        |harness, partition| {
            harness.run(DeleteTopic { id: partition.topic }).unwrap();
            harness.create_topic("t", 1)
        },
    ];
    for forget in forgettings {
        let mut harness = Harness::default();
        let partition = harness.create_topic("t", 1);
        let [old, new] = [(); 2].map(|()| harness.run(IssueProducerId).unwrap());
        harness.commit(partition, &[(7, label(old, 0, 0))]);
        let partition = forget(&mut harness, partition);
        harness.restart();
        let outcomes = harness.commit(partition, &[(1, label(old, 0, 7)), (1, label(new, 0, 7))]).batches;
        assert!(matches!(outcomes[..], [Appended { .. }, Gap { expected: 0 }]), "{outcomes:?}");
    }
}

#[test]
fn a_crowded_ledger_paces_new_producers_and_a_full_one_keeps_only_live_producers() {
    let mut harness = Harness::default();
    harness.ledger.header.parameters.max_producer_states = 4;
    let first = harness.create_topic("t", 5);
    let producer = harness.run(IssueProducerId).unwrap();
    let write = |harness: &mut Harness, index, sequence| {
        harness.commit(PartitionId { index, ..first }, &[(1, label(producer, 0, sequence))]).batches[0]
    };
    assert_eq!([0, 1].map(|index| write(&mut harness, index, 0)), [at(0); 2]);
    assert!(harness.run(IssueProducerId).is_some());
    assert_eq!(write(&mut harness, 2, 0), at(0));
    harness.restart();
    assert_eq!([write(&mut harness, 3, 0), write(&mut harness, 0, 1)], [Crowded, at(1)]);
    assert_eq!(harness.run(IssueProducerId), None);

    harness.now.0 += 1000;
    assert_eq!([3, 4].map(|index| write(&mut harness, index, 0)), [at(0), TooManyProducers]);
    assert_eq!(write(&mut harness, 0, 2), at(2));
}

#[test]
fn a_dropped_batch_splits_the_extent() {
    let mut harness = Harness::default();
    let partition = harness.create_topic("t", 1);
    let committed = harness.commit(partition, &[(1, None), (2, label(9, 0, 0)), (2, label(9, 0, 0)), (4, None)]);
    assert_eq!(committed.batches, [at(0), at(1), again(1), at(3)]);
    let shape = |e: &Extent| (e.range().start / BATCH_LEN, e.range().len / BATCH_LEN, e.base_offset, e.end_offset);
    assert_eq!(committed.extents.iter().map(shape).collect::<Vec<_>>(), [(0, 2, 0, 3), (3, 1, 3, 7)]);
}

#[test]
fn a_resent_entry_is_applied_once() {
    let mut harness = Harness::default();
    let entry = harness.entry(IssueProducerId);
    assert!(harness.apply(entry.clone()).is_some());
    harness.restart();
    assert!(harness.apply(entry).is_none());
    assert_eq!(harness.run(IssueProducerId), Some(1));
}

#[test]
fn late_commands_and_old_objects_change_nothing() {
    let mut harness = Harness::default();
    let partition = harness.create_topic("t", 1);
    let old = harness.manifest(partition, &[(1, None)]);
    let late = harness.entry(Commit { objects: vec![old.clone()] });
    harness.now = Timestamp(1);
    assert!(matches!(harness.apply(late).unwrap()[..], [None]));
    harness.now = harness.now + harness.ledger.parameters().max_object_age;
    assert!(harness.run(Commit { objects: vec![old, harness.manifest(partition, &[(1, None)])] }).is_none());
    assert_eq!(harness.ledger.partition(partition).unwrap().high_watermark, 0);
}

#[test]
fn of_two_writes_from_one_reading_only_the_first_lands() {
    let mut harness = Harness::default();
    let key = DocumentKey::TopicConfig(harness.create_topic("t", 1).topic);
    let expected = harness.ledger.document_version(&key);
    let set = |value: &str| SetDocument { key: key.clone(), expected, fields: [("k".into(), value.into())].into() };
    assert_eq!([harness.run(set("first")), harness.run(set("second"))], [true, false]);
    assert_eq!(harness.ledger.document(&key)["k"], "first");
}

#[test]
fn configs_that_were_checked_count_once_whether_or_not_they_are_applied_yet() {
    for is_applied in [false, true] {
        let mut harness = Harness::newest();
        harness.run(SetLimit { limit: Limit::ConfigBytes, value: 64 << 10 }).unwrap();
        let (configs, mut expected) = (Fields::from([("retention.ms".into(), "1".repeat(30_000))]), 0);
        let mut fits = |ledger: &Ledger| ledger.check_config_room(&Fields::new(), &configs, &mut expected).is_ok();
        assert!(fits(&harness.ledger));
        if is_applied {
            let id = TopicId(Uuid::from_u128(1));
            harness.run(CreateTopic { id, name: "a".into(), partitions: 1, configs: configs.clone() }).unwrap();
        }
        assert_eq!([fits(&harness.ledger), fits(&harness.ledger)], [true, false]);
    }
}

#[test]
fn a_topic_row_with_an_impossible_count_of_partitions_is_malformed() {
    let key = format::encode(&(format::RowKind::Topic, TopicId(Uuid::nil())));
    let value = Version::V1.encode(&("t", usize::MAX, None::<ProducerId>));
    assert_eq!(Ledger::from_rows(vec![(key, value)]).unwrap_err(), format::Unreadable::Malformed);
}

#[test]
fn an_unknown_format_version_is_named() {
    let row = (vec![99], vec![0, 7]);
    assert_eq!(Ledger::from_rows(vec![row]).unwrap_err(), format::Unreadable::UnknownVersion(format::Version(7)));
}

fn any_command() -> impl Strategy<Value = Command> {
    let topic = || (0..3u128).prop_map(|id| TopicId(Uuid::from_u128(id)));
    let partition = move || (topic(), -1..3).prop_map(|(topic, index)| PartitionId { topic, index });
    let count = || prop_oneof![9 => 0..4u32, 1 => Just(u32::MAX)];
    let batch = (count(), proptest::option::of((-1..3i64, 0..2i16, 0..4)));
    prop_oneof![
        2 => (topic(), "[ab]", count()).prop_map(|(id, name, partitions)| CreateTopic { id, name, partitions, configs: Fields::new() }.into()),
        1 => (topic(), count()).prop_map(|(id, partitions)| GrowTopic { id, partitions }.into()),
        1 => topic().prop_map(|id| DeleteTopic { id }.into()),
        1 => (partition(), proptest::option::of(-1..9i64)).prop_map(|(partition, offset)| AdvanceLogStart { partition, offset }.into()),
        1 => Just(IssueProducerId.into()),
        1 => (0..60i64).prop_map(|time| ExpireProducers { horizon: Timestamp(time) }.into()),
        3 => (partition(), batch.clone()).prop_map(|(partition, (records, l))| {
            let batch = (records, l.and_then(|(p, e, s)| label(p, e, s)));
            let summary = Harness::default().manifest(partition, &[batch]).runs[0].batches[0];
            CommitInline { batches: vec![InlineBatch { partition, summary, bytes: "batch".into() }] }.into()
        }),
        8 => (partition(), proptest::collection::vec(batch, 0..4)).prop_map(|(partition, batches)| {
            let batches: Vec<_> = batches.into_iter().map(|(n, l)| (n, l.and_then(|(p, e, s)| label(p, e, s)))).collect();
            Commit { objects: vec![Harness::default().manifest(partition, &batches)] }.into()
        }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn restarts_change_no_outcome_and_the_index_has_no_gaps(steps in proptest::collection::vec((any_command(), 0..4), 0..60)) {
        let (mut steady, mut restarted) = (Harness::default(), Harness::default());
        let mut ids = std::collections::BTreeSet::new();
        for (command, pause) in steps {
            // Topic ids are random, so none is proposed twice.
            if matches!(&command, Command::CreateTopic(create) if !ids.insert(create.id)) {
                continue;
            }
            for harness in [&mut steady, &mut restarted] {
                harness.now.0 += 1;
                harness.apply(harness.entry(command.clone()));
            }
            prop_assert_eq!(steady.ledger.digest(), restarted.ledger.digest());
            match pause {
                0 => restarted.checkpoint(),
                1 => restarted.restart(),
                _ => {}
            }
        }
        steady.restart();
        restarted.restart();
        prop_assert_eq!(&steady.rows, &restarted.rows);
        for id in restarted.ledger.topics().flat_map(Topic::partition_ids) {
            let mut next = 0;
            for extent in restarted.index.iter().filter(|row| row.partition == id).flat_map(|row| &row.extents) {
                prop_assert_eq!(extent.base_offset, next);
                next = extent.end_offset;
            }
            prop_assert_eq!(next, restarted.ledger.partition(id).unwrap().high_watermark);
        }
    }

    #[test]
    fn no_entry_makes_apply_panic(command in any_command(), damage in proptest::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        let mut harness = Harness::default();
        harness.create_topic("a", 3);
        let mut bytes = format::encode(&harness.entry(command));
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        let position = Position { number: 2, stamp: 0 };
        harness.ledger.apply(position, harness.now, format::decode(&bytes).ok());
        harness.restart();
        prop_assert_eq!(harness.ledger.position(), position);
    }
}
