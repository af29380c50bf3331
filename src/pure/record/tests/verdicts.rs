use std::time::Duration;

use bytes::Bytes;

use super::{CODECS, judge, with_field};
use crate::pure::ids::{Sequenced, Timestamp};
use crate::pure::record::header::{CONTROL, HEADER_BYTES, LOG_APPEND_TIME, at};
use crate::pure::record::testing::{Batch, LENIENT, NOW, Record, compress, stored};
use crate::pure::record::{Codec, Invalid, Rules, TimestampType, is_compressed, verify};

const STRICT: Rules = Rules { max_past: Duration::from_millis(100), max_future: Duration::from_millis(10), ..LENIENT };
const COMPACTED: Rules = Rules { requires_keys: true, ..STRICT };
const STAMPING: Rules = Rules { timestamp_type: TimestampType::LogAppendTime, ..STRICT };

/// `expected` is "accepted", or a part of the refusal's debug form.
#[track_caller]
fn check(records: impl Into<Bytes>, rules: Rules, expected: &str) {
    let verdict = judge(records, &rules).map_or_else(|invalid| format!("{invalid:?}"), |_| "accepted".to_owned());
    assert!(verdict.contains(expected), "expected {expected}, got {verdict}");
}

fn pair() -> Bytes {
    Batch::of(&[b"one", b"two"]).encode()
}

