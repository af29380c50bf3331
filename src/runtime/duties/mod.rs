//! Keeps track of the work that an agent must keep doing, so that none of it can stop unnoticed.
//!
//! Code that does such work runs each attempt through [`Duties::watch`]. `record.rs` judges when a duty has stalled,
//! and `app/agent/health` reports that and acts on it.

mod duty;
mod record;
mod reports;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::pure::limits::CAUSE_CHARS;
use crate::runtime::text::printable;
use record::Record;

pub use duty::Duty;
pub use reports::{Change, Reports, Stall};

#[derive(Default)]
pub struct Duties(Mutex<BTreeMap<&'static str, Record>>);

/// One try at a duty. Dropping it without an outcome means that the try was given up.
#[must_use]
pub struct Attempt<'a> {
    duties: &'a Duties,
    duty: Duty,
    began: Instant,
}

impl Duties {
    /// Runs one attempt, and notes how long it takes and how it ends. Its error is shown to operators.
    pub async fn watch<T, E: Display>(&self, duty: Duty, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let attempt = self.begin(duty);
        let outcome = work.await;
        attempt.end(&outcome);
        outcome
    }

    pub fn begin(&self, duty: Duty) -> Attempt<'_> {
        let began = Instant::now();
        self.update(duty, |record| record.begin(began));
        Attempt { duties: self, duty, began }
    }

    /// A long attempt has got a piece done, so it does not hang. Its failures with other pieces still stand.
    pub fn progressed(&self, duty: Duty) {
        self.update(duty, |record| record.progress(Instant::now()));
    }

    /// The duty has been done, or there is nothing left for it to do.
    pub fn succeeded(&self, duty: Duty) {
        self.update(duty, |record| record.succeed(Instant::now()));
    }

    pub fn failed(&self, duty: Duty, error: &impl Display) {
        self.begin(duty).end(&Err::<(), _>(error));
    }

    /// How long a duty has gone without a success, whether or not it has stalled yet. Zero if it has no work.
    pub fn waited(&self, duty: Duty) -> Duration {
        self.0.lock().get(duty.name).map_or(Duration::ZERO, |record| record.waited(Instant::now()))
    }

    /// How long ago a duty last failed, unless it has succeeded since.
    pub fn since_failure(&self, duty: Duty) -> Option<Duration> {
        self.0.lock().get(duty.name)?.since_failure(Instant::now())
    }

    pub fn stalls(&self) -> Vec<Stall> {
        let now = Instant::now();
        self.0.lock().values().filter_map(|record| record.stall(now)).collect()
    }

    fn update(&self, duty: Duty, change: impl FnOnce(&mut Record)) {
        change(self.0.lock().entry(duty.name).or_insert_with(|| Record::new(duty)));
    }
}

impl Attempt<'_> {
    pub fn end<T, E: Display>(self, outcome: &Result<T, E>) {
        let Err(error) = outcome else { return self.duties.succeeded(self.duty) };
        // Servers choose part of the text, and it travels in every heartbeat.
        let cause = printable(&String::from_iter(format!("{error:#}").chars().take(CAUSE_CHARS)));
        self.duties.update(self.duty, |record| record.fail(self.began, Instant::now(), cause));
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.duties.update(self.duty, |record| record.end(Instant::now()));
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{sleep, timeout};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_cause_is_short_plain_text() {
        let duties = Duties::default();
        let refusal = async {
            sleep(Duty::UPLOAD.patience).await;
            Err::<(), _>(format!("no\n\u{1b}[2J{}", "é".repeat(10_000)))
        };
        duties.watch(Duty::UPLOAD, refusal).await.unwrap_err();
        let cause = &duties.stalls()[0].cause;
        assert!(cause.starts_with(r"no\n\u{1b}[2Jé") && cause.chars().count() < CAUSE_CHARS + 10, "{cause}");
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_is_dropped_after_hanging_stays_stalled_until_a_success() {
        let duties = Duties::default();
        let hanging = duties.watch(Duty::UPLOAD, std::future::pending::<Result<(), String>>());
        timeout(Duty::UPLOAD.longest_attempt, hanging).await.unwrap_err();
        assert_eq!((duties.stalls().len(), duties.since_failure(Duty::UPLOAD)), (1, Some(Duration::ZERO)));
        duties.watch(Duty::UPLOAD, async { Ok::<_, String>(()) }).await.unwrap();
        assert_eq!((duties.stalls().len(), duties.waited(Duty::UPLOAD)), (0, Duration::ZERO));
    }
}
