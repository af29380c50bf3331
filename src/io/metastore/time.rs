//! What both databases do once their clock has been set back. [`Slew`] says why it is safe.

use crate::pure::ids::Timestamp;
use crate::pure::limits::MAX_CLOCK_SKEW;
use crate::runtime::clock::Slew;

/// Rows that are dated ahead would keep a job resting, or a dead agent alive, until that date. `$1` is the tolerance.
pub const REDATE: [&str; 2] = [
    "UPDATE turns SET began = (SELECT now FROM clock) WHERE began > (SELECT now FROM clock) + $1",
    "UPDATE agents SET seen = (SELECT now FROM clock) WHERE seen > (SELECT now FROM clock) + $1",
];

/// The slew that is needed, if the journal's time, `now`, is behind the `latest` date that must stay in the past.
pub fn needed_slew((now, wall, latest): (i64, i64, i64)) -> Option<Slew> {
    (Timestamp(latest) > Timestamp(now) + MAX_CLOCK_SKEW).then(|| Slew::through(Timestamp(wall), Timestamp(latest)))
}

/// [`Slew::time_at`] in SQL, given the expression for the clock and the dialect's name for the greater of two values.
pub fn slewed(slew: Slew, wall: &str, greatest: &str) -> String {
    let (until, stretch) = (slew.until.0, Slew::STRETCH);
    format!("{greatest}({wall}, ({wall} * ({stretch} - 1) + {until}) / {stretch})")
}
