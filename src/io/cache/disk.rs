//! Finds extents on the cache disk, among the hot segments and the replays.
//!
//! What is found is in the page cache, so `sendfile` neither blocks an async worker on the disk nor meets a read error
//! halfway through a response, when it would be too late for a miss.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use crc_fast::{CrcAlgorithm, Digest};
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::files::{Files, Place};
use super::hot::HotIndex;
use super::{ExtentKey, FileRange, Piece, Placed, Ready};
use crate::pure::ledger::{Extent, Source};
use crate::pure::limits::{CACHE_PAUSE, CACHE_READ_PATIENCE, CACHE_READS, COMPARED_EXTENTS};
use crate::pure::object::{ByteRange, ObjectId};
use crate::pure::record;
use crate::runtime::budget::Budget;
use crate::runtime::metrics::Metrics;

pub struct DiskTier {
    pub(super) files: Arc<Files>,
    pub(super) hot: Mutex<HotIndex>,
    pub(super) replays: Cache<ExtentKey, Ready<Place>>,
    /// Whether the hot segments have the same bytes as an extent of a segment.
    compared: Cache<ExtentKey, bool>,
    /// Counts reads that wait for the disk. A hung disk must not take the threads that producers need.
    reads: Budget,
    paused_until: Mutex<Option<Instant>>,
    metrics: Arc<Metrics>,
}

#[derive(Clone)]
struct Found {
    parts: Vec<Ready<FileRange>>,
    is_hot: bool,
    /// Whether the parts are known to be the extent's bytes, and not just of its size.
    is_certain: bool,
}

impl DiskTier {
    /// The index of its replays takes at most `index_memory`.
    pub(super) fn new(index_memory: usize, metrics: Arc<Metrics>) -> DiskTier {
        let replays = Cache::builder()
            .max_capacity(index_memory as u64)
            .eviction_policy(EvictionPolicy::lru())
            .weigher(|_, ready: &Ready<Place>| u32::try_from(ready.bookkeeping()).unwrap_or(u32::MAX));
        DiskTier {
            files: Arc::default(),
            hot: Mutex::default(),
            replays: replays.build(),
            compared: Cache::builder().max_capacity(COMPARED_EXTENTS).eviction_policy(EvictionPolicy::lru()).build(),
            reads: Budget::new(CACHE_READS),
            paused_until: Mutex::default(),
            metrics,
        }
    }

    /// Whether `get` is likely to find the extent.
    pub fn contains(&self, placed: &Placed) -> bool {
        self.find(placed).is_some()
    }

    /// Each extent as consecutive parts of files, if the disk has it.
    pub async fn get(&self, wanted: &[Placed]) -> Vec<Option<Vec<Ready>>> {
        let mut found = Vec::from_iter(wanted.iter().map(|placed| self.find(placed)));
        let needs_reading =
            |found: &Found| !found.is_certain || !found.parts.iter().all(|part| part.bytes.is_as_written());
        let mut unread = Vec::new();
        for (place, found) in found.iter_mut().enumerate() {
            unread
                .extend(found.take_if(|found| needs_reading(found)).map(|found| (place, wanted[place].extent, found)));
        }
        if !unread.is_empty() {
            let check =
                |(place, extent, found): (usize, Extent, Found)| (place, is_extent(&found.parts, &extent), found);
            let checked = self.wait_for_disk(move || Vec::from_iter(unread.into_iter().map(check))).await;
            for (place, verdict, candidate) in checked.unwrap_or_default() {
                match verdict {
                    Ok(is_same) => {
                        if !candidate.is_certain {
                            self.compared.insert((&wanted[place].extent).into(), is_same);
                        }
                        found[place] = is_same.then_some(candidate);
                    }
                    Err(error) => self.report(&error),
                }
            }
        }
        let hot = wanted.iter().zip(&found).filter(|(_, found)| found.as_ref().is_some_and(|found| found.is_hot));
        self.metrics.hot_segment_read_bytes.inc_by(hot.map(|(placed, _)| placed.extent.len() as u64).sum());
        let piece = |Ready { bytes, ends }| Ready { bytes: Piece::File(bytes), ends };
        found.into_iter().map(|found| Some(found?.parts.into_iter().map(piece).collect())).collect()
    }

