//! The clients that are connected to this agent: who they are, and what they have done lately.

pub mod advice;
mod library;
mod listing;
mod meter;
mod telemetry;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::pure::acl::Caller;
use crate::pure::limits::CLIENT_LABEL_BYTES;
use crate::pure::paths::Reason;
use meter::Meter;

pub use library::Library;
pub use listing::{Listed, Listing};
pub use meter::{Activity, Produced};
pub use telemetry::{Push, Telemetry};

type Shared = Arc<Mutex<Facts>>;

#[derive(Clone, Default)]
pub struct Clients(Arc<Mutex<HashMap<usize, Shared>>>);

/// What is known of one connection.
#[derive(Clone)]
struct Facts {
    address: SocketAddr,
    since: Instant,
    caller: Arc<Caller>,
    client_id: String,
    /// Its name and version.
    software: Option<(String, String)>,
    /// Why its last write took the path that it did.
    path: Option<Reason>,
    /// The metrics that it last pushed.
    push: Option<Arc<Push>>,
    meter: Meter,
}

/// A connection's entry, which is listed until this is dropped. Only listing contends for its lock.
pub struct Profile {
    facts: Shared,
    list: Clients,
}

/// Held for as long as a Produce request is unanswered.
pub struct InFlight(Shared);

impl Clients {
    pub fn enter(&self, address: SocketAddr, caller: Arc<Caller>) -> Profile {
        let since = Instant::now();
        let facts = Facts {
            address,
            since,
            caller,
            client_id: String::new(),
            software: None,
            path: None,
            push: None,
            meter: Meter::new(since),
        };
        let profile = Profile { facts: Arc::new(Mutex::new(facts)), list: self.clone() };
        self.0.lock().insert(profile.key(), profile.facts.clone());
        profile
    }

    pub fn count(&self) -> usize {
        self.0.lock().len()
    }

    /// The number of connections that are wanted, and up to `limit` of them with the most record bytes first.
    fn busiest(
        &self,
        limit: usize,
        now: Instant,
        is_wanted: impl Fn(&Facts) -> bool,
    ) -> (usize, Vec<(Facts, Activity)>) {
        let mut all = Vec::from_iter(self.0.lock().values().cloned());
        all.retain(|shared| is_wanted(&shared.lock()));
        let mut ranked = Vec::from_iter(all.iter().map(|shared| {
            let mut facts = shared.lock();
            (facts.meter.read(now), facts.since, shared)
        }));
        ranked.sort_by(|a, b| b.0.bytes_per_second().total_cmp(&a.0.bytes_per_second()).then(a.1.cmp(&b.1)));
        let listed = ranked.into_iter().take(limit).map(|(activity, _, shared)| (shared.lock().clone(), activity));
        (all.len(), listed.collect())
    }
}

impl Facts {
    fn library(&self) -> Option<Library> {
        self.software.as_ref().and_then(|(name, version)| Library::named(name, version))
    }
}

impl Profile {
    pub fn note_request(&self, client_id: &str, caller: &Arc<Caller>, now: Instant) {
        let (mut facts, client_id) = (self.facts.lock(), label(client_id));
        if facts.client_id != client_id {
            facts.client_id = client_id.into();
        }
        if !Arc::ptr_eq(&facts.caller, caller) {
            facts.caller = caller.clone();
        }
        facts.meter.request(now);
    }

    pub fn library(&self) -> Option<Library> {
        self.facts.lock().library()
    }

    pub fn note_software(&self, name: &str, version: &str) {
        self.facts.lock().software = Some((label(name).into(), label(version).into()));
    }

    pub fn software(&self) -> Option<(String, String)> {
        self.facts.lock().software.clone()
    }

    /// The last push is dropped before `push` is called, so that the new one can have its memory.
    pub fn note_push(&self, push: impl FnOnce() -> Push) {
        let mut facts = self.facts.lock();
        facts.push = None;
        facts.push = Some(Arc::new(push()));
    }

    pub fn note_path(&self, reason: Reason) {
        self.facts.lock().path = Some(reason);
    }

    pub fn note_fetch(&self, bytes: usize) {
        self.facts.lock().meter.fetch(bytes, Instant::now());
    }

    /// A request that `is_awaited` takes up one of the few places that its client has for requests in flight.
    pub fn note_produce(&self, produced: Produced, is_awaited: bool) -> Option<InFlight> {
        self.facts.lock().meter.produce(produced, is_awaited, Instant::now());
        is_awaited.then(|| InFlight(self.facts.clone()))
    }

    /// Unlike a client's address, this is unique across listeners.
    fn key(&self) -> usize {
        Arc::as_ptr(&self.facts).addr()
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        self.list.0.lock().remove(&self.key());
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.lock().meter.answer(Instant::now());
    }
}

/// As much as is kept of a name that a client has chosen.
pub fn label(text: &str) -> &str {
    &text[..text.floor_char_boundary(CLIENT_LABEL_BYTES)]
}
