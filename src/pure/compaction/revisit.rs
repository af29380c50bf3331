//! When a partition needs another pass even though little of it is dirty.

use crate::pure::ids::Timestamp;

/// Ordered from the soonest to the latest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revisit {
    /// A tombstone may go at this time.
    At(Timestamp),
    /// A tombstone has had its time, and stays only because it is the last record.
    AfterNextWrite,
    Never,
    /// No pass has been made, or the last one was made by a release that may have removed the last record.
    #[default]
    Unchecked,
}

/// Stored in place of a time. To a release that knows only times, these two are simply never due.
const AFTER_NEXT_WRITE: i64 = i64::MAX - 1;
const NEVER: i64 = i64::MAX;

impl Revisit {
    pub fn has_come(self, now: Timestamp) -> bool {
        self <= Revisit::At(now)
    }

    pub fn stored(self) -> Option<i64> {
        match self {
            Revisit::At(time) => Some(time.0),
            Revisit::AfterNextWrite => Some(AFTER_NEXT_WRITE),
            Revisit::Never => Some(NEVER),
            Revisit::Unchecked => None,
        }
    }

    pub fn from_stored(stored: Option<i64>) -> Revisit {
        match stored {
            Some(AFTER_NEXT_WRITE) => Revisit::AfterNextWrite,
            Some(NEVER) => Revisit::Never,
            Some(time) => Revisit::At(Timestamp(time)),
            None => Revisit::Unchecked,
        }
    }
}
