use lz4_flex::frame::{BlockMode, BlockSize, FrameInfo};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{CODECS, COMPRESSING, judge};
use crate::pure::ids::Timestamp;
use crate::pure::record::snappy::XERIAL_MAGIC;
use crate::pure::record::testing::{Batch, LENIENT, NOW, Record, compress, lz4_frame, sealed, stored};
use crate::pure::record::{Codec, Invalid, assign_offsets, first_at_or_after, validate, verify};

fn xerial(plain: &[u8], block_bytes: usize) -> Vec<u8> {
    let mut stream = [XERIAL_MAGIC, &[0, 0, 0, 1, 0, 0, 0, 1]].concat();
    for block in plain.chunks(block_bytes).map(|chunk| compress(Codec::Snappy, chunk)) {
        stream.extend((block.len() as u32).to_be_bytes());
        stream.extend(block);
    }
    stream
}

/// `plain` in every codec, and in xerial's framing.
fn streams(plain: &[u8]) -> impl Iterator<Item = (Codec, Vec<u8>)> {
    let framed = (Codec::Snappy, xerial(plain, 32 << 10));
    COMPRESSING.into_iter().map(|codec| (codec, compress(codec, plain))).chain([framed])
}

#[test]
fn stream_shapes() {
    let batch = Batch::of(&[&[1; 100_000], b"two"]);
    let plain = batch.plain_records();
    let (front, back) = plain.split_at(1000);
    let joined = |codec| [compress(codec, front), compress(codec, back)].concat();
    let lz4 = |info: FrameInfo| lz4_frame(info, &plain);
    let checked = FrameInfo::new().block_checksums(true).content_checksum(true).content_size(Some(plain.len() as u64));
    let flipped = |mut stream: Vec<u8>, from_end: usize| {
        *stream.iter_mut().nth_back(from_end).unwrap() ^= 1;
        stream
    };
    let mut wrong_descriptor_checksum = lz4(FrameInfo::new());
    wrong_descriptor_checksum[6] ^= 1;
    let cases = [
        ("xerial, tiny blocks", Codec::Snappy, xerial(&plain, 7), true),
        ("xerial, concatenated", Codec::Snappy, [xerial(front, 512), xerial(back, 512)].concat(), true),
        ("snappy claiming 4 GiB", Codec::Snappy, vec![0xff, 0xff, 0xff, 0xff, 0x0f, 0, 0], false),
        ("two gzip members", Codec::Gzip, joined(Codec::Gzip), true),
        ("gzip, wrong checksum", Codec::Gzip, flipped(compress(Codec::Gzip, &plain), 5), false),
        ("two zstd frames", Codec::Zstd, joined(Codec::Zstd), true),
        ("zstd, 2 GiB window", Codec::Zstd, vec![0x28, 0xb5, 0x2f, 0xfd, 0, 21 << 3, 0x09, 0, 0, 0], false),
        ("lz4, small blocks", Codec::Lz4, lz4(FrameInfo::new().block_size(BlockSize::Max64KB)), true),
        ("lz4, large blocks", Codec::Lz4, lz4(FrameInfo::new().block_size(BlockSize::Max4MB)), true),
        ("lz4, every option", Codec::Lz4, lz4(checked.clone()), true),
        ("lz4, wrong block checksum", Codec::Lz4, flipped(lz4(checked), 8), false),
        ("lz4, wrong descriptor checksum", Codec::Lz4, wrong_descriptor_checksum, false),
        ("lz4, linked blocks", Codec::Lz4, lz4(FrameInfo::new().block_mode(BlockMode::Linked)), false),
    ];
    for (name, codec, stream, is_readable) in cases {
        let refusal = judge(Batch { codec, ..batch.clone() }.around(&stream), &LENIENT).err();
        assert_eq!(refusal, (!is_readable).then_some(Invalid::Undecodable), "{name}");
    }
}

