//! Gets extents from the nearest tier that has them.

use std::sync::Arc;

use bytes::Bytes;

use super::ahead::ReadAhead;
use super::downloads::{Downloads, Purpose, is_tail};
use super::plan::{Plan, Planned};
use super::{InlineReader, ReadError};
use crate::io::cache::{Caches, Placed, Ready};
use crate::pure::ledger::Source;
use crate::pure::limits::{AWAITED_SENDFILE_BYTES, PREFERRED_SENDFILE_BYTES, ZONE_CACHE_AGE};
use crate::runtime::budget::Memory;
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;

pub struct Tiers {
    inline: Arc<InlineReader>,
    pub(super) caches: Arc<Caches>,
    pub(super) downloads: Arc<Downloads>,
    pub(super) ahead: ReadAhead,
    pub metrics: Arc<Metrics>,
}

impl Tiers {
    pub fn new(
        inline: Arc<InlineReader>,
        caches: Arc<Caches>,
        downloads: Arc<Downloads>,
        shares: &Memory,
        metrics: Arc<Metrics>,
    ) -> Tiers {
        let ahead = ReadAhead::new(caches.clone(), downloads.clone(), shares.read_ahead.clone());
        Tiers { inline, caches, downloads, ahead, metrics }
    }

    pub(super) fn planned(&self, placed: Placed) -> Planned {
        let extent = &placed.extent;
        let is_replay = extent.object().is_some() && !is_tail(extent) && !self.caches.memory.contains(extent);
        Planned { placed, is_replay, load: None, found: None }
    }

    /// Whether a replayed extent is on disk or has been read ahead, and so will still be there for the next fetch.
    pub(super) fn has(&self, placed: &Placed) -> bool {
        self.ahead.get(placed).is_some() || self.caches.disk.contains(placed)
    }

    pub(super) fn measure(&self) {
        self.metrics.tail_cache_bytes.set(self.caches.memory.size() as i64);
        self.metrics.replay_cache_bytes.set((self.downloads.replayed_bytes() + self.ahead.size()) as i64);
        self.metrics.zone_cache_bytes.set(self.downloads.zone.size() as i64);
    }

    /// Finds the extents that are best sent from files, and so need no memory.
    pub(super) async fn find_files(&self, plans: &mut [Plan]) {
        let mut wanted = unfound(plans);
        wanted.retain(|Planned { placed: Placed { extent, .. }, .. }| {
            extent.len() >= PREFERRED_SENDFILE_BYTES || !self.caches.memory.contains(extent)
        });
        let placed = wanted.iter().map(|planned| planned.placed);
        let fresh = Vec::from_iter(placed.filter(|it| is_tail(&it.extent) && self.caches.memory.contains(&it.extent)));
        if fresh.iter().map(|placed| placed.extent.len()).sum::<usize>() >= AWAITED_SENDFILE_BYTES {
            self.caches.await_hot(fresh).await;
        }
        self.take_from_disk(wanted).await;
    }

    /// Finds each plan's extents. Once `enough` bytes are found, a plan ends at an extent that is still being read
    /// ahead, unless that is its first.
    pub(super) async fn load(&self, plans: &mut [Plan], enough: usize) {
        let in_files = super::plan::extents(plans).filter(|planned| planned.found.is_some()).count();
        let in_memory = self.take_from_memory(unfound(plans));
        let on_disk = self.take_from_disk(unfound(plans)).await;
        let downloaded = self.start_downloads(unfound(plans));
        let inline = self.take_inline(unfound(plans)).await;
        for (tier, count) in [("memory", in_memory + inline), ("disk", in_files + on_disk), ("bucket", downloaded)] {
            self.metrics.extent_reads.add(tier, count);
        }

        let mut bytes = 0;
        for plan in plans.iter_mut().flatten() {
            if let Some(first) = plan.first_mut() {
                bytes += finish(first).await;
            }
        }
        for plan in plans.iter_mut().flatten() {
            for planned in plan.iter_mut().skip(1) {
                if bytes >= enough && planned.load.as_ref().is_some_and(|load| load.is_ahead() && !load.is_done()) {
                    break;
                }
                bytes += finish(planned).await;
            }
        }
    }

    /// This and the next three give how many of the extents they took care of.
    fn take_from_memory(&self, wanted: Vec<&mut Planned>) -> usize {
        let (mut count, mut markers) = (0, Vec::new());
        for planned in wanted {
            let Placed { log, extent } = planned.placed;
            let Some(ready) = self.caches.memory.get(&extent) else { continue };
            if matches!(extent.source, Source::Marker(_)) && clock::now().since(extent.max_timestamp) < ZONE_CACHE_AGE {
                markers.push((log, ready.clone()));
            }
            planned.found = Some(Ok(vec![ready.into()]));
            count += 1;
        }
        self.caches.keep_batches(markers);
        count
    }

    async fn take_from_disk(&self, mut wanted: Vec<&mut Planned>) -> usize {
        wanted.retain(|planned| planned.placed.extent.object().is_some());
        let placed: Vec<Placed> = wanted.iter().map(|planned| planned.placed).collect();
        let found = self.caches.disk.get(&placed).await;
        let count = found.iter().flatten().count();
        wanted.into_iter().zip(found).for_each(|(planned, parts)| planned.found = parts.map(Ok));
        count
    }

    fn start_downloads(&self, mut wanted: Vec<&mut Planned>) -> usize {
        wanted.retain(|planned| planned.placed.extent.object().is_some());
        let count = wanted.len();
        wanted.iter_mut().for_each(|planned| planned.load = self.ahead.get(&planned.placed));
        wanted.retain(|planned| planned.load.is_none());
        let loads = self.downloads.start(&Vec::from_iter(wanted.iter().map(|planned| planned.placed)), Purpose::Fetch);
        wanted.into_iter().zip(loads).for_each(|(planned, load)| planned.load = Some(load));
        count
    }

    async fn take_inline(&self, wanted: Vec<&mut Planned>) -> usize {
        if wanted.is_empty() {
            return 0;
        }
        let extents: Vec<_> = wanted.iter().map(|planned| planned.placed.extent).collect();
        let batches = self.inline.read(&extents).await;
        let mut kept = Vec::new();
        for (planned, batch) in wanted.into_iter().zip(batches) {
            let Placed { log, extent } = planned.placed;
            let damaged = || ReadError::Damaged { key: "in the journal".into() };
            let ready = batch.and_then(|batch: Bytes| Ready::fill(batch.to_vec(), &extent).ok_or_else(damaged));
            kept.extend(ready.iter().map(|ready| (log, ready.clone())));
            planned.found = Some(ready.map(|ready| vec![ready.into()]));
        }
        self.caches.keep_batches(kept);
        extents.len()
    }
}

/// The extents that are neither found nor on their way.
fn unfound(plans: &mut [Plan]) -> Vec<&mut Planned> {
    plans.iter_mut().flatten().flatten().filter(|planned| planned.found.is_none() && planned.load.is_none()).collect()
}

/// Waits for the extent if it is being downloaded, and gives its size.
async fn finish(planned: &mut Planned) -> usize {
    if let Some(load) = planned.load.clone() {
        planned.found = Some(load.finish().await.map(|ready| vec![ready.into()]));
    }
    planned.placed.extent.len()
}
