//! Writes extents to the cache's files, and enters them in its indexes. All of this blocks on the disk.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use bytes::Bytes;

use super::files::{Appender, FileNumber, Kind, Place};
use super::hot::HotIndex;
use super::{DiskTier, ExtentKey, LogId, MemoryTier, Ready};
use crate::pure::ledger::Extent;
use crate::pure::limits::{CACHE_WRITE_BYTES, MAX_SLICES, MIN_CACHE_FILES};
use crate::runtime::metrics::Metrics;

pub enum Job {
    Hot(Vec<(LogId, Original)>),
    Replay(Vec<(ExtentKey, Ready<Bytes>)>),
}

/// Batches as they were committed.
pub enum Original {
    InMemory(Extent),
    Held(Ready<Bytes>),
}

pub struct Writer {
    appender: Appender,
    index_memory: usize,
    /// The newest hot segment, and how many batches it has.
    newest: (FileNumber, usize),
    /// The index has forgotten the files before this one.
    oldest: FileNumber,
    /// Extents that are both on disk and in the memory tier, oldest first, with their weights and the sum of those.
    lingering: (VecDeque<(ExtentKey, usize)>, usize),
    max_lingering: usize,
    metrics: Arc<Metrics>,
}

impl Writer {
    /// Of the extents that it has written, the memory tier keeps the last `max_lingering` bytes.
    pub fn new(appender: Appender, index_memory: usize, max_lingering: usize, metrics: Arc<Metrics>) -> Writer {
        Writer {
            appender,
            index_memory,
            newest: (0, 0),
            oldest: 0,
            lingering: Default::default(),
            max_lingering,
            metrics,
        }
    }

    /// Says whether the disk took all that it was offered for the hot segments.
    pub fn write(&mut self, jobs: Vec<Job>, memory: &MemoryTier, disk: &DiskTier) -> bool {
        let (mut hot, mut replays, mut took_all) = (Vec::new(), Vec::new(), true);
        for job in jobs {
            match job {
                Job::Hot(extents) => hot.extend(extents),
                Job::Replay(extents) => replays.extend(extents),
            }
        }
        let (metrics, mut seen) = (self.metrics.clone(), HashSet::new());
        let resolve = |(log, original): (LogId, Original)| match original {
            // Every consumer of an inline batch offers it.
            Original::Held(ready) => seen.insert((log, ready.end_offset())).then_some(((log, None), ready)),
            Original::InMemory(extent) => {
                let ready = memory.get(&extent);
                metrics.disk_cache_skipped_bytes.inc_by(if ready.is_none() { extent.len() as u64 } else { 0 });
                Some(((log, Some(ExtentKey::from(&extent))), ready?))
            }
        };
        // Extents are taken from the memory tier one write at a time, so a hung disk pins little of it.
        let mut hot = hot.into_iter().filter_map(resolve);
        while let Some(written) = self.append_some(Kind::Hot, &mut hot) {
            took_all &= !written.is_empty();
            for ((log, key), ready, place) in written {
                disk.hot.lock().insert(log, place, &ready.ends);
                self.count_batches(place.file, ready.ends.len());
                if let Some(key) = key {
                    self.linger(key, ready.weight(), memory);
                }
            }
            self.trim_index(disk);
        }

        let mut replays = replays.into_iter().filter(|(key, _)| disk.replayed(*key).is_none());
        while let Some(written) = self.append_some(Kind::Replay, &mut replays) {
            for (key, ready, place) in written {
                disk.replays.insert(key, Ready { bytes: place, ends: ready.ends });
            }
        }
        took_all
    }

    /// Writes the next few extents with one call, and gives those that the disk took. It is `None` if none were left.
    fn append_some<T>(
        &mut self,
        kind: Kind,
        extents: &mut impl Iterator<Item = (T, Ready<Bytes>)>,
    ) -> Option<Vec<(T, Ready<Bytes>, Place)>> {
        let (mut some, mut bytes) = (Vec::new(), 0);
        for extent in extents {
            bytes += extent.1.bytes.len() as u64;
            some.push(extent);
            if bytes >= CACHE_WRITE_BYTES.min(self.appender.file_size()) || some.len() == MAX_SLICES {
                break;
            }
        }
        some.first()?;
        let places = self.appender.append(kind, &Vec::from_iter(some.iter().map(|(_, ready)| &ready.bytes[..])));
        self.metrics.disk_cache_skipped_bytes.inc_by(if places.is_none() { bytes } else { 0 });
        let written = some.into_iter().zip(places.unwrap_or_default());
        Some(written.map(|((label, ready), place)| (label, ready, place)).collect())
    }

    /// When the index is full, the oldest file is dropped. So a file of tiny batches is ended early, before it takes a
    /// large part of the index, or dropping it would lose most of the cache.
    fn count_batches(&mut self, file: FileNumber, batches: usize) {
        self.newest = (file, batches + if self.newest.0 == file { self.newest.1 } else { 0 });
        if self.newest.1 * HotIndex::BATCH_BYTES >= self.index_memory / MIN_CACHE_FILES as usize {
            self.appender.end_file(Kind::Hot);
        }
    }

    fn trim_index(&mut self, disk: &DiskTier) {
        loop {
            let oldest = disk.files.oldest(Kind::Hot);
            let kept_from = oldest.unwrap_or(self.newest.0 + 1);
            if std::mem::replace(&mut self.oldest, kept_from) != kept_from {
                disk.hot.lock().forget_files_before(kept_from);
            }
            let is_full = disk.hot.lock().memory() > self.index_memory;
            let Some(oldest) = oldest.filter(|_| is_full) else { return };
            self.appender.drop_file(oldest);
        }
    }

    fn linger(&mut self, key: ExtentKey, weight: usize, memory: &MemoryTier) {
        let Some(limit) = Some(self.max_lingering).filter(|limit| *limit < memory.capacity()) else { return };
        let (extents, total) = &mut self.lingering;
        extents.push_back((key, weight));
        *total += weight;
        while *total > limit
            && let Some((key, weight)) = extents.pop_front()
        {
            memory.remove(key);
            *total -= weight;
        }
    }
}
