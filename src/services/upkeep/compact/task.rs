//! Whether a partition needs a pass, and over which offsets.

use super::Compactor;
use crate::io::metastore::Compacted;
use crate::pure::compaction::{self, Pass, Revisit};
use crate::pure::config::Compaction;
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::ledger::{Extent, IndexRow, Partition};
use crate::runtime::clock;

#[derive(Clone, Copy)]
pub struct Task {
    pub id: PartitionId,
    pub rules: Compaction,
    pub compacted: Compacted,
    pub log_start: Offset,
    /// Where the pass ends at the latest.
    pub end: Offset,
    /// An earlier release may have removed the last record. See `compaction::tail`.
    pub may_end_in_gap: bool,
}

impl Task {
    fn dirty_start(&self) -> Offset {
        self.compacted.until.max(self.log_start)
    }

    pub fn begin_pass(&self, max_keys: usize, now: Timestamp) -> Pass {
        Pass::new(self.rules, self.dirty_start()..self.end, max_keys, now, rand::random())
    }

    /// Asked after the survey.
    pub fn has_work(&self, pass: &Pass, now: Timestamp) -> bool {
        pass.end() > self.dirty_start() || self.compacted.revisit.has_come(now)
    }
}

impl Compactor<'_> {
    /// `rows` are the partition's, and begin no later than its dirty part.
    pub(super) fn task(&self, id: PartitionId, compacted: Compacted, rows: &[IndexRow]) -> Option<Task> {
        let (rules, offsets, now) = (self.compaction_rules(id.topic)?, self.compactable(id)?, clock::wall());
        let dirty = extents(rows, compacted.until);
        let end_of =
            |extents: &[Extent]| extents.last().map_or(compacted.until, |last| last.end_offset).min(offsets.end);
        let unstored = |partition: &Partition| partition.recent_extents(end_of(&dirty)).map(Extent::len).sum::<usize>();
        let stored = self.journal.ledger().partition(id).map_or(0, |it| it.bytes.saturating_sub(unstored(it) as u64));
        let clean_bytes = stored.saturating_sub(dirty.iter().map(|extent| extent.len() as u64).sum());
        let frees_tombstone = compacted.revisit == Revisit::AfterNextWrite && !dirty.is_empty();
        let is_due = compaction::is_due(&rules, &dirty, clean_bytes, now) || frees_tombstone;
        let may_end_in_gap = compacted.revisit == Revisit::Unchecked && compacted.until == offsets.end;
        if !is_due && !compacted.revisit.has_come(now) && !may_end_in_gap {
            return None;
        }

        let last_merged = rows.iter().rfind(|row| row.stage.is_none_or(|stage| stage.level > 0));
        let merged_end = last_merged.map_or(0, IndexRow::end_offset);
        let (merged, unmerged) = dirty.split_at(dirty.partition_point(|extent| extent.end_offset <= merged_end));
        let end = end_of(if compaction::leaves_unmerged(&rules, merged, unmerged, now) { merged } else { &dirty });
        Some(Task { id, rules, compacted, log_start: offsets.start, end, may_end_in_gap })
    }
}

/// Those of `rows` that end after `offset`.
pub fn extents(rows: &[IndexRow], offset: Offset) -> Vec<Extent> {
    rows.iter().flat_map(|row| &row.extents).filter(|extent| extent.end_offset > offset).copied().collect()
}
