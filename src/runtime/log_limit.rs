//! Keeps a flood of warnings from filling the log.
//!
//! Clients can cause many warnings, and a failing store causes one for each request. So the limit applies to every
//! warning and error, by the place in the code that logs it, and nobody has to remember it when adding one.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::Arc;

use parking_lot::Mutex;
use tracing::callsite::Identifier;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

use crate::pure::limits::{AUDIT_WARNINGS_PER_PERIOD, WARNING_PERIOD, WARNINGS_PER_PERIOD};

/// The target of the audit log's lines, which are written whatever the log level.
pub const AUDIT: &str = "audit";

#[derive(Clone, Default)]
pub struct LogLimit(Arc<Mutex<HashMap<Identifier, Tally>>>);

/// What one place in the code has logged in this period.
#[derive(Default)]
struct Tally {
    written: usize,
    left_out: u64,
    /// The message of the first line that was left out.
    example: String,
    is_audit: bool,
}

impl LogLimit {
    pub async fn run(self) -> Infallible {
        loop {
            tokio::time::sleep(WARNING_PERIOD).await;
            self.end_period();
        }
    }

    /// Logs how many lines were left out, and starts counting anew.
    pub fn end_period(&self) {
        let tallies = std::mem::take(&mut *self.0.lock());
        for Tally { left_out: count, example: like, is_audit, .. } in tallies.into_values().filter(|it| it.left_out > 0)
        {
            if is_audit {
                tracing::info!(target: AUDIT, audit = "login", count, like, "left out further refusals");
            } else {
                tracing::warn!(count, like, "left out further warnings");
            }
        }
    }
}

impl<S: Subscriber> Layer<S> for LogLimit {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let metadata = event.metadata();
        // The counts themselves are never left out.
        if ![Level::WARN, Level::ERROR].contains(metadata.level()) || metadata.target() == module_path!() {
            return true;
        }
        let mut tallies = self.0.lock();
        let tally = tallies.entry(metadata.callsite()).or_default();
        tally.is_audit = metadata.target() == AUDIT;
        if tally.written < if tally.is_audit { AUDIT_WARNINGS_PER_PERIOD } else { WARNINGS_PER_PERIOD } {
            tally.written += 1;
            return true;
        }
        if tally.left_out == 0 {
            event.record(&mut |field: &Field, value: &dyn Debug| {
                if field.name() == "message" {
                    tally.example = format!("{value:?}");
                }
            });
        }
        tally.left_out += 1;
        false
    }
}
