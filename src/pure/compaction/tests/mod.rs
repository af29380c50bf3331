//! Compaction against a model that knows nothing of batches, passes or memory.

mod tail;
mod transactions;

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::records::{Compression, RecordBatchDecoder};
use proptest::prelude::*;

use super::*;
use crate::pure::ids::Sequenced;
use crate::pure::ledger::{Extent, Source};
use crate::pure::object::{ByteRange, ObjectId};
use crate::pure::record::Codec;
use crate::pure::record::testing::{Batch, Record, decompressed, flagged};

const CODECS: [Codec; 5] = [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd];
const DELETE_HORIZON: u8 = 0x40;
const RULES: Compaction = Compaction {
    tombstone_life: Duration::from_millis(10),
    min_lag: Duration::ZERO,
    max_lag: Duration::MAX,
    segment_time: Duration::MAX,
    min_dirty_ratio: 0.5,
};

/// All that a consumer sees of a record.
type Seen = kafka_protocol::records::Record;

/// A partition in runs of batches, as its extents would hold it.
#[derive(Default)]
struct Log {
    runs: Vec<Vec<u8>>,
    end: Offset,
    compacted: Offset,
    revisit: Revisit,
    /// Where each open transaction begins.
    open: BTreeMap<ProducerId, Offset>,
    aborted: Vec<Aborted>,
}

impl Log {
    fn append(&mut self, batches: &[Bytes]) -> Vec<Seen> {
        let mut run = batches.concat();
        self.end = record::assign_offsets(&mut run, self.end).unwrap().last().unwrap().next_offset;
        let written = read(&run);
        self.runs.push(run);
        written
    }

    fn last_stable_offset(&self) -> Offset {
        self.open.values().copied().min().unwrap_or(self.end)
    }

    /// One pass, whose agent dies after cleaning so many runs. Says whether another must follow.
    fn pass(&mut self, rules: Compaction, max_keys: usize, now: i64, dies_after: usize) -> bool {
        let mut pass =
            Pass::new(rules, self.compacted..self.last_stable_offset(), max_keys, Timestamp(now), now.unsigned_abs());
        pass.expect(&self.aborted);
        self.runs.iter().for_each(|run| pass.survey(run).unwrap());
        self.runs.iter().rev().for_each(|run| pass.look_back(run).unwrap());
        let (count, cleaned) = (self.runs.len(), self.runs.len().min(dies_after));
        for (place, run) in self.runs.iter_mut().enumerate().take(cleaned) {
            let result = pass.clean(run, place + 1 == cleaned).unwrap();
            assert_eq!(result.is_changed, result.batches != *run);
            *run = result.batches;
        }
        if cleaned == count {
            (self.compacted, self.revisit) = (pass.end(), pass.revisit());
        }
        pass.is_full()
    }

    fn compact(&mut self, rules: Compaction, max_keys: usize, now: i64) {
        while self.pass(rules, max_keys, now, usize::MAX) {}
    }

    fn read(&self) -> Vec<Seen> {
        let all = self.runs.concat();
        let reached = record::read_offsets(&all, 0).unwrap().last().map_or(0, |last| last.next_offset);
        assert_eq!(reached, self.end, "a consumer must get to the end");
        read(&all)
    }
}

/// By another library's decoder, which also checks the CRC.
fn read(run: &[u8]) -> Vec<Seen> {
    let (mut run, mut records) = (Bytes::copy_from_slice(run), Vec::new());
    let decompress = |body: &mut Bytes, codec: Compression| Ok(Bytes::from(decompressed(CODECS[codec as usize], body)));
    while !run.is_empty() {
        records.extend(RecordBatchDecoder::decode_with_custom_compression(&mut run, Some(decompress)).unwrap().records);
    }
    records.into_iter().map(|record| Seen { delete_horizon: false, ..record }).collect()
}

fn keyed(key: &[u8], value: Option<&[u8]>, time: i64) -> Record {
    Record { timestamp: Timestamp(time), key: Some(key.into()), value: value.map(Into::into), headers: Vec::new() }
}

