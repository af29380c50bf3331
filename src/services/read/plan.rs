//! Chooses the extents for a fetch, and cuts that choice down to the memory that the fetch is given.

use std::collections::HashSet;

use futures::future::join_all;
use tokio::time::Instant;

use super::downloads::Load;
use super::{ReadError, Reader, Want};
use crate::io::cache::{ENTRY_OVERHEAD, LogId, Placed, Ready};
use crate::pure::ledger::Extent;
use crate::pure::limits::{FIRST_LOOKUP_SET, LOOKUP_TIME, MAX_LOOKUP_SET, MAX_OBJECTS_PER_FETCH, MIN_SENDFILE_BYTES};

/// Consecutive extents for one want.
pub type Plan = Result<Vec<Planned>, ReadError>;

pub struct Planned {
    pub placed: Placed,
    pub is_replay: bool,
    /// Set if no cache had it.
    pub load: Option<Load>,
    /// The extent's parts, once it is known whether they can be had.
    pub found: Option<Result<Vec<Ready>, ReadError>>,
}

impl Planned {
    /// The memory that a response needs for it. Until it is loaded, only files can have been found.
    fn memory(&self) -> usize {
        let bytes = match &self.found {
            Some(Ok(files)) => files.iter().map(|file| file.bytes.len()).filter(|len| *len < MIN_SENDFILE_BYTES).sum(),
            _ => self.placed.extent.len(),
        };
        bytes + ENTRY_OVERHEAD
    }

    fn is_replay_in_memory(&self) -> bool {
        self.is_replay && self.memory() > ENTRY_OVERHEAD
    }
}

/// What is left of a fetch's limits.
struct Limits {
    records: usize,
    /// Extents are loaded whole, so this bounds their own size.
    extents: usize,
    is_anything_chosen: bool,
}

impl Limits {
    fn bytes(&self) -> usize {
        self.records.min(self.extents)
    }
}

impl Reader {
    /// Chooses extents for about `max_bytes` of records, whose own size is at most `room`.
    pub(super) async fn plan(&self, wants: &[Want], max_bytes: usize, room: usize) -> Vec<Plan> {
        loop {
            let reloads = self.journal.reloads();
            let limits = Limits { records: max_bytes, extents: room, is_anything_chosen: false };
            let plans = self.plan_within(wants, limits, reloads).await;
            // After a reload, the same offsets may hold other records. Extents that were found across one could be
            // cached under the wrong count of reloads, so they are looked up again.
            if self.journal.reloads() == reloads {
                return plans;
            }
        }
    }

    /// Partitions are looked up a set at a time, until the limits are reached.
    async fn plan_within(&self, wants: &[Want], mut limits: Limits, reloads: u64) -> Vec<Plan> {
        let mut plans: Vec<Plan> = Vec::with_capacity(wants.len());
        let (began, mut set_size, mut outage) = (Instant::now(), FIRST_LOOKUP_SET, None);
        while plans.len() < wants.len() && (limits.bytes() > 0 || !limits.is_anything_chosen) {
            let set = &wants[plans.len()..wants.len().min(plans.len() + set_size)];
            // A fetch that has spent too long on look-ups asks the database no more. It leaves out the partitions that
            // would need a query, as it does in an outage.
            let is_late = outage.is_none() && limits.is_anything_chosen && began.elapsed() > LOOKUP_TIME;
            let excuse = if is_late { Some(ReadError::Gone) } else { outage.clone() };
            let lookups: Vec<_> = set.iter().map(|want| self.look_up(want, limits.bytes(), excuse.clone())).collect();
            for (want, (extents, failure)) in set.iter().zip(join_all(lookups).await) {
                let log = LogId { partition: want.partition, reloads };
                outage = outage.or(failure.filter(|_| !is_late));
                plans.push(match extents {
                    Err(_) if is_late => Ok(Vec::new()),
                    extents => extents.map(|extents| self.choose(want, log, extents, &mut limits)),
                });
            }
            set_size = MAX_LOOKUP_SET.min(set_size * 4);
        }
        plans.resize_with(wants.len(), || Ok(Vec::new()));
        plans
    }

    async fn look_up(
        &self,
        want: &Want,
        most: usize,
        mut outage: Option<ReadError>,
    ) -> (Result<Vec<Extent>, ReadError>, Option<ReadError>) {
        let extents = self.index.extents(want.partition, want.offsets.clone(), want.max_bytes.min(most), &mut outage);
        (extents.await, outage)
    }

    fn choose(&self, want: &Want, log: LogId, extents: Vec<Extent>, limits: &mut Limits) -> Vec<Planned> {
        let (mut chosen, mut left) = (Vec::new(), want.max_bytes);
        for extent in extents {
            let (planned, bytes) = (self.tiers.planned(Placed { log, extent }), extent.bytes_from(want.offsets.start));
            let room = left.min(limits.bytes());
            // If only a part of a replayed extent were sent, the rest could be out of memory by the next fetch, and be
            // downloaded again. So it is left for that fetch, unless it would not fit there either.
            let would_fit_later = !chosen.is_empty() || bytes <= want.max_bytes;
            let is_put_off =
                || bytes > room && would_fit_later && planned.is_replay && !self.tiers.has(&planned.placed);
            if limits.is_anything_chosen && (room == 0 || is_put_off()) {
                if room < left {
                    limits.records = 0;
                }
                break;
            }
            left = left.saturating_sub(bytes);
            limits.records -= bytes.min(room);
            limits.extents = limits.extents.saturating_sub(planned.memory());
            limits.is_anything_chosen = true;
            chosen.push(planned);
        }
        chosen
    }
}

pub fn extents(plans: &[Plan]) -> impl Iterator<Item = &Planned> {
    plans.iter().flatten().flatten()
}

/// The memory that a response needs for the first extent and for all, and whether any of that is for a replay.
pub fn needs(plans: &[Plan]) -> (usize, usize, bool) {
    let first = extents(plans).next().map_or(0, Planned::memory);
    (first, extents(plans).map(Planned::memory).sum(), extents(plans).any(Planned::is_replay_in_memory))
}

/// Shortens the plans until they need at most `memory`, and few enough downloads.
pub fn fit(plans: &mut [Plan], mut memory: usize) {
    let mut objects = HashSet::new();
    for plan in plans.iter_mut().flatten() {
        let fits = |planned: &&Planned| {
            let object = planned.placed.extent.object().filter(|_| planned.is_replay && planned.found.is_none());
            let is_one_too_many =
                object.is_some_and(|it| objects.len() == MAX_OBJECTS_PER_FETCH && !objects.contains(&it));
            let fits = planned.memory() <= memory && !is_one_too_many;
            if fits {
                memory -= planned.memory();
                objects.extend(object);
            }
            fits
        };
        let fitting = plan.iter().take_while(fits).count();
        plan.truncate(fitting);
    }
}
