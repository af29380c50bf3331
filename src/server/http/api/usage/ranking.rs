//! From counts to the rows of `/usage`: rates and dollars, the largest first.

use serde::Deserialize;

use crate::pure::usage::bill::Tariff;
use crate::pure::usage::{Counts, Latencies};
use crate::server::http::api::types::{Percentiles, Rates, UsageRow};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    Bytes,
    Dollars,
    Requests,
    Errors,
}

pub struct Entry<'a> {
    /// `None` keeps it off the list.
    pub name: Option<String>,
    pub user: Option<&'a str>,
    pub counts: &'a Counts,
    pub stored_bytes: Option<u64>,
}

pub struct Ranking {
    pub tariff: Tariff,
    pub seconds: f64,
    pub sort: Sort,
    /// In lower case.
    pub sought: String,
    pub limit: usize,
}

impl Ranking {
    /// The rows to list, and one row for `rest` and all the others.
    pub fn rank(&self, entries: Vec<Entry<'_>>, rest: &Counts) -> (Vec<UsageRow>, UsageRow) {
        let mut sized = Vec::from_iter(entries.into_iter().map(|entry| (self.size(&entry), entry)));
        sized.sort_by(|(x, a), (y, b)| y.total_cmp(x).then_with(|| (&a.name, a.user).cmp(&(&b.name, b.user))));
        let (mut rows, mut rest, mut stored_bytes) = (Vec::new(), rest.clone(), None);
        for (_, entry) in sized {
            if rows.len() < self.limit && self.is_sought(&entry) {
                rows.push(self.row(entry));
            } else {
                rest += entry.counts;
                stored_bytes = entry.stored_bytes.map(|bytes| bytes + stored_bytes.unwrap_or(0));
            }
        }
        (rows, self.row(Entry { name: None, user: None, counts: &rest, stored_bytes }))
    }

    fn is_sought(&self, entry: &Entry<'_>) -> bool {
        let matches = |text: &str| text.to_lowercase().contains(&self.sought);
        entry.name.as_deref().is_some_and(|name| matches(name) || entry.user.is_some_and(matches))
    }

    fn size(&self, entry: &Entry<'_>) -> f64 {
        match self.sort {
            Sort::Bytes => entry.counts.bytes() as f64,
            Sort::Dollars => self.tariff.charge(entry.counts, entry.stored_bytes.unwrap_or(0)).total,
            Sort::Requests => entry.counts.requests as f64,
            Sort::Errors => entry.counts.errors as f64,
        }
    }

    fn row(&self, entry: Entry<'_>) -> UsageRow {
        UsageRow {
            name: entry.name.unwrap_or_default(),
            user: entry.user.map(String::from),
            stored_bytes: entry.stored_bytes,
            rates: rates(entry.counts, self.seconds),
            dollars: self.tariff.charge(entry.counts, entry.stored_bytes.unwrap_or(0)),
        }
    }
}

pub fn rates(counts: &Counts, seconds: f64) -> Rates {
    let rate = |count: u64| count as f64 / seconds;
    let percentiles = |it: &Latencies| Some(Percentiles { p50: it.percentile(0.5)?, p99: it.percentile(0.99)? });
    Rates {
        produced_bytes_per_second: rate(counts.produced_bytes),
        produced_records_per_second: rate(counts.produced_records),
        fetched_bytes_per_second: rate(counts.fetched_bytes),
        fetched_records_per_second: rate(counts.fetched_records),
        cross_zone_bytes_per_second: rate(counts.cross_zone_bytes),
        requests_per_second: rate(counts.requests),
        errors_per_second: rate(counts.errors),
        produce_seconds: percentiles(&counts.produce_latencies),
        fetch_seconds: percentiles(&counts.fetch_latencies),
    }
}
