//! Merges planned and carried out on paper.

use std::collections::BTreeMap;
use std::time::Duration;

use uuid::Uuid;

use super::super::replace::replace;
use super::plan::{Planner, Step, pieces};
use crate::io::metastore::Selected;
use crate::pure::config::Cleanup;
use crate::pure::ids::{PartitionId, Timestamp, TopicId};
use crate::pure::ledger::{Extent, IndexRow, Source, Stage};
use crate::pure::limits::{KIB, MERGE_PIECE_BYTES, MIB, SETTLED_RUN_BYTES};
use crate::pure::object::{ByteRange, ObjectId, SegmentLayout};

const PERIOD: Duration = Duration::from_millis(10);
const FIRST: Stage = Stage { due: Timestamp(10), level: 0 };

fn topic(number: u128) -> TopicId {
    TopicId(Uuid::from_u128(number))
}

/// One offset in each of `objects`.
fn row(of: u128, objects: &[u64], len: usize) -> IndexRow {
    let extent = |(&nonce, base_offset)| {
        let (object, range) = (ObjectId::ingest(0, Timestamp(0), nonce), ByteRange::between(0, len as u32));
        let source = Source::Ingest { object, object_len: u32::MAX, range };
        Extent { source, base_offset, end_offset: base_offset + 1, max_timestamp: Timestamp(0) }
    };
    let partition = PartitionId { topic: topic(of), index: 0 };
    IndexRow { partition, extents: objects.iter().zip(0..).map(extent).collect(), stage: Some(FIRST) }
}

/// Topics 1 and 2 keep their records for ever, and topic 3 for less than it takes to be worth another merge.
fn policies() -> BTreeMap<TopicId, Cleanup> {
    let brief = Cleanup { max_age: Some(PERIOD * 63), ..Cleanup::default() };
    [(topic(1), Cleanup::default()), (topic(2), Cleanup::default()), (topic(3), brief)].into()
}

/// Merges a stage to its end, and gives the number of segments written.
fn merge(rows: &mut Vec<IndexRow>, planner: Planner, stage: Stage) -> usize {
    let mut written = 0;
    loop {
        let due: Vec<_> = rows.iter().filter(|row| row.stage == Some(stage)).cloned().collect();
        let (removed, added) = match planner.plan(&due, &policies()) {
            Step::Done => return written,
            Step::Promote(promoted) => (due, promoted),
            Step::Copy(moves) => {
                let segments = moves.chunk_by(|a, b| a.to == b.to).map(|moves| {
                    written += 1;
                    let mut layout = SegmentLayout::new(ObjectId::segment(0, Timestamp(0), written as u64), None);
                    for it in moves {
                        let offsets = it.extent.base_offset..it.extent.end_offset;
                        assert!(layout.push(it.partition, offsets, Timestamp(0), &vec![0; it.extent.len()]));
                    }
                    (layout.contents, moves[0].to.stage)
                });
                let change = replace(&due, &segments.collect::<Vec<_>>());
                assert!(change.shed().values().all(|bytes| *bytes == 0));
                (change.removed, change.added)
            }
        };
        rows.retain(|row| !removed.contains(row));
        rows.extend(added);
        rows.sort_by_key(|row| (row.partition, row.end_offset()));
    }
}

fn planner(stage: Stage, window: usize) -> Planner {
    Planner::new(Some(stage), PERIOD, window)
}

/// Each row's topic, offsets and level.
fn shape(rows: &[IndexRow]) -> Vec<(u128, i64, i64, Option<i16>)> {
    let shape = |row: &IndexRow| {
        (row.partition.topic.0.as_u128(), row.extents[0].base_offset, row.end_offset(), row.stage.map(|it| it.level))
    };
    rows.iter().map(shape).collect()
}

