//! The fixed fields that open a batch.

use crc_fast::{CrcAlgorithm, Digest};

use crate::pure::ids::{Offset, ProducerId, Sequenced, Timestamp};

/// Where each field starts. All are big-endian.
pub(super) mod at {
    pub const BASE_OFFSET: usize = 0;
    pub const LENGTH: usize = 8;
    pub const LEADER_EPOCH: usize = 12;
    pub const MAGIC: usize = 16;
    pub const CRC: usize = 17;
    pub const ATTRIBUTES: usize = 21;
    pub const LAST_OFFSET_DELTA: usize = 23;
    pub const BASE_TIMESTAMP: usize = 27;
    pub const MAX_TIMESTAMP: usize = 35;
    pub const PRODUCER_ID: usize = 43;
    pub const PRODUCER_EPOCH: usize = 51;
    pub const BASE_SEQUENCE: usize = 53;
    pub const RECORD_COUNT: usize = 57;
}

pub(super) const HEADER_BYTES: usize = 61;
/// The size of the base offset and length fields. A batch's length field does not count these bytes.
pub(super) const PREFIX_BYTES: usize = 12;
pub(super) const MAGIC: i8 = 2;
pub(super) const NO_TIMESTAMP: Timestamp = Timestamp(-1);

const CODEC_BITS: i16 = 0x07;
pub(super) const LOG_APPEND_TIME: i16 = 0x08;
pub(super) const TRANSACTIONAL: i16 = 0x10;
pub(super) const CONTROL: i16 = 0x20;
pub(super) const DELETE_HORIZON: i16 = 0x40;

/// How a batch's records are compressed. The numbers are Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

impl Codec {
    /// If there is no such codec, the error holds the number.
    pub fn numbered(number: i16) -> Result<Codec, i16> {
        match number {
            0 => Ok(Codec::None),
            1 => Ok(Codec::Gzip),
            2 => Ok(Codec::Snappy),
            3 => Ok(Codec::Lz4),
            4 => Ok(Codec::Zstd),
            unknown => Err(unknown),
        }
    }
}

/// Whose clock a topic's timestamps come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimestampType {
    /// The producer's.
    CreateTime,
    /// The broker's.
    LogAppendTime,
}

/// Whether validating `records` would mean decompressing them. False if they are too short to tell.
pub fn is_compressed(records: &[u8]) -> bool {
    Header::split(records).is_some_and(|(header, _)| header.attributes() & CODEC_BITS != 0)
}

/// Who wrote `records`, if they claim to be part of a transaction.
pub fn transactional_producer(records: &[u8]) -> Option<ProducerId> {
    let (header, _) = Header::split(records).filter(|(header, _)| header.has(TRANSACTIONAL))?;
    Some(header.sequenced()?.producer)
}

/// The producer and the sequence that `records` claim to have.
pub fn sequenced(records: &[u8]) -> Option<Sequenced> {
    Header::split(records)?.0.sequenced()
}

/// The length field of the batch that `bytes` begin with, if they reach that far.
pub(super) fn claimed_length(bytes: &[u8]) -> Option<i32> {
    bytes.get(at::LENGTH..)?.first_chunk().copied().map(i32::from_be_bytes)
}

/// A copy of a batch's header, whose fields may hold anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Header(pub [u8; HEADER_BYTES]);

impl Header {
    /// Splits a batch into its header and its records.
    pub fn split(batch: &[u8]) -> Option<(Header, &[u8])> {
        batch.split_first_chunk().map(|(header, body)| (Header(*header), body))
    }

    pub fn base_offset(&self) -> Offset {
        i64::from_be_bytes(self.field(at::BASE_OFFSET))
    }

    pub fn leader_epoch(&self) -> i32 {
        i32::from_be_bytes(self.field(at::LEADER_EPOCH))
    }

    pub fn magic(&self) -> i8 {
        i8::from_be_bytes(self.field(at::MAGIC))
    }

    /// The codec. If the number in the header is no known codec, the error holds that number.
    pub fn codec(&self) -> Result<Codec, i16> {
        Codec::numbered(self.attributes() & CODEC_BITS)
    }

    pub fn has(&self, flag: i16) -> bool {
        self.attributes() & flag != 0
    }

    pub fn last_offset_delta(&self) -> i32 {
        i32::from_be_bytes(self.field(at::LAST_OFFSET_DELTA))
    }

