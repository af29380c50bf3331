//! After an outage of the database, gives the other agents time to send a heartbeat before they count as dead.
//!
//! The first agent to reach the database again finds that every other heartbeat has expired. If it believed that, it
//! would send the clients of all zones to itself and take over all groups.

use tokio::time::Instant;

use crate::pure::limits::{AGENT_LEASE, RETURN_GRACE};

pub struct Grace {
    last_reading: Instant,
    until: Instant,
}

impl Grace {
    pub fn new(now: Instant) -> Grace {
        Grace { last_reading: now, until: now }
    }

    /// Notes that the heartbeats were read, and says whether agents without a recent one should stay on the roster.
    pub fn holds_at_reading(&mut self, now: Instant) -> bool {
        if self.last_reading + AGENT_LEASE < now {
            self.until = now + RETURN_GRACE;
        }
        self.last_reading = now;
        now < self.until
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_missing_are_spared_only_just_after_a_gap_in_the_readings() {
        let start = Instant::now();
        let mut grace = Grace::new(start);
        let readings = [0, 1, 2, 60, 61, 63, 64, 65].into_iter();
        let spared = readings.filter(|second| grace.holds_at_reading(start + Duration::from_secs(*second)));
        assert_eq!(Vec::from_iter(spared), [60, 61, 63]);
    }
}
