//! Limits how fast upkeep downloads.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// Spaces out downloads so that they keep to a rate.
#[derive(Default)]
pub struct Pace {
    free_from: Mutex<Option<Instant>>,
}

impl Pace {
    /// Waits as long as the downloads admitted earlier take at this rate.
    pub async fn admit(&self, bytes: usize, bytes_per_second: u64) {
        sleep_until(self.book(bytes, bytes_per_second)).await;
    }

    /// Admits a download, and gives the time at which it may start.
    pub fn book(&self, bytes: usize, bytes_per_second: u64) -> Instant {
        let (mut free_from, now) = (self.free_from.lock(), Instant::now());
        let start = free_from.map_or(now, |free| free.max(now));
        *free_from = Some(start + Duration::from_secs_f64(bytes as f64 / bytes_per_second as f64));
        start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn downloads_keep_to_the_rate_and_save_up_nothing() {
        let pace = Pace::default();
        for _ in 0..2 {
            let began = Instant::now();
            for _ in 0..5 {
                pace.admit(50, 100).await;
            }
            assert_eq!(began.elapsed(), Duration::from_secs(2));
            tokio::time::sleep(Duration::from_secs(60)).await;
        }
    }
}
