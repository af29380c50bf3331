//! Turns what was counted into dollars a month, and shares them out among those who caused them.

use serde::{Deserialize, Serialize};

use super::{Counts, Totals};

/// 730 hours, as clouds reckon it.
const MONTH_SECONDS: f64 = 730.0 * 3600.0;
const GIB: f64 = (1 << 30) as f64;
const MILLION: f64 = 1e6;

/// In dollars.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prices {
    pub million_puts: f64,
    pub million_gets: f64,
    pub gib_uploaded: f64,
    pub gib_downloaded: f64,
    pub gib_across_zones: f64,
    pub gib_stored: f64,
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

impl Prices {
    pub fn check(&self) -> Result<(), &'static str> {
        let Prices { million_puts, million_gets, gib_uploaded, gib_downloaded, gib_across_zones, gib_stored } = *self;
        let all = [million_puts, million_gets, gib_uploaded, gib_downloaded, gib_across_zones, gib_stored];
        let are_in_range = all.iter().all(|price| (0.0..=MILLION).contains(price));
        are_in_range.then_some(()).ok_or("a price must be from 0 to 1000000")
    }
}

/// A month, if all of it were like the time that was measured.
#[derive(Serialize, Deserialize)]
pub struct Bill {
    /// Storage comes last.
    pub lines: Vec<Line>,
    pub dollars: f64,
    /// The requests that were counted in the time measured.
    pub puts: u64,
    pub gets: u64,
    /// What no topic or client is charged, because nobody wrote or nobody read.
    pub unassigned_dollars: f64,
    /// It is not in the bill, though it may have crossed zones.
    pub gib_of_unknown_zone: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Line {
    pub item: String,
    pub quantity: f64,
    pub price: f64,
    pub dollars: f64,
}

/// What each byte adds to the month's bill. For all but storage, that is a byte in the time measured.
pub struct Tariff {
    produced: f64,
    fetched: f64,
    across_zones: f64,
    stored: f64,
}

/// One topic's, user's or client's part of the bill.
#[derive(Serialize, Deserialize)]
pub struct Dollars {
    pub writing: f64,
    pub reading: f64,
    pub across_zones: f64,
    pub storage: f64,
    pub total: f64,
}

/// An object holds the records of many topics and clients, so its requests have no single cause. The GETs of readers are
/// shared by bytes fetched. All other requests, upkeep's too, follow from writing, and are shared by bytes produced.
pub fn reckon(totals: &Totals, seconds: f64, stored_bytes: u64, prices: &Prices) -> (Bill, Tariff) {
    let Totals { counts, bucket } = totals;
    let monthly = |count: u64, unit: f64| count as f64 * MONTH_SECONDS / seconds / unit;
    let line =
        |item: &str, quantity: f64, price: f64| Line { item: item.into(), quantity, price, dollars: quantity * price };
    let requests_and_transfers = [
        line("million_puts", monthly(bucket.puts, MILLION), prices.million_puts),
        line("million_gets", monthly(bucket.gets, MILLION), prices.million_gets),
        line("gib_uploaded", monthly(bucket.uploaded_bytes, GIB), prices.gib_uploaded),
        line("gib_downloaded", monthly(bucket.downloaded_bytes, GIB), prices.gib_downloaded),
    ];
    let reading = monthly(bucket.gets.saturating_sub(bucket.upkeep_gets), MILLION) * prices.million_gets
        + monthly(bucket.downloaded_bytes.saturating_sub(bucket.upkeep_bytes), GIB) * prices.gib_downloaded;
    let writing = (requests_and_transfers.iter().map(|line| line.dollars).sum::<f64>() - reading).max(0.0);
    let unassigned = |dollars: f64, bytes: u64| if bytes == 0 { dollars } else { 0.0 };

    let mut lines = Vec::from(requests_and_transfers);
    lines.push(line("gib_across_zones", monthly(counts.cross_zone_bytes, GIB), prices.gib_across_zones));
    lines.push(line("gib_stored", stored_bytes as f64 / GIB, prices.gib_stored));
    let bill = Bill {
        dollars: lines.iter().map(|line| line.dollars).sum(),
        lines,
        puts: bucket.puts,
        gets: bucket.gets,
        unassigned_dollars: unassigned(writing, counts.produced_bytes) + unassigned(reading, counts.fetched_bytes),
        gib_of_unknown_zone: monthly(counts.unknown_zone_bytes, GIB),
    };
    let tariff = Tariff {
        produced: writing / counts.produced_bytes.max(1) as f64,
        fetched: reading / counts.fetched_bytes.max(1) as f64,
        across_zones: monthly(1, GIB) * prices.gib_across_zones,
        stored: prices.gib_stored / GIB,
    };
    (bill, tariff)
}

impl Tariff {
    pub fn charge(&self, counts: &Counts, stored_bytes: u64) -> Dollars {
        let writing = self.produced * counts.produced_bytes as f64;
        let reading = self.fetched * counts.fetched_bytes as f64;
        let across_zones = self.across_zones * counts.cross_zone_bytes as f64;
        let storage = self.stored * stored_bytes as f64;
        Dollars { writing, reading, across_zones, storage, total: writing + reading + across_zones + storage }
    }
}
