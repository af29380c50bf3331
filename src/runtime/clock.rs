//! The wall clock, which the pure modules are handed instead of reading.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::pure::ids::{Timestamp, millis};

#[cfg(test)]
thread_local!(static SIMULATED: std::cell::Cell<Option<Timestamp>> = const { std::cell::Cell::new(None) });

pub fn now() -> Timestamp {
    #[cfg(test)]
    if let Some(time) = SIMULATED.get() {
        return time;
    }
    Timestamp(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, millis))
}

/// How far another clock is surely ahead of this machine's. It is negative for one that is behind.
#[derive(Clone, Copy)]
pub struct Lead {
    pub millis: i64,
}

impl Lead {
    /// The other clock showed `theirs` at some moment while this one went through `ours`.
    pub fn of(theirs: Timestamp, ours: RangeInclusive<Timestamp>) -> Lead {
        Lead { millis: theirs.0.saturating_sub(theirs.max(*ours.start()).min(*ours.end()).0) }
    }

    pub fn size(self) -> Duration {
        Duration::from_millis(self.millis.unsigned_abs())
    }
}

/// Stops this thread's clock at a time, or lets it run again.
#[cfg(test)]
pub fn simulate(time: Option<Timestamp>) {
    SIMULATED.set(time);
}
