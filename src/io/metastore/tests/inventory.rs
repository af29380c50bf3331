//! The index and the accounts of objects.

use super::*;
use crate::pure::compaction::Revisit;
use crate::pure::ledger::{Copies, Extent, Holder, IndexChange, IndexRow, Source, Stage};
use crate::pure::limits::ROWS_PER_INSERT;
use crate::pure::object::{ByteRange, ObjectId};

const PARTITION: PartitionId = PartitionId { topic: TopicId(Uuid::max()), index: 0 };
const FIRST: Stage = Stage { due: Timestamp(5), level: 0 };
const NOW: Duration = Duration::ZERO;

fn ingest(nonce: u64) -> ObjectId {
    ObjectId::ingest(0, Timestamp(1), nonce)
}

/// Ten offsets and ten bytes of an object of twenty.
fn row(index: i32, end_offset: Offset, time: i64, object: u64) -> IndexRow {
    let source = Source::Ingest { object: ingest(object), object_len: 20, range: ByteRange::between(0, 10) };
    let extent = Extent { source, base_offset: end_offset - 10, end_offset, max_timestamp: Timestamp(time) };
    IndexRow { partition: PartitionId { index, ..PARTITION }, extents: vec![extent], stage: Some(FIRST) }
}

async fn fill(store: &dyn Metastore, added: &[IndexRow]) {
    append(store, 1, b"").await;
    let index = IndexChange { added: added.to_vec(), ..IndexChange::default() };
    assert!(store.write_checkpoint(&Checkpoint { index, ..checkpoint(0, 1) }).await.unwrap());
}

/// Those of the first `partitions`.
async fn all_rows(store: &dyn Metastore, partitions: i32) -> Vec<IndexRow> {
    let whole = Vec::from_iter((0..partitions).map(|index| (PartitionId { index, ..PARTITION }, 0..Offset::MAX)));
    store.rows(&whole, usize::MAX).await.unwrap()
}

async fn swap(store: &dyn Metastore, change: &IndexChange, entry: i64) {
    let swapped = store.swap(change, position(entry), clock::now() + HOUR).await.unwrap();
    assert_eq!(swapped, Swapped::Done(store.unannounced().await.unwrap()));
}

pub async fn the_index_is_found_by_offset_time_size_and_stage(store: &dyn Metastore) {
    let all = [row(0, 10, 900, 1), row(0, 20, 100, 2), row(0, 30, 500, 3), row(0, 40, 500, 4), row(1, 15, 999, 1)];
    fill(store, &all).await;

    let set = [(0, 10, 0), (0, 40, 0), (1, 0, 0), (0, 9, 500)].map(|(index, offset, time)| {
        crate::io::metastore::IndexLookup {
            partition: PartitionId { index, ..PARTITION },
            offset,
            time: Timestamp(time),
        }
    });
    let expected = [&[1, 2][..], &[], &[4], &[0, 2]].map(|rows| Vec::from_iter(rows.iter().map(|n| all[*n].pack())));
    assert_eq!(store.index_rows(&set, 2).await.unwrap(), expected);
    assert_eq!(store.latest_index_row(PARTITION, 0).await.unwrap(), Some(all[0].pack()));
    assert_eq!(store.latest_index_row(PARTITION, 10).await.unwrap(), Some(all[2].pack()));

    let other = all[4].partition;
    assert_eq!(store.rows_filling(&[(PARTITION, 21), (other, 11)]).await.unwrap(), [(all[1].clone(), 30)]);
    assert_eq!(store.due_stages(HOUR).await.unwrap(), [FIRST]);
    assert_eq!(store.due_stages(clock::now().since(Timestamp(0)) + HOUR).await.unwrap(), []);
    let selected = store.selected(Selection::Stage(FIRST)).await.unwrap();
    let shares = Vec::from_iter(selected.into_iter().map(|share| (share.stretch, share.bytes)));
    assert_eq!(shares, [((PARTITION, 9..40), 40), ((other, 14..15), 10)]);
    for (offsets, each, expected) in [(10..21, 9, 1..3), (10..20, 9, 1..2), (19..99, 9, 1..4), (0..99, 2, 0..2)] {
        let rows = store.rows(&[(other, 0..99), (PARTITION, offsets)], each).await.unwrap();
        assert_eq!(rows, [&all[4..], &all[expected]].concat());
    }
}

pub async fn a_checkpoint_too_large_for_one_statement_is_stored_whole(store: &dyn Metastore) {
    append(store, 1, b"").await;
    let numbers = 0..=2 * ROWS_PER_INSERT as i32;
    let written = Vec::from_iter(numbers.clone().map(|number| (number.to_be_bytes().to_vec(), vec![1])));
    let added = Vec::from_iter(numbers.map(|number| row(number, 10, 0, number as u64)));
    let large = Checkpoint { written, index: IndexChange { added, ..IndexChange::default() }, ..checkpoint(0, 1) };
    assert!(store.write_checkpoint(&large).await.unwrap());

    let mut loaded = store.load_checkpoint().await.unwrap();
    loaded.sort();
    assert_eq!(loaded, large.written);
    assert_eq!(all_rows(store, 9999).await, large.index.added);
}

