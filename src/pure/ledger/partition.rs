//! A partition's bounds, and where its newest records lie.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::LazyLock;

use super::table::{Row, Stored};
use super::transactions::Aborts;
use super::{Extent, Revision};
use crate::pure::format::Unreadable;
use crate::pure::format::v1::rows::PartitionRow;
use crate::pure::ids::{EntryNumber, Offset, PartitionId, ProducerId};

/// A partition gets a row only when something first changes it. Until then, readers see this empty partition.
pub(super) static UNWRITTEN: LazyLock<Partition> = LazyLock::new(Partition::default);

#[derive(Debug, Default)]
pub struct Partition {
    /// The first offset that may be read.
    pub log_start_offset: Offset,
    /// The offset that the next record gets.
    pub high_watermark: Offset,
    /// The size of the batches in its index.
    pub bytes: u64,
    pub revision: Revision,
    /// The highest id of a producer whose state in this partition has expired. See `Ledger::check_sequence`.
    pub(super) forgotten_producer: Option<ProducerId>,
    pub aborts: Aborts,
    /// The entry that last moved `log_start_offset`, or 0 once a checkpoint holds that.
    pub(super) log_start_moved: EntryNumber,
    /// The first offset of each open transaction. It is not stored, but rebuilt from the transactions' rows on loading.
    pub(super) unstable: BTreeSet<Offset>,
    /// The newest extents, each with the entry that added it. Older extents are only in the checkpoint.
    pub(super) recent: VecDeque<(EntryNumber, Extent)>,
}

impl Row for Partition {
    type Key = PartitionId;

    fn release_through(&mut self, entry: EntryNumber) {
        self.release_extents(entry);
        self.aborts.release_through(entry);
        if self.log_start_moved <= entry {
            self.log_start_moved = 0;
        }
    }
}

impl Stored for Partition {
    fn encode(&self) -> Vec<u8> {
        let Partition { log_start_offset, high_watermark, bytes, revision, forgotten_producer, .. } = *self;
        let last_abort_marker = self.aborts.last_marker;
        PartitionRow { log_start_offset, high_watermark, bytes, revision, forgotten_producer, last_abort_marker }
            .encode()
    }

    fn decode(key: &[u8], value: &[u8]) -> Result<Partition, Unreadable> {
        let PartitionRow { log_start_offset, high_watermark, bytes, revision, forgotten_producer, last_abort_marker } =
            PartitionRow::decode(key, value)?;
        let aborts = Aborts::up_to(last_abort_marker);
        Ok(Partition {
            log_start_offset,
            high_watermark,
            bytes,
            revision,
            forgotten_producer,
            aborts,
            ..Partition::default()
        })
    }
}

impl Partition {
    /// Drops the extents that a checkpoint through `entry` holds.
    pub(super) fn release_extents(&mut self, entry: EntryNumber) {
        self.recent.drain(..self.recent.partition_point(|(added, _)| *added <= entry));
        self.recent.shrink_to(self.recent.len() * 4);
    }

    /// Advances the high watermark by `offsets`, and returns the first of the new offsets.
    pub(super) fn grow(&mut self, offsets: i64, bytes: u32) -> Offset {
        let base_offset = self.high_watermark;
        self.high_watermark = base_offset.saturating_add(offsets);
        self.bytes = self.bytes.saturating_add(bytes.into());
        base_offset
    }

    /// The last stable offset: every transaction that wrote before it has ended.
    pub fn last_stable_offset(&self) -> Offset {
        self.first_unstable().max(self.log_start_offset)
    }

    pub(super) fn first_unstable(&self) -> Offset {
        self.unstable.first().copied().unwrap_or(self.high_watermark)
    }

    /// Where the part of the index that is in memory begins.
    pub fn recent_start(&self) -> Offset {
        self.recent.front().map_or(self.high_watermark, |(_, extent)| extent.base_offset)
    }

    /// The extents in memory that end after `offset`.
    pub fn recent_extents(&self, offset: Offset) -> impl Iterator<Item = &Extent> {
        let first = self.recent.partition_point(|(_, extent)| extent.end_offset <= offset);
        self.recent.range(first..).map(|(_, extent)| extent)
    }

    /// About how many bytes lie among `offsets`, counting no further than `enough`.
    pub fn bytes_in(&self, offsets: Range<Offset>, enough: usize) -> usize {
        let offset = offsets.start;
        if offsets.is_empty() {
            return 0;
        }
        if offset < self.recent_start() {
            return enough;
        }
        let mut bytes = 0;
        for extent in self.recent_extents(offset).take_while(|extent| extent.base_offset < offsets.end) {
            bytes += extent.bytes_from(offset);
            if bytes >= enough {
                break;
            }
        }
        bytes
    }
}
