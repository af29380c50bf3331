//! One connection's recent traffic, counted in two periods: the last whole one and the one that is running. Pure.

use std::mem::take;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::pure::limits::CLIENT_RATE_PERIOD;

/// What one Produce request held.
#[derive(Clone, Copy, Default)]
pub struct Produced {
    pub batches: usize,
    pub records: usize,
    pub bytes: usize,
    pub is_idempotent: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub requests_per_second: f64,
    pub produced_records_per_second: f64,
    pub produced_bytes_per_second: f64,
    pub fetched_bytes_per_second: f64,
    pub mean_batch_bytes: Option<usize>,
    /// The most Produce requests that were unanswered at once, and the share of the time for which so many were.
    pub most_in_flight: usize,
    pub most_in_flight_share: f64,
    #[serde(skip)]
    pub produce_requests: usize,
    #[serde(skip)]
    pub produced_records: usize,
    #[serde(skip)]
    pub is_idempotent: bool,
}

impl Activity {
    pub fn bytes_per_second(&self) -> f64 {
        self.produced_bytes_per_second + self.fetched_bytes_per_second
    }
}

#[derive(Clone)]
pub struct Meter {
    last: Tally,
    running: Tally,
    counted_until: Instant,
    in_flight: usize,
}

#[derive(Clone, Default)]
struct Tally {
    length: Duration,
    requests: usize,
    produce_requests: usize,
    produced: Produced,
    fetched_bytes: usize,
    peak: usize,
    at_peak: Duration,
}

impl Tally {
    fn pass(&mut self, time: Duration, in_flight: usize) {
        self.length += time;
        if in_flight > self.peak {
            (self.peak, self.at_peak) = (in_flight, time);
        } else if in_flight == self.peak && in_flight > 0 {
            self.at_peak += time;
        }
    }
}

impl Meter {
    pub fn new(now: Instant) -> Meter {
        Meter { last: Tally::default(), running: Tally::default(), counted_until: now, in_flight: 0 }
    }

    pub fn request(&mut self, now: Instant) {
        self.at(now).requests += 1;
    }

    pub fn fetch(&mut self, bytes: usize, now: Instant) {
        self.at(now).fetched_bytes += bytes;
    }

    pub fn produce(&mut self, produced: Produced, is_awaited: bool, now: Instant) {
        let tally = self.at(now);
        tally.produce_requests += 1;
        tally.produced.batches += produced.batches;
        tally.produced.records += produced.records;
        tally.produced.bytes += produced.bytes;
        tally.produced.is_idempotent |= produced.is_idempotent;
        self.in_flight += usize::from(is_awaited);
    }

    pub fn answer(&mut self, now: Instant) {
        self.at(now);
        self.in_flight -= 1;
    }

    pub fn read(&mut self, now: Instant) -> Activity {
        self.at(now);
        let both = [&self.last, &self.running];
        let sum = |count: fn(&Tally) -> usize| count(both[0]) + count(both[1]);
        // The first requests of a new connection are no rate yet.
        let seconds = (both[0].length + both[1].length).as_secs_f64().max(1.0);
        let (records, bytes) = (sum(|it| it.produced.records), sum(|it| it.produced.bytes));
        let peak = both[0].peak.max(both[1].peak);
        let at_peak: Duration = both.iter().filter(|it| it.peak == peak).map(|it| it.at_peak).sum();
        Activity {
            requests_per_second: sum(|it| it.requests) as f64 / seconds,
            produced_records_per_second: records as f64 / seconds,
            produced_bytes_per_second: bytes as f64 / seconds,
            fetched_bytes_per_second: sum(|it| it.fetched_bytes) as f64 / seconds,
            mean_batch_bytes: bytes.checked_div(sum(|it| it.produced.batches)),
            most_in_flight: peak,
            most_in_flight_share: at_peak.as_secs_f64() / seconds,
            produce_requests: sum(|it| it.produce_requests),
            produced_records: records,
            is_idempotent: both.iter().any(|it| it.produced.is_idempotent),
        }
    }

    /// The tally that `now` falls into.
    fn at(&mut self, now: Instant) -> &mut Tally {
        // Three periods push out all that came before them.
        let mut time = now.saturating_duration_since(self.counted_until).min(3 * CLIENT_RATE_PERIOD);
        self.counted_until = self.counted_until.max(now);
        while let Some(beyond) = (self.running.length + time).checked_sub(CLIENT_RATE_PERIOD) {
            self.running.pass(time - beyond, self.in_flight);
            self.last = take(&mut self.running);
            time = beyond;
        }
        self.running.pass(time, self.in_flight);
        &mut self.running
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BATCH: Produced = Produced { batches: 1, records: 10, bytes: 1000, is_idempotent: false };

    /// Each second has five requests, sent `gap` milliseconds apart and answered together at its end.
    fn after_rounds(seconds: u64, gap: u64) -> (Meter, Instant) {
        let start = Instant::now();
        let (mut meter, at) = (Meter::new(start), |millis| start + Duration::from_millis(millis));
        for second in 0..seconds {
            (0..5).for_each(|request| meter.produce(BATCH, true, at(1000 * second + gap * request)));
            (0..5).for_each(|_| meter.answer(at(1000 * second + 1000)));
        }
        (meter, at(1000 * seconds))
    }

    #[test]
    fn rates_and_the_time_at_the_peak_span_both_periods() {
        for (seconds, gap, share) in [(4, 0, 1.0), (25, 25, 0.9), (25, 200, 0.2)] {
            let (mut meter, now) = after_rounds(seconds, gap);
            let seen = meter.read(now);
            assert_eq!((seen.produced_bytes_per_second, seen.produced_records_per_second), (5000.0, 50.0));
            assert_eq!((seen.mean_batch_bytes, seen.most_in_flight), (Some(1000), 5));
            assert!((seen.most_in_flight_share - share).abs() < 1e-9, "{seen:?}");
        }
    }

    #[test]
    fn a_connection_that_falls_silent_is_forgiven() {
        for silence in [2 * CLIENT_RATE_PERIOD, 1000 * CLIENT_RATE_PERIOD] {
            let (mut meter, now) = after_rounds(15, 0);
            assert_eq!(meter.read(now + silence), Activity::default());
        }
    }

    #[test]
    fn a_request_without_an_answer_is_never_in_flight() {
        let start = Instant::now();
        let mut meter = Meter::new(start);
        meter.produce(BATCH, false, start);
        let seen = meter.read(start + Duration::from_secs(2));
        assert_eq!((seen.produced_bytes_per_second, seen.most_in_flight), (500.0, 0));
    }
}
