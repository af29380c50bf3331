//! The memory and disk tiers. They hold extents ready to send: checked, and with their offsets filled in.
//!
//! A failing cache must not fail a fetch. So a look-up never returns an error: whatever goes wrong counts as a miss.

mod copies;
mod disk;
mod files;
mod hot;
mod memory;
mod queue;
mod range;
#[cfg(test)]
mod tests;
mod writer;

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{Extent, Source};
use crate::pure::limits::LINGERING_DIVISOR;
use crate::pure::object::{ByteRange, ObjectId};
use crate::pure::record::{self, BatchEnd};
use crate::runtime::budget::{Budget, Memory};
use crate::runtime::metrics::Metrics;
use files::Appender;
use queue::Queue;
use writer::Writer;

pub use disk::DiskTier;
pub use memory::{MemoryTier, in_order};
pub use range::FileRange;

/// What an entry costs beside its bytes and batch ends.
pub const ENTRY_OVERHEAD: usize = 256;

pub struct Caches {
    pub memory: Arc<MemoryTier>,
    pub disk: DiskTier,
    disk_size: u64,
    queue: Mutex<Queue>,
    /// Whether the disk took its last write whole and quickly. It is set anew after each write.
    keeps_up: watch::Sender<bool>,
    hot_writes: Budget,
    replay_writes: Budget,
    writer: Mutex<Writer>,
    metrics: Arc<Metrics>,
}

impl Caches {
    /// The disk tier has up to `disk_size` bytes in `folder`.
    pub fn new(folder: PathBuf, disk_size: u64, shares: &Memory, metrics: Arc<Metrics>) -> Arc<Caches> {
        // Without a disk, the memory tier also gets the share of the disk's index.
        let in_memory = shares.tail_cache + if disk_size == 0 { shares.hot_index } else { 0 };
        // A disk that is smaller than the memory tier cannot stand in for it.
        let lingering = if disk_size >= in_memory as u64 { in_memory / LINGERING_DIVISOR } else { in_memory };
        let disk = DiskTier::new(shares.replay_index, metrics.clone());
        let appender = Appender::new(disk.files.clone(), folder, disk_size, metrics.clone());
        Arc::new(Caches {
            memory: Arc::new(MemoryTier::new(in_memory)),
            disk,
            disk_size,
            queue: Mutex::default(),
            keeps_up: watch::Sender::new(false),
            hot_writes: shares.hot_writes.clone(),
            replay_writes: shares.replay_writes.clone(),
            writer: Mutex::new(Writer::new(appender, shares.hot_index, lingering, metrics.clone())),
            metrics,
        })
    }
}

/// A partition in one history. After the database has lost entries, the same offsets may hold other records. The
/// ledger is reloaded then, so what was found under another count of reloads is never served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LogId {
    pub partition: PartitionId,
    pub reloads: u64,
}

/// An extent, and the log that it is part of.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub log: LogId,
    pub extent: Extent,
}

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

    fn bookkeeping(&self) -> usize {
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
