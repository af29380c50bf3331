//! Whether this agent's clock can be believed.
//!
//! By a wrong clock, retention would delete young records and Produce would refuse good timestamps. So they get the
//! time only while this machine's clock agrees with the database's. Between two readings of the database's clock, the
//! monotonic clock tells what it must show.

use tokio::time::Instant;

use crate::io::metastore::{self, Presence};
use crate::pure::ids::Timestamp;
use crate::pure::limits::MAX_CLOCK_SKEW;
use crate::runtime::clock::{Lead, Slew};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this machine's clock and the database's disagree by {seconds} s; synchronize them")]
pub struct Skewed {
    pub seconds: i64,
}

/// The database's clock, at some moment between the question and its answer.
#[derive(Clone, Copy)]
pub struct Reading {
    pub time: Timestamp,
    pub asked: Instant,
    pub answered: Instant,
}

impl Reading {
    /// Also makes this process follow the database's slew.
    pub async fn take(store: &dyn Presence) -> metastore::Result<Reading> {
        let asked = Instant::now();
        let (wall, journal_time) = store.clock().await?;
        Slew::through(wall, journal_time).adopt();
        Ok(Reading { time: wall, asked, answered: Instant::now() })
    }

    /// How far the database's clock has stepped since an earlier reading, if that is surely more than is tolerated.
    pub fn step_since(&self, earlier: &Reading) -> Option<Lead> {
        let expected = earlier.time + (self.asked - earlier.answered)..=earlier.time + (self.answered - earlier.asked);
        Some(Lead::of(self.time, expected)).filter(|step| step.size() > MAX_CLOCK_SKEW)
    }

    /// Checks `own`, which is what this agent's clock showed just before `moment`. It fails only if the skew is too
    /// large however long the database's answer took.
    pub fn vet(&self, own: Timestamp, moment: Instant) -> Result<Timestamp, Skewed> {
        let (earliest, latest) = (self.time + (moment - self.answered), self.time + (moment - self.asked));
        if (earliest - MAX_CLOCK_SKEW..=latest + MAX_CLOCK_SKEW).contains(&own) {
            Ok(own)
        } else {
            Err(Skewed { seconds: own.0.saturating_sub(earliest.0) / 1000 })
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_slow_answer_or_an_old_reading_is_not_taken_for_skew() {
        let asked = Instant::now();
        let reading = Reading { time: Timestamp(100_000), asked, answered: asked + Duration::from_secs(20) };
        let vet = |second: i64| reading.vet(Timestamp(second * 1000), asked + Duration::from_secs(1020)).map(drop);
        let expected = [Err(Skewed { seconds: -6 }), Ok(()), Ok(()), Err(Skewed { seconds: 26 })];
        assert_eq!([1094, 1095, 1125, 1126].map(vet), expected);
    }

    #[test]
    fn a_step_is_what_the_time_between_two_readings_cannot_explain() {
        let start = Instant::now();
        let reading = |second: i64, asked, answered| Reading {
            time: Timestamp(second * 1000),
            asked: start + Duration::from_secs(asked),
            answered: start + Duration::from_secs(answered),
        };
        let step = |second| reading(second, 100, 120).step_since(&reading(1000, 0, 10)).map(|step| step.millis);
        assert_eq!([1084, 1085, 1125, 1126].map(step), [Some(-6000), None, None, Some(6000)]);
    }
}