    pub fn base_timestamp(&self) -> Timestamp {
        Timestamp(i64::from_be_bytes(self.field(at::BASE_TIMESTAMP)))
    }

    pub fn max_timestamp(&self) -> Timestamp {
        Timestamp(i64::from_be_bytes(self.field(at::MAX_TIMESTAMP)))
    }

    /// The broker's stamp, which stands in for the timestamp of every record.
    pub fn log_append_time(&self) -> Option<Timestamp> {
        self.has(LOG_APPEND_TIME).then(|| self.max_timestamp())
    }

    pub fn sequenced(&self) -> Option<Sequenced> {
        let producer = i64::from_be_bytes(self.field(at::PRODUCER_ID));
        (producer >= 0).then(|| Sequenced {
            producer,
            epoch: i16::from_be_bytes(self.field(at::PRODUCER_EPOCH)),
            first_sequence: i32::from_be_bytes(self.field(at::BASE_SEQUENCE)),
        })
    }

    pub fn record_count(&self) -> i32 {
        i32::from_be_bytes(self.field(at::RECORD_COUNT))
    }

    pub fn matches_crc(&self, body: &[u8]) -> bool {
        self.field(at::CRC) == self.crc(body)
    }

    /// Changes the two fields that are the broker's to decide. The CRC is stale until [`Header::seal`].
    pub fn with_max_timestamp(mut self, kind: TimestampType, time: Timestamp) -> Header {
        let attributes = match kind {
            TimestampType::CreateTime => self.attributes() & !LOG_APPEND_TIME,
            TimestampType::LogAppendTime => self.attributes() | LOG_APPEND_TIME,
        };
        put(&mut self.0, at::ATTRIBUTES, attributes.to_be_bytes());
        put(&mut self.0, at::MAX_TIMESTAMP, time.0.to_be_bytes());
        self
    }

    pub fn with_codec(mut self, codec: Codec) -> Header {
        let attributes = self.attributes() & !CODEC_BITS | codec as i16;
        put(&mut self.0, at::ATTRIBUTES, attributes.to_be_bytes());
        self
    }

    /// The header of this batch once it has no records. There is then nothing to decompress.
    pub fn emptied(self) -> Header {
        let mut header = self.refilled(0, None, NO_TIMESTAMP).with_codec(Codec::None);
        put(&mut header.0, at::BASE_TIMESTAMP, NO_TIMESTAMP.0.to_be_bytes());
        header
    }

    /// The header of this batch once it has fewer records.
    pub fn refilled(mut self, count: usize, delete_horizon: Option<Timestamp>, max_timestamp: Timestamp) -> Header {
        let attributes = self.attributes() & !DELETE_HORIZON | delete_horizon.map_or(0, |_| DELETE_HORIZON);
        let base_timestamp = delete_horizon.unwrap_or(self.base_timestamp());
        put(&mut self.0, at::ATTRIBUTES, attributes.to_be_bytes());
        put(&mut self.0, at::BASE_TIMESTAMP, base_timestamp.0.to_be_bytes());
        put(&mut self.0, at::MAX_TIMESTAMP, max_timestamp.0.to_be_bytes());
        put(&mut self.0, at::RECORD_COUNT, (count as i32).to_be_bytes());
        self
    }

    /// This header with the length and CRC that fit `body`. `None` if `body` is too long for the length field.
    pub fn around(mut self, body: &[u8]) -> Option<Header> {
        put(&mut self.0, at::LENGTH, i32::try_from(HEADER_BYTES - PREFIX_BYTES + body.len()).ok()?.to_be_bytes());
        self.seal(body);
        Some(self)
    }

    pub fn seal(&mut self, body: &[u8]) {
        let crc = self.crc(body);
        put(&mut self.0, at::CRC, crc);
    }

    fn crc(&self, body: &[u8]) -> [u8; 4] {
        let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
        digest.update(&self.0[at::ATTRIBUTES..]);
        digest.update(body);
        (digest.finalize() as u32).to_be_bytes()
    }

    fn attributes(&self) -> i16 {
        i16::from_be_bytes(self.field(at::ATTRIBUTES))
    }

    fn field<const N: usize>(&self, start: usize) -> [u8; N] {
        let mut field = [0; N];
        field.copy_from_slice(&self.0[start..start + N]);
        field
    }
}

/// Overwrites a field of a batch that is known to have a whole header.
pub(super) fn put<const N: usize>(batch: &mut [u8], start: usize, field: [u8; N]) {
    batch[start..start + N].copy_from_slice(&field);
}
