//! Lets a caller look into each record of a batch where it lies, and copy out only those that it wants.

use super::Part;
use super::decompress::{DecompressError, Input};
use super::run::{Damaged, Stored};
use super::scan::{Fault, Fields};
use super::show::{self, Shown};
use super::stream::Record;
use crate::pure::ids::{Offset, Timestamp};
use crate::pure::limits::SEARCHED_RECORD_BYTES;

/// A record that does not hold what its length says. The batch is then reported as damaged.
pub struct Unreadable;

/// One record, of which only what comes before its key has been read.
pub struct Lent<'a, 'b, 'c> {
    pub offset: Offset,
    pub timestamp: Timestamp,
    /// The bytes of its key, its value and its headers.
    pub size: usize,
    record: &'a mut Record<'b, 'c>,
    /// What `contents` had to take out of the stream.
    taken: &'a mut Vec<u8>,
}

pub struct Contents<'a> {
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// Whether this is only the first `SEARCHED_RECORD_BYTES` of the record.
    pub is_cut: bool,
    headers: &'a [u8],
}

impl Stored<'_> {
    /// Calls `visit` for each record, until `visit` returns false.
    pub fn lend(&self, mut visit: impl FnMut(Lent<'_, '_, '_>) -> Result<bool, Unreadable>) -> Result<(), Damaged> {
        let mut taken = Vec::new();
        self.each_record_while(|lead, record| {
            let offset = self.header.base_offset().saturating_add(lead.offset_delta.into());
            let own_time = Timestamp(self.header.base_timestamp().0.wrapping_add(lead.timestamp_delta));
            let timestamp = self.header.log_append_time().unwrap_or(own_time);
            taken.clear();
            let lent = Lent { offset, timestamp, size: record.left, record, taken: &mut taken };
            visit(lent).or(Err(Fault::Malformed("its fields cannot be read")))
        })
    }
}

impl Lent<'_, '_, '_> {
    /// The record is copied only if it goes on beyond the piece of the batch that is decompressed now.
    #[inline]
    pub fn contents(&mut self) -> Result<Contents<'_>, Unreadable> {
        let wanted = self.size.min(SEARCHED_RECORD_BYTES);
        if self.taken.is_empty() && self.record.input.peek().or(Err(Unreadable))?.len() < wanted {
            self.record.pass(wanted, |piece| self.taken.extend_from_slice(piece)).or(Err(Unreadable))?;
        }
        let mut rest = match self.taken.is_empty() {
            true => &self.record.input.peek().or(Err(Unreadable))?[..wanted],
            false => &self.taken[..],
        };
        let (key, value) = (field(&mut rest), field(&mut rest));
        let _header_count = varint(&mut rest);
        Ok(Contents { key, value, is_cut: wanted < self.size, headers: rest })
    }

    /// Copies up to `clip` bytes of the key, of the value, and of all headers together.
    pub fn show(self, clip: usize) -> Result<Shown, Unreadable> {
        let mut input = Resumed { taken: &self.taken[..], stream: &mut *self.record.input };
        let mut fields = Fields { input: &mut input, left: self.size };
        let shown = show::read(&mut fields, clip, self.timestamp).or(Err(Unreadable))?;
        // What is left of the record is skipped afterwards, but what was taken is no longer in the stream.
        self.record.left = self.record.left.min(fields.left);
        Ok(shown)
    }
}

impl<'a> Contents<'a> {
    #[inline]
    pub fn headers(&self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + use<'a> {
        let mut rest = self.headers;
        std::iter::from_fn(move || Some((field(&mut rest)?, field(&mut rest))))
    }

    /// As [`Shown::part`].
    #[inline]
    pub fn part(&self, part: Part) -> Option<(&'a [u8], Option<&'a [u8]>)> {
        let bytes = if part == Part::Key { self.key } else { self.value }?;
        let header = self.headers().filter(|(name, _)| *name == part.schema_header().as_bytes()).last();
        Some((bytes, header.and_then(|(_, value)| value)))
    }
}

#[inline]
fn varint(bytes: &mut &[u8]) -> Option<i32> {
    Fields { input: bytes, left: usize::MAX }.varint().ok()
}

/// Splits off a key, a value or a header's name, or as much of it as there is.
#[inline]
fn field<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(varint(bytes)?).ok()?.min(bytes.len());
    bytes.split_off(..length)
}

/// Bytes that were taken out of a stream, and then the rest of that stream.
struct Resumed<'a, I> {
    taken: &'a [u8],
    stream: &'a mut I,
}

impl<I: Input> Input for Resumed<'_, I> {
    fn peek(&mut self) -> Result<&[u8], DecompressError> {
        if self.taken.is_empty() { self.stream.peek() } else { Ok(self.taken) }
    }

    fn advance(&mut self, count: usize) {
        if self.taken.is_empty() { self.stream.advance(count) } else { self.taken = &self.taken[count..] }
    }
}
