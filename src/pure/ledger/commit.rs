//! Committing uploaded objects: this is where records get their offsets.

use super::{BatchOutcome, Commit, Committed, Extent, Ledger, Source};
use crate::pure::format::Apply;
use crate::pure::format::v1::rows::Written;
use crate::pure::ids::{Marker, Offset, PartitionId};
use crate::pure::object::{BatchSummary, ByteRange, Manifest, Run};
use crate::pure::record::MARKER_BYTES;

impl Apply<Ledger> for Commit {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let horizon = ledger.header.time - ledger.header.parameters.max_object_age;
        if self.objects.iter().any(|manifest| manifest.object.created < horizon) {
            return None;
        }
        let commit = |manifest: &Manifest| {
            let mut committed = Committed::default();
            manifest.runs.iter().for_each(|run| ledger.commit_run(manifest, run, &mut committed));
            committed
        };
        Some(self.objects.iter().map(commit).collect())
    }
}

impl Ledger {
    /// A run becomes one extent, or several if batches in its middle are left out.
    fn commit_run(&mut self, manifest: &Manifest, run: &Run, committed: &mut Committed) {
        let first_extent = committed.extents.len();
        let mut start = run.start;
        for batch in &run.batches {
            let range = ByteRange { start, len: batch.len };
            start = range.end();
            let base_offset = match self.append_batch(run.partition, batch) {
                Ok(base_offset) => base_offset,
                Err(outcome) => {
                    committed.batches.push(outcome);
                    continue;
                }
            };
            committed.batches.push(BatchOutcome::Appended { base_offset });
            let (end_offset, max_timestamp) = (base_offset.saturating_add(batch.records.into()), batch.max_timestamp);
            match committed.extents[first_extent..].last_mut() {
                Some(Extent {
                    source: Source::Ingest { range: so_far, .. },
                    end_offset: end,
                    max_timestamp: max,
                    ..
                }) if so_far.end() == range.start => {
                    *so_far = ByteRange::between(so_far.start, range.end());
                    (*end, *max) = (end_offset, max_timestamp.max(*max));
                }
                _ => {
                    let source = Source::Ingest { object: manifest.object, object_len: manifest.len, range };
                    committed.extents.push(Extent { source, base_offset, end_offset, max_timestamp });
                }
            }
        }
        self.index(run.partition, &committed.extents[first_extent..]);
    }

    pub(super) fn append_batch(&mut self, id: PartitionId, batch: &BatchSummary) -> Result<Offset, BatchOutcome> {
        let BatchSummary { len, records, max_timestamp, sequenced, transactional } = *batch;
        if !self.has_partition(id) || self.is_copy(id.topic) {
            return Err(BatchOutcome::NoSuchPartition);
        }
        if let Some(label) = sequenced {
            self.check_batch_joins(id, label, transactional).map_err(BatchOutcome::Transaction)?;
            self.check_sequence(id, label, records)?;
        }
        let base_offset = self.tables.partitions.upsert(id, |partition| partition.grow(records.into(), len));
        if let Some(label) = sequenced {
            self.remember_batch(
                id,
                label,
                Written { first_sequence: label.first_sequence, records, base_offset, max_timestamp },
            );
            // An empty batch takes no offset, so it cannot be the first record of a transaction.
            if transactional.is_some() && records > 0 {
                self.batch_joined(label.producer, id, base_offset);
            }
        }
        Ok(base_offset)
    }

    /// Appends a marker that stands for `offsets` offsets to an existing partition, and gives the first of them.
    pub(super) fn append_marker(&mut self, id: PartitionId, marker: Marker, offsets: i64) -> Offset {
        let base_offset = self.tables.partitions.upsert(id, |partition| partition.grow(offsets, MARKER_BYTES));
        let (end_offset, max_timestamp) = (base_offset.saturating_add(offsets), self.time());
        self.index(id, &[Extent { source: Source::Marker(marker), base_offset, end_offset, max_timestamp }]);
        base_offset
    }

    /// Adds extents to the index of a partition that has just grown by them.
    pub(super) fn index(&mut self, id: PartitionId, extents: &[Extent]) {
        if extents.is_empty() {
            return;
        }
        let entry = self.header.position.number;
        self.tables.partitions.update(&id, |partition| {
            let with_records = extents.iter().filter(|extent| extent.base_offset < extent.end_offset);
            // A `VecDeque` would allocate room for four extents, which adds up over thousands of quiet partitions.
            partition.recent.reserve_exact(partition.recent.is_empty().into());
            partition.recent.extend(with_records.map(|extent| (entry, *extent)));
        });
        self.moved.push(id);
    }
}
