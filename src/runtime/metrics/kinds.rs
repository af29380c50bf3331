//! The kinds of metrics, and how each is registered.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::time::Instant;

/// Counters told apart by one label. Its values come from the code, never from clients, so they are few.
#[derive(Clone)]
pub struct Counters {
    label: &'static str,
    /// Those that are known in advance.
    values: &'static [&'static str],
    family: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Counters {
    pub fn add(&self, value: &'static str, amount: usize) {
        self.family.get_or_create(&[(self.label, value)]).inc_by(amount as u64);
    }

    pub fn inc(&self, value: &'static str) {
        self.add(value, 1);
    }

    /// The sum over those of the values known in advance that `fit`.
    pub fn sum(&self, fits: impl Fn(&str) -> bool) -> u64 {
        let fitting = self.values.iter().filter(|value| fits(value));
        fitting.map(|value| self.family.get_or_create(&[(self.label, *value)]).get()).sum()
    }
}

/// Counters by topic. They are counted elsewhere, and put here for each scrape.
pub struct TopicCounters(Family<[(&'static str, String); 1], Counter>);

impl TopicCounters {
    pub fn replace<'a>(&self, values: impl Iterator<Item = (&'a str, u64)>) {
        self.0.clear();
        for (topic, value) in values {
            self.0.get_or_create(&[("topic", topic.into())]).inc_by(value);
        }
    }
}

/// Gauges told apart by one label.
pub struct Gauges {
    label: &'static str,
    family: Family<[(&'static str, String); 1], Gauge>,
}

impl Gauges {
    pub fn set(&self, name: impl Into<String>, value: u64) {
        self.family.get_or_create(&[(self.label, name.into())]).set(value.try_into().unwrap_or(i64::MAX));
    }

    /// For names that clients choose. Dropping the old ones keeps deleted things from being reported for ever.
    pub fn replace(&self, values: impl Iterator<Item = (String, u64)>) {
        self.family.clear();
        values.for_each(|(name, value)| self.set(name, value));
    }
}

/// Durations told apart by one label, whose values come from the code.
pub struct Timings {
    label: &'static str,
    family: Family<[(&'static str, &'static str); 1], Histogram>,
}

impl Timings {
    pub fn observe(&self, value: &'static str, time: Duration) {
        self.family.get_or_create(&[(self.label, value)]).observe(time.as_secs_f64());
    }

    /// Observes when the result is dropped, so work that fails or is given up counts too.
    pub fn start(&self, value: &'static str) -> Timer<'_> {
        Timer { timings: self, value, began: Instant::now() }
    }

    pub async fn time<T>(&self, value: &'static str, work: impl Future<Output = T>) -> T {
        let _timer = self.start(value);
        work.await
    }
}

#[must_use]
pub struct Timer<'a> {
    timings: &'a Timings,
    value: &'static str,
    began: Instant,
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        self.timings.observe(self.value, self.began.elapsed());
    }
}

/// From half a millisecond to 16 s.
pub fn for_requests() -> Histogram {
    Histogram::new(exponential_buckets(0.0005, 2.0, 16))
}

/// From 4 ms to 17 minutes.
pub fn for_jobs() -> Histogram {
    Histogram::new(exponential_buckets(0.004, 4.0, 10))
}

/// Makes each metric, and registers it.
pub struct Catalog(pub Registry);

impl Catalog {
    pub fn counter(&mut self, name: &str, help: &str) -> Counter {
        let counter = Counter::default();
        self.0.register(name, help, counter.clone());
        counter
    }

    /// `values` are reported from the start, so that their first increase shows as one.
    pub fn counters(
        &mut self,
        name: &str,
        help: &str,
        label: &'static str,
        values: &'static [&'static str],
    ) -> Counters {
        let counters = Counters { label, values, family: Family::default() };
        values.iter().for_each(|value| counters.add(value, 0));
        self.0.register(name, help, counters.family.clone());
        counters
    }

    pub fn topic_counters(&mut self, name: &str, help: &str) -> TopicCounters {
        let family = Family::default();
        self.0.register(name, help, family.clone());
        TopicCounters(family)
    }

    pub fn gauge(&mut self, name: &str, help: &str) -> Gauge {
        let gauge = Gauge::default();
        self.0.register(name, help, gauge.clone());
        gauge
    }

    pub fn gauges(&mut self, name: &str, help: &str, label: &'static str) -> Gauges {
        let family = Family::default();
        self.0.register(name, help, family.clone());
        Gauges { label, family }
    }

    /// `values` are reported from the start.
    pub fn gauges_of(&mut self, name: &str, help: &str, label: &'static str, values: Vec<&'static str>) -> Gauges {
        let gauges = self.gauges(name, help, label);
        values.into_iter().for_each(|value| gauges.set(value, 0));
        gauges
    }

    pub fn seconds(&mut self, name: &str, help: &str) -> Histogram {
        let histogram = for_requests();
        self.0.register(name, help, histogram.clone());
        histogram
    }

    pub fn timings(
        &mut self,
        name: &str,
        help: &str,
        label: &'static str,
        values: &[&'static str],
        scale: fn() -> Histogram,
    ) -> Timings {
        let family = Family::new_with_constructor(scale);
        values.iter().for_each(|value| drop(family.get_or_create(&[(label, *value)])));
        self.0.register(name, help, family.clone());
        Timings { label, family }
    }
}
