//! Fuzzes the validation of a producer's batch, and everything that later reads an accepted batch.

use super::header::{HEADER_BYTES, Header};
use super::testing::{Batch, LENIENT, NOW, Record, compress, stored};
use super::*;
use crate::pure::ids::{Offset, Sequenced, Timestamp};
use crate::pure::limits::MIB;
use crate::testing::fuzz::Target;

pub const BATCHES: Target = Target { name: "batches", run, examples };

const CODECS: [Codec; 5] = [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd];
const BASE: Offset = 100;

/// The input's first byte says whether the target fixes the batch's length and CRC, and whether it compresses the
/// records first. Without that help, almost every mutation would fail at the CRC or the codec, and test nothing else.
const AS_IS: u8 = 0;
const SEALED: u8 = 1;
const COMPRESSED_AND_SEALED: u8 = 2;

fn run(input: &[u8]) -> bool {
    let Some((&choices, batch)) = input.split_first() else { return false };
    let batch = helped(choices & 3, batch).unwrap_or_else(|| batch.to_vec());
    read_damaged(batch.clone());

    let timestamp_type = if choices & 4 == 0 { TimestampType::CreateTime } else { TimestampType::LogAppendTime };
    let rules = Rules { timestamp_type, requires_keys: choices & 8 != 0, ..LENIENT };
    let Ok(valid) = validate(batch.into(), &rules, NOW, &mut (8 * MIB)) else { return false };
    read_accepted(&valid, choices >> 4);
    true
}

fn helped(help: u8, batch: &[u8]) -> Option<Vec<u8>> {
    let (header, body) = Header::split(batch).filter(|_| help != AS_IS)?;
    let body = if help == SEALED { body.to_vec() } else { compress(header.codec().ok()?, body) };
    Some([&header.around(&body)?.0[..], &body].concat())
}

/// Runs the readers that must cope with damaged bytes. Those that decompress are left out, because they only see
/// batches that have passed their CRC, and so were once accepted.
fn read_damaged(mut run: Vec<u8>) {
    _ = (is_compressed(&run), transactional_producer(&run), read_offsets(&run, 0));
    if let Some(Ok(batch)) = batches(&run).next().filter(|_| !is_compressed(&run)) {
        _ = search(&batch);
    }
    let is_whole = batches(&run).all(|batch| batch.is_ok());
    assert!(is_whole || (verify(&run).is_err() && assign_offsets(&mut run, BASE).is_err()));
}

fn read_accepted(valid: &ValidBatch, pattern: u8) {
    let mut run = stored(valid);
    let end = BASE + Offset::from(valid.record_count());
    let ends = assign_offsets(&mut run, BASE).unwrap();
    assert_eq!(ends, [BatchEnd { byte: run.len() as u32, next_offset: end }]);
    assert_eq!(read_offsets(&run, BASE), Ok(ends));
    assert_eq!(search(&batches(&run).next().unwrap().unwrap()), Ok(()));
    let all = keys(&run);
    assert!(all.iter().map(|(offset, _)| *offset).eq(BASE..end));
    let latest = first_at_or_after(&run, valid.max_timestamp(), BASE).unwrap();
    assert!(latest.is_some() || valid.max_timestamp() < Timestamp(0));

    let keep = Vec::from_iter((0..all.len()).map(|place| pattern >> (place % 4) & 1 == 0));
    let mut sifted = Vec::new();
    batches(&run).next().unwrap().unwrap().write_sifted(&keep, Some(NOW), &mut sifted).unwrap();
    assert!(keys(&sifted).iter().eq(all.iter().zip(keep).filter_map(|(record, kept)| kept.then_some(record))));
}

/// Looks into each record as a search does, and then copies it out. The two must find the same key and value.
fn search(batch: &Stored<'_>) -> Result<(), Damaged> {
    const CLIP: usize = 100;
    batch.lend(|mut record| {
        let contents = record.contents()?;
        let lent = [contents.key, contents.value].map(|part| part.map(|it| it[..it.len().min(CLIP)].to_vec()));
        let is_cut = contents.is_cut;
        _ = contents.part(Part::Value);
        let shown = record.show(CLIP)?;
        assert!(is_cut || lent == [shown.key, shown.value].map(|part| part.map(|it| it.start.to_vec())));
        Ok(true)
    })
}

fn keys(run: &[u8]) -> Vec<(Offset, Option<KeyHash>)> {
    verify(run).unwrap();
    let mut keys = Vec::new();
    batches(run).next().unwrap().unwrap().each_key(0, |record| keys.push((record.offset, record.key))).unwrap();
    keys
}

fn examples() -> Vec<Vec<u8>> {
    let keyed =
        Record { key: Some(b"key".to_vec()), headers: vec![("a", Some(b"b")), ("c", None)], ..Record::new(&[7; 40]) };
    let records = [Record::new(b"value"), Record { value: None, timestamp: Timestamp(5), ..keyed.clone() }, keyed];
    let sequenced = Some(Sequenced { producer: 1, epoch: 2, first_sequence: 3 });
    let mut examples = Vec::new();
    for codec in CODECS {
        let batch = Batch { codec, sequenced, ..Batch::new(records.clone()) };
        let encoded = batch.encode();
        examples.extend([AS_IS, SEALED].map(|help| [&[help][..], &encoded].concat()));
        examples.push([&[COMPRESSED_AND_SEALED][..], &encoded[..HEADER_BYTES], &batch.plain_records()].concat());
    }
    // Java wraps Snappy blocks in a framing of its own.
    let batch = Batch { codec: Codec::Snappy, ..Batch::new(records) };
    let block = compress(Codec::Snappy, &batch.plain_records());
    let framed = [&b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01"[..], &(block.len() as u32).to_be_bytes(), &block].concat();
    examples.push([&[SEALED][..], &batch.around(&framed)].concat());
    examples
}
