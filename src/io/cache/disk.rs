//! The disk tier: extents appended to a few large files, from which they go out by `sendfile`.
//!
//! Files are only appended to, so bytes cannot change while they are being sent. To make room, the oldest file is
//! dropped whole. Files have no names, so the kernel frees them even if the agent crashes, and a restarted agent never
//! finds stale or half-written data.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use bytes::Bytes;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::{ExtentKey, Piece, Ready};
use crate::pure::limits::{CACHE_FILE_BYTES, CACHE_WRITE_PAUSE, MAX_CACHE_FILES};
use crate::pure::object::{ByteRange, ObjectId};
use crate::runtime::metrics::Metrics;

pub struct DiskTier {
    folder: PathBuf,
    capacity: u64,
    index: Cache<ExtentKey, Ready<Place>>,
    files: Mutex<Files>,
    metrics: Arc<Metrics>,
}

#[derive(Default)]
struct Files {
    /// Oldest first, each with its size.
    open: VecDeque<(Arc<CacheFile>, u64)>,
    paused_until: Option<Instant>,
}

#[derive(Debug)]
struct CacheFile {
    file: File,
    /// Set once a read from the file has failed. The file is then neither read nor written again.
    broken: AtomicBool,
}

#[derive(Clone)]
struct Place {
    file: Weak<CacheFile>,
    bytes: Range<u64>,
}

/// Part of a cache file, which stays open while this lives.
#[derive(Clone, Debug)]
pub struct FileRange {
    file: Arc<CacheFile>,
    bytes: Range<u64>,
}

impl FileRange {
    pub fn file(&self) -> &File {
        &self.file.file
    }

    pub fn bytes(&self) -> Range<u64> {
        self.bytes.clone()
    }

    pub fn len(&self) -> usize {
        (self.bytes.end - self.bytes.start) as usize
    }

    /// Reads the range. If that fails, the file is not used again.
    pub async fn read(&self) -> io::Result<Bytes> {
        let range = self.clone();
        let read = move || {
            let mut bytes = vec![0; range.len()];
            range.file().read_exact_at(&mut bytes, range.bytes.start).map(|()| bytes.into())
        };
        spawn_blocking(read).await?.inspect_err(|_| self.file.broken.store(true, Ordering::Relaxed))
    }

    pub fn slice(&self, part: Range<usize>) -> FileRange {
        let start = self.bytes.start;
        FileRange { file: self.file.clone(), bytes: start + part.start as u64..start + part.end as u64 }
    }

    /// Whether the first and last byte of the range are in the page cache. If the file system cannot tell, the answer
    /// is yes.
    #[cfg(target_os = "linux")]
    fn is_resident(&self) -> bool {
        use rustix::io::{Errno, ReadWriteFlags, preadv2};
        [self.bytes.start, self.bytes.end - 1].into_iter().all(|position| {
            let probe = preadv2(self.file(), &mut [io::IoSliceMut::new(&mut [0])], position, ReadWriteFlags::NOWAIT);
            matches!(probe, Ok(1) | Err(Errno::OPNOTSUPP))
        })
    }

    #[cfg(not(target_os = "linux"))]
    fn is_resident(&self) -> bool {
        false
    }
}

impl DiskTier {
    /// A tier of `capacity` bytes in `folder`, whose index takes at most `index_memory`.
    pub fn new(folder: PathBuf, capacity: u64, index_memory: usize, metrics: Arc<Metrics>) -> DiskTier {
        let index = Cache::builder()
            .max_capacity(index_memory as u64)
            .eviction_policy(EvictionPolicy::lru())
            .weigher(|_, ready: &Ready<Place>| u32::try_from(ready.bookkeeping()).unwrap_or(u32::MAX));
        DiskTier { folder, capacity, index: index.build(), files: Mutex::default(), metrics }
    }

    pub fn contains(&self, key: ExtentKey) -> bool {
        self.find(key).is_some()
    }

    pub async fn get(&self, key: ExtentKey) -> Option<Ready> {
        let Ready { bytes: range, ends } = self.find(key)?;
        if range.is_resident() {
            return Some(Ready { bytes: Piece::File(range), ends });
        }
        // The range is not in the page cache, so read and verify it on a blocking thread. `sendfile` would block an
        // async worker on the disk, and a read error would come halfway through a response, too late for a miss.
        let bytes = range.read().await.ok().filter(|bytes| crate::pure::record::verify(bytes).is_ok());
        if bytes.is_none() {
            self.index.invalidate(&key);
            self.metrics.disk_cache_errors.inc();
        }
        Some(Ready { bytes: Piece::Memory(bytes?), ends })
    }

    /// Part of an object exactly as it is in the bucket. The bytes are not verified here, so the caller must do that.
    pub async fn get_raw(&self, object: ObjectId, range: ByteRange) -> Option<Bytes> {
        self.find(ExtentKey::raw(object, range))?.bytes.read().await.ok()
    }

