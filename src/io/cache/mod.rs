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
mod ready;
#[cfg(test)]
mod tests;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{Extent, Source};
use crate::pure::limits::LINGERING_DIVISOR;
use crate::pure::object::{ByteRange, ObjectId};
use crate::runtime::budget::{Budget, Memory};
use crate::runtime::metrics::Metrics;
use files::Appender;
use queue::Queue;
use writer::Writer;

pub use disk::DiskTier;
pub use memory::{MemoryTier, in_order};
pub use range::FileRange;
pub use ready::{Piece, Ready};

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
