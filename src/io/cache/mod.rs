//! The memory and disk tiers. They hold extents ready to send: checked, and with their offsets filled in.
//!
//! A failing cache must not fail a fetch. So a look-up never returns an error: whatever goes wrong counts as a miss.

mod disk;
mod memory;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::pure::ids::Offset;
use crate::pure::ledger::{Extent, Source};
use crate::pure::object::{ByteRange, ObjectId};
use crate::pure::record::{self, BatchEnd};

pub use disk::{DiskTier, FileRange};
pub use memory::{MemoryTier, in_order};

/// What an entry costs beside its bytes and batch ends.
pub const ENTRY_OVERHEAD: usize = 256;

/// The base offset is part of the key because the cached bytes have their offsets filled in. After the database has
/// lost entries, the same bytes may be committed again at another offset, and the old copy must not be served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExtentKey(Source, Offset);

impl ExtentKey {
    /// For bytes that have no offsets filled in.
    fn raw(object: ObjectId, range: ByteRange) -> ExtentKey {
        ExtentKey(Source::Segment { object, range, crc: 0 }, -1)
    }
}

impl From<&Extent> for ExtentKey {
    fn from(extent: &Extent) -> ExtentKey {
        ExtentKey(extent.source, extent.base_offset)
    }
}

/// Bytes to send, wherever they are.
#[derive(Clone, Debug)]
pub enum Piece {
    Memory(Bytes),
    File(FileRange),
}

impl Piece {
    pub fn len(&self) -> usize {
        match self {
            Piece::Memory(bytes) => bytes.len(),
            Piece::File(range) => range.len(),
        }
    }

    pub async fn into_bytes(self) -> std::io::Result<Bytes> {
        match self {
            Piece::Memory(bytes) => Ok(bytes),
            Piece::File(range) => range.read().await,
        }
    }

    pub fn slice(&self, part: Range<usize>) -> Piece {
        match self {
            Piece::Memory(bytes) => Piece::Memory(bytes.slice(part)),
            Piece::File(range) => Piece::File(range.slice(part)),
        }
    }
}

/// An extent that is ready to send.
#[derive(Clone, Debug)]
pub struct Ready<B = Piece> {
    pub bytes: B,
    ends: Arc<[BatchEnd]>,
}

impl Ready<Bytes> {
    /// Fills in the batches' offsets, unless they come from a segment and have them already. Returns `None` if the
    /// batches are malformed, or do not end at the extent's end offset.
    pub fn fill(mut batches: Vec<u8>, extent: &Extent) -> Option<Ready<Bytes>> {
        let ends = match extent.source {
            Source::Ingest { .. } | Source::Inline { .. } => {
                record::assign_offsets(&mut batches, extent.base_offset).ok()?
            }
            Source::Marker(_) => record::assign_offsets(&mut batches, extent.end_offset - 1).ok()?,
            Source::Segment { .. } => record::read_offsets(&batches, extent.base_offset).ok()?,
        };
        let as_indexed = ends.last().is_some_and(|last| last.next_offset == extent.end_offset);
        as_indexed.then(|| Ready { bytes: batches.into(), ends: ends.into() })
    }

    /// The memory that it takes in a cache.
    pub fn weight(&self) -> usize {
        self.bytes.len() + self.bookkeeping()
    }
}

impl From<Ready<Bytes>> for Ready {
    fn from(ready: Ready<Bytes>) -> Ready {
        Ready { bytes: Piece::Memory(ready.bytes), ends: ready.ends }
    }
}

impl<B> Ready<B> {
    fn bookkeeping(&self) -> usize {
        ENTRY_OVERHEAD + size_of_val(&*self.ends)
    }
}

impl Ready {
    pub fn end_offset(&self) -> Offset {
        self.ends.last().map_or(0, |end| end.next_offset)
    }

    /// Cuts out whole batches, starting with the one that holds `offsets.start`, and stopping at `offsets.end` or
    /// `limit` bytes. Returns them with the offset that follows them. With `at_least_one`, the first batch is taken
    /// even if it exceeds `limit`.
    pub fn cut(&self, offsets: Range<Offset>, limit: usize, at_least_one: bool) -> Option<(Piece, Offset)> {
        let ends = &self.ends[..self.ends.partition_point(|end| end.next_offset <= offsets.end)];
        let (before, rest) = ends.split_at(ends.partition_point(|end| end.next_offset <= offsets.start));
        let start = before.last().map_or(0, |end| end.byte as usize);
        let fitting = rest.partition_point(|end| end.byte as usize - start <= limit).max(at_least_one.into());
        let last = rest.get(fitting.checked_sub(1)?)?;
        Some((self.bytes.slice(start..last.byte as usize), last.next_offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_batches() {
        let ends = [(3, 12), (5, 13), (9, 20)].map(|(byte, next_offset)| BatchEnd { byte, next_offset });
        let ready = Ready { bytes: Piece::Memory("aaabbcccc".into()), ends: ends.into() };
        for (offset, limit, at_least_one, expected) in [
            (10, 99, false, Some(("aaabbcccc", 20))),
            (11, 8, false, Some(("aaabb", 13))),
            (12, 6, false, Some(("bbcccc", 20))),
            (19, 3, false, None),
            (19, 0, true, Some(("cccc", 20))),
            (20, 99, true, None),
        ] {
            let cut = ready.cut(offset..20, limit, at_least_one).map(|(piece, next)| match piece {
                Piece::Memory(bytes) => (bytes, next),
                Piece::File(_) => unreachable!(),
            });
            assert_eq!(cut, expected.map(|(text, next)| (Bytes::from(text), next)), "from {offset} within {limit}");
        }
        assert_eq!(ready.cut(10..13, 99, true).map(|(piece, next)| (piece.len(), next)), Some((5, 13)));
    }
}
