//! Validates a producer's batch. The checks run in Apache Kafka's order, so that a batch with several faults gets the
//! same error as it would from Kafka.

use std::time::Duration;

use bytes::Bytes;

use super::header::{self, CONTROL, Codec, Header, LOG_APPEND_TIME, MAGIC, NO_TIMESTAMP, PREFIX_BYTES, TimestampType};
use super::scan::{self, Record};
use super::{Culprit, Inspect, Invalid, ValidBatch};
use crate::pure::ids::Timestamp;
use crate::pure::limits::NAMED_RECORDS;

/// The length of the shortest message in the oldest format.
const SHORTEST_LENGTH: usize = 14;

/// What a topic asks of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    /// Applies to the batch as sent, after compression.
    pub max_batch_bytes: usize,
    /// Applies to each record of a compressed batch, after decompression.
    pub max_decompressed_record_bytes: usize,
    pub requires_keys: bool,
    pub timestamp_type: TimestampType,
    /// How far a producer's timestamp may lie behind the broker's clock.
    pub max_past: Duration,
    /// How far a producer's timestamp may lie ahead of the broker's clock.
    pub max_future: Duration,
}

/// Rules that refuse no well-formed batch.
pub const LENIENT: Rules = Rules {
    max_batch_bytes: usize::MAX,
    max_decompressed_record_bytes: usize::MAX,
    requires_keys: false,
    timestamp_type: TimestampType::CreateTime,
    max_past: Duration::MAX,
    max_future: Duration::MAX,
};

/// Judges one partition's field of a Produce request, which must hold exactly one batch.
///
/// `allowance` is how many decompressed bytes may still be examined. It shrinks by what this call decompressed, even if
/// the batch is refused.
pub fn validate(records: Bytes, rules: &Rules, now: Timestamp, allowance: &mut usize) -> Result<ValidBatch, Invalid> {
    validate_with(records, rules, now, allowance, &mut ())
}

/// Like [`validate`], and shows `inspect` the keys and values on the way.
pub fn validate_with(
    mut records: Bytes,
    rules: &Rules,
    now: Timestamp,
    allowance: &mut usize,
    inspect: &mut impl Inspect,
) -> Result<ValidBatch, Invalid> {
    records.truncate(only_batch(&records)?);
    let (header, body) = Header::split(&records).ok_or(Invalid::Corrupt("it is shorter than a batch's header"))?;
    if header.base_offset() != 0 {
        return Err(Invalid::Batch("its base offset must be 0"));
    }
    if records.len() > rules.max_batch_bytes {
        return Err(Invalid::TooLarge { bytes: records.len(), limit: rules.max_batch_bytes });
    }
    if !header.matches_crc(body) {
        return Err(Invalid::Corrupt("its CRC does not match its contents"));
    }
    let codec = header.codec().map_err(Invalid::UnknownCodec)?;
    check_header(&header)?;

    let latest = check_records(&header, codec, body, rules, now, allowance, inspect)?;
    // Some clients leave the header's max timestamp unset, so the broker always computes it.
    let max_timestamp = match rules.timestamp_type {
        TimestampType::CreateTime => latest,
        TimestampType::LogAppendTime => now,
    };
    Ok(ValidBatch::new(header.with_max_timestamp(rules.timestamp_type, max_timestamp), codec, records))
}

/// The size of the one batch in `records`. As in Kafka, a fragment after it is dropped rather than refused.
fn only_batch(records: &[u8]) -> Result<usize, Invalid> {
    let size = first_batch(records)?.ok_or(Invalid::Batch("it is missing, or shorter than its length says"))?;
    if records[header::at::MAGIC].cast_signed() != MAGIC {
        return Err(Invalid::Batch("only record format 2 (Kafka 0.11 and later) is accepted"));
    }
    match first_batch(&records[size..])? {
        Some(_) => Err(Invalid::Batch("a request may hold only one batch for each partition")),
        None => Ok(size),
    }
}

