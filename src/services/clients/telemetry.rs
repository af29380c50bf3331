//! The subscriptions to client metrics, and the memory for what clients have pushed.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::pure::config::client_metrics;
use crate::pure::ledger::{DocumentKey, DocumentVersion};
use crate::pure::limits::TELEMETRY_MEMORY;
use crate::pure::telemetry::{Pushed, Subscription};
use crate::runtime::budget::{Budget, Reservation};
use crate::services::journal::Journal;

pub struct Telemetry {
    journal: Journal,
    /// Compiling patterns is slow, so it is done once for each version of the subscriptions.
    compiled: Mutex<(Option<DocumentVersion>, Arc<[Subscription]>)>,
    memory: Budget,
}

/// A connection's last push.
pub struct Push {
    pub instance_id: String,
    pub arrived: Instant,
    pub pushed: Pushed,
    _memory: Reservation,
}

impl Telemetry {
    pub fn new(journal: Journal) -> Telemetry {
        Telemetry { journal, compiled: Mutex::default(), memory: Budget::new(TELEMETRY_MEMORY) }
    }

    pub fn has_subscriptions(&self) -> bool {
        !self.journal.ledger().document(&DocumentKey::ClientMetrics).is_empty()
    }

    pub fn subscriptions(&self) -> Arc<[Subscription]> {
        let mut compiled = self.compiled.lock();
        let ledger = self.journal.ledger();
        let version = ledger.document_version(&DocumentKey::ClientMetrics);
        if version != compiled.0 {
            let document = ledger.document(&DocumentKey::ClientMetrics).clone();
            drop(ledger);
            *compiled = (version, client_metrics::subscriptions(&document).into());
        }
        compiled.1.clone()
    }

    /// If other connections hold all the memory, the points count as omitted.
    pub fn keep(&self, instance_id: String, pushed: Pushed) -> Push {
        let (pushed, _memory) = match self.memory.try_reserve(pushed.bytes) {
            Some(memory) => (pushed, memory),
            None => {
                (Pushed { omitted: pushed.omitted + pushed.points.len(), ..Pushed::default() }, Reservation::default())
            }
        };
        Push { instance_id, arrived: Instant::now(), pushed, _memory }
    }
}
