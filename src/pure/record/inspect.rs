//! Lets a caller look into keys and values while a batch is scanned.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Key,
    Value,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Part::Key { "key" } else { "value" })
    }
}

pub trait Inspect {
    /// How many bytes of the next key or value to pass to `see`. `see` is not called if this is 0 or the part is null.
    fn wants(&self, part: Part) -> usize;

    /// `start` is the beginning of a part that has `length` bytes, in the record with the given index.
    fn see(&mut self, index: u32, part: Part, start: &[u8], length: usize);
}

/// Looks at nothing, and compiles to nothing.
impl Inspect for () {
    fn wants(&self, _: Part) -> usize {
        0
    }

    fn see(&mut self, _: u32, _: Part, _: &[u8], _: usize) {}
}