fn one(key: &[u8], value: Option<&[u8]>, time: i64) -> Bytes {
    Batch::new([keyed(key, value, time)]).encode()
}

fn offsets(log: &Log) -> Vec<Offset> {
    log.read().iter().map(|record| record.offset).collect()
}

/// The model: a record stays unless a later one of its key replaces it. Without tombstones, the last record still stays.
fn survivors(written: &[Seen], with_tombstones: bool) -> Vec<Seen> {
    let replaces = |record: &Seen| record.key.is_some();
    let last: BTreeMap<_, _> = written.iter().filter(|it| replaces(it)).map(|it| (&it.key, it.offset)).collect();
    let is_replaced = |it: &Seen| last.get(&it.key).is_some_and(|last| it.offset < *last);
    let is_last = |it: &Seen| written.last().is_some_and(|last| last.offset == it.offset);
    let is_dropped = |it: &Seen| !with_tombstones && replaces(it) && it.value.is_none() && !is_last(it);
    written.iter().filter(|it| !is_replaced(it) && !is_dropped(it)).cloned().collect()
}

#[derive(Clone, Debug)]
enum Step {
    Append(Vec<Bytes>),
    Pass { max_keys: usize, dies_after: usize },
    Wait(i64),
}

fn any_batch() -> impl Strategy<Value = Bytes> {
    let record =
        (prop::option::weighted(0.9, 0..8_u8), prop::option::weighted(0.7, 0..3_usize), -1..500_i64, any::<bool>());
    let record = record.prop_map(|(key, size, time, has_header)| Record {
        timestamp: Timestamp(time),
        key: key.map(|key| vec![key; key.into()]),
        value: size.map(|size| vec![7; size * 100]),
        headers: Vec::from_iter(has_header.then_some(("name", Some(&b"value"[..])))),
    });
    let flags = prop::sample::select(&[0, 0, 0, 0, DELETE_HORIZON][..]);
    let parts = (prop::collection::vec(record, 1..6), prop::sample::select(&CODECS[..]), any::<Option<bool>>(), flags);
    parts.prop_map(|(records, codec, is_transactional, flags)| {
        let sequenced = is_transactional.map(|_| Sequenced { producer: 5, epoch: 2, first_sequence: 40 });
        flagged(&Batch { records, codec, sequenced, is_transactional: is_transactional == Some(true) }.encode(), flags)
    })
}

fn any_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        prop::collection::vec(any_batch(), 1..4).prop_map(Step::Append),
        (1..10_usize, 0..12_usize).prop_map(|(max_keys, dies_after)| Step::Pass { max_keys, dies_after }),
        (0..8_i64).prop_map(Step::Wait),
    ]
}

proptest! {
    #[test]
    fn compaction_agrees_with_the_model(steps in prop::collection::vec(any_step(), 0..24), max_keys in 1..10_usize) {
        let (mut log, mut written, mut now) = (Log::default(), Vec::new(), 1000);
        let mut written_at = Vec::new();
        for step in steps {
            match step {
                Step::Append(batches) => written.extend(log.append(&batches)),
                Step::Pass { max_keys, dies_after } => _ = log.pass(RULES, max_keys, now, dies_after),
                Step::Wait(time) => now += time,
            }
            written_at.resize(written.len(), now);
            let left = log.read();
            prop_assert!(left.iter().all(|record| *record == written[record.offset as usize]), "a record changed");
            prop_assert_eq!(survivors(&left, false), survivors(&written, false));
            for record in survivors(&written, true) {
                prop_assert!(left.contains(&record) || written_at[record.offset as usize] + 10 <= now, "it went early");
            }
        }
        log.compact(RULES, max_keys, now);
        prop_assert_eq!(log.read(), survivors(&log.read(), true));
        let is_tombstone = |record: &Seen| record.key.is_some() && record.value.is_none();
        prop_assert_eq!(log.revisit < Revisit::Never, log.read().iter().any(is_tombstone));
        prop_assert!(log.revisit.has_come(Timestamp(now + 10)) || log.read() == survivors(&written, false));
        log.compact(RULES, max_keys, now + 10);
        let revisit = if written.last().is_some_and(is_tombstone) { Revisit::AfterNextWrite } else { Revisit::Never };
        prop_assert_eq!((log.read(), log.revisit), (survivors(&written, false), revisit));
    }
}

