//! Stored bytes: a run of whole batches, back to back.

use std::iter::successors;
use std::ops::Range;

use super::header::{self, CONTROL, Codec, DELETE_HORIZON, Header, MAGIC, PREFIX_BYTES, at, transactional_producer};
use super::scan;
use crate::pure::ids::{Offset, ProducerId, Timestamp};

/// Agents have no leader epochs: any of them may write any partition.
const NO_LEADER_EPOCH: i32 = -1;

/// Stored bytes are not the batches that were written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the stored batch at byte {byte} is damaged: {reason}")]
pub struct Damaged {
    pub byte: usize,
    pub reason: &'static str,
}

/// Where a batch ends in its run, and the offset after its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchEnd {
    pub byte: u32,
    pub next_offset: Offset,
}

/// A record found by its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamped {
    pub offset: Offset,
    pub timestamp: Timestamp,
}

/// Checks the framing, magic number and CRC of every batch.
pub fn verify(run: &[u8]) -> Result<(), Damaged> {
    let mut start = 0;
    while let Some(batch) = Stored::at(run, start)? {
        if !batch.header.matches_crc(batch.body) {
            return Err(batch.damaged("its CRC does not match its contents"));
        }
        start = batch.end;
    }
    Ok(())
}

/// Numbers the batches consecutively from `base`. The fields that this writes lie outside the CRC.
pub fn assign_offsets(run: &mut [u8], base: Offset) -> Result<Vec<BatchEnd>, Damaged> {
    let mut ends = Vec::new();
    let (mut start, mut offset) = (0, base);
    while let Some(batch) = Stored::at(run, start)? {
        let (end, next_offset) = (batch.end, batch.next_offset(offset)?);
        let byte = u32::try_from(end).map_err(|_| batch.damaged("it ends beyond 4 GiB"))?;
        header::put(&mut run[start..], at::BASE_OFFSET, offset.to_be_bytes());
        header::put(&mut run[start..], at::LEADER_EPOCH, NO_LEADER_EPOCH.to_be_bytes());
        ends.push(BatchEnd { byte, next_offset });
        (start, offset) = (end, next_offset);
    }
    Ok(ends)
}

/// Where the batches end, in a run that has its offsets. They must rise from `base`, and may leave gaps.
pub fn read_offsets(run: &[u8], base: Offset) -> Result<Vec<BatchEnd>, Damaged> {
    let mut ends = Vec::new();
    let (mut start, mut offset) = (0, base);
    while let Some(batch) = Stored::at(run, start)? {
        if batch.header.base_offset() < offset {
            return Err(batch.damaged("its offset is out of order"));
        }
        let byte = u32::try_from(batch.end).map_err(|_| batch.damaged("it ends beyond 4 GiB"))?;
        (start, offset) = (batch.end, batch.next_offset(batch.header.base_offset())?);
        ends.push(BatchEnd { byte, next_offset: offset });
    }
    Ok(ends)
}

/// The first record at or after both `time` and the offset `from`, in a run that has its offsets.
pub fn first_at_or_after(run: &[u8], time: Timestamp, from: Offset) -> Result<Option<Stamped>, Damaged> {
    let mut start = 0;
    while let Some(batch) = Stored::at(run, start)? {
        let may_hold_it = batch.header.max_timestamp() >= time && batch.next_offset(batch.header.base_offset())? > from;
        if may_hold_it && let Some(found) = batch.find(|record| record.offset >= from && record.timestamp >= time)? {
            return Ok(Some(found));
        }
        start = batch.end;
    }
    Ok(None)
}

/// The batches of a run, up to the first that is damaged.
pub fn batches(run: &[u8]) -> impl Iterator<Item = Result<Stored<'_>, Damaged>> {
    successors(Stored::at(run, 0).transpose(), |last| Stored::at(run, last.as_ref().ok()?.end).transpose())
}

/// One batch of a run.
pub struct Stored<'a> {
    pub(super) header: Header,
    pub(super) body: &'a [u8],
    bytes: &'a [u8],
    start: usize,
    end: usize,
}

impl<'a> Stored<'a> {
    /// The batch that begins at `start`; `None` at the end of the run.
    fn at(run: &'a [u8], start: usize) -> Result<Option<Stored<'a>>, Damaged> {
        let rest = &run[start..];
        if rest.is_empty() {
            return Ok(None);
        }
        let damaged = |reason| Damaged { byte: start, reason };
        let length = header::claimed_length(rest).and_then(|length| usize::try_from(length).ok());
        let batch = length.and_then(|length| rest.get(..PREFIX_BYTES + length)).ok_or(damaged("it is cut short"))?;
        let (header, body) = Header::split(batch).ok_or(damaged("it is shorter than a header"))?;
        if header.magic() != MAGIC {
            return Err(damaged("its magic number is wrong"));
        }
        Ok(Some(Stored { header, body, bytes: batch, start, end: start + batch.len() }))
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The batch's range of offsets. After compaction, some of these offsets may have no record.
    pub fn offsets(&self) -> Result<Range<Offset>, Damaged> {
        Ok(self.header.base_offset()..self.next_offset(self.header.base_offset())?)
    }

    pub fn max_timestamp(&self) -> Timestamp {
        self.header.max_timestamp()
    }

    pub fn is_control(&self) -> bool {
        self.header.has(CONTROL)
    }

    /// The producer whose transaction this batch belongs to or, for a marker, ends.
    pub fn transactional_producer(&self) -> Option<ProducerId> {
        transactional_producer(self.bytes)
    }

    /// The time after which the batch's tombstones may be removed, if compaction has set one.
    pub fn delete_horizon(&self) -> Option<Timestamp> {
        self.header.has(DELETE_HORIZON).then(|| self.header.base_timestamp())
    }

    /// The offset after this batch, if it begins at `base`.
    fn next_offset(&self, base: Offset) -> Result<Offset, Damaged> {
        let span = i64::from(self.header.last_offset_delta()) + 1;
        base.checked_add(span).filter(|_| span > 0).ok_or(self.damaged("its range of offsets is impossible"))
    }

    fn find(&self, is_wanted: impl Fn(&Stamped) -> bool) -> Result<Option<Stamped>, Damaged> {
        let Stored { header, body, .. } = self;
        let codec = self.codec()?;
        // No limit is needed: validation decompressed this batch within one when it was produced.
        let mut allowance = usize::MAX;
        let mut found = None;
        scan::each_record(header, codec, body, &mut allowance, &mut (), |_, record| {
            let offset = header.base_offset().saturating_add(record.offset_delta.into());
            let timestamp = header.log_append_time().unwrap_or(record.timestamp);
            found = found.or(Some(Stamped { offset, timestamp }).filter(&is_wanted));
        })
        .map_err(|_| self.damaged("its records cannot be read"))?;
        Ok(found)
    }

    pub(super) fn codec(&self) -> Result<Codec, Damaged> {
        self.header.codec().map_err(|_| self.damaged("its codec is unknown"))
    }

    pub(super) fn damaged(&self, reason: &'static str) -> Damaged {
        Damaged { byte: self.start, reason }
    }
}
