//! Moves inline batches into ingest objects, so that the stored index never refers to the journal.

use std::time::Duration;

use bytes::Bytes;

use super::inline::InlinedBatch;
use super::{Attached, Extent, IndexRow, InlineBytes, Ledger, Source};
use crate::pure::limits::{EXTENT_BYTES, INGEST_OBJECT_BYTES};
use crate::pure::object::{ByteRange, Generation, IngestObject, ObjectId};

/// How the objects of one checkpoint are named. Their nonces count up from this one, which must be random.
#[derive(Clone, Copy, Debug, Default)]
pub struct SpillNames {
    pub generation: Generation,
    pub nonce: u64,
}

/// An object that a checkpoint's rows refer to. Its layout is fixed, but some of its bytes may be in the database.
#[derive(Debug)]
pub struct Spill {
    pub id: ObjectId,
    batches: Vec<InlinedBatch>,
}

impl Spill {
    /// The batches that `fill` must be given.
    pub fn attached(&self) -> Vec<Attached> {
        self.batches.iter().filter_map(|batch| batch.bytes.attached()).collect()
    }

    /// Makes the object, unless a batch is lacking or has another length than the rows say.
    pub fn fill(&self, attached: Vec<Option<Bytes>>) -> Option<IngestObject> {
        let mut attached = attached.into_iter();
        let bytes_of = |batch: &InlinedBatch| match &batch.bytes {
            InlineBytes::Held(bytes) => Some(bytes.clone()),
            InlineBytes::Attached(_) => attached.next()?.filter(|bytes| bytes.len() == batch.summary.len as usize),
        };
        let bytes: Vec<Bytes> = self.batches.iter().map(bytes_of).collect::<Option<_>>()?;
        let batches = self.batches.iter().zip(&bytes).map(|(batch, bytes)| (batch.partition, batch.summary, [bytes]));
        Some(IngestObject::of(self.id, batches))
    }
}

impl Ledger {
    /// Makes `rows` refer to the objects returned, in place of the journal.
    pub(super) fn spill(&self, rows: &mut [IndexRow], names: SpillNames) -> Vec<Spill> {
        // The sweep treats an object as an orphan only after a checkpoint that is much newer than `created`. If there
        // is such a checkpoint, this one fails its compare-and-set. So the index never names a swept object.
        let created = self.header.time - Duration::from_millis(1);
        let with_batch = |extent: &Extent| match extent.source {
            Source::Inline { entry, place, .. } => self.inlined.get(entry, place),
            _ => None,
        };
        let extents = rows.iter_mut().flat_map(|row| &mut row.extents);
        let mut inline = extents.filter_map(|extent| Some((with_batch(extent)?, extent))).peekable();
        let mut objects = Vec::new();
        while inline.peek().is_some() {
            let (mut contents, mut len) = (Vec::new(), 0);
            while let Some((batch, extent)) = inline.next_if(|_| len < INGEST_OBJECT_BYTES) {
                len += batch.summary.len as usize;
                contents.push((batch, extent));
            }
            let nonce = names.nonce.wrapping_add(objects.len() as u64);
            objects.push(lay_out(ObjectId::ingest(names.generation, created, nonce), contents));
        }
        if !objects.is_empty() {
            rows.iter_mut().for_each(|row| row.extents.dedup_by(|next, extent| absorb(extent, next)));
        }
        objects
    }
}

fn lay_out(id: ObjectId, contents: Vec<(&InlinedBatch, &mut Extent)>) -> Spill {
    let object_len = contents.iter().map(|(batch, _)| batch.summary.len).fold(0, u32::saturating_add);
    let (mut batches, mut start) = (Vec::with_capacity(contents.len()), 0);
    for (batch, extent) in contents {
        let range = ByteRange { start, len: batch.summary.len };
        extent.source = Source::Ingest { object: id, object_len, range };
        start = range.end();
        batches.push(batch.clone());
    }
    Spill { id, batches }
}