pub async fn a_swap_is_guarded_and_keeps_the_accounts(store: &dyn Metastore) {
    let all = [row(0, 10, 0, 1), row(0, 20, 0, 2), row(1, 10, 0, 1)];
    fill(store, &all).await;
    let segment = ObjectId::segment(0, Timestamp(2), u64::MAX);
    let source = Source::Segment { object: segment, range: ByteRange::between(0, 15), crc: 0 };
    let extents = vec![Extent { source, base_offset: 0, ..all[1].extents[0] }];
    let merged = IndexRow { partition: PARTITION, extents, stage: None };
    let change = IndexChange { removed: all[..2].to_vec(), added: vec![merged.clone()], segments: vec![(segment, 15)] };
    let (soon, past) = (clock::now() + HOUR, clock::now() - HOUR);

    assert_eq!(store.swap(&change, position(1), past).await.unwrap(), Swapped::Refused);
    assert_eq!(store.swap(&change, Position { number: 1, stamp: 7 }, soon).await.unwrap(), Swapped::Refused);
    let outdated = IndexChange { removed: vec![all[0].clone(), row(1, 10, 0, 9)], ..change.clone() };
    assert_eq!(store.swap(&outdated, position(1), soon).await.unwrap(), Swapped::Outdated(vec![all[2].partition]));
    assert_eq!(all_rows(store, 2).await, all);
    assert_eq!(store.are_used(&[ingest(2), segment]).await.unwrap(), [Some(true), None]);

    swap(store, &change, 1).await;
    assert_eq!(store.swap(&change, position(1), soon).await.unwrap(), Swapped::Outdated(vec![PARTITION]));
    let of_segment = |partitions| store.selected_rows(Selection::Tag(segment.tag()), partitions);
    assert_eq!(of_segment(PARTITION..=PARTITION).await.unwrap(), std::slice::from_ref(&merged));
    assert_eq!(of_segment(all[2].partition..=all[2].partition).await.unwrap(), []);
    let tagged = store.selected(Selection::Tag(segment.tag())).await.unwrap();
    assert_eq!(store.rows(&Vec::from_iter(tagged.into_iter().map(|it| it.stretch)), 9).await.unwrap(), [merged]);
    assert_eq!(store.objects(Use::Unused, NOW, None).await.unwrap(), [ingest(2)]);
    assert_eq!(store.objects(Use::Unused, HOUR, None).await.unwrap(), []);
    assert_eq!(store.objects(Use::PartlyUsed, NOW, None).await.unwrap(), [ingest(1)]);
    store.forget(&[ingest(1), ingest(2)]).await.unwrap();
    assert_eq!(store.are_used(&[ingest(2), segment, ingest(1)]).await.unwrap(), [None, Some(true), Some(true)]);

    let news = store.unannounced().await.unwrap();
    assert_eq!(Vec::from_iter(news.iter().map(|(id, revision)| (*id, revision.shed))), [(PARTITION, 5)]);
    let expiry = IndexChange { removed: change.added, ..IndexChange::default() };
    swap(store, &expiry, 1).await;
    store.mark_announced(&news).await.unwrap();
    let news = store.unannounced().await.unwrap();
    assert_eq!(news[0].1.shed, 20);
    store.mark_announced(&news).await.unwrap();
    assert_eq!(store.unannounced().await.unwrap(), []);
}

pub async fn an_object_without_an_account_does_not_enter_the_index(store: &dyn Metastore) {
    let first = row(0, 10, 0, 1);
    fill(store, std::slice::from_ref(&first)).await;
    let (segment, soon) = (ObjectId::segment(0, Timestamp(2), 7), clock::now() + HOUR);
    let in_segment = |mut row: IndexRow| {
        row.extents[0].source = Source::Segment { object: segment, range: ByteRange::between(0, 10), crc: 0 };
        row
    };
    let refusal = format!("the object {}, which has no account", segment.key());

    append(store, 2, b"").await;
    let index = IndexChange { added: vec![in_segment(row(0, 20, 0, 0)), row(1, 10, 0, 2)], ..IndexChange::default() };
    let mut second = Checkpoint { index, ..checkpoint(1, 2) };
    let error = store.write_checkpoint(&second).await.unwrap_err().to_string();
    assert!(error.contains(&refusal), "{error}");
    let change = IndexChange { removed: vec![first.clone()], added: vec![in_segment(first.clone())], segments: vec![] };
    let error = store.swap(&change, position(1), soon).await.unwrap_err().to_string();
    assert!(error.contains(&refusal), "{error}");
    assert_eq!(all_rows(store, 2).await, [first]);
    assert_eq!(store.are_used(&[ingest(1), ingest(2), segment]).await.unwrap(), [Some(true), None, None]);

    // A change that brings the segment opens its account, and later ones may then refer to it.
    second.index.segments.push((segment, 20));
    assert!(store.write_checkpoint(&second).await.unwrap());
    swap(store, &change, 2).await;
}