    /// Stores part of an object for `get_raw`. This blocks on the disk.
    pub fn insert_raw(&self, object: ObjectId, range: ByteRange, bytes: Bytes) {
        self.insert(ExtentKey::raw(object, range), &Ready { bytes, ends: Arc::new([]) });
    }

    /// Stores an extent if the disk takes it. This blocks.
    pub fn insert(&self, key: ExtentKey, ready: &Ready<Bytes>) {
        let mut files = self.files.lock();
        let paused = files.paused_until.is_some_and(|until| Instant::now() < until);
        if paused || ready.bytes.len() as u64 > self.capacity || self.contains(key) {
            return;
        }
        match self.append(&mut files, &ready.bytes) {
            Ok(place) => self.index.insert(key, Ready { bytes: place, ends: ready.ends.clone() }),
            Err(error) => {
                // The disk may be full, so drop the oldest file to make room for the next try. A disk that is smaller
                // than the configured cache then works as a smaller cache.
                files.open.pop_front();
                files.paused_until = Some(Instant::now() + CACHE_WRITE_PAUSE);
                self.metrics.disk_cache_errors.inc();
                tracing::warn!(%error, folder = ?self.folder, "cannot write to the cache disk; reading from the bucket instead");
            }
        }
        self.metrics.disk_cache_bytes.set(files.size() as i64);
    }

    fn find(&self, key: ExtentKey) -> Option<Ready<FileRange>> {
        let Ready { bytes: place, ends } = self.index.get(&key)?;
        let file = place.file.upgrade().filter(|file| !file.broken.load(Ordering::Relaxed))?;
        Some(Ready { bytes: FileRange { file, bytes: place.bytes }, ends })
    }

    fn append(&self, files: &mut Files, bytes: &[u8]) -> io::Result<Place> {
        let len = bytes.len() as u64;
        while files.size() + len > self.capacity {
            files.open.pop_front();
        }
        let file_size = CACHE_FILE_BYTES.min(self.capacity / 8).max(self.capacity / MAX_CACHE_FILES);
        let (file, size) = match files.open.back_mut() {
            Some(last) if last.1 < file_size && !last.0.broken.load(Ordering::Relaxed) => last,
            _ => {
                std::fs::create_dir_all(&self.folder)?;
                let file = CacheFile { file: tempfile::tempfile_in(&self.folder)?, broken: AtomicBool::new(false) };
                files.open.push_back_mut((Arc::new(file), 0))
            }
        };
        file.file.write_all_at(bytes, *size)?;
        *size += len;
        Ok(Place { file: Arc::downgrade(file), bytes: *size - len..*size })
    }
}

impl Files {
    fn size(&self) -> u64 {
        self.open.iter().map(|(_, size)| size).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::ids::Timestamp;
    use crate::pure::ledger::Source;
    use crate::pure::record::testing::valid_batch;

    fn extent(number: u8) -> (ExtentKey, Ready<Bytes>) {
        let (object, range) = (ObjectId::ingest(0, Timestamp(0), 0), ByteRange::between(0, 0));
        let key = ExtentKey(Source::Ingest { object, object_len: 0, range }, number.into());
        let bytes: Vec<u8> = valid_batch(&[&[number; 1000]], None).pieces().flatten().copied().collect();
        (key, Ready { bytes: bytes.into(), ends: Arc::new([]) })
    }

    fn tier(folder: PathBuf, extents: u64) -> DiskTier {
        DiskTier::new(folder, extents * extent(0).1.bytes.len() as u64, 1 << 20, Arc::default())
    }

    #[tokio::test]
    async fn the_oldest_extents_go_but_not_from_under_a_reader() {
        let folder = tempfile::tempdir().unwrap();
        let tier = tier(folder.path().into(), 16);
        tier.insert(extent(0).0, &extent(0).1);
        let held = tier.find(extent(0).0).unwrap();
        (1..40).for_each(|number| tier.insert(extent(number).0, &extent(number).1));

        assert_eq!(
            (2..40).filter(|number| tier.contains(extent(*number).0)).collect::<Vec<_>>(),
            Vec::from_iter(24..40)
        );
        assert_eq!(held.bytes.read().await.unwrap(), extent(0).1.bytes);
        assert_eq!(tier.find(extent(39).0).unwrap().bytes.read().await.unwrap(), extent(39).1.bytes);
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
    }

    #[tokio::test]
    async fn a_failing_disk_is_a_miss() {
        let (key, ready) = extent(1);
        let unwritable = tier("/dev/null/cache".into(), 16);
        unwritable.insert(key, &ready);
        assert!(unwritable.get(key).await.is_none());

        let folder = tempfile::tempdir().unwrap();
        let truncated = tier(folder.path().into(), 16);
        truncated.insert(key, &ready);
        truncated.find(key).unwrap().bytes.file().set_len(10).unwrap();
        assert!(truncated.find(key).unwrap().bytes.read().await.is_err());
        assert!(truncated.get(key).await.is_none());
    }
}
