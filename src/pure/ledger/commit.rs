//! Committing uploaded objects: this is where records get their offsets.

use serde::{Deserialize, Serialize};

use super::command::Apply;
use super::producers::Written;
use super::{Extent, Ledger, Source, TransactionRefusal};
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::object::{BatchSummary, ByteRange, Manifest, Run};

/// Appends the objects' batches to their partitions, in order. The outcome is `None` if an object was too old, and
/// then nothing is appended, since later objects must not overtake it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commit {
    pub objects: Vec<Manifest>,
}

/// What became of one object.
#[derive(Debug, Default, Serialize)]
pub struct Committed {
    /// One for each batch of its manifest.
    pub batches: Vec<BatchOutcome>,
    pub extents: Vec<Extent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum BatchOutcome {
    Appended {
        base_offset: Offset,
    },
    /// A retry of a batch that is in the log already, at this offset and with this timestamp.
    Duplicate {
        base_offset: Offset,
        max_timestamp: Timestamp,
    },
    NoSuchPartition,
    /// The producer has since written with a higher epoch.
    Fenced,
    /// Batches before this one are missing.
    Gap {
        expected: i32,
    },
    /// The producer is past this sequence, yet the batch is none of those remembered.
    Behind {
        expected: i32,
    },
    TooManyProducers,
    Transaction(TransactionRefusal),
    /// Too many producers were new to their partitions in this second.
    Crowded,
}

impl Apply for Commit {
    type Outcome = Option<Vec<Committed>>;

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
        self.partition(id).ok_or(BatchOutcome::NoSuchPartition)?;
        if let Some(label) = sequenced {
            self.check_batch_joins(id, label, transactional).map_err(BatchOutcome::Transaction)?;
            self.check_sequence(id, label, records)?;
        }
        let partition = self.partition_mut(id).ok_or(BatchOutcome::NoSuchPartition)?;
        let base_offset = partition.high_watermark;
        partition.high_watermark = base_offset.saturating_add(records.into());
        partition.bytes = partition.bytes.saturating_add(len.into());
        if let Some(label) = sequenced {
            self.remember_batch(
                id,
                label,
                Written { first_sequence: label.first_sequence, records, base_offset, max_timestamp },
            );
            // An empty batch has no offset of its own by which to hold the last stable offset back.
            if transactional.is_some() && records > 0 {
                self.batch_joined(label.producer, id, base_offset);
            }
        }
        Ok(base_offset)
    }

    pub(super) fn index(&mut self, id: PartitionId, extents: &[Extent]) {
        let entry = self.header.position.number;
        if let Some(partition) = self.partition_mut(id).filter(|_| !extents.is_empty()) {
            let with_records = extents.iter().filter(|extent| extent.base_offset < extent.end_offset);
            // A queue would start with room for four, which adds up over thousands of quiet partitions.
            partition.recent.reserve_exact(partition.recent.is_empty().into());
            partition.recent.extend(with_records.map(|extent| (entry, *extent)));
            partition.written = entry;
            self.moved.push(id);
        }
    }
}
