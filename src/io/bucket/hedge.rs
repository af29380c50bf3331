//! Hedging: a request that is slower than nearly all recent ones is sent a second time, and the first answer counts.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use crate::pure::limits::MIB;

const SAMPLES: usize = 128;
/// With fewer samples than this, only a request that takes `UNINFORMED_DELAY` is slow.
const MIN_SAMPLES: usize = 16;
const UNINFORMED_DELAY: Duration = Duration::from_secs(1);
/// Waits shorter than this are scheduling noise.
const MIN_DELAY: Duration = Duration::from_millis(50);
/// A request is judged again this often, since those that end meanwhile bring samples and credit.
const RECONSIDER_AFTER: Duration = Duration::from_millis(100);
/// On S3, transferring this many bytes takes about as long as an empty request does.
const BYTES_PER_ROUND_TRIP: f64 = 3.0 * MIB as f64;
/// Each request earns one credit, and a hedge costs this many. So if all requests are slow, hedging adds at most 10%
/// more.
const HEDGE_COST: u32 = 10;
const MAX_CREDIT: u32 = 5 * HEDGE_COST;

pub struct Hedge(Mutex<History>);

struct History {
    /// Recent latencies, scaled to that of an empty request.
    latencies: VecDeque<Duration>,
    credit: u32,
}

impl Default for Hedge {
    fn default() -> Hedge {
        Hedge(Mutex::new(History { latencies: VecDeque::new(), credit: MAX_CREDIT }))
    }
}

impl Hedge {
    /// Runs `attempt` for a request of `bytes`, and again if it is slow. It fails only if every attempt does.
    pub async fn run<T, E, F>(&self, bytes: usize, attempt: impl Fn() -> F, on_hedge: impl FnOnce()) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        let scale = 1.0 + bytes as f64 / BYTES_PER_ROUND_TRIP;
        let started = Instant::now();
        let mut first = pin!(attempt());
        let result = loop {
            let Some(wait) = self.0.lock().patience(started.elapsed(), scale) else {
                on_hedge();
                break match select(first, pin!(attempt())).await {
                    Either::Left((Err(_), other)) | Either::Right((Err(_), other)) => other.await,
                    Either::Left((success, _)) | Either::Right((success, _)) => success,
                };
            };
            if let Ok(result) = timeout(wait, &mut first).await {
                break result;
            }
        };
        if result.is_ok() {
            self.0.lock().record(started.elapsed().div_f64(scale));
        }
        result
    }
}

impl History {
    /// How long to wait before asking again, or `None` if the request is to be hedged now.
    fn patience(&mut self, waited: Duration, scale: f64) -> Option<Duration> {
        match self.delay(scale).saturating_sub(waited) {
            Duration::ZERO if self.spend() => None,
            Duration::ZERO => Some(RECONSIDER_AFTER),
            left => Some(left.min(RECONSIDER_AFTER)),
        }
    }

    /// The 95th percentile, for a request `scale` times as slow as an empty one.
    fn delay(&self, scale: f64) -> Duration {
        if self.latencies.len() < MIN_SAMPLES {
            return UNINFORMED_DELAY;
        }
        let mut latencies = Vec::from(self.latencies.clone());
        let rank = (latencies.len() - 1) * 95 / 100;
        latencies.select_nth_unstable(rank).1.mul_f64(scale).max(MIN_DELAY)
    }

    fn spend(&mut self) -> bool {
        self.credit.checked_sub(HEDGE_COST).map(|rest| self.credit = rest).is_some()
    }

    fn record(&mut self, latency: Duration) {
        if self.latencies.len() == SAMPLES {
            self.latencies.pop_front();
        }
        self.latencies.push_back(latency);
        self.credit = MAX_CREDIT.min(self.credit + 1);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Runs one request whose attempts take the given milliseconds and succeed or not. Gives success, time and attempts.
    async fn request(hedge: &Hedge, attempts: &[(u64, bool)]) -> (bool, u128, usize) {
        let (started, made) = (Instant::now(), Cell::new(0));
        let attempt = || {
            let (millis, succeeds) = attempts[made.replace(made.get() + 1)];
            async move {
                tokio::time::sleep(Duration::from_millis(millis)).await;
                succeeds.then_some(()).ok_or(())
            }
        };
        (hedge.run(0, attempt, || ()).await.is_ok(), started.elapsed().as_millis(), made.get())
    }

    async fn used_to_100_ms() -> Hedge {
        let hedge = Hedge::default();
        for _ in 0..SAMPLES {
            assert_eq!(request(&hedge, &[(100, true)]).await, (true, 100, 1));
        }
        hedge
    }

    #[tokio::test(start_paused = true)]
    async fn the_first_success_counts() {
        let hedge = used_to_100_ms().await;
        assert_eq!(request(&hedge, &[(2000, true), (100, true)]).await, (true, 200, 2));
        assert_eq!(request(&hedge, &[(150, true), (100, true)]).await, (true, 150, 2));
        assert_eq!(request(&hedge, &[(150, false), (100, true)]).await, (true, 200, 2));
        assert_eq!(request(&hedge, &[(900, false), (100, false)]).await, (false, 900, 2));
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_request_is_hedged_once_others_have_brought_samples_or_credit() {
        let spent = used_to_100_ms().await;
        spent.0.lock().credit = 0;
        for hedge in [Hedge::default(), spent] {
            let others = futures::future::join_all((0..MIN_SAMPLES).map(|_| async {
                tokio::time::sleep(Duration::from_millis(70)).await;
                request(&hedge, &[(80, true)]).await
            }));
            let (slow, _) = tokio::join!(request(&hedge, &[(2000, true), (100, true)]), others);
            assert_eq!(slow, (true, 300, 2));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_bucket_that_is_slow_for_all_is_not_flooded() {
        let hedge = used_to_100_ms().await;
        let results = futures::future::join_all((0..100).map(|_| request(&hedge, &[(900, true); 2]))).await;
        assert_eq!(results.iter().map(|(.., attempts)| attempts).sum::<usize>(), 105);
    }
}