#[test]
fn a_young_batch_is_safe_and_replaces_nothing() {
    let (mut log, rules) = (Log::default(), Compaction { min_lag: Duration::from_millis(50), ..RULES });
    log.append(&[10, 20, 90, 30].map(|time| one(b"k", Some(b"v"), time)));
    log.compact(rules, 9, 100);
    assert_eq!(offsets(&log), [1, 2, 3]);
    log.compact(rules, 9, 140);
    assert_eq!(offsets(&log), [3]);
}

#[test]
fn a_key_is_the_same_across_codecs_and_pieces() {
    let (mut log, key) = (Log::default(), Vec::from_iter((0..100_000).map(|n: u32| (n % 251) as u8)));
    for codec in CODECS {
        let records =
            [keyed(&key[..999], Some(&key[..65_000]), 1), keyed(&key[..999], Some(b""), 1), keyed(&key, Some(&key), 2)];
        let written = log.append(&[Batch { codec, ..Batch::new(records) }.encode()]);
        log.compact(RULES, 9, 100);
        assert!(log.read() == written[1..], "{codec:?}");
    }
}

#[test]
fn a_partition_is_due_by_its_ratio_or_its_lag() {
    let source =
        Source::Segment { object: ObjectId::segment(0, Timestamp(0), 0), range: ByteRange::between(0, 10), crc: 0 };
    let dirty =
        [10, 80, 90].map(|time| Extent { source, base_offset: 0, end_offset: 1, max_timestamp: Timestamp(time) });
    let lags =
        |min, max| Compaction { min_lag: Duration::from_millis(min), max_lag: Duration::from_millis(max), ..RULES };
    for (rules, clean_bytes, expected) in [
        (RULES, 30, true),
        (RULES, 31, false),
        (lags(50, 999), 20, true),
        (lags(50, 999), 21, false),
        (lags(0, 90), 999, true),
        (lags(0, 91), 999, false),
    ] {
        assert_eq!(is_due(&rules, &dirty, clean_bytes, Timestamp(100)), expected, "{rules:?} beside {clean_bytes}");
    }
    assert!(!is_due(&lags(0, 1), &[], 0, Timestamp(100)));
}

#[test]
fn the_shortest_config_decides_how_often_a_topic_is_looked_at() {
    let patient = Compaction { tombstone_life: Duration::MAX, ..RULES };
    for (seconds, expected) in [(0, 5), (59, 5), (60, 60), (299, 60), (300, 300), (86_400, 300)] {
        let time = Duration::from_secs(seconds);
        let configs = [
            Compaction { max_lag: time, ..patient },
            Compaction { tombstone_life: time, ..patient },
            Compaction { segment_time: time, ..patient },
        ];
        assert_eq!(configs.map(|rules| interval(&rules).as_secs()), [expected; 3]);
    }
}

#[test]
fn a_long_unmerged_end_waits_unless_it_is_most_of_the_work_or_the_topic_is_in_a_hurry() {
    let (object, range) = (ObjectId::ingest(0, Timestamp(0), 0), ByteRange::between(0, 10));
    let source = Source::Ingest { object, object_len: 10, range };
    let extents = [Extent { source, base_offset: 0, end_offset: 1, max_timestamp: Timestamp(0) }; 20];
    let patient = Compaction { tombstone_life: Duration::MAX, ..RULES };
    let waits =
        |rules, merged, unmerged| leaves_unmerged(&rules, &extents[..merged], &extents[..unmerged], Timestamp(100_000));
    assert!(waits(patient, 20, 20));
    assert!(!waits(patient, 20, 16) && !waits(patient, 19, 20) && !waits(RULES, 20, 20));
    assert!(!waits(Compaction { max_lag: Duration::from_secs(400), ..patient }, 20, 20));
}
