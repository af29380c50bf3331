//! Takes the committed batches out of what another broker sent, so that they can be stored at the same offsets.
//!
//! Stored batches are numbered one after the other when they are read. So every gap, whether it was left by compaction,
//! an aborted transaction or a marker, is filled with one marker that spans it. Consumers step over that as over any
//! marker, and reach the partition's end even if the source's log ends in such a gap.

use std::collections::HashSet;
use std::ops::Range;

use bytes::Bytes;

use super::header::{HEADER_BYTES, MAGIC, NO_TIMESTAMP, PREFIX_BYTES, at, claimed_length};
use super::marker::marker_spanning;
use super::{Damaged, Stored, batches};
use crate::pure::ids::{Marker, Offset, ProducerId, Timestamp};
use crate::pure::limits::EXTENT_BYTES;

/// The most offsets that one batch can span.
const MAX_SPAN: Offset = 1 << 31;

/// One partition's part of the answer to a `read_committed` fetch.
pub struct Fetched {
    pub records: Bytes,
    /// The offset that was asked for.
    pub offset: Offset,
    pub last_stable_offset: Offset,
    /// The first offset and the producer of each aborted transaction.
    pub aborted: Vec<(Offset, ProducerId)>,
}

/// Batches for one extent.
#[derive(Debug)]
pub struct Stretch {
    pub pieces: Vec<Bytes>,
    pub len: u32,
    pub offsets: u32,
    pub max_timestamp: Timestamp,
}

#[derive(Debug, Default)]
pub struct Copied {
    /// The offsets of the stretches, which follow each other without a gap.
    pub offsets: Range<Offset>,
    pub stretches: Vec<Stretch>,
    /// That of the last batch that was read.
    pub leader_epoch: Option<i32>,
    /// What is wrong with the batch that comes next.
    pub fault: Option<Uncopyable>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Uncopyable {
    #[error("the source holds messages of format {0}, which is older than Kafka 0.11; use MirrorMaker for this topic")]
    OldFormat(i8),
    #[error("the source sent a damaged batch: {0}")]
    Damaged(&'static str),
    #[error("the source sent a batch that begins before this offset and ends after it, so its log was rewritten")]
    Overlap,
}

impl From<Damaged> for Uncopyable {
    fn from(damaged: Damaged) -> Uncopyable {
        Uncopyable::Damaged(damaged.reason)
    }
}

/// `end` is where the copy ends. The offset that was asked for lies beyond it if the source's log starts there.
pub fn copy_committed(mut fetched: Fetched, end: Offset) -> Copied {
    fetched.aborted.sort_unstable();
    let copied = Copied { offsets: fetched.offset..fetched.offset, ..Copied::default() };
    let mut copier = Copier { records: &fetched.records, copied, read: fetched.offset, open: 0..0 };
    copier.copied.fault = copier.take_all(&fetched, end).err();
    copier.fill_up_to(copier.read);
    copier.close_piece();
    copier.copied
}

struct Copier<'a> {
    records: &'a Bytes,
    copied: Copied,
    /// The offset after the last batch that was kept or left out.
    read: Offset,
    /// Kept batches that follow each other, and will be one piece of the last stretch.
    open: Range<usize>,
}

impl Copier<'_> {
    fn take_all(&mut self, fetched: &Fetched, end: Offset) -> Result<(), Uncopyable> {
        let (mut aborted, mut aborting) = (fetched.aborted.iter().peekable(), HashSet::new());
        let mut place = 0;
        while let Some(batch) = first_whole(&fetched.records[place..])? {
            let (offsets, bytes) = (batch.offsets()?, place..place + batch.bytes().len());
            place = bytes.end;
            while let Some((_, producer)) = aborted.next_if(|(first_offset, _)| *first_offset < offsets.end) {
                aborting.insert(*producer);
            }
            let producer = batch.transactional_producer();
            let is_kept = !batch.is_control() && producer.is_none_or(|producer| !aborting.contains(&producer));
            if let Some(producer) = producer.filter(|_| batch.is_control()) {
                aborting.remove(&producer);
            }
            if offsets.end <= fetched.offset {
                continue;
            }
            // A log may start inside a batch, and a gap may be too wide for a marker. Then the copy begins with this
            // batch, and the ledger leaves a hole before it.
            let is_too_far = offsets.end.saturating_sub(self.copied.offsets.end) > MAX_SPAN;
            let is_first = self.read == fetched.offset;
            if offsets.end > fetched.last_stable_offset || (is_too_far && !is_first) {
                break;
            }
            if offsets.start < if is_first { end } else { self.read } {
                return Err(Uncopyable::Overlap);
            }
            if is_too_far || offsets.start < self.read {
                self.copied.offsets = offsets.start..offsets.start;
            }
            if is_kept {
                self.fill_up_to(offsets.start);
                self.keep(bytes, offsets.end, batch.max_timestamp());
            }
            self.read = offsets.end;
            self.copied.leader_epoch = Some(batch.header.leader_epoch()).filter(|epoch| *epoch >= 0);
        }
        Ok(())
    }

