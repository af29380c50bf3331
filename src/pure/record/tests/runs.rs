use kafka_protocol::records::RecordBatchDecoder;

use super::{CODECS, judge};
use crate::pure::ids::Timestamp;
use crate::pure::record::testing::{Batch, LENIENT, NOW, stored, valid_batch};
use crate::pure::record::{BatchEnd, Rules, Stamped, TimestampType, assign_offsets, first_at_or_after, verify};

#[test]
fn assigned_offsets_are_what_another_decoder_reads() {
    let (first, second) = (valid_batch(&[b"a", b"b"], None), valid_batch(&[b"c"], None));
    let mut run = [stored(&first), stored(&second)].concat();
    let ends =
        [BatchEnd { byte: first.len() as u32, next_offset: 42 }, BatchEnd { byte: run.len() as u32, next_offset: 43 }];
    assert_eq!(assign_offsets(&mut run, 40).unwrap(), ends);

    let batches = RecordBatchDecoder::decode_all(&mut bytes::Bytes::from(run)).unwrap();
    let records = batches.into_iter().flat_map(|batch| batch.records);
    let read: Vec<_> = records.map(|it| (it.offset, it.partition_leader_epoch, it.value.unwrap()[0])).collect();
    assert_eq!(read, [(40, -1, b'a'), (41, -1, b'b'), (42, -1, b'c')]);
}

#[test]
fn damage_is_found() {
    let batch = stored(&valid_batch(&[b"value"], None));
    let run = batch.repeat(2);
    assert_eq!((verify(&[]), verify(&run)), (Ok(()), Ok(())));
    for cut in batch.len() + 1..run.len() {
        assert_eq!(verify(&run[..cut]).unwrap_err().byte, batch.len());
        assert!(assign_offsets(&mut run[..cut].to_vec(), 0).is_err());
    }
    // Every byte but those of the base offset and the leader epoch, which are overwritten.
    for byte in (8..12).chain(16..batch.len()) {
        let mut run = run.clone();
        run[batch.len() + byte] ^= 1;
        assert_eq!(verify(&run).unwrap_err().byte, batch.len(), "byte {byte}");
    }
}

#[test]
fn records_are_found_by_time() {
    let stamping = Rules { timestamp_type: TimestampType::LogAppendTime, ..LENIENT };
    let cases = [
        // (time, from) finds (offset, timestamp)
        ((0, 0), Some((100, 10))),
        ((11, 0), Some((101, 30))),
        ((30, 101), Some((101, 30))),
        ((11, 102), Some((102, 20))),
        ((21, 102), Some((104, 40))),
        ((41, 0), Some((105, NOW.0))),
        ((NOW.0, 106), Some((106, NOW.0))),
        ((NOW.0 + 1, 0), None),
        ((0, 107), None),
    ];
    for codec in CODECS {
        let batch = |times, rules| stored(&judge(Batch { codec, ..Batch::at(times) }.encode(), rules).unwrap());
        let mut run = [batch(&[10, 30, 20], &LENIENT), batch(&[5, 40], &LENIENT), batch(&[1, 2], &stamping)].concat();
        assign_offsets(&mut run, 100).unwrap();
        for ((time, from), expected) in cases {
            let expected = expected.map(|(offset, time)| Stamped { offset, timestamp: Timestamp(time) });
            assert_eq!(first_at_or_after(&run, Timestamp(time), from), Ok(expected), "{codec:?} {time} {from}");
        }
    }
}