pub async fn only_what_the_checkpoint_rules_out_is_an_orphan(store: &dyn Metastore) {
    fill(store, &[row(0, 10, 0, 1)]).await;
    let (past, present) = (clock::now() - HOUR, clock::now() + Duration::from_millis(1));
    tokio::time::sleep(Duration::from_millis(5)).await;
    append(store, 2, b"").await;
    assert_eq!(store.book_orphans(&[(ingest(1), past), (ingest(2), past), (ingest(3), present)]).await.unwrap(), 1);
    assert_eq!(store.objects(Use::Unused, NOW, None).await.unwrap(), [ingest(2)]);
}

pub async fn copies_are_no_waste_until_they_are_given_up(store: &dyn Metastore) {
    let (adopted, small) = (IndexRow { stage: None, ..row(0, 10, 0, 1) }, row(1, 10, 0, 1));
    let objects = vec![Holder { object: ingest(1), len: 20, copied: 10 }];
    let copies = Copies { objects, starts: vec![(small.partition, 0)] };
    append(store, 1, b"").await;
    let index = IndexChange { added: vec![adopted, small.clone()], ..IndexChange::default() };
    let adopting = Checkpoint { index, copies: Some(copies.clone()), ..checkpoint(0, 1) };
    assert!(store.write_checkpoint(&adopting).await.unwrap());
    swap(store, &IndexChange { removed: vec![small], ..IndexChange::default() }, 1).await;
    assert_eq!(store.selected(Selection::Tag(ingest(1).tag())).await.unwrap()[0].stretch.0, PARTITION);
    assert_eq!(store.objects(Use::PartlyUsed, NOW, None).await.unwrap(), []);
    assert_eq!(store.partly_used(&[ingest(1)]).await.unwrap(), []);

    let notes = store.copies(0).await.unwrap();
    assert_eq!((&notes[..], store.copies(1).await.unwrap()), (&[(1, copies)][..], vec![]));
    store.give_up_copies(&notes).await.unwrap();
    assert_eq!(store.objects(Use::PartlyUsed, HOUR, None).await.unwrap(), [ingest(1)]);
    assert_eq!(store.partly_used(&[ingest(1), ingest(2)]).await.unwrap(), [ingest(1)]);
    assert_eq!(store.copies(0).await.unwrap(), []);
}

pub async fn notes_on_a_partition_go_with_it(store: &dyn Metastore) {
    let noted = [(PARTITION, Compacted { until: 7, revisit: Revisit::At(Timestamp(9)) })];
    let compacted = async || store.compacted(&[PARTITION.topic]).await.unwrap();
    store.set_compacted(&noted, position(1)).await.unwrap();
    assert_eq!(compacted().await, []);
    store.set_compacted(&noted, START).await.unwrap();
    for (number, cutoff, left) in [(1, 5, noted.to_vec()), (2, Offset::MAX, vec![])] {
        append(store, number, b"").await;
        let cutting = Checkpoint { cutoffs: vec![(PARTITION, cutoff)], ..checkpoint(number - 1, number) };
        assert!(store.write_checkpoint(&cutting).await.unwrap());
        store.clear_cutoffs(&[(PARTITION, 4)]).await.unwrap();
        assert_eq!(store.cutoffs().await.unwrap(), [(PARTITION, cutoff)]);
        store.clear_cutoffs(&[(PARTITION, cutoff)]).await.unwrap();
        assert_eq!((store.cutoffs().await.unwrap(), compacted().await), (vec![], left));
    }
}

pub async fn a_mark_that_is_behind_stays_behind(store: &dyn Metastore) {
    store
        .identity(&Identity { cluster: Uuid::max(), peer_key: Vec::new(), bucket: None, generation: 0 })
        .await
        .unwrap();
    for (seen, raised) in [(0, Some(1)), (0, Some(2)), (3, None), (3, None), (2, Some(3))] {
        assert_eq!(store.raise_mark(seen).await.unwrap(), raised);
    }
}

pub async fn a_turn_is_one_agents_and_is_followed_by_a_rest(store: &dyn Metastore) {
    let [a, b] = [1, 2].map(|n| Incarnation(Uuid::from_u128(n)));
    store.heartbeat(a, "A").await.unwrap();
    let takes = async |agent, rest| store.begin_turn("job", agent, HOUR, rest).await.unwrap();
    assert!(takes(a, HOUR).await);
    store.end_turn("job", b).await.unwrap();
    assert!(!takes(b, NOW).await);
    store.end_turn("job", a).await.unwrap();
    assert!(!takes(b, HOUR).await && takes(b, NOW).await);
    // The second agent has never been seen alive.
    assert!(takes(a, HOUR).await);
}