/// The size of the batch, of any format, that `bytes` begin with; `None` if it is not all there.
fn first_batch(bytes: &[u8]) -> Result<Option<usize>, Invalid> {
    let Some(length) = header::claimed_length(bytes) else { return Ok(None) };
    let length = usize::try_from(length).ok().filter(|&length| length >= SHORTEST_LENGTH);
    let size = PREFIX_BYTES + length.ok_or(Invalid::Corrupt("its length is too small for any batch"))?;
    if bytes.get(header::at::MAGIC).is_some_and(|magic| !(0..=MAGIC).contains(&magic.cast_signed())) {
        return Err(Invalid::Corrupt("its magic number names no record format"));
    }
    Ok((size <= bytes.len()).then_some(size))
}

fn check_header(header: &Header) -> Result<(), Invalid> {
    let fault = if header.record_count() <= 0 {
        "its record count must be positive"
    } else if header.last_offset_delta() != header.record_count() - 1 {
        "its record count disagrees with its range of offsets"
    } else if header.has(CONTROL) {
        "only the broker may write control records"
    } else if header.sequenced().is_some_and(|sequenced| sequenced.first_sequence < 0) {
        "it has a producer id and a negative sequence number"
    } else {
        return Ok(());
    };
    Err(Invalid::Batch(fault))
}

/// Reads every record, and returns the latest timestamp.
fn check_records(
    header: &Header,
    codec: Codec,
    body: &[u8],
    rules: &Rules,
    now: Timestamp,
    allowance: &mut usize,
    inspect: &mut impl Inspect,
) -> Result<Timestamp, Invalid> {
    let timestamps = TimestampRule::new(header, rules, now);
    let mut latest = NO_TIMESTAMP;
    let (mut oversized, mut bad_timestamp, mut missing_key, mut misnumbered) = (None, None, None, None);
    let mut culprits = Vec::new();
    let mut blame = |index, reason| {
        if culprits.len() < NAMED_RECORDS {
            culprits.push(Culprit { index, reason: Some(reason) });
        }
    };
    scan::each_record(header, codec, body, allowance, inspect, |index, record| {
        if codec != Codec::None && record.bytes > rules.max_decompressed_record_bytes {
            let reason = "it is larger than the topic's max.decompressed.message.bytes";
            oversized.get_or_insert(Invalid::Record { index, reason });
        }
        if rules.requires_keys && !record.has_key {
            missing_key.get_or_insert(Invalid::MissingKey { index, culprits: Vec::new() });
            blame(index, "the record has no key, which a compacted topic requires");
        } else if let Some(fault) = timestamps.fault(index, record) {
            bad_timestamp.get_or_insert(fault);
            blame(index, "the topic does not allow the record's timestamp");
        }
        // Kafka would renumber such records. Virga refuses them, because renumbering means recompressing the batch.
        if record.offset_delta != index.cast_signed() {
            misnumbered.get_or_insert(Invalid::Record { index, reason: "offset deltas must count up from 0" });
        }
        latest = latest.max(record.timestamp);
    })?;
    // As in Kafka, the kinds of fault have a fixed priority, whichever record comes first in the batch.
    oversized.or(bad_timestamp).or(missing_key).or(misnumbered).map_or(Ok(latest), |fault| Err(fault.blaming(culprits)))
}

/// The timestamps that one batch's records may have.
struct TimestampRule {
    /// `None` if the broker's stamp replaces them.
    bounds: Option<(Timestamp, Timestamp)>,
    stamped_by_producer: bool,
}

impl TimestampRule {
    fn new(header: &Header, rules: &Rules, now: Timestamp) -> TimestampRule {
        let is_kept = rules.timestamp_type == TimestampType::CreateTime;
        TimestampRule {
            bounds: is_kept.then(|| (now - rules.max_past, now + rules.max_future)),
            stamped_by_producer: header.has(LOG_APPEND_TIME),
        }
    }

    fn fault(&self, index: u32, Record { timestamp, .. }: Record) -> Option<Invalid> {
        match self.bounds {
            Some((earliest, latest)) if timestamp != NO_TIMESTAMP => {
                let is_within = (earliest..=latest).contains(&timestamp);
                (!is_within).then(|| Invalid::Timestamp { index, timestamp, earliest, latest, culprits: Vec::new() })
            }
            _ => self.stamped_by_producer.then(|| Invalid::StampedByProducer { index, culprits: Vec::new() }),
        }
    }
}
