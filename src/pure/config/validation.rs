//! How far a topic holds its records to their schemas.

use crate::pure::record::Part;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    None,
    /// The schema id belongs to the topic's subject.
    Id,
    /// And the rest decodes with that schema.
    Payload,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Validation {
    pub keys: Check,
    pub values: Check,
}

impl Validation {
    pub fn of(self, part: Part) -> Check {
        match part {
            Part::Key => self.keys,
            Part::Value => self.values,
        }
    }
}
