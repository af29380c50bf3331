//! Logs whose last records an earlier release removed.

use super::*;

/// A log of one batch with three records, of which those not in `keep` are gone.
fn sifted(keep: [bool; 3], codec: Codec) -> Log {
    let mut log = Log::default();
    log.append(&[Batch { codec, ..Batch::new([b"a", b"b", b"c"].map(|key| keyed(key, Some(b"v"), 1))) }.encode()]);
    let mut run = Vec::new();
    record::batches(&log.runs[0]).next().unwrap().unwrap().write_sifted(&keep, None, &mut run).unwrap();
    Log { runs: vec![run], compacted: log.end, ..log }
}

#[test]
fn a_gap_at_the_end_gets_a_marker_until_a_record_follows() {
    for codec in CODECS {
        for (keep, expected) in [
            ([false, false, false], vec![(2, true)]),
            ([true, false, false], vec![(0, false), (2, true)]),
            ([false, true, false], vec![(1, false), (2, true)]),
            ([true, false, true], vec![(0, false), (2, false)]),
        ] {
            let mut log = sifted(keep, codec);
            let mut pass = Pass::new(RULES, 3..3, 9, Timestamp(100), 0);
            pass.look_back(&log.runs[0]).unwrap();
            assert_eq!(pass.ends_in_gap(), !keep[2]);

            let records = log.read();
            for now in [100, 200] {
                log.compact(RULES, 9, now);
                assert_eq!(Vec::from_iter(log.read().iter().map(|it| (it.offset, it.control))), expected);
            }
            let written = log.append(&[one(b"d", Some(b"v"), 200)]);
            log.compact(RULES, 9, 300);
            assert_eq!(log.read(), [records, written].concat());
        }
    }
}

#[test]
fn an_earlier_release_finds_only_a_real_time_due() {
    for revisit in [Revisit::At(Timestamp(7)), Revisit::AfterNextWrite, Revisit::Never, Revisit::Unchecked] {
        assert_eq!(Revisit::from_stored(revisit.stored()), revisit);
        assert_eq!(revisit.stored().is_some_and(|time| time <= 1 << 60), revisit.has_come(Timestamp(1 << 60)));
    }
}
