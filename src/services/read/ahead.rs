//! Downloads what replays will ask for next, and holds it until they do.
//!
//! Nothing here is evicted to make room, or slow consumers would lose their extents and download them again. Instead a
//! replay reads only as far ahead as there is room for it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::downloads::{Downloads, Load, Purpose};
use super::plan::Planned;
use crate::io::cache::{Caches, ENTRY_OVERHEAD, ExtentKey, Placed};
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::limits::{READ_AHEAD_BYTES, READ_AHEAD_KEPT, READ_AHEAD_KEPT_BESIDE_DISK};
use crate::runtime::budget::{Budget, Reservation};

pub struct ReadAhead {
    caches: Arc<Caches>,
    downloads: Arc<Downloads>,
    room: Budget,
    /// By partition and end offset, so that a read also frees what was loaded before upkeep moved its records.
    held: Mutex<BTreeMap<(PartitionId, Offset), Held>>,
    last_sweep: Mutex<Instant>,
}

struct Held {
    placed: Placed,
    load: Load,
    /// When a replay was last seen heading for it.
    wanted: Instant,
    _room: Reservation,
}

impl Held {
    /// One that has failed is as good as absent, so the next fetch tries again.
    fn is_usable_for(&self, placed: &Placed) -> bool {
        self.placed.extent == placed.extent && !matches!(self.load.outcome(), Some(Err(_)))
    }
}

impl ReadAhead {
    pub fn new(caches: Arc<Caches>, downloads: Arc<Downloads>, room: Budget) -> ReadAhead {
        ReadAhead { caches, downloads, room, held: Mutex::default(), last_sweep: Mutex::new(Instant::now()) }
    }

    pub fn size(&self) -> usize {
        self.room.used()
    }

    /// The most that one consumer may have.
    pub fn window(&self) -> usize {
        READ_AHEAD_BYTES.min(self.room.capacity() / 2)
    }

    pub fn get(&self, placed: &Placed) -> Option<Load> {
        self.held.lock().get(&key(placed)).filter(|held| held.is_usable_for(placed)).map(|held| held.load.clone())
    }

    /// Lets go of the extents that a consumer has just read to their ends.
    pub fn pass(&self, reads: impl Iterator<Item = (PartitionId, Range<Offset>)>) {
        let mut held = self.held.lock();
        for (partition, offsets) in reads.filter(|(_, offsets)| !offsets.is_empty()) {
            let ends = (partition, offsets.start + 1)..=(partition, offsets.end);
            for (_, passed) in held.extract_if(ends, |_, _| true) {
                if let Some(Ok(ready)) = passed.load.outcome() {
                    self.downloads.note_replayed(ExtentKey::from(&passed.placed.extent), ready);
                }
            }
        }
    }

    /// Takes the extents that one consumer will read next, by partition. It may hold half of what others leave free, so
    /// consumers tend towards equal shares. A partition that has three quarters of its extents is left alone, so that
    /// it is topped up in a few large requests and not in one for each fetch.
    pub fn top_up(&self, plans: Vec<Vec<Planned>>) {
        let (mut held, now) = (self.held.lock(), Instant::now());
        let mut own = 0;
        for Planned { placed, .. } in plans.iter().flatten() {
            if let Some(held) = held.get_mut(&key(placed)) {
                held.wanted = now;
                own += weight(placed);
            }
        }
        self.sweep(&mut held, now);

        let is_absent = |planned: &&Planned| {
            let is_held = held.get(&key(&planned.placed)).is_some_and(|held| held.is_usable_for(&planned.placed));
            planned.is_replay && !is_held && !self.caches.disk.contains(&planned.placed)
        };
        let (mut allowed, mut wanted) = ((self.room.available() + own) / 2, Vec::new());
        for plan in &plans {
            let fits = |it: &&Planned| allowed.checked_sub(weight(&it.placed)).map(|rest| allowed = rest).is_some();
            let plan = &plan[..plan.iter().take_while(fits).count()];
            let at_hand: usize = plan.iter().take_while(|it| !is_absent(it)).map(|it| weight(&it.placed)).sum();
            if at_hand * 4 <= plan.iter().map(|it| weight(&it.placed)).sum::<usize>() * 3 {
                let with_room = |it: &Planned| Some((it.placed, self.room.try_reserve(weight(&it.placed))?));
                wanted.extend(plan.iter().filter(is_absent).map_while(with_room));
            }
        }
        let loads = self.downloads.start(&Vec::from_iter(wanted.iter().map(|(placed, _)| *placed)), Purpose::Ahead);
        for ((placed, _room), load) in wanted.into_iter().zip(loads) {
            held.insert(key(&placed), Held { placed, load, wanted: now, _room });
        }
    }

    /// Drops what consumers that have gone left behind.
    fn sweep(&self, held: &mut BTreeMap<(PartitionId, Offset), Held>, now: Instant) {
        let mut last = self.last_sweep.lock();
        if now - *last >= READ_AHEAD_KEPT_BESIDE_DISK {
            *last = now;
            held.retain(|_, held| {
                let idle = now - held.wanted;
                idle < READ_AHEAD_KEPT_BESIDE_DISK
                    || (idle < READ_AHEAD_KEPT && !self.caches.disk.contains(&held.placed))
            });
        }
    }
}

fn key(placed: &Placed) -> (PartitionId, Offset) {
    (placed.log.partition, placed.extent.end_offset)
}

fn weight(placed: &Placed) -> usize {
    placed.extent.len() + 2 * ENTRY_OVERHEAD
}
