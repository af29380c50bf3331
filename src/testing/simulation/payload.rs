//! The bytes of simulated inline batches. They say which batch they are, so a reader can tell if it got the wrong ones.

use bytes::{Buf, Bytes};

use super::model::BatchId;
use crate::pure::ids::Offset;
use crate::pure::ledger::{Extent, Source};
use crate::pure::limits::UNATTACHED_BYTES;
use crate::pure::object::{ByteRange, ObjectId};

/// One batch in three is small enough to stay inside its entry.
pub fn of(id: BatchId, records: u32) -> Bytes {
    let len = if id.is_multiple_of(3) { 40 } else { UNATTACHED_BYTES + 1 + id % 7 };
    let label = [(id as u32).to_be_bytes(), records.to_be_bytes()].concat();
    label.into_iter().cycle().take(len).collect()
}

/// Reads an extent's bytes. Each batch in them becomes an extent of the kind that a batch in an object has.
pub fn batches_in(extent: &Extent, mut bytes: &[u8]) -> Result<Vec<Extent>, String> {
    let (mut batches, mut base_offset) = (Vec::new(), extent.base_offset);
    while let Some(mut label) = bytes.get(..8) {
        let (id, records) = (label.get_u32() as BatchId, label.get_u32());
        let Some(rest) = bytes.strip_prefix(&of(id, records)[..]) else { break };
        let object = ObjectId::ingest(0, extent.max_timestamp, id as u64);
        let source = Source::Ingest { object, object_len: 0, range: ByteRange { start: 0, len: 0 } };
        let end_offset = base_offset + Offset::from(records);
        batches.push(Extent { source, base_offset, end_offset, ..*extent });
        (bytes, base_offset) = (rest, end_offset);
    }
    let is_whole = bytes.is_empty() && base_offset == extent.end_offset;
    if is_whole { Ok(batches) } else { Err(format!("garbled: the bytes of {extent:?}")) }
}
