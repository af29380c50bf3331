//! Picks a page of records out of fetched batches.

use std::collections::HashMap;

use super::show::frame;
use crate::pure::ids::Offset;
use crate::pure::limits::{API_SCAN_BYTES, API_SHOWN_BYTES};
use crate::pure::record::{self, Choice, Damaged, Field, Part, Shown};
use crate::server::kafka::local::Fetched;

pub struct Scan {
    /// With their partitions and offsets.
    pub found: Vec<(i32, Offset, Shown)>,
    /// The next offset of each partition.
    pub positions: HashMap<i32, Offset>,
    key: Option<String>,
    limit: usize,
    clip: usize,
    decodes: bool,
    scanned_bytes: usize,
    pub shown_bytes: usize,
}

impl Scan {
    pub fn new(positions: HashMap<i32, Offset>, key: Option<String>, limit: usize, clip: usize, decodes: bool) -> Scan {
        Scan { found: Vec::new(), positions, key, limit, clip, decodes, scanned_bytes: 0, shown_bytes: 0 }
    }

    pub fn run(&mut self, fetched: Vec<Fetched>) -> Result<(), Damaged> {
        fetched.into_iter().try_for_each(|fetched| self.pass(fetched))
    }

    fn is_full(&self) -> bool {
        self.found.len() >= self.limit || self.shown_bytes >= API_SHOWN_BYTES || self.scanned_bytes >= API_SCAN_BYTES
    }

    fn pass(&mut self, Fetched { partition, batches, mut aborted, .. }: Fetched) -> Result<(), Damaged> {
        let Some(mut next) = self.positions.get(&partition).copied() else { return Ok(()) };
        let key = self.key.clone();
        for batch in record::batches(&batches) {
            let batch = batch?;
            let offsets = batch.offsets()?;
            // An aborted transaction covers its producer's batches from its first offset up to that producer's next
            // marker.
            let void = batch
                .transactional_producer()
                .and_then(|producer| aborted.range((producer, Offset::MIN)..(producer, offsets.end)).next().copied());
            if batch.is_control() {
                void.inspect(|ended| _ = aborted.remove(ended));
            } else if void.is_none() {
                if self.is_full() {
                    break;
                }
                let choice = Choice { from: next, key: key.as_deref().map(str::as_bytes), clip: self.clip };
                let mut goes_on = true;
                batch.show(choice, |offset, size, shown| {
                    self.scanned_bytes += size + size_of::<Offset>();
                    self.keep(partition, offset, shown);
                    next = next.max(offset.saturating_add(1));
                    // A scan always takes at least one record, however large, so that the cursor moves on.
                    goes_on = offset < choice.from || !self.is_full();
                    goes_on
                })?;
                if !goes_on && next < offsets.end {
                    break;
                }
            }
            next = next.max(offsets.end);
        }
        self.positions.insert(partition, next);
        Ok(())
    }

    fn keep(&mut self, partition: i32, offset: Offset, shown: Option<Shown>) {
        /// About what JSON adds to a field, and what decoding multiplies it by.
        const OVERHEAD: usize = 32;
        const GROWTH: usize = 8;
        let Some(shown) = shown else { return };
        let weight = |Field { start, .. }: &Field| OVERHEAD + start.len();
        let decoded =
            [Part::Key, Part::Value].into_iter().filter(|part| self.decodes && frame(&shown, *part).is_some());
        let decoded_bytes =
            decoded.filter_map(|part| shown.part(part)).map(|(field, _)| field.start.len()).sum::<usize>();
        self.shown_bytes += (GROWTH - 1) * decoded_bytes;
        let headers = shown.headers.iter().flat_map(|(name, value)| value.iter().chain([name]));
        self.shown_bytes += shown.key.iter().chain(&shown.value).chain(headers).map(weight).sum::<usize>();
        self.found.push((partition, offset, shown));
    }
}
