//! What a share fetch needs of a stored batch: what its header says, and a copy with only some of its records.

use std::ops::Range;

use super::header::{self, CONTROL, Header, PREFIX_BYTES, transactional_producer};
use super::run::{Damaged, Stored};
use crate::pure::ids::{Offset, ProducerId};

/// A batch, as far as its header tells.
#[derive(Clone, Debug)]
pub struct Outline {
    pub offsets: Range<Offset>,
    /// The size of the whole batch.
    pub len: usize,
    /// False for a marker, and for a batch that compaction has emptied.
    pub has_records: bool,
    pub transactional_producer: Option<ProducerId>,
}

impl Outline {
    /// The batch that `bytes` begin with. `None` unless they hold all of its header.
    pub fn of(bytes: &[u8]) -> Option<Outline> {
        let (header, _) = Header::split(bytes)?;
        let end = header.base_offset().checked_add(i64::from(header.last_offset_delta()) + 1)?;
        Some(Outline {
            offsets: header.base_offset()..end,
            len: PREFIX_BYTES + usize::try_from(header::claimed_length(bytes)?).ok()?,
            has_records: !header.has(CONTROL) && header.record_count() > 0,
            transactional_producer: transactional_producer(bytes),
        })
    }
}

impl Stored<'_> {
    /// This batch as if compaction had left only the records at the wanted offsets.
    pub fn only(&self, is_wanted: impl Fn(Offset) -> bool) -> Result<Vec<u8>, Damaged> {
        let offsets = self.offsets()?;
        let mut keep = Vec::new();
        if offsets.end - offsets.start == i64::from(self.header.record_count()) {
            keep.extend(offsets.map(is_wanted));
        } else {
            self.each_key(0, |record| keep.push(is_wanted(record.offset)))?;
        }
        let mut copy = Vec::new();
        self.write_sifted(&keep, self.delete_horizon(), &mut copy)?;
        Ok(copy)
    }
}
