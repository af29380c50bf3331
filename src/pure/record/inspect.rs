//! Lets a caller look into keys and values while a batch is scanned.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Key,
    Value,
}

impl Part {
    /// The header in which Confluent's serializers may name this part's schema.
    pub const fn schema_header(self) -> &'static str {
        match self {
            Part::Key => "__key_schema_id",
            Part::Value => "__value_schema_id",
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Part::Key { "key" } else { "value" })
    }
}

pub trait Inspect {
    /// How many bytes of the next key or value to pass to `see`. `see` is not called if this is 0 or the part is null.
    fn wants(&self, part: Part) -> usize;

    /// `start` is the beginning of a part that has `length` bytes.
    fn see(&mut self, part: Part, start: &[u8], length: usize);

    /// Shows the first `SCHEMA_HEADER_BYTES` of each schema header of a part that is wanted.
    fn see_schema_header(&mut self, part: Part, value: Option<&[u8]>);

    /// All that was shown since the last call belongs to the record with the given index.
    fn end_record(&mut self, index: u32);
}

/// Looks at nothing, and compiles to nothing.
impl Inspect for () {
    fn wants(&self, _: Part) -> usize {
        0
    }

    fn see(&mut self, _: Part, _: &[u8], _: usize) {}

    fn see_schema_header(&mut self, _: Part, _: Option<&[u8]>) {}

    fn end_record(&mut self, _: u32) {}
}