#[test]
fn a_cut_stream_is_refused_and_spoils_no_later_one() {
    let batch = Batch::of(&[&[1; 300], b"two"]);
    for (codec, stream) in streams(&batch.plain_records()) {
        let batch = Batch { codec, ..batch.clone() };
        for cut in 0..stream.len() {
            assert!(judge(batch.around(&stream[..cut]), &LENIENT).is_err(), "{codec:?} cut at {cut}");
            assert!(judge(batch.around(&stream), &LENIENT).is_ok(), "{codec:?} after a cut at {cut}");
        }
    }
}

#[test]
fn the_allowance_pays_for_exactly_what_is_decompressed() {
    let batch = Batch::of(&[&[0; 150_000]]);
    let plain = batch.plain_records();
    assert!(validate(batch.encode(), &LENIENT, NOW, &mut 0).is_ok());
    for (codec, stream) in streams(&plain) {
        let sent = Batch { codec, ..batch.clone() }.around(&stream);
        for spare in [0, 5] {
            let mut allowance = plain.len() + spare;
            assert!(validate(sent.clone(), &LENIENT, NOW, &mut allowance).is_ok(), "{codec:?}");
            assert_eq!(allowance, spare, "{codec:?}");
        }
        assert_eq!(validate(sent, &LENIENT, NOW, &mut (plain.len() - 1)).err(), Some(Invalid::AllowanceSpent));

        let miscounted = Batch { codec, ..Batch::at(&[0, 0]) }.around(&stream);
        let mut allowance = plain.len() + 5;
        assert!(validate(miscounted, &LENIENT, NOW, &mut allowance).is_err());
        assert_eq!(allowance, 5, "{codec:?}");
    }
}

#[test]
fn bombs_stop_at_the_allowance() {
    let batch = Batch::of(&[&vec![0; 12 << 20]]);
    let mut random = StdRng::seed_from_u64(1);
    for (codec, mut stream) in streams(&batch.plain_records()) {
        // A reader that went on to the end would find this, and report it instead.
        stream.pop();
        let bomb = Batch { codec, ..Batch::at(&[0]) }.around(&stream);
        for _ in 0..8 {
            let mut allowance = random.random_range(0..1 << 20);
            let refusal = validate(bomb.clone(), &LENIENT, NOW, &mut allowance).err();
            assert_eq!(refusal, Some(Invalid::AllowanceSpent), "{codec:?}");
        }
    }
}

#[test]
fn mutated_batches_never_panic_and_accepted_ones_can_be_served() {
    let mut random = StdRng::seed_from_u64(2);
    let rich = Record { key: Some(b"key".to_vec()), headers: vec![("h", Some(b"v"))], ..Record::new(&[9; 40]) };
    let batch = Batch::new([rich.clone(), Record::new(b""), rich]);
    let seeds = CODECS.map(|codec| Batch { codec, ..batch.clone() }.encode());
    let framed = Batch { codec: Codec::Snappy, ..batch.clone() }.around(&xerial(&batch.plain_records(), 50));
    let mut accepted = 0;
    for seed in seeds.iter().chain([&framed]).cycle().take(30_000) {
        let mut mutant = seed.to_vec();
        for _ in 0..random.random_range(1..4) {
            let byte = [0, 0x7f, 0x80, 0xff, random.random()][random.random_range(0..5)];
            let start = random.random_range(0..mutant.len());
            mutant.iter_mut().skip(start).take(random.random_range(1..5)).for_each(|old| *old = byte);
        }
        let mutant = sealed(mutant);
        let _ =
            (verify(&mutant), first_at_or_after(&mutant, NOW, 1), assign_offsets(&mut mutant.to_vec(), i64::MAX - 3));

        let Ok(valid) = judge(mutant, &LENIENT) else { continue };
        let mut run = stored(&valid);
        assert_eq!(assign_offsets(&mut run, 10).unwrap()[0].next_offset, 10 + i64::from(valid.record_count()));
        assert_eq!(verify(&run), Ok(()));
        assert_eq!(first_at_or_after(&run, Timestamp(i64::MIN), 0).unwrap().map(|found| found.offset), Some(10));
        accepted += 1;
    }
    assert!((300..15_000).contains(&accepted), "{accepted} mutants were accepted");
}
