//! What is kept of another broker's batches, and the offsets that it gets.

use crate::pure::ids::{Marker, Offset, ProducerEpoch, Sequenced, TransactionResult};
use crate::pure::limits::EXTENT_BYTES;
use crate::pure::record::copy::Copied;
use crate::pure::record::testing::{Batch, NOW};
use crate::pure::record::{Fetched, Uncopyable, assign_offsets, batches, copy_committed, marker_batch, verify};

fn at(offset: Offset, batch: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut batch = batch.into();
    batch[..8].copy_from_slice(&offset.to_be_bytes());
    batch
}

/// Two records, in a transaction if there is a producer.
fn pair(offset: Offset, producer: Option<i64>) -> Vec<u8> {
    let sequenced = producer.map(|producer| Sequenced { producer, epoch: 0, first_sequence: 0 });
    at(offset, Batch { sequenced, is_transactional: producer.is_some(), ..Batch::of(&[b"a", b"b"]) }.encode())
}

fn marker(offset: Offset, id: i64, result: TransactionResult) -> Vec<u8> {
    at(offset, marker_batch(Marker { producer: ProducerEpoch { id, epoch: 0 }, result }, NOW))
}

fn fetched(offset: Offset, log: &[Vec<u8>]) -> Fetched {
    Fetched { records: log.concat().into(), offset, last_stable_offset: Offset::MAX, aborted: Vec::new() }
}

/// The first offset of each batch of records, once the copy is numbered as a reader would get it, and the copy's end.
fn shape(copied: &Copied) -> (Vec<Offset>, Offset) {
    let (mut firsts, mut next) = (Vec::new(), copied.offsets.start);
    for stretch in &copied.stretches {
        let mut run = stretch.pieces.concat();
        verify(&run).unwrap();
        let end = assign_offsets(&mut run, next).unwrap().last().unwrap().next_offset;
        assert_eq!((run.len(), end - next), (stretch.len as usize, stretch.offsets.into()));
        for batch in batches(&run).map(Result::unwrap) {
            assert_eq!(batch.last_record().unwrap(), Some(batch.offsets().unwrap().end - 1));
            firsts.extend((!batch.is_control()).then(|| batch.offsets().unwrap().start));
        }
        next = end;
    }
    assert_eq!(next, copied.offsets.end);
    (firsts, next)
}

#[test]
fn committed_batches_keep_their_offsets_across_every_kind_of_gap() {
    use TransactionResult::{Abort, Commit};
    let log = [
        pair(3, None),
        pair(500, Some(1)),
        pair(502, Some(2)),
        marker(504, 1, Abort),
        pair(505, Some(1)),
        marker(507, 2, Commit),
        marker(508, 1, Commit),
        pair(509, Some(2)),
        marker(511, 2, Abort),
        pair(512, None)[..70].to_vec(),
    ];
    let copied = copy_committed(Fetched { aborted: vec![(509, 2), (500, 1)], ..fetched(0, &log) }, 0);
    assert_eq!((shape(&copied), copied.fault), ((vec![3, 502, 505], 512), None));
    assert!(copied.stretches[0].pieces.iter().any(|piece| piece[..] == log[4][..]), "it is kept byte for byte");

    let copied = copy_committed(Fetched { last_stable_offset: 500, ..fetched(0, &log) }, 0);
    assert_eq!(shape(&copied), (vec![3], 5));
}

#[test]
fn a_log_may_start_inside_a_batch_but_a_copy_may_not_end_inside_one() {
    let log = [pair(8, None), pair(10, None), pair(12, None)];
    let copied = copy_committed(fetched(11, &log), 0);
    assert_eq!((copied.offsets.start, shape(&copied)), (10, (vec![10, 12], 14)));
    let copied = copy_committed(fetched(11, &log), 11);
    assert_eq!((copied.offsets, copied.fault), (11..11, Some(Uncopyable::Overlap)));
}

#[test]
fn a_gap_that_no_marker_spans_is_left_to_the_ledger() {
    let log = [pair(0, None), pair(1 << 31, None), pair(1 << 50, None)];
    assert_eq!(shape(&copy_committed(fetched(0, &log), 0)), (vec![0, 1 << 31], (1 << 31) + 2));
    let copied = copy_committed(fetched((1 << 31) + 2, &log), (1 << 31) + 2);
    assert_eq!(copied.offsets, 1 << 50..(1 << 50) + 2);
}

#[test]
fn long_runs_are_cut_into_extents() {
    let third = Batch::of(&[&vec![0; EXTENT_BYTES / 3]]).encode();
    let copied = copy_committed(fetched(0, &Vec::from_iter((0..5).map(|offset| at(offset, third.clone())))), 0);
    assert_eq!(shape(&copied), (vec![0, 1, 2, 3, 4], 5));
    assert_eq!(
        Vec::from_iter(copied.stretches.iter().map(|it| (it.offsets, it.pieces.len()))),
        [(2, 1), (2, 1), (1, 1)]
    );
}

#[test]
fn what_comes_before_a_bad_batch_is_kept_and_the_fault_is_named() {
    for (place, byte, fault) in [(16, 1, "format 1"), (16, 9, "magic"), (65, 0xff, "CRC"), (8, 0xff, "cut short")] {
        let mut bad = pair(2, None);
        bad[place] = byte;
        let copied = copy_committed(fetched(0, &[pair(0, None), bad, pair(4, None)]), 0);
        assert_eq!(shape(&copied), (vec![0], 2));
        assert!(copied.fault.unwrap().to_string().contains(fault), "{copied:?}");
    }
}
