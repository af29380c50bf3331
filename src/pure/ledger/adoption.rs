//! Adoption: large extents stay for good in the ingest objects that they were written to, so their bytes are uploaded
//! only once. A checkpoint decides it, since it sees every extent of an object.

use std::collections::BTreeMap;

use super::{Checkpoint, Copies, Holder, IndexRow, Source};
use crate::pure::ids::TopicId;
use crate::pure::limits::{ADOPTED_PERCENT, SEGMENT_ROW_EXTENTS, SETTLED_RUN_BYTES, SPARE_COPY_STARTS};
use crate::pure::object::ObjectId;

impl Checkpoint {
    /// Takes the rows of busy partitions out of merging, where their objects hold little else. Gives the bytes adopted.
    /// Agents at format 1 purge no ingest objects, so the cluster must have format 2.
    ///
    /// A compacted topic is never adopted, since compaction soon rewrites it.
    pub fn adopt(&mut self, is_compacted: impl Fn(TopicId) -> bool) -> usize {
        let rows = std::mem::take(&mut self.index.added);
        let are_busy =
            Vec::from_iter(rows.iter().map(|row| has_large_extents(row) && !is_compacted(row.partition.topic)));
        let mut objects = mostly_filled_by(rows.iter().zip(&are_busy).filter_map(|(row, is)| is.then_some(row)));
        let mut starts = Vec::new();
        for (row, is_busy) in rows.into_iter().zip(are_busy) {
            if is_busy {
                self.index.added.extend(split(&row, &objects));
                continue;
            }
            let mut start = None;
            for extent in &row.extents {
                if let Some(holder) = extent.object().and_then(|object| objects.get_mut(&object)) {
                    holder.copied += extent.range().len;
                    start.get_or_insert(extent.base_offset);
                }
            }
            starts.extend(start.map(|start| (row.partition, start)));
            self.index.added.push(row);
        }

        let adopted = || self.index.added.iter().filter(|row| row.stage.is_none());
        let (extents, bytes) = adopted().fold((0, 0), |sum, row| (sum.0 + row.extents.len(), sum.1 + row.bytes()));
        // Upkeep reads this note in every round, to see whether any of the copied records is gone. So a note that would
        // be too long is not written. The copies then count as waste at once, and are purged.
        if (1..=extents + SPARE_COPY_STARTS).contains(&starts.len()) {
            let objects = objects.into_values().filter(|holder| holder.copied > 0).collect();
            self.copies = Some(Copies { objects, starts });
        }
        bytes as usize
    }
}

/// It goes by the average size. A busy partition also has some small extents, but their neighbours stay where they are,
/// so merging would have nothing to join them with.
fn has_large_extents(row: &IndexRow) -> bool {
    let stored = || row.extents.iter().filter(|extent| extent.object().is_some());
    let bytes: usize = stored().map(|extent| extent.len()).sum();
    stored().all(|extent| matches!(extent.source, Source::Ingest { .. }))
        && bytes >= stored().count().max(1) * SETTLED_RUN_BYTES
}

fn mostly_filled_by<'a>(rows: impl Iterator<Item = &'a IndexRow>) -> BTreeMap<ObjectId, Holder> {
    let mut filled: BTreeMap<(ObjectId, u32), u64> = BTreeMap::new();
    for extent in rows.flat_map(|row| &row.extents) {
        if let Source::Ingest { object, object_len, range } = extent.source {
            *filled.entry((object, object_len)).or_default() += u64::from(range.len);
        }
    }
    filled.retain(|(_, len), bytes| *bytes * 100 >= u64::from(*len) * ADOPTED_PERCENT);
    filled.into_keys().map(|(object, len)| (object, Holder { object, len, copied: 0 })).collect()
}

