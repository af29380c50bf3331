//! Builds batches for tests, as a producer would.

use std::io::Write;

use bytes::{BufMut, Bytes};

use super::build::put_bytes;
use super::header::{HEADER_BYTES, Header, MAGIC, PREFIX_BYTES};
use super::{Codec, ValidBatch, validate};
use crate::pure::ids::{Sequenced, Timestamp};
use crate::pure::varint::put_zigzag;

pub use super::LENIENT;

/// When records are made, unless a test says otherwise.
pub const NOW: Timestamp = Timestamp(1_700_000_000_000);

/// An uncompressed batch of keyless records, made at [`NOW`].
pub fn valid_batch(values: &[&[u8]], sequenced: Option<Sequenced>) -> ValidBatch {
    Batch { sequenced, ..Batch::of(values) }.valid()
}

/// The bytes that a batch is stored as.
pub fn stored(batch: &ValidBatch) -> Vec<u8> {
    batch.pieces().flatten().copied().collect()
}

#[derive(Clone, Debug)]
pub struct Record {
    pub timestamp: Timestamp,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(&'static str, Option<&'static [u8]>)>,
}

impl Record {
    pub fn new(value: &[u8]) -> Record {
        Record { timestamp: NOW, key: None, value: Some(value.to_vec()), headers: Vec::new() }
    }

    fn encode(&self, offset_delta: i64, base: Timestamp) -> Vec<u8> {
        let mut fields = vec![0];
        put_zigzag(&mut fields, self.timestamp.0.wrapping_sub(base.0));
        put_zigzag(&mut fields, offset_delta);
        put_bytes(&mut fields, self.key.as_deref());
        put_bytes(&mut fields, self.value.as_deref());
        put_zigzag(&mut fields, self.headers.len() as i64);
        for (key, value) in &self.headers {
            put_bytes(&mut fields, Some(key.as_bytes()));
            put_bytes(&mut fields, *value);
        }
        let mut record = Vec::new();
        put_bytes(&mut record, Some(&fields));
        record
    }
}

#[derive(Clone, Debug)]
pub struct Batch {
    pub records: Vec<Record>,
    pub codec: Codec,
    pub sequenced: Option<Sequenced>,
    pub is_transactional: bool,
}

impl Batch {
    pub fn new(records: impl IntoIterator<Item = Record>) -> Batch {
        Batch { records: records.into_iter().collect(), codec: Codec::None, sequenced: None, is_transactional: false }
    }

    pub fn of(values: &[&[u8]]) -> Batch {
        Batch::new(values.iter().map(|value| Record::new(value)))
    }

    /// One record for each timestamp.
    pub fn at(timestamps: &[i64]) -> Batch {
        Batch::new(timestamps.iter().map(|&time| Record { timestamp: Timestamp(time), ..Record::new(b"value") }))
    }

    pub fn valid(&self) -> ValidBatch {
        let mut allowance = usize::MAX;
        validate(self.encode(), &LENIENT, NOW, &mut allowance).expect("a built batch is valid")
    }

    /// The batch as it stands in a Produce request.
    pub fn encode(&self) -> Bytes {
        self.around(&compress(self.codec, &self.plain_records()))
    }

    pub(super) fn plain_records(&self) -> Vec<u8> {
        let records = self.records.iter().zip(0..).map(|(record, delta)| record.encode(delta, self.base_timestamp()));
        records.collect::<Vec<_>>().concat()
    }

    /// This batch's header followed by `body`, with a correct length and CRC even if `body` is not valid records.
    pub(super) fn around(&self, body: &[u8]) -> Bytes {
        let count = self.records.len() as i32;
        let sequenced = self.sequenced.unwrap_or(Sequenced { producer: -1, epoch: -1, first_sequence: -1 });
        let mut batch = Vec::new();
        batch.put_i64(0);
        batch.put_i32((HEADER_BYTES - PREFIX_BYTES + body.len()) as i32);
        batch.put_i32(0);
        batch.put_i8(MAGIC);
        batch.put_u32(0);
        batch.put_i16(self.codec as i16 | i16::from(self.is_transactional) << 4);
        batch.put_i32(count - 1);
        batch.put_i64(self.base_timestamp().0);
        batch.put_i64(self.records.iter().map(|record| record.timestamp.0).max().unwrap_or(-1));
        batch.put_i64(sequenced.producer);
        batch.put_i16(sequenced.epoch);
        batch.put_i32(sequenced.first_sequence);
        batch.put_i32(count);
        batch.put_slice(body);
        sealed(batch)
    }

    fn base_timestamp(&self) -> Timestamp {
        self.records.first().map_or(NOW, |record| record.timestamp)
    }
}

/// Recomputes a batch's CRC.
pub(super) fn sealed(mut batch: Vec<u8>) -> Bytes {
    if let Some((mut header, body)) = Header::split(&batch) {
        header.seal(body);
        batch[..HEADER_BYTES].copy_from_slice(&header.0);
    }
    batch.into()
}

pub(super) fn compress(codec: Codec, plain: &[u8]) -> Vec<u8> {
    match codec {
        Codec::None => plain.to_vec(),
        Codec::Gzip => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(plain).unwrap();
            encoder.finish().unwrap()
        }
        Codec::Snappy => snap::raw::Encoder::new().compress_vec(plain).unwrap(),
        Codec::Lz4 => lz4_frame(lz4_flex::frame::FrameInfo::new(), plain),
        Codec::Zstd => zstd::encode_all(plain, 1).unwrap(),
    }
}

pub(super) fn lz4_frame(info: lz4_flex::frame::FrameInfo, plain: &[u8]) -> Vec<u8> {
    let mut encoder = lz4_flex::frame::FrameEncoder::with_frame_info(info, Vec::new());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

/// The batch with more bits set in its attributes.
pub fn flagged(batch: &[u8], flags: u8) -> Bytes {
    let mut batch = batch.to_vec();
    batch[super::header::at::ATTRIBUTES + 1] |= flags;
    sealed(batch)
}

pub fn decompressed(codec: Codec, body: &[u8]) -> Vec<u8> {
    super::decompressed(codec, body, usize::MAX).unwrap()
}
