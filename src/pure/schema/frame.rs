//! Confluent's wire format: how a key or a value names its schema.
//!
//! The name is a zero and a four-byte id, or a one and a GUID. Protobuf's message indexes follow it. All that lies in a
//! header of the record if there is one, and otherwise in front of the payload.

use std::borrow::Cow;
use std::fmt;

use uuid::Uuid;

use crate::pure::ids::SchemaId;
use crate::pure::record::{Inspect, Part};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SchemaName {
    Id(SchemaId),
    Guid(Uuid),
}

impl fmt::Display for SchemaName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            SchemaName::Id(id) => id.fmt(f),
            SchemaName::Guid(guid) => guid.fmt(f),
        }
    }
}

pub struct Frame<'a> {
    pub name: SchemaName,
    /// What follows the name in a header.
    indexes: &'a [u8],
    body: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The most that a name takes.
    pub const NAME_BYTES: usize = 1 + size_of::<Uuid>();

    #[inline]
    pub fn of(header: Option<&'a [u8]>, bytes: &'a [u8]) -> Option<Frame<'a>> {
        let (name, rest) = match header.unwrap_or(bytes).split_first()? {
            (0, rest) => {
                rest.split_first_chunk().map(|(id, rest)| (SchemaName::Id(SchemaId::from_be_bytes(*id)), rest))
            }
            (1, rest) => rest.split_first_chunk().map(|(guid, rest)| (SchemaName::Guid(Uuid::from_bytes(*guid)), rest)),
            _ => None,
        }?;
        Some(if header.is_some() {
            Frame { name, indexes: rest, body: bytes }
        } else {
            Frame { name, indexes: &[], body: rest }
        })
    }

    /// What the schema decodes.
    #[inline]
    pub fn payload(&self) -> Cow<'a, [u8]> {
        if self.indexes.is_empty() { self.body.into() } else { [self.indexes, self.body].concat().into() }
    }
}

/// Looks at keys and values together with the names of their schemas.
pub trait Judge {
    /// As for [`Inspect::wants`].
    fn wants(&self, part: Part) -> usize;

    /// `frame` holds the beginning of a part that has `length` bytes. It is `None` if the part names no schema.
    fn judge(&mut self, index: u32, part: Part, frame: Option<Frame<'_>>, length: usize);
}

/// Keeps a record's key and value until its headers have been read, which come after them.
pub struct Framer<J> {
    pub judge: J,
    parts: [Kept; 2],
}

#[derive(Default)]
struct Kept {
    /// `None` if the part is null or not wanted.
    length: Option<usize>,
    start: Vec<u8>,
    has_header: bool,
    header: Vec<u8>,
}

impl<J> Framer<J> {
    pub fn new(judge: J) -> Framer<J> {
        Framer { judge, parts: Default::default() }
    }
}

impl<J: Judge> Inspect for Framer<J> {
    fn wants(&self, part: Part) -> usize {
        self.judge.wants(part)
    }

    fn see(&mut self, part: Part, start: &[u8], length: usize) {
        let kept = &mut self.parts[part as usize];
        kept.length = Some(length);
        start.clone_into(&mut kept.start);
    }

    fn see_schema_header(&mut self, part: Part, value: Option<&[u8]>) {
        let kept = &mut self.parts[part as usize];
        kept.has_header = value.is_some();
        value.unwrap_or_default().clone_into(&mut kept.header);
    }

    fn end_record(&mut self, index: u32) {
        for (part, kept) in [Part::Key, Part::Value].into_iter().zip(&mut self.parts) {
            let header = std::mem::take(&mut kept.has_header).then_some(kept.header.as_slice());
            if let Some(length) = kept.length.take() {
                self.judge.judge(index, part, Frame::of(header, &kept.start), length);
            }
        }
    }
}