/// Extends `extent` by `next` if their bytes adjoin, and says whether it did.
fn absorb(extent: &mut Extent, next: &Extent) -> bool {
    let (object, more) = (extent.object(), next.range());
    let Source::Ingest { range, .. } = &mut extent.source else { return false };
    let joined = ByteRange::between(range.start, more.end());
    let adjoins = object == next.object() && range.end() == more.start && joined.len as usize <= EXTENT_BYTES;
    if adjoins {
        *range = joined;
        (extent.end_offset, extent.max_timestamp) = (next.end_offset, extent.max_timestamp.max(next.max_timestamp));
    }
    adjoins
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::ids::{Incarnation, PartitionId, Timestamp};
    use crate::pure::ledger::testing::Harness;
    use crate::pure::ledger::{Checkpoint, CommitInline, InlineBatch, Position};
    use crate::pure::record::testing::valid_batch;

    fn write(harness: &mut Harness, partition: PartitionId, value: &[u8]) -> InlineBatch {
        let batch = InlineBatch::of(partition, &valid_batch(&[value], None));
        harness.run(CommitInline { batches: vec![batch.clone()] });
        batch
    }

    fn checkpoint(harness: &Harness) -> Checkpoint {
        harness.ledger.checkpoint_after(0, SpillNames { generation: 3, nonce: u64::MAX }).unwrap().unwrap()
    }

    /// An extent's bytes, if a spilled object has them.
    fn spilled(checkpoint: &Checkpoint, extent: &Extent) -> Option<Vec<u8>> {
        let object = checkpoint.spilled.iter().find(|spill| Some(spill.id) == extent.object())?;
        object.fill(Vec::new())?.bytes.gather(extent.range())
    }

    #[test]
    fn neighbours_share_an_extent_and_keep_their_place_among_the_others() {
        let mut harness = Harness::default();
        let first = harness.create_topic("t", 2);
        let [a, b, c] = [(0, b"a"), (1, b"b"), (0, b"c")]
            .map(|(index, value)| write(&mut harness, PartitionId { index, ..first }, value).bytes);
        harness.commit(first, &[(5, None)]);
        let d = write(&mut harness, first, b"d").bytes;

        let checkpoint = checkpoint(&harness);
        let extents = checkpoint.index.added.iter().flat_map(|row| &row.extents);
        let found = extents.map(|extent| (extent.base_offset..extent.end_offset, spilled(&checkpoint, extent)));
        assert_eq!(
            Vec::from_iter(found),
            [(0..2, Some([a, c].concat())), (2..7, None), (7..8, Some(d.into())), (0..1, Some(b.into()))]
        );
        assert_eq!(Vec::from_iter(checkpoint.spilled.iter().map(|spill| spill.id.generation)), [3]);
    }

    #[test]
    fn attached_batches_are_spilled_as_held_ones_are_but_only_with_their_bytes() {
        let mut harness = Harness::newest();
        let partition = harness.create_topic("t", 1);
        let [a, b, c] = [b"a", b"b", b"c"].map(|value| InlineBatch::of(partition, &valid_batch(&[value], None)));
        let (writer, mut attachment) = (Incarnation(uuid::Uuid::max()), b"of another command".to_vec());
        harness.run(CommitInline { batches: vec![a.clone(), b.clone()] }.attach_to(&mut attachment));
        harness.ledger.locate_attachment(writer, &Bytes::new());
        harness.run(CommitInline { batches: vec![c.clone()] });
        assert_eq!(harness.ledger.inlined().weight(), 3 * InlineBatch::weight(a.bytes.len()));

        let checkpoint = checkpoint(&harness);
        let ([spill], [extent]) = (&checkpoint.spilled[..], &checkpoint.index.added[0].extents[..]) else { panic!() };
        let attachment = Bytes::from(attachment);
        let read = |it: &Attached| Some(attachment.slice(it.range.start as usize..it.range.end() as usize));
        let object = spill.fill(spill.attached().iter().filter(|it| it.writer == writer).map(read).collect()).unwrap();
        assert_eq!(object.bytes.gather(extent.range()), Some([&a.bytes[..], &b.bytes, &c.bytes].concat()));
        assert!(matches!(extent.source, Source::Ingest { object_len, .. } if object_len == object.manifest.len));
        for second in [None, Some(b.bytes.slice(1..))] {
            assert!(spill.fill(vec![Some(a.bytes.clone()), second]).is_none());
        }
    }

    #[test]
    fn objects_and_extents_keep_their_usual_sizes() {
        let mut harness = Harness::default();
        let partition = harness.create_topic("t", 1);
        let written = Vec::from_iter((0..30).map(|fill| write(&mut harness, partition, &[fill; 400_000]).bytes));

        let checkpoint = checkpoint(&harness);
        let extents = &checkpoint.index.added[0].extents;
        assert_eq!((checkpoint.spilled.len(), extents.len()), (2, 16));
        let read = Vec::from_iter(extents.iter().flat_map(|extent| spilled(&checkpoint, extent).unwrap()));
        assert!(read == written.concat());
    }

    #[test]
    fn batches_are_held_and_weighed_until_they_are_released() {
        let mut harness = Harness::default();
        let partition = harness.create_topic("t", 1);
        let [_, second] = [1, 2].map(|time| {
            harness.now = Timestamp(time);
            write(&mut harness, partition, b"x")
        });
        let (weight, entry) = (InlineBatch::weight(second.bytes.len()), harness.ledger.position());
        let held = harness.ledger.inlined();
        assert_eq!(held.weight(), 2 * weight);
        assert!(held.get(Position { stamp: 1, ..entry }, 0).is_none(), "that is another history");

        harness.ledger.release_through(entry.number - 1);
        assert_eq!(harness.ledger.inlined().weight(), weight);
        assert_eq!(harness.ledger.inlined().get(entry, 0).unwrap().bytes, InlineBytes::Held(second.bytes));
    }
}
