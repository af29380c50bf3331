//! What a checkpoint must write, and what may leave memory once it has.

use super::{Aborted, IndexChange, IndexRow, Ledger, Position, RowKey, SpillNames, Stage};
use crate::pure::format;
use crate::pure::ids::{EntryNumber, Offset, PartitionId, TopicId};
use crate::pure::object::IngestObject;

/// The changes that take the stored checkpoint from entry `previous` to entry `through`.
#[derive(Debug, Default)]
pub struct Checkpoint {
    pub previous: EntryNumber,
    pub through: Position,
    pub written: Vec<(Vec<u8>, Vec<u8>)>,
    pub removed: Vec<Vec<u8>>,
    /// A row for each partition that grew.
    pub index: IndexChange,
    /// The objects that now hold the inline batches. They must be in the bucket before the rest is written.
    pub spilled: Vec<IngestObject>,
    /// The partitions whose start moved, and with `Offset::MAX` those that were deleted.
    pub cutoffs: Vec<(PartitionId, Offset)>,
    pub aborted: Vec<(PartitionId, Aborted)>,
    /// Aborted transactions whose markers lie before these offsets go.
    pub aborts_kept_from: Vec<(PartitionId, Offset)>,
    /// Their aborted transactions go.
    pub deleted_topics: Vec<TopicId>,
}

impl Ledger {
    /// All that changed after entry `previous`, if this ledger is past it. Nothing after `previous` may have been
    /// released.
    pub fn checkpoint_after(&self, previous: EntryNumber, names: SpillNames) -> Option<Checkpoint> {
        let through = self.header.position;
        if through.number <= previous {
            return None;
        }
        let mut checkpoint = Checkpoint { previous, through, ..Checkpoint::default() };
        for key in self.changed_after(previous).iter().chain([&RowKey::Header]) {
            match self.row(key) {
                Some(value) => checkpoint.written.push((format::encode(key), value)),
                None => checkpoint.removed.push(format::encode(key)),
            }
            match *key {
                RowKey::Topic(id) if self.topic(id).is_none() => checkpoint.deleted_topics.push(id),
                RowKey::Partition(id) => {
                    checkpoint.index.added.extend(self.index_row_after(id, previous));
                    checkpoint.cutoffs.extend(self.cutoff_after(id, previous).map(|cutoff| (id, cutoff)));
                    self.add_aborts(id, &mut checkpoint);
                }
                _ => {}
            }
        }
        checkpoint.spilled = self.spill(&mut checkpoint.index.added, names);
        Some(checkpoint)
    }

    /// Drops from memory the part of the index, and the notes of changes, that a checkpoint through `entry` holds.
    pub fn release_through(&mut self, entry: EntryNumber) {
        self.touched.retain(|_, changed| *changed > entry);
        self.inlined.release_through(entry);
        for partition in self.topics.values_mut().flat_map(|topic| &mut topic.partitions) {
            let stored = partition.recent.partition_point(|(added, _)| *added <= entry);
            partition.recent.drain(..stored);
            partition.recent.shrink_to(partition.recent.len() * 4);
            partition.aborts.release_through(entry);
        }
    }

    fn changed_after(&self, previous: EntryNumber) -> Vec<RowKey> {
        let touched = self.touched.iter().filter(|(_, entry)| **entry > previous).map(|(key, _)| key.clone());
        let written = self.partitions().filter(|(_, it)| it.written > previous).flat_map(|(id, partition)| {
            let producers = partition.producers().filter(move |(_, state)| state.written > previous);
            producers.map(move |(producer, _)| RowKey::Producer(id, producer)).chain([RowKey::Partition(id)])
        });
        let mut changed = Vec::from_iter(touched.chain(written));
        changed.sort_unstable();
        changed.dedup();
        changed
    }

    fn add_aborts(&self, id: PartitionId, checkpoint: &mut Checkpoint) {
        if let Some(partition) = self.partition(id).filter(|partition| partition.aborts.last_marker.is_some()) {
            checkpoint.aborted.extend(partition.aborts.added_after(checkpoint.previous).map(|aborted| (id, aborted)));
            checkpoint
                .aborts_kept_from
                .extend((partition.log_start_offset > 0).then_some((id, partition.log_start_offset)));
        }
    }

    fn cutoff_after(&self, id: PartitionId, previous: EntryNumber) -> Option<Offset> {
        self.partition(id)
            .map_or(Some(Offset::MAX), |found| (found.log_start_moved > previous).then_some(found.log_start_offset))
    }

    fn index_row_after(&self, id: PartitionId, previous: EntryNumber) -> Option<IndexRow> {
        let added = self.partition(id)?.recent.iter().filter(|(entry, _)| *entry > previous);
        let extents: Vec<_> = added.map(|(_, extent)| *extent).collect();
        let stage = Some(Stage { due: self.header.time, level: 0 });
        (!extents.is_empty()).then_some(IndexRow { partition: id, extents, stage })
    }
}
