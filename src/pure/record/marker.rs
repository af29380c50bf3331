//! The control batch that ends a transaction in a partition.

use super::header::{CONTROL, HEADER_BYTES, Header, MAGIC, PREFIX_BYTES, TRANSACTIONAL, at, put};
use crate::pure::ids::{Marker, ProducerEpoch, ProducerId, Timestamp, TransactionResult};
use crate::pure::varint::put_zigzag;

const RECORD_BYTES: usize = 17;
pub const MARKER_BYTES: u32 = (HEADER_BYTES + RECORD_BYTES) as u32;

impl Marker {
    /// No producer ever gets this id, so the marker ends nobody's transaction.
    pub const OF_NOBODY: Marker =
        Marker { producer: ProducerEpoch { id: ProducerId::MAX, epoch: 0 }, result: TransactionResult::Commit };
}

/// The batch for a marker, as yet without its offset.
pub fn marker_batch(marker: Marker, time: Timestamp) -> Vec<u8> {
    marker_spanning(marker, time, 0)
}

/// The same for a batch that takes several offsets, of which the marker has the last.
pub(super) fn marker_spanning(marker: Marker, time: Timestamp, last_offset_delta: i32) -> Vec<u8> {
    let kind = u8::from(marker.result == TransactionResult::Commit);
    // Lengths are zigzag varints. The key is a version and the kind; the value, a version and a coordinator's epoch.
    let mut record = vec![0, 0, 0];
    put_zigzag(&mut record, last_offset_delta.into());
    record.extend([4 << 1, 0, 0, 0, kind, 6 << 1, 0, 0, 0, 0, 0, 0, 0]);
    record[0] = (record.len() as u8 - 1) << 1;

    let mut header = Header([0; HEADER_BYTES]);
    let fields = &mut header.0;
    put(fields, at::LENGTH, ((HEADER_BYTES - PREFIX_BYTES + record.len()) as u32).to_be_bytes());
    put(fields, at::MAGIC, MAGIC.to_be_bytes());
    put(fields, at::ATTRIBUTES, (TRANSACTIONAL | CONTROL).to_be_bytes());
    put(fields, at::LAST_OFFSET_DELTA, last_offset_delta.to_be_bytes());
    put(fields, at::BASE_TIMESTAMP, time.0.to_be_bytes());
    put(fields, at::MAX_TIMESTAMP, time.0.to_be_bytes());
    put(fields, at::PRODUCER_ID, marker.producer.id.to_be_bytes());
    put(fields, at::PRODUCER_EPOCH, marker.producer.epoch.to_be_bytes());
    put(fields, at::BASE_SEQUENCE, (-1_i32).to_be_bytes());
    put(fields, at::RECORD_COUNT, 1_i32.to_be_bytes());
    header.seal(&record);
    [&header.0[..], &record].concat()
}