    fn keep(&mut self, bytes: Range<usize>, end: Offset, max_timestamp: Timestamp) {
        self.count(bytes.len(), end, max_timestamp);
        if self.open.end != bytes.start {
            self.close_piece();
            self.open.start = bytes.start;
        }
        self.open.end = bytes.end;
    }

    fn fill_up_to(&mut self, end: Offset) {
        if let Ok(last_offset_delta @ 0..) = i32::try_from(end - self.copied.offsets.end - 1) {
            let marker = marker_spanning(Marker::OF_NOBODY, NO_TIMESTAMP, last_offset_delta);
            self.count(marker.len(), end, NO_TIMESTAMP);
            self.close_piece();
            self.push(marker.into());
        }
    }

    /// Counts a batch that takes the offsets up to `end` into the last stretch, or into a new one if that is full.
    fn count(&mut self, len: usize, end: Offset, max_timestamp: Timestamp) {
        let offsets = (end - self.copied.offsets.end) as u32;
        self.copied.offsets.end = end;
        match self.copied.stretches.last_mut() {
            Some(last) if last.len as usize + len <= EXTENT_BYTES && last.offsets.checked_add(offsets).is_some() => {
                last.len += len as u32;
                last.offsets += offsets;
                last.max_timestamp = last.max_timestamp.max(max_timestamp);
            }
            _ => {
                self.close_piece();
                self.copied.stretches.push(Stretch { pieces: Vec::new(), len: len as u32, offsets, max_timestamp });
            }
        }
    }

    fn close_piece(&mut self) {
        if !self.open.is_empty() {
            self.push(self.records.slice(self.open.clone()));
            self.open.start = self.open.end;
        }
    }

    fn push(&mut self, piece: Bytes) {
        if let Some(last) = self.copied.stretches.last_mut() {
            last.pieces.push(piece);
        }
    }
}

/// The batch that `bytes` begin with. `None` if it is cut short, as the last batch of a fetch may be.
fn first_whole(bytes: &[u8]) -> Result<Option<Stored<'_>>, Uncopyable> {
    let (Some(magic), Some(length)) = (bytes.get(at::MAGIC), claimed_length(bytes)) else { return Ok(None) };
    match (magic.cast_signed(), usize::try_from(length).map_or(0, |length| PREFIX_BYTES + length)) {
        (old @ 0..MAGIC, _) => return Err(Uncopyable::OldFormat(old)),
        (MAGIC, length) if length > bytes.len().max(HEADER_BYTES - 1) => return Ok(None),
        _ => {}
    }
    let Some(batch) = batches(bytes).next().transpose()? else { return Ok(None) };
    if !batch.header.matches_crc(batch.body) {
        return Err(Uncopyable::Damaged("its CRC does not match its contents"));
    }
    batch.codec()?;
    if !(0..=batch.header.last_offset_delta().saturating_add(1)).contains(&batch.header.record_count()) {
        return Err(Uncopyable::Damaged("it counts more records than it has offsets"));
    }
    Ok(Some(batch))
}