/// Cuts a row into those that are adopted, each with objects of one tag, and those that are still to be merged.
fn split(row: &IndexRow, adopted: &BTreeMap<ObjectId, Holder>) -> Vec<IndexRow> {
    let tag = |object: Option<ObjectId>| object.filter(|object| adopted.contains_key(object)).map(ObjectId::tag);
    let tagged = Vec::from_iter(row.extents_with_objects().map(|(extent, object)| (*extent, tag(object))));
    let pieces = tagged.chunk_by(|a, b| a.1 == b.1).flat_map(|same| same.chunks(SEGMENT_ROW_EXTENTS));
    Vec::from_iter(pieces.map(|piece| IndexRow {
        partition: row.partition,
        extents: piece.iter().map(|(extent, _)| *extent).collect(),
        stage: row.stage.filter(|_| piece[0].1.is_none()),
    }))
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;
    use crate::pure::ids::{Marker, PartitionId, ProducerEpoch, Timestamp, TransactionResult};
    use crate::pure::ledger::{Extent, IndexChange, Stage};
    use crate::pure::object::ByteRange;

    const LARGE: u32 = SETTLED_RUN_BYTES as u32;
    const MARKER: (i64, u32) = (0, 0);

    fn object(created: i64) -> ObjectId {
        ObjectId::ingest(0, Timestamp(created), 0)
    }

    fn partition(topic: u128) -> PartitionId {
        PartitionId { topic: TopicId(Uuid::from_u128(topic)), index: 0 }
    }

    /// A topic for each row, numbered from 0. An extent has one offset, and is given as its object's creation and its
    /// size.
    fn checkpoint(rows: &[&[(i64, u32)]]) -> Checkpoint {
        let all = || rows.iter().copied().flatten();
        let extent = |(&(created, len), base_offset): (&(i64, u32), i64)| {
            let object_len = all().filter(|other| other.0 == created).map(|other| other.1).sum();
            let source = match (created, len) {
                MARKER => Source::Marker(Marker {
                    producer: ProducerEpoch { id: 0, epoch: 0 },
                    result: TransactionResult::Commit,
                }),
                _ => Source::Ingest { object: object(created), object_len, range: ByteRange { start: 0, len } },
            };
            Extent { source, base_offset, end_offset: base_offset + 1, max_timestamp: Timestamp(0) }
        };
        let added = Vec::from_iter(rows.iter().zip(0..).map(|(extents, topic)| IndexRow {
            partition: partition(topic),
            extents: extents.iter().zip(0..).map(extent).collect(),
            stage: Some(Stage { due: Timestamp(1), level: 0 }),
        }));
        Checkpoint { index: IndexChange { added, ..IndexChange::default() }, ..Checkpoint::default() }
    }

    /// Each row's topic, its end, and its tag if it is adopted.
    fn shape(checkpoint: &Checkpoint) -> Vec<(u128, i64, Option<i64>)> {
        let rows = checkpoint.index.added.iter().inspect(|row| assert_eq!(row.stage.is_none(), row.tag().is_some()));
        rows.map(|row| (row.partition.topic.0.as_u128(), row.end_offset(), row.tag())).collect()
    }

    #[test]
    fn a_busy_partition_stays_with_its_markers_and_small_extents_in_a_row_for_each_minute() {
        let mut busy = checkpoint(&[&[MARKER, (1, 2 * LARGE), (2, 9), MARKER, (60_000, LARGE)]]);
        assert!(busy.adopt(|_| false) > 3 * SETTLED_RUN_BYTES);
        assert_eq!((shape(&busy), busy.copies), (vec![(0, 4, Some(0)), (0, 5, Some(1))], None));
    }

    #[test]
    fn small_extents_compacted_topics_and_objects_that_are_mostly_those_are_merged() {
        let mut mixed = checkpoint(&[&[(1, LARGE), (2, LARGE)], &[(2, LARGE - 1)], &[(3, LARGE)], &[MARKER]]);
        assert_eq!(mixed.adopt(|topic| topic == partition(2).topic), SETTLED_RUN_BYTES);
        assert_eq!(shape(&mixed), [(0, 1, Some(0)), (0, 2, None), (1, 1, None), (2, 1, None), (3, 1, None)]);
        assert_eq!(mixed.copies, None);
    }

    #[test]
    fn what_merging_will_copy_out_is_noted_unless_it_is_of_too_many_partitions() {
        let mut shared = checkpoint(&[&[(2, LARGE), (3, LARGE), (4, LARGE)], &[(1, 5), (2, 6), (3, 7)], &[(3, 1)]]);
        shared.adopt(|_| false);
        let holder = |(created, copied)| Holder { object: object(created), len: LARGE + copied, copied };
        let starts = vec![(partition(1), 1), (partition(2), 0)];
        assert_eq!(shared.copies, Some(Copies { objects: [(2, 6), (3, 8)].map(holder).into(), starts }));

        let mut rows: Vec<&[(i64, u32)]> = vec![&[(1, 1)]; SPARE_COPY_STARTS + 2];
        rows.push(&[(1, LARGE)]);
        let mut crowded = checkpoint(&rows);
        assert_eq!((crowded.adopt(|_| false), crowded.copies), (SETTLED_RUN_BYTES, None));
    }
}
