//! When a duty has stalled. Pure: every step is given the time.
//!
//! Only time for which there is evidence of work counts. That is the time in which an attempt is under way, and the
//! time between two failures. So one failure, followed by an hour with nothing to do, is not a stall.

use std::time::Duration;

use tokio::time::Instant;

use super::{Duty, Stall};
use crate::pure::limits::FAILURE_MEMORY;

const NO_ERROR: &str = "it has neither succeeded nor failed, so it hangs or waits for something that does";

pub struct Record {
    duty: Duty,
    under_way: usize,
    /// Since when attempts have been under way without a break and without a success.
    busy_since: Option<Instant>,
    last_success: Option<Instant>,
    failures: Option<Failures>,
}

/// The failures since the last success.
struct Failures {
    /// When the first of the failed attempts began.
    since: Instant,
    last: Instant,
    cause: String,
}

impl Record {
    pub fn new(duty: Duty) -> Record {
        Record { duty, under_way: 0, busy_since: None, last_success: None, failures: None }
    }

    pub fn begin(&mut self, now: Instant) {
        self.under_way += 1;
        self.busy_since.get_or_insert(now);
    }

    pub fn succeed(&mut self, now: Instant) {
        (self.last_success, self.failures) = (Some(now), None);
        self.progress(now);
    }

    pub fn progress(&mut self, now: Instant) {
        self.busy_since = self.busy_since.map(|_| now);
    }

    pub fn fail(&mut self, began: Instant, now: Instant, cause: String) {
        let since = match self.recent_failures(began) {
            Some(earlier) => earlier.since,
            None => self.last_success.map_or(began, |success| success.max(began)),
        };
        self.failures = Some(Failures { since, last: now, cause });
    }

    /// Follows every `begin`, whatever the outcome. Giving up on work that hangs does not end its stall.
    pub fn end(&mut self, now: Instant) {
        if let Some(since) = self.hanging_since(now) {
            let cause = self.cause(now);
            self.fail(since, now, cause);
        }
        self.under_way -= 1;
        self.busy_since.take_if(|_| self.under_way == 0);
    }

    pub fn since_failure(&self, now: Instant) -> Option<Duration> {
        self.recent_failures(now).map(|failures| now - failures.last)
    }

    pub fn waited(&self, now: Instant) -> Duration {
        let failing_since = self.recent_failures(now).map(|failures| failures.since);
        self.busy_since.into_iter().chain(failing_since).min().map_or(Duration::ZERO, |since| now - since)
    }

    pub fn stall(&self, now: Instant) -> Option<Stall> {
        let keeps_failing = self.recent_failures(now).is_some_and(|it| it.last - it.since >= self.duty.patience);
        (keeps_failing || self.hanging_since(now).is_some()).then(|| Stall {
            duty: self.duty.name.into(),
            seconds: self.waited(now).as_secs(),
            cause: self.cause(now),
        })
    }

    fn hanging_since(&self, now: Instant) -> Option<Instant> {
        self.busy_since.filter(|since| now - *since >= self.duty.longest_attempt)
    }

    fn cause(&self, now: Instant) -> String {
        self.recent_failures(now).map_or(NO_ERROR, |failures| failures.cause.as_str()).into()
    }

    /// A duty that has long stopped trying has no work left here: another agent has done it, or it is not needed.
    fn recent_failures(&self, now: Instant) -> Option<&Failures> {
        self.failures.as_ref().filter(|failures| now - failures.last < FAILURE_MEMORY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DUTY: Duty = Duty { name: "d", patience: Duration::from_secs(10), longest_attempt: Duration::from_secs(60) };

    /// Plays steps such as `5 begin`, and gives the stall's seconds and cause at the second `asked`.
    fn stall(steps: &str, asked: u64) -> Option<(u64, String)> {
        let (start, mut record, mut began) = (Instant::now(), Record::new(DUTY), Vec::new());
        for (second, step) in steps.split(", ").filter_map(|step| step.split_once(' ')) {
            let now = start + Duration::from_secs(second.parse().unwrap());
            if step == "begin" || began.is_empty() {
                record.begin(now);
                began.push(now);
            }
            match step {
                "begin" => continue,
                "succeed" => record.succeed(now),
                "drop" => {}
                cause => record.fail(began[began.len() - 1], now, cause.into()),
            }
            record.end(now);
            began.pop();
        }
        record.stall(start + Duration::from_secs(asked)).map(|stall| (stall.seconds, stall.cause))
    }

    #[test]
    fn time_without_work_does_not_count() {
        for (steps, asked) in [
            ("", 9999),
            ("0 succeed", 9999),
            ("0 denied", 100),
            ("0 denied, 100 begin", 101),
            ("0 denied, 9999 denied", 9999),
            ("0 begin, 1 drop, 100 begin", 101),
            ("0 denied, 10 denied", 10 + FAILURE_MEMORY.as_secs()),
        ] {
            assert_eq!(stall(steps, asked), None, "{steps}");
        }
    }

    #[test]
    fn failures_stall_once_they_span_the_patience_and_give_the_last_cause() {
        assert_eq!(stall("0 denied, 9 denied", 30), None);
        assert_eq!(stall("0 denied, 10 full", 30), Some((30, "full".into())));
        assert_eq!(stall("0 begin, 10 timeout", 10), Some((10, "timeout".into())));
        assert_eq!(stall("0 denied, 5 succeed, 6 denied, 15 denied", 15), None);
        assert_eq!(stall("0 denied, 10 denied, 11 succeed", 11), None);
    }

    #[test]
    fn work_that_hangs_stalls_unless_other_attempts_succeed() {
        assert_eq!(stall("0 begin", 59), None);
        assert_eq!(stall("0 begin", 60), Some((60, NO_ERROR.into())));
        assert_eq!(stall("0 begin, 70 drop", 80), Some((80, NO_ERROR.into())));
        assert_eq!(stall("0 denied, 1 begin", 61), Some((61, "denied".into())));
        assert_eq!(stall("0 begin, 30 begin, 31 succeed", 90), None);
        assert_eq!(stall("0 begin, 30 begin, 31 succeed, 35 timeout", 35), None);
    }
}
