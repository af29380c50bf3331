//! Turns what an agent has counted into dollars a month. Pure.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::samples::Samples;

/// 730 hours, as clouds reckon it.
const MONTH_SECONDS: f64 = 730.0 * 3600.0;
const GIB: f64 = (1 << 30) as f64;
const MILLION: f64 = 1e6;

pub const COUNTERS: [&str; 5] = [
    "virga_bucket_requests_total",
    "virga_bucket_hedges_total",
    "virga_bucket_bytes_total",
    "virga_produce_bytes_total",
    "virga_fetch_bytes_total",
];

/// In dollars.
#[derive(Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prices {
    million_puts: f64,
    million_gets: f64,
    gib_uploaded: f64,
    gib_downloaded: f64,
    gib_across_zones: f64,
    gib_stored: f64,
}

impl Default for Prices {
    /// S3 Standard in us-east-1, October 2026.
    fn default() -> Prices {
        Prices {
            million_puts: 5.0,
            million_gets: 0.4,
            gib_uploaded: 0.0,
            gib_downloaded: 0.0,
            gib_across_zones: 0.02,
            gib_stored: 0.023,
        }
    }
}

pub struct Measured {
    pub samples: Samples,
    /// Over which the samples were counted.
    pub time: Duration,
    pub stored_bytes: u64,
    pub agents: usize,
}

#[derive(Serialize)]
struct Line {
    item: &'static str,
    scope: &'static str,
    quantity: f64,
    price: f64,
    dollars: f64,
}

pub fn bill(measured: &Measured, prices: &Prices) -> Result<Value, &'static str> {
    let seconds = measured.time.as_secs_f64().max(1.0);
    let monthly = |names: &[&str], fits: fn(&str) -> bool| {
        names.iter().map(|name| measured.samples.sum(name, fits)).sum::<f64>() * MONTH_SECONDS / seconds
    };
    let [asked, hedged, transferred, produced, fetched] = COUNTERS;
    let requests = |fits| monthly(&[asked, hedged], fits) / MILLION;
    let moved = |fits| monthly(&[transferred], fits) / GIB;
    let served = |fits| monthly(&[produced, fetched], fits) / GIB;
    // S3 bills a listing as a PUT and a HEAD as a GET. Deleting is free.
    let lines = [
        ("million_puts", "agent", requests(|it| it.starts_with("put") || it == "list"), prices.million_puts),
        ("million_gets", "agent", requests(|it| it.starts_with("get") || it == "head"), prices.million_gets),
        ("gib_uploaded", "agent", moved(|it| it.starts_with("put")), prices.gib_uploaded),
        ("gib_downloaded", "agent", moved(|it| it.starts_with("get")), prices.gib_downloaded),
        ("gib_across_zones", "agent", served(|zone| zone == "other"), prices.gib_across_zones),
        ("gib_stored", "cluster", measured.stored_bytes as f64 / GIB, prices.gib_stored),
    ]
    .map(|(item, scope, quantity, price)| Line { item, scope, quantity, price, dollars: quantity * price });
    if !lines.iter().all(|line| (0.0..=MILLION).contains(&line.price)) {
        return Err("a price must be from 0 to 1000000");
    }
    let total = |scope| lines.iter().filter(|line| line.scope == scope).map(|line| line.dollars).sum::<f64>();
    Ok(json!({
        "measured_seconds": seconds,
        "lines": lines,
        "gib_of_unknown_zone": served(|zone| zone == "unknown"),
        "agents": measured.agents,
        "agent_dollars": total("agent"),
        "cluster_dollars": total("agent") * measured.agents as f64 + total("cluster"),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::metrics::Metrics;

    #[test]
    fn a_tenth_of_a_month_is_billed_ten_times_and_storage_once() {
        let metrics = Metrics::default();
        for (operation, count) in [("put", 60_000), ("put_segment", 20_000), ("list", 10_000), ("delete", 999)] {
            metrics.bucket_requests.add(operation, count);
        }
        metrics.bucket_hedges.add("put", 10_000);
        metrics.bucket_requests.add("get", 500_000);
        metrics.bucket_bytes.add("put", 3 << 30);
        metrics.fetch_bytes.add("other", 5 << 30);
        metrics.produce_bytes.add("same", 9 << 30);
        metrics.produce_bytes.add("unknown", 1 << 30);
        let samples = Samples::parse(&metrics.render().unwrap(), |_| true);
        let measured = Measured { samples, time: Duration::from_secs(73 * 3600), stored_bytes: 1000 << 30, agents: 3 };

        let bill = bill(&measured, &Prices { gib_uploaded: 0.1, ..Prices::default() }).unwrap();
        let dollars = Vec::from_iter(bill["lines"].as_array().unwrap().iter().map(|line| &line["dollars"]));
        assert_eq!(dollars, [5.0, 2.0, 3.0, 0.0, 1.0, 23.0]);
        assert_eq!(
            [&bill["agent_dollars"], &bill["cluster_dollars"], &bill["gib_of_unknown_zone"]],
            [11.0, 56.0, 10.0]
        );
        for bad in [-1.0, f64::NAN, f64::INFINITY] {
            assert!(super::bill(&measured, &Prices { gib_stored: bad, ..Prices::default() }).is_err());
        }
    }
}
