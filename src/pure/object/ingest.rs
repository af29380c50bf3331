//! The ingest object: batches of many partitions, exactly as producers sent them, and a footer that describes them.
//!
//! ```text
//! batches, by partition | format version (2) | manifest | footer length (4) | footer CRC-32C (4) | "VRGI"
//! ```

use bytes::Bytes;

use super::{BatchSummary, Manifest, ObjectId, Run, Scattered, footer};
use crate::pure::ids::PartitionId;
use crate::pure::limits::EXTENT_BYTES;
use crate::pure::record::ValidBatch;

const MAGIC: &[u8; 4] = b"VRGI";

impl From<&ValidBatch> for BatchSummary {
    fn from(batch: &ValidBatch) -> BatchSummary {
        BatchSummary {
            len: batch.len() as u32,
            records: batch.record_count(),
            max_timestamp: batch.max_timestamp(),
            sequenced: batch.sequenced(),
            transactional: batch.transaction_version(),
        }
    }
}

impl Manifest {
    /// Calls `keep` once for each batch, in order, and drops the batch from the manifest if it returns false. The bytes
    /// of a dropped batch stay in the object, unused.
    pub fn retain(&mut self, mut keep: impl FnMut() -> bool) {
        for run in std::mem::take(&mut self.runs) {
            let mut start = run.start;
            let mut adjoins = false;
            for batch in run.batches {
                let kept = keep();
                match self.runs.last_mut() {
                    Some(last) if kept && adjoins => last.batches.push(batch),
                    _ if kept => self.runs.push(Run { partition: run.partition, start, batches: vec![batch] }),
                    _ => {}
                }
                adjoins = kept;
                start += batch.len;
            }
        }
    }
}

#[derive(Debug)]
pub struct IngestObject {
    pub manifest: Manifest,
    /// The whole object. Its pieces are slices of the requests that brought the batches.
    pub bytes: Scattered,
}

impl IngestObject {
    /// Lays `batches` out in the order given, which should be by partition.
    pub fn lay_out<'a>(id: ObjectId, batches: impl Iterator<Item = (PartitionId, &'a ValidBatch)>) -> IngestObject {
        IngestObject::of(id, batches.map(|(partition, batch)| (partition, batch.into(), batch.pieces())))
    }

    pub fn of<'a>(
        id: ObjectId,
        batches: impl Iterator<Item = (PartitionId, BatchSummary, impl IntoIterator<Item = &'a Bytes>)>,
    ) -> IngestObject {
        let mut runs: Vec<Run> = Vec::new();
        let mut bytes = Scattered::default();
        let mut position = 0;
        for (partition, summary, pieces) in batches {
            match runs.last_mut() {
                Some(run)
                    if run.partition == partition && (position - run.start + summary.len) as usize <= EXTENT_BYTES =>
                {
                    run.batches.push(summary);
                }
                _ => runs.push(Run { partition, start: position, batches: vec![summary] }),
            }
            for piece in pieces {
                bytes.push(position, piece.clone());
                position += piece.len() as u32;
            }
        }
        let manifest = Manifest { object: id, len: position, runs };
        bytes.push(position, footer(&manifest, MAGIC));
        IngestObject { manifest, bytes }
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;
    use crate::pure::format;
    use crate::pure::ids::{Timestamp, TopicId};
    use crate::pure::record::testing::valid_batch;

    fn object(batches: &[(i32, &ValidBatch)]) -> IngestObject {
        let id = ObjectId::ingest(0, Timestamp(1), 2);
        let partition = |index| PartitionId { topic: TopicId(Uuid::max()), index };
        IngestObject::lay_out(id, batches.iter().map(|(index, batch)| (partition(*index), *batch)))
    }

    /// Each run as (partition, start in batches, number of batches).
    fn shape(manifest: &Manifest, batch: &ValidBatch) -> Vec<(i32, usize, usize)> {
        manifest
            .runs
            .iter()
            .map(|run| (run.partition.index, run.start as usize / batch.len(), run.batches.len()))
            .collect()
    }

    #[test]
    fn the_footer_describes_the_object() {
        let batch = valid_batch(&[b"one", b"two"], None);
        let object = object(&[(0, &batch), (0, &batch), (3, &batch)]);
        assert_eq!(shape(&object.manifest, &batch), [(0, 0, 2), (3, 2, 1)]);

        let bytes: Vec<u8> = object.bytes.pieces().flatten().copied().collect();
        let (batches, footer) = bytes.split_at(object.manifest.len as usize);
        let (footer, trailer) = footer.split_last_chunk::<12>().unwrap();
        crate::pure::record::verify(batches).unwrap();
        assert_eq!(format::decode_versioned(footer), Ok(object.manifest));
        assert_eq!(trailer[..4], (footer.len() as u32).to_be_bytes());
        assert_eq!(trailer[4..8], crc_fast::crc32_iscsi(footer).to_be_bytes());
        assert_eq!(&trailer[8..], b"VRGI");
    }

    #[test]
    fn long_runs_are_cut() {
        let batch = valid_batch(&[&vec![0; EXTENT_BYTES / 3]], None);
        assert_eq!(shape(&object(&[(0, &batch); 5]).manifest, &batch), [(0, 0, 2), (0, 2, 2), (0, 4, 1)]);
    }

    #[test]
    fn dropping_a_batch_splits_its_run() {
        let batch = valid_batch(&[b"x"], None);
        let mut manifest =
            object(&[(0, &batch), (0, &batch), (0, &batch), (0, &batch), (1, &batch), (2, &batch)]).manifest;
        let mut verdicts = [true, false, true, true, false, true].into_iter();
        manifest.retain(|| verdicts.next().unwrap());
        assert_eq!(shape(&manifest, &batch), [(0, 0, 1), (0, 2, 2), (2, 5, 1)]);
    }
}
