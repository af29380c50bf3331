//! Copies a stored batch's records into memory, to be shown, or to become rows of a table or dead letters.

use bytes::Bytes;

use super::Part;
use super::decompress::Input;
use super::run::{Damaged, Stored};
use super::scan::{Fault, Fields};
use crate::pure::ids::{Offset, Timestamp};
use crate::pure::limits::SHOWN_HEADERS;

/// Which records are shown, and how much of them.
#[derive(Clone, Copy)]
pub struct Choice {
    pub from: Offset,
    /// The most bytes of a key, of a value, and of all headers together.
    pub clip: usize,
}

/// The beginning of something that has `size` bytes.
pub struct Field {
    pub start: Bytes,
    pub size: usize,
}

pub struct Shown {
    pub timestamp: Timestamp,
    pub key: Option<Field>,
    pub value: Option<Field>,
    pub headers: Vec<(Field, Option<Field>)>,
    pub omitted_headers: usize,
}

impl Shown {
    /// The key or the value, and the header that names its schema, if there is one. Of several, the last counts.
    pub fn part(&self, part: Part) -> Option<(&Field, Option<&Field>)> {
        let field = if part == Part::Key { &self.key } else { &self.value };
        let header = self.headers.iter().rfind(|(name, _)| name.start == part.schema_header());
        Some((field.as_ref()?, header.and_then(|(_, value)| value.as_ref())))
    }
}

impl Field {
    pub fn is_clipped(&self) -> bool {
        self.start.len() < self.size
    }
}

impl Stored<'_> {
    /// Calls `visit` with each record's offset and size, until `visit` returns false. The record's contents come too if
    /// `choice` selects the record.
    pub fn show(
        &self,
        choice: Choice,
        mut visit: impl FnMut(Offset, usize, Option<Shown>) -> bool,
    ) -> Result<(), Damaged> {
        self.lend(|record| {
            let (offset, size) = (record.offset, record.size);
            let shown = if offset < choice.from { None } else { Some(record.show(choice.clip)?) };
            Ok(visit(offset, size, shown))
        })
    }
}

pub(super) fn read(record: &mut Fields<'_, impl Input>, clip: usize, timestamp: Timestamp) -> Result<Shown, Fault> {
    let key = field(record, &mut { clip })?;
    let value = field(record, &mut { clip })?;
    let (count, mut room, mut headers) = (record.size("its header count is negative")?, clip, Vec::new());
    while headers.len() < count.min(SHOWN_HEADERS) {
        let name = field(record, &mut room)?.ok_or(Fault::Malformed("a header has no key"))?;
        if name.is_clipped() {
            break;
        }
        headers.push((name, field(record, &mut room)?));
    }
    Ok(Shown { timestamp, key, value, omitted_headers: count - headers.len(), headers })
}

/// Reads a key, value or header field. Keeps at most `room` bytes of it, and subtracts what it kept from `room`.
fn field(record: &mut Fields<'_, impl Input>, room: &mut usize) -> Result<Option<Field>, Fault> {
    let Ok(size) = usize::try_from(record.varint()?) else { return Ok(None) };
    let kept = size.min(*room);
    let mut start = Vec::with_capacity(kept);
    record.pass(kept, |piece| start.extend_from_slice(piece))?;
    record.pass(size - kept, |_| ())?;
    *room -= kept;
    Ok(Some(Field { start: start.into(), size }))
}