    /// `part` of a chunk that was stored exactly as it is in the bucket. The caller must verify the bytes.
    pub async fn get_raw(&self, object: ObjectId, chunk: ByteRange, part: ByteRange) -> Option<Bytes> {
        let whole = self.replayed(ExtentKey::raw(object, chunk))?.bytes;
        let start = part.start.checked_sub(chunk.start)? as usize;
        let range = Some(start..start + part.len as usize).filter(|range| range.end <= whole.len())?;
        let range = whole.slice(range);
        match range.read_at_once() {
            Some(bytes) => Some(bytes),
            None => self.wait_for_disk(move || range.read_blocking()).await?.inspect_err(|it| self.report(it)).ok(),
        }
    }

    pub(super) fn replayed(&self, key: ExtentKey) -> Option<Ready<FileRange>> {
        self.open(self.replays.get(&key)?)
    }

    /// The parts of an extent of an ingest object that the hot segments hold. They have not been checked.
    pub(super) fn parts(&self, placed: &Placed) -> Option<Vec<Ready<FileRange>>> {
        self.find(placed).filter(|found| found.is_hot).map(|found| found.parts)
    }

    fn find(&self, placed: &Placed) -> Option<Found> {
        let key = ExtentKey::from(&placed.extent);
        let replayed = || Some(Found { parts: vec![self.replayed(key)?], is_hot: false, is_certain: true });
        let hot = || {
            let places = self.hot.lock().find(placed)?;
            let parts = places.into_iter().map(|place| self.open(place)).collect::<Option<_>>()?;
            let is_same = match placed.extent.source {
                Source::Segment { .. } => self.compared.get(&key),
                _ => Some(true),
            };
            (is_same != Some(false)).then_some(Found { parts, is_hot: true, is_certain: is_same.is_some() })
        };
        hot().or_else(replayed)
    }

    fn open(&self, Ready { bytes: place, ends }: Ready<Place>) -> Option<Ready<FileRange>> {
        Some(Ready { bytes: self.files.range(place)?, ends })
    }

    /// Runs a blocking read. If it takes too long, this and the reads of the next moments count as misses.
    pub(super) async fn wait_for_disk<T: Send + 'static>(
        &self,
        read: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        if self.paused_until.lock().is_some_and(|until| Instant::now() < until) {
            return None;
        }
        let reading = async {
            let turn = self.reads.reserve(1).await;
            let read_in_turn = move || {
                let _turn = turn;
                read()
            };
            spawn_blocking(read_in_turn).await.ok()
        };
        timeout(CACHE_READ_PATIENCE, reading).await.unwrap_or_else(|_| {
            *self.paused_until.lock() = Some(Instant::now() + CACHE_PAUSE);
            tracing::warn!("the cache disk is slow; reading from the bucket instead");
            None
        })
    }

    pub(super) fn report(&self, error: &io::Error) {
        self.metrics.disk_cache_errors.inc();
        tracing::warn!(%error, "cannot read from the cache disk; reading from the bucket instead");
    }
}

/// Reads the parts, which brings them into the page cache, and says whether they are the extent. This blocks.
fn is_extent(parts: &[Ready<FileRange>], extent: &Extent) -> io::Result<bool> {
    let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
    for part in parts {
        let bytes = part.bytes.read_blocking()?;
        // A batch's CRC does not cover its offset.
        let has_its_offsets = record::read_offsets(&bytes, 0).is_ok_and(|ends| ends[..] == part.ends[..]);
        if !has_its_offsets || record::verify(&bytes).is_err() {
            part.bytes.give_up_file();
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a cache file is damaged"));
        }
        digest.update(&bytes);
    }
    Ok(!matches!(extent.source, Source::Segment { crc, .. } if digest.finalize() != u64::from(crc)))
}
