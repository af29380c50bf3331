//! A read goes in rounds, each of which fetches some batches and scans them. This is where they are paced and bounded.
//!
//! The rounds of a search wait for one of a few turns, and scan on threads that give way to all others. Old records are
//! fetched as any replay's are, so they take neither the tail's caches nor its memory.

use std::ops::Range;
use std::time::Instant;

use tokio::task::spawn_blocking;

use super::filter::{Filter, Matcher};
use super::parameters::Parameters;
use super::scan::{Found, Room, Scanner};
use super::schemas::Schemas;
use crate::pure::acl::quota::QuotaKind;
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::limits::{API_FETCH_BYTES, API_SCAN_BYTES, API_SCAN_TIME, API_SHOWN_BYTES};
use crate::pure::record::Damaged;
use crate::runtime::budget::Reservation;
use crate::server::http::api::types::{Unsearched, count_unsearched};
use crate::server::http::api::{ApiCall, ApiError};
use crate::server::kafka::local::Fetched;

/// What a read has found so far.
pub struct Page {
    pub found: Vec<Found>,
    pub room: Room,
    pub unsearched: Vec<Unsearched>,
    /// The weight of `found`.
    pub bytes: usize,
}

impl Page {
    pub fn new(limit: usize) -> Page {
        let room = Room { records: limit, bytes: API_SHOWN_BYTES };
        Page { found: Vec::new(), room, unsearched: Vec::new(), bytes: 0 }
    }

    pub fn add(&mut self, mut found: Found) {
        count_unsearched(&mut self.unsearched, found.unsearched.drain(..));
        self.room.take(&found);
        self.bytes += found.weight;
        self.found.push(found);
    }
}

pub struct Rounds<'a> {
    pub call: &'a ApiCall,
    pub asked: &'a Parameters,
    filter: Option<Filter>,
    began: Instant,
    work_left: usize,
    /// Stands for the records that the read holds between its rounds.
    memory: Reservation,
}

impl<'a> Rounds<'a> {
    pub async fn new(call: &'a ApiCall, asked: &'a Parameters) -> Result<Rounds<'a>, ApiError> {
        let mut filter = None;
        if asked.is_search() {
            let (asked, schemas) = (asked.clone(), Schemas::of(call));
            // A long text whose case does not matter takes milliseconds to compile, and that must give way too.
            let compiling = call.broker.registry.search(move |_| Filter::new(&asked, schemas));
            let compiled = compiling.await.map_err(ApiError::unavailable)?;
            filter = Some(compiled.map_err(ApiError::invalid)?);
        }
        let memory = Reservation::default();
        Ok(Rounds { call, asked, filter, began: Instant::now(), work_left: API_SCAN_BYTES, memory })
    }

    /// Whether the read should answer with what it has.
    pub fn are_over(&self) -> bool {
        let is_throttled = self.call.require_quota(QuotaKind::Fetch).is_err();
        self.work_left == 0 || self.began.elapsed() >= API_SCAN_TIME || is_throttled
    }

    pub fn hold(&mut self, bytes: usize) -> Result<(), ApiError> {
        self.memory = Reservation::default();
        self.memory = self.call.room(bytes)?;
        Ok(())
    }

    /// Gives the reservation for `scan`.
    pub async fn fetch(
        &self,
        ranges: &[(PartitionId, Range<Offset>)],
    ) -> Result<(Vec<Fetched>, Reservation), ApiError> {
        let mut held = Reservation::default();
        if self.filter.is_some() {
            held = self.call.broker.memory.searches.reserve(1).await;
        }
        let mut local = self.call.local();
        let (fetched, memory) = Box::pin(local.read(ranges, API_FETCH_BYTES, self.asked.read_committed)).await?;
        held.absorb(memory);
        Ok((fetched, held))
    }

    /// Runs `scan` on another thread, which keeps `held` until it is done even if the caller has gone.
    pub async fn scan<T: Send + 'static>(
        &mut self,
        held: Reservation,
        scan: impl FnOnce(&mut Scanner) -> Result<T, Damaged> + Send + 'static,
    ) -> Result<T, ApiError> {
        let (clip, decodes, most_work) = (self.asked.clip, self.asked.decode, self.work_left);
        let run = move |matcher: Option<Matcher>| {
            let _held = held;
            let deadline = Instant::now() + API_SCAN_TIME;
            let mut scanner = Scanner { matcher, clip, decodes, work: 0, most_work, deadline };
            scan(&mut scanner).map(|outcome| (outcome, scanner.work))
        };
        let broker = &self.call.broker;
        let scanned = match self.filter.clone() {
            Some(filter) => {
                let searching = broker.registry.search(move |effort| run(Some(Matcher::new(filter, effort.clone()))));
                searching.await.map_err(ApiError::unavailable)?
            }
            None => {
                let turn = broker.memory.decompressions.reserve(1).await;
                let scanning = spawn_blocking(move || {
                    let _turn = turn;
                    run(None)
                });
                scanning.await.map_err(ApiError::unavailable)?
            }
        };
        let (outcome, work) = scanned.map_err(ApiError::unavailable)?;
        self.work_left = self.work_left.saturating_sub(work);
        Ok(outcome)
    }
}