#[test]
fn framing() {
    let good = pair();
    check(Bytes::new(), LENIENT, r#"Batch("it is missing"#);
    for cut in 1..good.len() {
        check(good.slice(..cut), LENIENT, r#"Batch("it is missing"#);
    }
    check([&good[..], &good].concat(), LENIENT, r#"Batch("a request may hold only one"#);
    check([&good[..], &[0; 12]].concat(), LENIENT, r#"Corrupt("its length"#);
    check(with_field(&good[..40], at::LENGTH, &28i32.to_be_bytes()), LENIENT, r#"Corrupt("it is shorter"#);
    check([&good[..good.len() - 1], &[1]].concat(), LENIENT, r#"Corrupt("its CRC"#);
    check(good.clone(), Rules { max_batch_bytes: good.len(), ..LENIENT }, "accepted");
    check(good.clone(), Rules { max_batch_bytes: good.len() - 1, ..LENIENT }, "TooLarge");
}

#[test]
fn a_fragment_after_the_batch_is_not_stored() {
    let good = pair();
    assert_eq!(stored(&judge([&good[..], &good[..30]].concat(), &LENIENT).unwrap()), good);
}

#[test]
fn header_fields() {
    let cases: &[(usize, &[u8], &str)] = &[
        (at::BASE_OFFSET, &1i64.to_be_bytes(), r#"Batch("its base offset"#),
        (at::LENGTH, &13i32.to_be_bytes(), r#"Corrupt("its length"#),
        (at::LENGTH, &i32::MIN.to_be_bytes(), r#"Corrupt("its length"#),
        (at::LENGTH, &i32::MAX.to_be_bytes(), r#"Batch("it is missing"#),
        (at::LEADER_EPOCH, &7i32.to_be_bytes(), "accepted"),
        (at::MAGIC, &[1], r#"Batch("only record format 2"#),
        (at::MAGIC, &[3], r#"Corrupt("its magic"#),
        (at::MAGIC, &[0xff], r#"Corrupt("its magic"#),
        (at::ATTRIBUTES, &5i16.to_be_bytes(), "UnknownCodec(5)"),
        (at::ATTRIBUTES, &CONTROL.to_be_bytes(), r#"Batch("only the broker"#),
        (at::LAST_OFFSET_DELTA, &2i32.to_be_bytes(), r#"Batch("its record count disagrees"#),
        (at::LAST_OFFSET_DELTA, &i32::MAX.to_be_bytes(), r#"Batch("its record count disagrees"#),
        (at::RECORD_COUNT, &0i32.to_be_bytes(), r#"Batch("its record count must"#),
        (at::RECORD_COUNT, &i32::MIN.to_be_bytes(), r#"Batch("its record count must"#),
        (at::PRODUCER_ID, &0i64.to_be_bytes(), r#"Batch("it has a producer id"#),
        (at::PRODUCER_ID, &(-2i64).to_be_bytes(), "accepted"),
    ];
    for (start, field, expected) in cases {
        check(with_field(&pair(), *start, field), LENIENT, expected);
    }
}

#[test]
fn record_fields_in_every_codec() {
    // Length, attributes, timestamp delta, offset delta, key, value, header count. Numbers are zigzag: 1 is -1, 2 is 1.
    let cases: &[(usize, &[u8], &str)] = &[
        (1, &[12, 0, 0, 0, 1, 1, 0], "accepted"),
        (2, &[12, 0, 0, 0, 1, 1, 0], r#"Record { index: 1, reason: "the batch ends"#),
        (1, &[12, 0, 0, 0, 1, 1, 0, 0], r#"Batch("bytes follow"#),
        (1, &[12, 0, 0, 0, 1, 1, 0, 12, 0, 0, 2, 1, 1, 0], r#"Batch("bytes follow"#),
        (2, &[12, 0, 0, 0, 1, 1, 0, 12, 0, 0, 0, 1, 1, 0], r#"Record { index: 1, reason: "offset deltas"#),
        (1, &[1, 0, 0, 0, 1, 1, 0], "its length is negative"),
        (1, &[10, 0, 0, 0, 1, 1, 0], "run past its length"),
        (1, &[14, 0, 0, 0, 1, 1, 0, 0], "end before its length"),
        (1, &[12, 0, 0, 0, 1, 100, 0], "run past its length"),
        (1, &[12, 0, 0, 0, 1, 1, 1], "header count is negative"),
        (1, &[16, 0, 0, 0, 1, 1, 2, 1, 1], "a header has no key"),
        (1, &[16, 0, 0, 0, 1, 1, 2, 0, 1], "accepted"),
        (1, &[20, 0, 0, 0, 1, 1, 0xfe, 0xff, 0xff, 0xff, 0x0f], "run past its length"),
        (1, &[0x8c, 0x80, 0x80, 0x80, 0x80, 0, 0, 0, 0, 1, 1, 0], "too many bytes"),
    ];
    for codec in CODECS {
        for (count, body, expected) in cases {
            check(Batch { codec, ..Batch::at(&vec![0; *count]) }.around(&compress(codec, body)), LENIENT, expected);
        }
    }
}

#[test]
fn the_record_size_limit_applies_only_when_compressed() {
    // Six bytes of each record are not its value.
    let rules = Rules { max_decompressed_record_bytes: 16, ..LENIENT };
    let batch = |codec, value: &[u8]| Batch { codec, ..Batch::of(&[b"", value]) }.encode();
    check(batch(Codec::Lz4, &[0; 10]), rules, "accepted");
    check(batch(Codec::Lz4, &[0; 11]), rules, r#"Record { index: 1, reason: "it is larger"#);
    check(batch(Codec::None, &[0; 11]), rules, "accepted");
}

#[test]
fn keys_and_timestamps() {
    let now = NOW.0;
    let keyed = |time| Record { key: Some(Vec::new()), timestamp: Timestamp(time), ..Record::new(b"") };
    let cases = [
        (Batch::at(&[now - 100, now + 10, -1]), STRICT, "accepted"),
        (Batch::at(&[now, now - 101]), STRICT, "Timestamp { index: 1"),
        (Batch::at(&[now + 11, now + 12]), STRICT, "Timestamp { index: 0"),
        (Batch::at(&[0, i64::MAX, i64::MIN]), LENIENT, "Timestamp { index: 2"),
        (Batch::at(&[0, i64::MAX]), STAMPING, "accepted"),
        (Batch::new([keyed(now)]), COMPACTED, "accepted"),
        (Batch::new([keyed(now), Record::new(b"")]), COMPACTED, "MissingKey { index: 1"),
        (Batch::new([Record::new(b""), keyed(0)]), COMPACTED, "Timestamp { index: 1"),
        (Batch::at(&[0]), COMPACTED, "MissingKey { index: 0"),
    ];
    for (batch, rules, expected) in cases {
        check(batch.encode(), rules, expected);
    }
}

#[test]
fn a_producers_stamp_is_never_stored() {
    let stamped = with_field(&pair(), at::ATTRIBUTES, &LOG_APPEND_TIME.to_be_bytes());
    assert_eq!(stored(&judge(stamped.clone(), &STRICT).unwrap()), pair());
    let refusal = judge(stamped, &STAMPING).unwrap_err();
    assert!(matches!(refusal, Invalid::StampedByProducer { index: 0, .. }), "{refusal:?}");
    assert_eq!(refusal.culprits().unwrap().len(), 2);
}

#[test]
fn every_record_with_a_bad_key_or_time_is_named_up_to_a_limit() {
    let keyed = |time| Record { key: Some(Vec::new()), timestamp: Timestamp(time), ..Record::new(b"") };
    let batch = Batch::new([Record::new(b""), keyed(NOW.0), keyed(0), Record::new(b""), keyed(1)]);
    let refusal = judge(batch.encode(), &COMPACTED).unwrap_err();
    let named = refusal.culprits().unwrap().iter().map(|it| (it.index, it.reason.map(|why| why.contains("no key"))));
    assert_eq!(Vec::from_iter(named), [(0, Some(true)), (2, None), (3, Some(true)), (4, Some(false))]);

    let most = crate::pure::limits::NAMED_RECORDS;
    let refusal = judge(Batch::at(&vec![NOW.0; most + 1]).encode(), &COMPACTED).unwrap_err();
    assert_eq!(refusal.culprits().unwrap().len(), most);
}

#[test]
fn a_good_batch_is_described_and_not_copied() {
    let sequenced = Some(Sequenced { producer: 7, epoch: 1, first_sequence: i32::MAX });
    let headers = vec![("same", Some(&b"1"[..])), ("same", None)];
    let records = [Record { headers, value: None, ..Record::new(b"") }, Record::new(&[7; 200_000])];
    for codec in CODECS {
        let sent = Batch { codec, sequenced, is_transactional: true, ..Batch::new(records.clone()) }.encode();
        let batch = judge(sent.clone(), &STRICT).unwrap();
        assert_eq!(batch.pieces().map(|piece| piece.as_ptr()).collect::<Vec<_>>(), [sent.as_ptr()]);
        assert_eq!((batch.len(), batch.record_count(), batch.codec()), (sent.len(), 2, codec));
        assert_eq!((batch.sequenced(), batch.is_transactional()), (sequenced, true));
        assert_eq!((batch.max_timestamp(), batch.log_append_time()), (NOW, None));
        assert_eq!(is_compressed(&sent), codec != Codec::None);
        assert!(!is_compressed(&sent[..20]));
    }
}

#[test]
fn an_unset_max_timestamp_is_filled_in() {
    let right = Batch::at(&[5, 9, 7]).encode();
    let batch = judge(with_field(&right, at::MAX_TIMESTAMP, &(-1i64).to_be_bytes()), &LENIENT).unwrap();
    assert_eq!((batch.max_timestamp(), stored(&batch)), (Timestamp(9), right.to_vec()));
}

#[test]
fn stamping_rewrites_only_the_header() {
    let sent = Batch::at(&[5, 9]).encode();
    let batch = judge(sent.clone(), &STAMPING).unwrap();
    assert_eq!((batch.max_timestamp(), batch.log_append_time(), batch.len()), (NOW, Some(NOW), sent.len()));
    assert_eq!(batch.pieces().last().unwrap().as_ptr(), sent[HEADER_BYTES..].as_ptr());
    assert_eq!(verify(&stored(&batch)), Ok(()));
}
