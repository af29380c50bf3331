//! The settings of upkeep.

use std::time::Duration;

use crate::pure::limits::{MAX_PART_BYTES, MIB, SEGMENT_BYTES, SEGMENT_WRITING};

/// docs/storage.md and docs/upkeep.md say how they add up.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Replaces every job's own interval.
    pub interval: Option<Duration>,
    pub merge_after: Duration,
    pub purge_after: Duration,
    pub delete_after: Duration,
    pub bytes_per_second: u64,
    pub memory: usize,
}

/// Merging and compaction run side by side, with half of the memory each.
impl Tuning {
    /// What merging downloads at a time. It holds two, since it downloads one while it writes the other.
    pub(super) fn merge_window(&self) -> usize {
        self.window(self.memory / 6)
    }

    /// Holds a window and its footer, so that a merge of one window is uploaded in one request.
    pub(super) fn merge_part(&self) -> usize {
        (self.memory / 6).min(MAX_PART_BYTES) + MIB
    }

    /// Small partitions are compacted whole, in sets of this size. Memory then holds a set, what is left of it, and
    /// one partition with its keys.
    pub(super) fn compaction_set(&self) -> usize {
        self.window(self.memory / 6)
    }

    pub(super) fn small_partition(&self) -> usize {
        self.compaction_set() / 4
    }

    pub(super) fn small_partition_keys(&self) -> usize {
        self.memory / 8
    }

    pub(super) fn compaction_keys(&self) -> usize {
        self.memory / 3
    }

    pub(super) fn compaction_window(&self) -> usize {
        self.window(self.memory / 18)
    }

    pub(super) fn compaction_part(&self) -> usize {
        (self.memory / 9).min(MAX_PART_BYTES)
    }

    /// A window is kept small enough that waiting for `--upkeep-rate` cannot make a segment miss its deadline.
    fn window(&self, memory: usize) -> usize {
        let affordable = self.bytes_per_second.saturating_mul(SEGMENT_WRITING.as_secs() / 3);
        memory.min(SEGMENT_BYTES).min(affordable.try_into().unwrap_or(usize::MAX))
    }
}
