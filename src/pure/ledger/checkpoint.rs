//! What a checkpoint must write, and what may leave memory once it has.

use std::collections::BTreeSet;

use super::{Aborted, Copies, IndexChange, IndexRow, Ledger, Partition, Position, Spill, SpillNames, Stage};
use crate::pure::format;
use crate::pure::format::{NeedsFormat, RowKind};
use crate::pure::ids::{EntryNumber, Offset, PartitionId, Timestamp, TopicId};

/// The changes that take the stored checkpoint from entry `previous` to entry `through`.
#[derive(Debug, Default)]
pub struct Checkpoint {
    pub previous: EntryNumber,
    pub through: Position,
    pub written: Vec<(Vec<u8>, Vec<u8>)>,
    pub removed: Vec<Vec<u8>>,
    /// A row for each partition that grew.
    pub index: IndexChange,
    /// What merging will copy out of the objects that were adopted.
    pub copies: Option<Copies>,
    /// The objects that now hold the inline batches. They must be in the bucket before the rest is written.
    pub spilled: Vec<Spill>,
    /// The new log start offset of each partition whose start moved, and `Offset::MAX` for each purged partition.
    pub cutoffs: Vec<(PartitionId, Offset)>,
    pub aborted: Vec<(PartitionId, Aborted)>,
    /// Aborted transactions whose markers lie before these offsets are removed from the checkpoint.
    pub aborts_kept_from: Vec<(PartitionId, Offset)>,
    /// The aborted transactions of these topics are removed from the checkpoint.
    pub deleted_topics: Vec<TopicId>,
}

impl Ledger {
    /// The changes after entry `previous`, or `None` if this ledger is not past that entry. The caller must not have
    /// called `release_through` with a later entry, or changes would be missing. It fails if a command has wrongly
    /// written a row that agents at the cluster's format could not load.
    pub fn checkpoint_after(
        &self,
        previous: EntryNumber,
        names: SpillNames,
    ) -> Result<Option<Checkpoint>, NeedsFormat> {
        let through = self.header.position;
        if through.number <= previous {
            return Ok(None);
        }
        let mut checkpoint = Checkpoint { previous, through, ..Checkpoint::default() };
        checkpoint.written.push((format::encode(&RowKind::Header), self.header.encode_as(self.format)));
        for (kind, table) in self.tables.all() {
            for (key, value) in table.changes_after(previous) {
                self.format.admits(&kind)?;
                let key = [format::encode(&kind), key].concat();
                match value {
                    Some(value) => checkpoint.written.push((key, value)),
                    None => checkpoint.removed.push(key),
                }
            }
        }
        let live = self.tables.topics.changed_after(previous).map(|(id, _)| *id);
        let retained = self.tables.retained_topics.changed_after(previous).map(|(id, _)| *id);
        checkpoint.deleted_topics.extend(BTreeSet::from_iter(live.chain(retained).filter(|id| !self.keeps_topic(*id))));
        for (&id, partition) in self.tables.partitions.changed_after(previous) {
            match partition.filter(|_| self.keeps_partition(id)) {
                Some(partition) => checkpoint.add_partition(id, partition, self.time()),
                None => checkpoint.cutoffs.push((id, Offset::MAX)),
            }
        }
        checkpoint.spilled = self.spill(&mut checkpoint.index.added, names);
        Ok(Some(checkpoint))
    }

    /// How many partitions have changed since the last checkpoint that was released.
    pub fn changed_partitions(&self) -> usize {
        self.tables.partitions.changed_len()
    }

    /// Frees what a stored checkpoint through `entry` makes needless in memory: extents, inline batches, and the record
    /// of which rows changed.
    pub fn release_through(&mut self, entry: EntryNumber) {
        self.tables.all_mut().for_each(|table| table.release_through(entry));
        self.inlined.release_through(entry);
    }
}

impl Checkpoint {
    fn add_partition(&mut self, id: PartitionId, partition: &Partition, now: Timestamp) {
        let added = partition.recent.iter().filter(|(entry, _)| *entry > self.previous);
        let extents = Vec::from_iter(added.map(|(_, extent)| *extent));
        if !extents.is_empty() {
            self.index.added.push(IndexRow { partition: id, extents, stage: Some(Stage { due: now, level: 0 }) });
        }
        let log_start = partition.log_start_offset;
        if partition.log_start_moved > self.previous {
            self.cutoffs.push((id, log_start));
        }
        if partition.aborts.last_marker.is_some() {
            self.aborted.extend(partition.aborts.added_after(self.previous).map(|aborted| (id, aborted)));
            self.aborts_kept_from.extend((log_start > 0).then_some((id, log_start)));
        }
    }
}
