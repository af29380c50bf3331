//! Batches that are ready to send, in memory or in a cache file, and cutting out those that a fetch asks for.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::{ENTRY_OVERHEAD, FileRange};
use crate::pure::ids::Offset;
use crate::pure::ledger::{Extent, Source};
use crate::pure::record::{self, BatchEnd};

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

    pub async fn into_bytes(self) -> io::Result<Bytes> {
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

/// An extent, or some of its batches, ready to send.
#[derive(Clone, Debug)]
pub struct Ready<B = Piece> {
    pub bytes: B,
    pub(super) ends: Arc<[BatchEnd]>,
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

    /// Batches as a producer sent them, numbered from `base_offset`.
    pub fn numbered(mut batches: Vec<u8>, base_offset: Offset) -> Option<Ready<Bytes>> {
        let ends = record::assign_offsets(&mut batches, base_offset).ok()?;
        Some(Ready { bytes: batches.into(), ends: ends.into() })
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
    pub fn end_offset(&self) -> Offset {
        self.ends.last().map_or(0, |end| end.next_offset)
    }

    /// Where the batches end that lie on either side of `offset`: the last at or before it, and the first after it.
    pub fn ends_around(&self, offset: Offset) -> (Option<Offset>, Option<Offset>) {
        let (before, after) = self.ends.split_at(self.ends.partition_point(|end| end.next_offset <= offset));
        (before.last().map(|end| end.next_offset), after.first().map(|end| end.next_offset))
    }

    pub(super) fn bookkeeping(&self) -> usize {
        ENTRY_OVERHEAD + size_of_val(&*self.ends)
    }
}

impl Ready {
    /// The parts of an extent, in memory and in one piece.
    pub async fn join(parts: Vec<Ready>) -> io::Result<Bytes> {
        let mut pieces = Vec::with_capacity(parts.len());
        for part in parts {
            pieces.push(part.bytes.into_bytes().await?);
        }
        Ok(if pieces.len() == 1 { pieces.remove(0) } else { pieces.concat().into() })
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
