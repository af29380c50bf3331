//! Adding requests to counts, and counts to each other.

use std::ops::AddAssign;
use std::time::Duration;

use super::{BucketUse, Counts, Latencies, Totals};
use crate::pure::ids::TopicId;

const FIRST_BOUND_SECONDS: f64 = 0.001;
const BOUND_GROWTH: f64 = 1.5;

#[derive(Clone, Copy)]
pub enum Direction {
    Produced,
    Fetched,
}

/// Where a client is, seen from its agent.
#[derive(Clone, Copy)]
pub enum Locality {
    Same,
    Other,
    Unknown,
}

/// What holds for all parts of one request that moves records.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub direction: Direction,
    pub locality: Locality,
    /// Its place in [`Latencies`], if it was timed.
    pub latency: Option<usize>,
}

/// What became of one partition of such a request, or of several.
#[derive(Clone, Copy, Default)]
pub struct Part {
    /// `None` if there is no such topic, or the client may not use it.
    pub topic: Option<TopicId>,
    pub bytes: u64,
    pub records: u64,
    pub errors: u64,
}

impl Locality {
    /// Its value as the label of a metric.
    pub fn name(self) -> &'static str {
        match self {
            Locality::Same => "same",
            Locality::Other => "other",
            Locality::Unknown => "unknown",
        }
    }
}

impl Part {
    pub fn sum(parts: &[Part]) -> Part {
        parts.iter().fold(Part::default(), |sum, part| Part {
            topic: part.topic,
            bytes: sum.bytes + part.bytes,
            records: sum.records + part.records,
            errors: sum.errors + part.errors,
        })
    }
}

impl Counts {
    /// Adds all of a transfer but the request itself.
    pub(super) fn note(&mut self, transfer: Transfer, part: Part) {
        let (bytes, records, latencies) = match transfer.direction {
            Direction::Produced => (&mut self.produced_bytes, &mut self.produced_records, &mut self.produce_latencies),
            Direction::Fetched => (&mut self.fetched_bytes, &mut self.fetched_records, &mut self.fetch_latencies),
        };
        *bytes += part.bytes;
        *records += part.records;
        if let Some(place) = transfer.latency {
            latencies.0[place] = latencies.0[place].saturating_add(1);
        }
        self.errors += part.errors;
        match transfer.locality {
            Locality::Same => {}
            Locality::Other => self.cross_zone_bytes += part.bytes,
            Locality::Unknown => self.unknown_zone_bytes += part.bytes,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.produced_bytes + self.fetched_bytes
    }

    /// By this, the busiest keep their rows. Requests rank those that move no records.
    pub(super) fn weight(&self) -> u64 {
        self.bytes() + self.requests
    }
}

impl AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, more: &Counts) {
        self.requests += more.requests;
        self.errors += more.errors;
        self.produced_bytes += more.produced_bytes;
        self.produced_records += more.produced_records;
        self.fetched_bytes += more.fetched_bytes;
        self.fetched_records += more.fetched_records;
        self.cross_zone_bytes += more.cross_zone_bytes;
        self.unknown_zone_bytes += more.unknown_zone_bytes;
        self.produce_latencies.add(&more.produce_latencies);
        self.fetch_latencies.add(&more.fetch_latencies);
    }
}

impl AddAssign<&Totals> for Totals {
    fn add_assign(&mut self, more: &Totals) {
        self.counts += &more.counts;
        self.bucket = self.bucket.join(more.bucket, u64::saturating_add);
    }
}

impl BucketUse {
    /// What was added since an earlier reading of the same counters.
    pub fn since(self, earlier: BucketUse) -> BucketUse {
        self.join(earlier, u64::saturating_sub)
    }

    fn join(self, other: BucketUse, by: fn(u64, u64) -> u64) -> BucketUse {
        BucketUse {
            puts: by(self.puts, other.puts),
            gets: by(self.gets, other.gets),
            uploaded_bytes: by(self.uploaded_bytes, other.uploaded_bytes),
            downloaded_bytes: by(self.downloaded_bytes, other.downloaded_bytes),
            upkeep_gets: by(self.upkeep_gets, other.upkeep_gets),
            upkeep_bytes: by(self.upkeep_bytes, other.upkeep_bytes),
        }
    }
}

impl Latencies {
    pub fn place_of(time: Duration) -> usize {
        let place = (time.as_secs_f64() / FIRST_BOUND_SECONDS).log(BOUND_GROWTH).ceil();
        (place as usize).min(Latencies::default().0.len() - 1)
    }

    /// The seconds within which this share of the requests were answered. It is interpolated between two bounds.
    pub fn percentile(&self, share: f64) -> Option<f64> {
        let mut rank = share * self.0.iter().copied().map(f64::from).sum::<f64>();
        let (mut low, mut high) = (0.0, FIRST_BOUND_SECONDS);
        for count in self.0.map(f64::from) {
            if count > 0.0 && rank <= count {
                return Some(low + (high - low) * rank / count);
            }
            (rank, low, high) = (rank - count, high, high * BOUND_GROWTH);
        }
        None
    }

    fn add(&mut self, more: &Latencies) {
        for (count, more) in self.0.iter_mut().zip(more.0) {
            *count = count.saturating_add(more);
        }
    }
}
