//! Walks a batch's records, stepping over keys, values and headers.

use super::decompress::{self, DecompressError, Input};
use super::header::{Codec, Header};
use super::{Inspect, Invalid, Part};
use crate::pure::ids::Timestamp;
use crate::pure::limits::SCHEMA_HEADER_BYTES;
use crate::pure::varint::signed;

/// What the broker needs to know of a record.
#[derive(Clone, Copy)]
pub(super) struct Record {
    /// The record's size, without the length field that precedes it.
    pub bytes: usize,
    pub offset_delta: i32,
    /// The producer's timestamp, even in a batch that is marked LogAppendTime.
    pub timestamp: Timestamp,
    pub has_key: bool,
}

/// Shows `visit` each record and its index. Fails unless `body` is exactly as many records as `header` counts.
pub(super) fn each_record(
    header: &Header,
    codec: Codec,
    mut body: &[u8],
    allowance: &mut usize,
    inspect: &mut impl Inspect,
    visit: impl FnMut(u32, Record),
) -> Result<(), Invalid> {
    match codec {
        Codec::None => walk(header, &mut body, inspect, visit),
        _ => decompress::with(codec, body, allowance, |input| walk(header, input, inspect, visit)),
    }
}

fn walk(
    header: &Header,
    input: &mut impl Input,
    inspect: &mut impl Inspect,
    mut visit: impl FnMut(u32, Record),
) -> Result<(), Invalid> {
    let base = header.base_timestamp();
    for index in 0..header.record_count().max(0).unsigned_abs() {
        let record = Fields { input, left: usize::MAX }.record(base, index, inspect).map_err(|fault| match fault {
            Fault::Malformed(reason) => Invalid::Record { index, reason },
            Fault::Input(failure) => failure.into(),
        })?;
        visit(index, record);
    }
    match input.peek()? {
        [] => Ok(()),
        _ => Err(Invalid::Batch("bytes follow the last record that it counts")),
    }
}

pub(super) enum Fault {
    Malformed(&'static str),
    Input(DecompressError),
}

/// Reads one record.
pub(super) struct Fields<'a, I> {
    pub input: &'a mut I,
    /// How many bytes of the record are unread, according to its length field.
    pub left: usize,
}

impl<I: Input> Fields<'_, I> {
    fn record(mut self, base: Timestamp, index: u32, inspect: &mut impl Inspect) -> Result<Record, Fault> {
        let bytes = self.size("its length is negative")?;
        self.left = bytes;
        let _attributes = self.byte()?;
        // Consumers also let this sum wrap on overflow, so this is the timestamp that they will see.
        let timestamp = Timestamp(base.0.wrapping_add(self.varlong()?));
        let offset_delta = self.varint()?;
        let has_key = self.show_part(Part::Key, inspect)?;
        self.show_part(Part::Value, inspect)?;
        for _ in 0..self.size("its header count is negative")? {
            self.show_header(inspect)?;
        }
        inspect.end_record(index);
        match self.left {
            0 => Ok(Record { bytes, offset_delta, timestamp, has_key }),
            _ => Err(Fault::Malformed("its fields end before its length does")),
        }
    }

    /// Like `skip_nullable`, and shows `inspect` as much as it wants.
    fn show_part(&mut self, part: Part, inspect: &mut impl Inspect) -> Result<bool, Fault> {
        match inspect.wants(part) {
            0 => self.skip_nullable(),
            wanted => self.show_nullable(wanted, |start, length| inspect.see(part, start, length)),
        }
    }

    /// Steps over a header, and shows it to `inspect` if it names the schema of a part that is wanted.
    fn show_header(&mut self, inspect: &mut impl Inspect) -> Result<(), Fault> {
        let length = self.size("a header has no key")?;
        let may_be = |part: &Part| inspect.wants(*part) > 0 && part.schema_header().len() == length;
        let mut found = [Part::Key, Part::Value].into_iter().find(may_be);
        match found {
            Some(part) => self.show(length, length, |key| found.take_if(|_| key != part.schema_header().as_bytes()))?,
            None => self.skip(length)?,
        }
        let Some(part) = found else { return self.skip_nullable().map(drop) };
        if !self.show_nullable(SCHEMA_HEADER_BYTES, |start, _| inspect.see_schema_header(part, Some(start)))? {
            inspect.see_schema_header(part, None);
        }
        Ok(())
    }

    /// Like `skip_nullable`, and gives `see` the first `wanted` bytes and the whole length.
    fn show_nullable(&mut self, wanted: usize, see: impl FnOnce(&[u8], usize)) -> Result<bool, Fault> {
        let Ok(length) = usize::try_from(self.varint()?) else { return Ok(false) };
        self.show(length, wanted.min(length), |start| see(start, length)).map(|()| true)
    }

    /// Steps over `length` bytes, and gives `see` the first `shown` of them in one piece.
    fn show<T>(&mut self, length: usize, shown: usize, see: impl FnOnce(&[u8]) -> T) -> Result<(), Fault> {
        if let Some(start) = self.input.peek().map_err(Fault::Input)?.get(..shown) {
            see(start);
            return self.skip(length);
        }
        let mut start = Vec::new();
        self.pass(shown, |piece| start.extend_from_slice(piece))?;
        see(&start);
        self.skip(length - shown)
    }

    /// Steps over a key or a value, and says whether there was one.
    fn skip_nullable(&mut self) -> Result<bool, Fault> {
        match usize::try_from(self.varint()?) {
            Ok(length) => self.skip(length).map(|()| true),
            Err(_) => Ok(false),
        }
    }

    #[inline]
    pub fn size(&mut self, if_negative: &'static str) -> Result<usize, Fault> {
        usize::try_from(self.varint()?).map_err(|_| Fault::Malformed(if_negative))
    }

    #[inline]
    pub fn varint(&mut self) -> Result<i32, Fault> {
        let zigzag = self.unsigned(u32::BITS)? as u32;
        Ok(signed(zigzag.into()) as i32)
    }

    #[inline]
    pub fn varlong(&mut self) -> Result<i64, Fault> {
        self.unsigned(u64::BITS).map(signed)
    }

    #[inline]
    fn unsigned(&mut self, bits: u32) -> Result<u64, Fault> {
        let (mut number, mut shift) = (0, 0);
        while shift < bits {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
            shift += 7;
        }
        Err(Fault::Malformed("a number in it has too many bytes"))
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8, Fault> {
        self.claim(1)?;
        let byte = self.more()?[0];
        self.input.advance(1);
        Ok(byte)
    }

    fn skip(&mut self, length: usize) -> Result<(), Fault> {
        self.pass(length, |_| ())
    }

    /// Shows `visit` the next `length` bytes, in pieces.
    pub fn pass(&mut self, mut length: usize, mut visit: impl FnMut(&[u8])) -> Result<(), Fault> {
        self.claim(length)?;
        while length > 0 {
            let piece = self.more()?;
            let step = piece.len().min(length);
            visit(&piece[..step]);
            self.input.advance(step);
            length -= step;
        }
        Ok(())
    }

    #[inline]
    fn claim(&mut self, length: usize) -> Result<(), Fault> {
        self.left = self.left.checked_sub(length).ok_or(Fault::Malformed("its fields run past its length"))?;
        Ok(())
    }

    /// The next bytes of the input. It fails at the end of the input, so the slice is never empty.
    #[inline]
    fn more(&mut self) -> Result<&[u8], Fault> {
        match self.input.peek().map_err(Fault::Input)? {
            [] => Err(Fault::Malformed("the batch ends before it does")),
            bytes => Ok(bytes),
        }
    }
}
