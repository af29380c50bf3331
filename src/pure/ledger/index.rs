//! The checkpointed part of the index, which upkeep rewrites outside the journal, and how the ledger hears of that.

use std::collections::{BTreeMap, BTreeSet};

use super::{Extent, Ledger, Reindex, Source};
use crate::pure::format;
use crate::pure::format::Apply;
use crate::pure::ids::{EntryNumber, Offset, PartitionId, Timestamp};
use crate::pure::object::{ObjectId, ObjectKind};

/// Consecutive extents of one partition: those that it gained between two checkpoints, or those in one segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexRow {
    pub partition: PartitionId,
    /// Not empty.
    pub extents: Vec<Extent>,
    /// When and with which other rows this row is merged next. `None` once merging has nothing more to gain.
    pub stage: Option<Stage>,
}

/// Rows at the same stage are merged together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Stage {
    /// The end of the period in which their records were written.
    pub due: Timestamp,
    /// 0 for ingest objects. Higher levels have longer periods.
    pub level: i16,
}

impl IndexRow {
    pub fn end_offset(&self) -> Offset {
        self.extents.last().map_or(0, |extent| extent.end_offset)
    }

    pub fn max_timestamp(&self) -> Timestamp {
        self.extents.iter().map(|extent| extent.max_timestamp).max().unwrap_or_default()
    }

    pub fn bytes(&self) -> i64 {
        self.extents.iter().map(|extent| extent.len() as i64).sum()
    }

    /// What purging finds the row by: the tag of its segment, or of its adopted objects.
    pub fn tag(&self) -> Option<i64> {
        let first = self.extents.iter().find_map(Extent::object)?;
        (first.kind == ObjectKind::Segment || self.stage.is_none()).then(|| first.tag())
    }

    /// Each extent with the object whose fate it shares. A marker has none of its own, so it goes with the extent
    /// before it, or else with the first after it.
    pub fn extents_with_objects(&self) -> impl Iterator<Item = (&Extent, Option<ObjectId>)> {
        let mut object = self.extents.iter().find_map(Extent::object);
        self.extents.iter().map(move |extent| {
            object = extent.object().or(object);
            (extent, object)
        })
    }

    pub fn pack(&self) -> Vec<u8> {
        format::encode_versioned(&self.extents)
    }

    pub fn unpack(packed: &[u8]) -> Result<Vec<Extent>, format::Unreadable> {
        format::decode_versioned(packed)
    }
}

/// Rows that take the place of others.
#[derive(Clone, Debug, Default)]
pub struct IndexChange {
    pub removed: Vec<IndexRow>,
    pub added: Vec<IndexRow>,
    /// The new segments that the added rows refer to, each with the size of its batches.
    pub segments: Vec<(ObjectId, u32)>,
}

/// What a change means for one object. An object is in use for as long as the index refers to any of its bytes.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The size of its batches, if the object may be new to the index.
    pub size: Option<u32>,
    pub gained: i64,
}

impl IndexChange {
    pub fn usage(&self) -> BTreeMap<ObjectId, Usage> {
        let new = |&(segment, size)| (segment, Usage { size: Some(size), gained: 0 });
        let mut objects: BTreeMap<_, _> = self.segments.iter().map(new).collect();
        for (row, sign) in self.signed_rows() {
            for extent in &row.extents {
                let Some(object) = extent.object() else { continue };
                let usage = objects.entry(object).or_default();
                usage.gained += sign * extent.len() as i64;
                if let (Source::Ingest { object_len, .. }, 1) = (extent.source, sign) {
                    usage.size = Some(object_len);
                }
            }
        }
        objects
    }

    /// How many bytes each of its partitions loses.
    pub fn shed(&self) -> BTreeMap<PartitionId, i64> {
        let mut partitions = BTreeMap::new();
        self.signed_rows().for_each(|(row, sign)| *partitions.entry(row.partition).or_default() -= sign * row.bytes());
        partitions
    }

    pub fn leave_out(&mut self, partitions: &BTreeSet<PartitionId>) {
        self.removed.retain(|row| !partitions.contains(&row.partition));
        self.added.retain(|row| !partitions.contains(&row.partition));
    }

    fn signed_rows(&self) -> impl Iterator<Item = (&IndexRow, i64)> {
        self.added.iter().map(|row| (row, 1)).chain(self.removed.iter().map(|row| (row, -1)))
    }
}

impl Apply<Ledger> for Reindex {
    fn apply(self, ledger: &mut Ledger) {
        for (id, revision) in self.partitions {
            if ledger.kept_partition(id).is_some_and(|partition| partition.revision.number < revision.number) {
                ledger.tables.partitions.upsert(id, |partition| {
                    let gained = partition.revision.shed.saturating_sub(revision.shed);
                    partition.bytes = partition.bytes.saturating_add_signed(gained);
                    partition.revision = revision;
                });
                ledger.reindexed.insert(id);
            }
        }
    }
}

impl Ledger {
    /// Whether a rewrite of index rows was announced since the last `release_reindexed`.
    pub fn has_reindexed(&self) -> bool {
        !self.reindexed.is_empty()
    }

    /// Drops the checkpointed extents of the partitions that were rewritten. The rewrite may have replaced them, and
    /// their objects may soon be deleted. Other partitions keep theirs, so their readers need not ask the database.
    pub fn release_reindexed(&mut self, checkpointed: EntryNumber) {
        for id in std::mem::take(&mut self.reindexed) {
            self.tables.partitions.derive(&id, |partition| partition.release_extents(checkpointed));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::ledger::Revision;
    use crate::pure::ledger::testing::Harness;

    #[test]
    fn an_announcement_releases_only_the_checkpointed_extents_of_the_partitions_that_it_names() {
        let mut harness = Harness::default();
        let named = harness.create_topic("t", 2);
        let other = PartitionId { index: 1, ..named };
        [named, other].into_iter().for_each(|id| _ = harness.commit(id, &[(5, None)]));
        let checkpointed = harness.ledger.position().number;
        harness.commit(named, &[(5, None)]);
        harness.run(Reindex { partitions: vec![(named, Revision { number: 1, shed: 0 })] });

        assert!(harness.ledger.has_reindexed());
        harness.ledger.release_reindexed(checkpointed);
        assert_eq!([named, other].map(|id| harness.ledger.partition(id).unwrap().recent_start()), [5, 0]);
        assert!(!harness.ledger.has_reindexed());
    }
}
