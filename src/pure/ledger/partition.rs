//! A partition's bounds, and where its newest records lie.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::producers::ProducerState;
use super::transactions::Aborts;
use super::{Extent, Revision};
use crate::pure::ids::{EntryNumber, Offset, ProducerId};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Partition {
    /// The first offset that may be read.
    pub log_start_offset: Offset,
    /// The offset that the next record gets.
    pub high_watermark: Offset,
    /// The size of the batches in its index.
    pub bytes: u64,
    pub revision: Revision,
    /// The entry that last moved `log_start_offset`, unless the checkpoint held that already.
    #[serde(skip)]
    pub(super) log_start_moved: EntryNumber,
    /// The entry that last appended to it, unless the checkpoint held that already.
    #[serde(skip)]
    pub(super) written: EntryNumber,
    /// The newest producer whose state here has expired.
    pub(super) forgotten_producer: Option<ProducerId>,
    pub aborts: Aborts,
    /// The first offset of each open transaction, which that transaction's row holds.
    #[serde(skip)]
    pub(super) unstable: BTreeSet<Offset>,
    /// Stored in rows of their own. Boxed, since a map makes room for eleven and most partitions have one or two.
    #[serde(skip)]
    pub(super) producers: BTreeMap<ProducerId, Box<ProducerState>>,
    /// The end of the index, with the entry that added each extent. All that came before is in the checkpoint.
    #[serde(skip)]
    pub(super) recent: VecDeque<(EntryNumber, Extent)>,
}

impl Partition {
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

    pub fn producers(&self) -> impl Iterator<Item = (ProducerId, &ProducerState)> {
        self.producers.iter().map(|(id, state)| (*id, &**state))
    }
}