#[test]
fn a_period_that_does_not_fit_in_memory_takes_one_pass() {
    // Two agents' objects, committed out of the order of their creation.
    let mut rows = vec![row(1, &[1, 3, 2, 4], 10 * KIB), row(2, &[1, 2, 3, 4], 10 * KIB)];
    assert_eq!(merge(&mut rows, planner(FIRST, 256 * KIB), FIRST), 1);
    assert_eq!(shape(&rows), [(1, 0, 4, Some(2)), (2, 0, 4, Some(2))]);
    assert_eq!(rows[0].stage.unwrap().due, Timestamp(80));

    let objects = Vec::from_iter(0..16);
    let mut rows = vec![row(1, &objects, 100 * KIB), row(2, &objects, 100 * KIB)];
    assert_eq!(merge(&mut rows, planner(FIRST, MIB), FIRST), 1);
    assert_eq!(shape(&rows), [(1, 0, 16, None), (2, 0, 16, None)]);
}

#[test]
fn objects_are_merged_in_groups_if_requests_would_be_tiny_or_runs_stay_long() {
    let mut objects = Vec::from_iter(0..32);
    objects.swap(15, 16);
    let mut rows = vec![row(1, &objects, 100 * KIB)];
    assert_eq!(merge(&mut rows, planner(FIRST, MIB), FIRST), 2);
    assert_eq!(shape(&rows), [(1, 0, 15, None), (1, 15, 32, None)]);

    let mut rows = vec![row(1, &Vec::from_iter(0..96), 128 * KIB)];
    assert_eq!(merge(&mut rows, planner(FIRST, 4 * MIB), FIRST), 3);
    assert_eq!(shape(&rows), [(1, 0, 32, None), (1, 32, 64, None), (1, 64, 96, None)]);
}

#[test]
fn pieces_stay_the_same_when_others_are_done() {
    let bytes = MERGE_PIECE_BYTES * 2 / 3;
    let share = |index| Selected { stretch: (PartitionId { topic: topic(1), index }, 0..1), bytes, row_bytes: 1 };
    let all = pieces((0..7).map(share).collect());
    assert_eq!(Vec::from_iter(all.iter().map(Vec::len)), [2, 2, 2, 1]);
    assert_eq!(pieces([2, 3, 6].map(share).into()), [all[1].clone(), all[3].clone()]);
}

#[test]
fn purging_spares_the_adopted_objects_that_hold_no_waste() {
    let rows = [IndexRow { stage: None, ..row(1, &[1, 2, 3], SETTLED_RUN_BYTES) }];
    let mut planner = Planner::new(None, PERIOD, MIB);
    planner.spared.extend([0, 2].map(|place| rows[0].extents[place].object().unwrap()));
    let Step::Copy(moves) = planner.plan(&rows, &policies()) else { panic!() };
    assert_eq!(Vec::from_iter(moves.iter().map(|it| (it.extent, it.to.stage))), [(rows[0].extents[1], None)]);
}

#[test]
fn large_runs_and_brief_topics_settle_in_segments_of_their_own() {
    let mut rows = vec![row(1, &[1, 2], SETTLED_RUN_BYTES / 2), row(2, &[1, 2], 10), row(3, &[1, 2], 10)];
    assert_eq!(merge(&mut rows, planner(FIRST, 64 * MIB), FIRST), 3);
    assert_eq!(shape(&rows), [(1, 0, 2, None), (2, 0, 2, Some(2)), (3, 0, 2, None)]);
}

#[test]
fn an_idle_partition_is_written_once() {
    let (mut rows, mut written) = (vec![row(1, &[1], 10)], 0);
    while let Some(stage) = rows[0].stage {
        written += merge(&mut rows, planner(stage, MIB), stage);
    }
    assert_eq!(written, 1);
}

#[test]
fn unreadable_extents_and_deleted_topics_stay_where_they_are() {
    let mut rows = vec![row(1, &[1, 2, 3], 10), row(9, &[1], 10)];
    let (mut planner, damaged) = (planner(FIRST, MIB), rows[0].extents[1]);
    planner.unreadable.insert(damaged.source);
    assert_eq!(merge(&mut rows, planner, FIRST), 1);
    assert_eq!(shape(&rows), [(1, 0, 1, Some(2)), (1, 1, 2, Some(0)), (1, 2, 3, Some(2)), (9, 0, 1, Some(0))]);
    assert_eq!(rows[1].extents, [damaged]);
}
