//! The time, which the pure modules are handed instead of reading.
//!
//! There are two. [`wall`] is this machine's clock, for comparing with what others have dated, such as records and
//! tokens. [`now`] is the journal's time, for deadlines, the dates of objects and all else that the ledger or the
//! database judges. They are equal, except during a [`Slew`].

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::pure::ids::{Timestamp, millis};

/// The end of the slew that this process's cluster is in.
static SLEW_UNTIL: AtomicI64 = AtomicI64::new(Slew::NONE.until.0);

#[cfg(test)]
thread_local!(static SIMULATED: std::cell::Cell<Option<Timestamp>> = const { std::cell::Cell::new(None) });

pub fn now() -> Timestamp {
    Slew { until: Timestamp(SLEW_UNTIL.load(Relaxed)) }.time_at(wall())
}

pub fn wall() -> Timestamp {
    #[cfg(test)]
    if let Some(time) = SIMULATED.get() {
        return time;
    }
    Timestamp(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, millis))
}

/// How the journal's time goes on after the database's clock was set back.
///
/// The journal's time cannot go back with the clock: deadlines, and the proof that an orphan can never be committed,
/// rest on that. Nor may it stand still until the clock catches up, for then no deadline would pass and no transaction
/// time out. So it goes on from where it was, a tenth slower than the clock, until the two meet.
///
/// No rule of the ledger and no guard in the database knows of this. Each compares dates with the journal's time, and
/// needs only that this time never goes back and keeps running. To them, the clock was never set back. An agent that
/// has not yet heard of a slew dates its work too early, so the work is refused, as that of any late agent is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slew {
    /// When the clock will have caught up.
    pub until: Timestamp,
}

impl Slew {
    pub const NONE: Slew = Slew { until: Timestamp(i64::MIN) };
    /// The clock takes this many seconds to gain one.
    pub const STRETCH: i64 = 10;

    /// The slew under which the journal's time is `time` when the clock shows `wall`.
    pub fn through(wall: Timestamp, time: Timestamp) -> Slew {
        if time <= wall {
            return Slew::NONE;
        }
        Slew { until: Timestamp(wall.0.saturating_add(millis(time.since(wall)).saturating_mul(Slew::STRETCH))) }
    }

    pub fn time_at(self, wall: Timestamp) -> Timestamp {
        Timestamp(wall.0 + millis(self.until.since(wall)) / Slew::STRETCH)
    }

    /// Makes [`now`] follow this slew.
    pub fn adopt(self) {
        SLEW_UNTIL.store(self.until.0, Relaxed);
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slew_goes_on_from_the_journals_time_and_never_back_until_the_clock_has_caught_up() {
        let slew = Slew::through(Timestamp(1000), Timestamp(1100));
        let times = [1000, 1010, 1500, 2000, 3000].map(|wall| slew.time_at(Timestamp(wall)).0);
        assert_eq!(times, [1100, 1109, 1550, 2000, 3000]);
        assert!((0..3000).map(|wall| slew.time_at(Timestamp(wall))).is_sorted());
        assert_eq!(Slew::through(Timestamp(1000), Timestamp(999)).time_at(Timestamp(5)), Timestamp(5));
    }
}
