//! Sharing work among agents, and pacing it.

use std::hash::Hash;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use xxhash_rust::xxh3::Xxh3;

use super::Upkeep;
use crate::pure::limits::{AGENT_EXPIRY, DATABASE_RETRY, MAX_TURN_POLL, UPKEEP_SHARDS};

impl Upkeep {
    /// Does some work unless another agent is at that shard of the job, or the shard is resting. So work goes to
    /// whichever agent is free. A failure is reported, and holds up nothing else.
    ///
    /// The lease only saves effort: what the work writes is guarded in any case.
    pub(super) async fn take_turn(
        &self,
        (job, shard): (&'static str, u64),
        rest: Duration,
        work: impl Future<Output = anyhow::Result<()>>,
    ) {
        let (name, agent) = (format!("{job} {shard}"), self.cluster.incarnation);
        let turn = async {
            if !self.cluster.is_alive() || !self.store.begin_turn(&name, agent, AGENT_EXPIRY, rest).await? {
                return Ok(());
            }
            let outcome = self.metrics.upkeep_seconds.time(job, work).await;
            // Until it has ended, no other agent takes the shard for as long as this one lives.
            while self.store.end_turn(&name, agent).await.is_err() {
                sleep(DATABASE_RETRY).await;
            }
            outcome
        };
        self.report(job, turn.await);
    }

    /// How often to ask for a turn at a job with this interval, and how long it rests. The rest is counted in the
    /// database, so neither more agents nor restarts change how often the job is done.
    pub(super) fn rhythm(&self, usual: Duration) -> (Duration, Duration) {
        let interval = self.tuning.interval.unwrap_or(usual);
        let asking = interval.min(MAX_TURN_POLL);
        (asking, interval - asking / 2)
    }

    pub(super) fn report(&self, job: &'static str, outcome: anyhow::Result<()>) {
        if let Err(error) = outcome {
            self.metrics.upkeep_errors.inc(job);
            tracing::warn!(job, error = format!("{error:#}"), "upkeep failed; it will be tried again");
        }
    }
}

/// Pieces of a job that are in different shards can be done by different agents at once.
pub fn shard(piece: impl Hash) -> u64 {
    let mut hasher = Xxh3::new();
    piece.hash(&mut hasher);
    hasher.digest() % UPKEEP_SHARDS
}

/// Spaces out downloads so that they keep to a rate.
#[derive(Default)]
pub struct Pace {
    free_from: Mutex<Option<Instant>>,
}

impl Pace {
    /// Waits until the bytes before these have been paid for.
    pub async fn admit(&self, bytes: usize, bytes_per_second: u64) {
        let start = {
            let (mut free_from, now) = (self.free_from.lock(), Instant::now());
            let start = free_from.map_or(now, |free| free.max(now));
            *free_from = Some(start + Duration::from_secs_f64(bytes as f64 / bytes_per_second as f64));
            start
        };
        sleep_until(start).await;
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
