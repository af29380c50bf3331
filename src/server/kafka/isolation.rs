//! A consumer's isolation level.

use crate::pure::ids::Offset;
use crate::pure::ledger::Partition;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    Uncommitted,
    Committed,
}

impl From<i8> for Isolation {
    /// A level that Kafka does not define gets the stricter one.
    fn from(level: i8) -> Isolation {
        if level == 0 { Isolation::Uncommitted } else { Isolation::Committed }
    }
}

impl Isolation {
    /// How far the consumer may see.
    pub fn end_of(self, partition: &Partition) -> Offset {
        match self {
            Isolation::Uncommitted => partition.high_watermark,
            Isolation::Committed => partition.last_stable_offset(),
        }
    }
}
