//! An agent's budget of PUTs, which saves up what is not spent.

use std::time::Duration;

use crate::pure::limits::PUTS_SAVED_FOR;

/// It starts with nothing saved. So over its whole life, an agent writes objects that are not full no faster than its
/// budget allows.
pub struct PutBudget {
    pace: Duration,
    /// The savings, as a span of time. Each PUT takes one `pace` off them.
    saved: Duration,
    last_put: Option<Duration>,
}

impl PutBudget {
    pub fn new(pace: Duration) -> PutBudget {
        PutBudget { pace, saved: Duration::ZERO, last_put: None }
    }

    /// When the next object may be sealed without touching the savings.
    pub fn next_due(&self) -> Duration {
        self.last_put.map_or(Duration::ZERO, |last| last + self.pace)
    }

    /// Whether an object may be sealed before it is due.
    pub fn has_saved(&self, now: Duration) -> bool {
        self.saved_by(now) >= self.pace
    }

    /// Full objects count too, or a busy agent would save up its whole budget and spend it on top of them.
    pub fn spend(&mut self, now: Duration) {
        self.saved = self.saved_by(now).saturating_sub(self.pace);
        self.last_put = Some(now);
    }

    fn saved_by(&self, now: Duration) -> Duration {
        (self.saved + now.saturating_sub(self.last_put.unwrap_or_default())).min(PUTS_SAVED_FOR)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PACE: Duration = Duration::from_millis(250);

    fn spend_all(budget: &mut PutBudget, now: Duration) -> usize {
        std::iter::from_fn(|| budget.has_saved(now).then(|| budget.spend(now))).count()
    }

    #[test]
    fn idle_time_is_saved_up_to_a_bound() {
        let mut budget = PutBudget::new(PACE);
        assert_eq!([0, 2, 3600].map(|seconds| spend_all(&mut budget, Duration::from_secs(seconds))), [0, 8, 240]);
    }

    #[test]
    fn full_objects_leave_nothing_to_save() {
        let mut budget = PutBudget::new(PACE);
        (1..=100).for_each(|object| budget.spend(PACE / 2 * object));
        assert!(!budget.has_saved(PACE * 50 + PACE / 2));
    }

    proptest! {
        #[test]
        fn an_agent_never_outspends_its_age(gaps in prop::collection::vec(0..600_u64, 0..200)) {
            let (mut budget, mut now, mut puts) = (PutBudget::new(PACE), Duration::ZERO, 0);
            for gap in gaps {
                now += Duration::from_millis(gap);
                if now >= budget.next_due() || budget.has_saved(now) {
                    budget.spend(now);
                    puts += 1;
                }
                prop_assert!(PACE * puts <= now + PACE);
            }
        }
    }
}
