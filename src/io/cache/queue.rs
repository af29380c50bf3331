//! Takes extents for the cache disk, and writes them in the background, on one thread at a time.
//!
//! No write waits for the disk, and a fetch waits only a moment, for one that keeps up. The queue is bounded, and what
//! does not fit is skipped. An extent of the memory tier waits there and not in the queue, so it can be read meanwhile
//! and takes no memory twice.

use std::sync::Arc;

use bytes::Bytes;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use super::writer::{Job, Original};
use super::{Caches, ENTRY_OVERHEAD, ExtentKey, LogId, Placed, Ready};
use crate::pure::limits::{CACHE_WRITE_INTERVAL, HOT_SEGMENT_PATIENCE};
use crate::pure::object::{ByteRange, ObjectId};
use crate::runtime::budget::{Budget, Reservation};

#[derive(Default)]
pub struct Queue {
    jobs: Vec<(Job, Reservation)>,
    is_being_written: bool,
}

impl Caches {
    pub fn has_disk(&self) -> bool {
        self.disk_size > 0
    }

    /// Adds extents of ingest objects that are in the memory tier to the hot segments.
    pub fn keep_hot(self: &Arc<Self>, extents: Vec<Placed>) {
        let (memory, bytes) = (size_of_val(&extents[..]), extents.iter().map(|placed| placed.extent.len()).sum());
        let extents = extents.into_iter().map(|placed| (placed.log, Original::InMemory(placed.extent)));
        self.enqueue(Job::Hot(extents.collect()), &self.hot_writes, memory, bytes);
    }

    /// Gives the hot segments a moment to take extents that are on their way there. If that is not enough, nobody waits
    /// again until the disk has done a write in time.
    pub async fn await_hot(&self, mut extents: Vec<Placed>) {
        let mut keeps_up = self.keeps_up.subscribe();
        let is_over = |keeps_up: &bool| {
            extents.retain(|placed| !self.disk.contains(placed));
            extents.is_empty() || !keeps_up
        };
        if timeout(HOT_SEGMENT_PATIENCE, keeps_up.wait_for(is_over)).await.is_err() {
            self.keeps_up.send_replace(false);
        }
    }

    /// Adds inline batches and markers to the hot segments. They will lie among other batches once they are in objects.
    pub fn keep_batches(self: &Arc<Self>, mut batches: Vec<(LogId, Ready<Bytes>)>) {
        if batches.is_empty() {
            return;
        }
        {
            let known = self.disk.hot.lock();
            batches.retain(|(log, batch)| !known.has_batch(*log, batch.end_offset()));
        }
        let bytes: usize = batches.iter().map(|(_, batch)| batch.bytes.len()).sum();
        let memory = bytes + batches.len() * ENTRY_OVERHEAD;
        let batches = batches.into_iter().map(|(log, batch)| (log, Original::Held(batch)));
        self.enqueue(Job::Hot(batches.collect()), &self.hot_writes, memory, bytes);
    }

    pub fn keep_replayed(self: &Arc<Self>, extents: Vec<(ExtentKey, Ready<Bytes>)>) {
        let memory = extents.iter().map(|(_, ready)| ready.weight()).sum();
        let bytes = extents.iter().map(|(_, ready)| ready.bytes.len()).sum();
        self.enqueue(Job::Replay(extents), &self.replay_writes, memory, bytes);
    }

    /// Stores a chunk of an object for `DiskTier::get_raw`.
    pub fn keep_raw(self: &Arc<Self>, object: ObjectId, chunk: ByteRange, bytes: Bytes) {
        self.keep_replayed(vec![(ExtentKey::raw(object, chunk), Ready { bytes, ends: Arc::new([]) })]);
    }

    fn enqueue(self: &Arc<Self>, job: Job, budget: &Budget, memory: usize, bytes: usize) {
        if !self.has_disk() || bytes == 0 {
            return;
        }
        let Some(room) = budget.try_reserve(memory.min(budget.capacity())) else {
            self.metrics.disk_cache_skipped_bytes.inc_by(bytes as u64);
            return;
        };
        let mut queue = self.queue.lock();
        queue.jobs.push((job, room));
        if !std::mem::replace(&mut queue.is_being_written, true) {
            tokio::spawn(self.clone().write_until_idle());
        }
    }

    async fn write_until_idle(self: Arc<Self>) {
        while let Some(jobs) = self.take_jobs() {
            let (caches, began) = (self.clone(), Instant::now());
            let write = move || {
                let (jobs, _room): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
                caches.writer.lock().write(jobs, &caches.memory, &caches.disk)
            };
            let took_all = spawn_blocking(write).await.unwrap_or(false);
            self.keeps_up.send_replace(took_all && began.elapsed() < HOT_SEGMENT_PATIENCE);
            sleep(CACHE_WRITE_INTERVAL).await;
        }
    }

    fn take_jobs(&self) -> Option<Vec<(Job, Reservation)>> {
        let mut queue = self.queue.lock();
        queue.is_being_written = !queue.jobs.is_empty();
        queue.is_being_written.then(|| std::mem::take(&mut queue.jobs))
    }

    #[cfg(test)]
    pub(super) async fn written(&self) {
        while self.queue.lock().is_being_written {
            sleep(CACHE_WRITE_INTERVAL).await;
        }
    }
}
