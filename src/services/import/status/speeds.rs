//! How fast each import copies, and how long it will take at that speed.

use std::collections::{BTreeMap, VecDeque};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{ImportStatus, MEASURING_INTERVAL, State};
use crate::pure::limits::IMPORT_SPEED_WINDOW;

#[derive(Clone, Copy)]
struct Sample {
    at: Instant,
    lag: u64,
    bytes: u64,
}

/// Each running import's recent progress, oldest first.
#[derive(Default)]
pub struct Speeds(Mutex<BTreeMap<String, VecDeque<Sample>>>);

impl Speeds {
    pub(super) fn note(&self, status: &ImportStatus) {
        let now = Sample { at: Instant::now(), lag: status.lag_records, bytes: status.copied_bytes };
        let mut all = self.0.lock();
        let samples = all.entry(status.name.clone()).or_default();
        // The lag of an import that is starting rises as partitions are found, which says nothing about its speed.
        samples.retain(|old| status.state == State::Copying && now.at - old.at < IMPORT_SPEED_WINDOW);
        samples.extend((status.state == State::Copying).then_some(now));
    }

    pub(super) fn fill_in(&self, status: &mut ImportStatus) {
        let oldest = self.0.lock().get(&status.name).and_then(|samples| samples.front().copied());
        if status.state == State::Copying && status.lag_records == 0 {
            status.seconds_left = Some(0.0);
        }
        if let Some(Sample { at, lag, bytes }) = oldest.filter(|it| it.at.elapsed() >= MEASURING_INTERVAL / 2) {
            let (seconds, gained) = (at.elapsed().as_secs_f64(), lag.saturating_sub(status.lag_records));
            status.bytes_per_second = status.copied_bytes.saturating_sub(bytes) as f64 / seconds;
            let left = (gained > 0).then(|| status.lag_records as f64 * seconds / gained as f64);
            status.seconds_left = status.seconds_left.or(left);
        }
    }
}
