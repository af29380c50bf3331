//! The cache's files, and which of them goes when room is needed.
//!
//! Files are only appended to, so bytes cannot change while a socket still holds their pages. To make room, a file is
//! dropped whole. Files have no names, so the kernel frees them even if the agent crashes, and a restarted agent never
//! finds stale or half-written data.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::range::{CacheFile, FileRange};
use crate::pure::limits::{
    CACHE_FILE_BYTES, CACHE_PAUSE, MAX_CACHE_FILE_BYTES, MAX_CACHE_FILES, MIN_CACHE_FILES, REPLAY_SHARE_DIVISOR,
    SPARE_DISK_BYTES,
};
use crate::runtime::metrics::Metrics;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Hot,
    Replay,
}

/// Files are numbered in the order of their creation.
pub type FileNumber = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: FileNumber,
    pub start: u32,
    pub len: u32,
}

/// The files that may be read. Its lock is never held while the disk works.
#[derive(Default)]
pub struct Files(Mutex<BTreeMap<FileNumber, Open>>);

#[derive(Clone)]
struct Open {
    file: Arc<CacheFile>,
    kind: Kind,
    size: u32,
}

impl Files {
    /// `None` if the file has been dropped or is broken.
    pub fn range(&self, place: Place) -> Option<FileRange> {
        let start = u64::from(place.start);
        Some(FileRange { file: self.sound(place.file)?.file, bytes: start..start + u64::from(place.len) })
    }

    pub fn oldest(&self, kind: Kind) -> Option<FileNumber> {
        self.0.lock().iter().find(|(_, open)| open.kind == kind).map(|(number, _)| *number)
    }

    fn size(&self, kind: Kind) -> u64 {
        self.0.lock().values().filter(|open| open.kind == kind).map(|open| u64::from(open.size)).sum()
    }

    fn total(&self) -> u64 {
        self.size(Kind::Hot) + self.size(Kind::Replay)
    }

    fn sound(&self, number: FileNumber) -> Option<Open> {
        self.0.lock().get(&number).filter(|open| !open.file.is_broken()).cloned()
    }
}

/// The one writer of the files. Its methods block on the disk.
pub struct Appender {
    files: Arc<Files>,
    folder: PathBuf,
    capacity: u64,
    next_number: FileNumber,
    /// The file of each kind that is being appended to.
    current: [Option<FileNumber>; 2],
    /// Dropped files that a response still holds. Closing a file waits for the disk, so it is done here.
    retired: Vec<Arc<CacheFile>>,
    paused_until: Option<Instant>,
    has_warned_of_room: bool,
    metrics: Arc<Metrics>,
}

impl Appender {
    pub fn new(files: Arc<Files>, folder: PathBuf, capacity: u64, metrics: Arc<Metrics>) -> Appender {
        Appender {
            files,
            folder,
            capacity,
            next_number: 0,
            current: [None; 2],
            retired: Vec::new(),
            paused_until: None,
            has_warned_of_room: false,
            metrics,
        }
    }

    /// A file takes no more once it has this size.
    pub fn file_size(&self) -> u64 {
        let size = CACHE_FILE_BYTES.min(self.capacity / MIN_CACHE_FILES).max(self.capacity / MAX_CACHE_FILES);
        size.min(MAX_CACHE_FILE_BYTES)
    }

    /// Writes `pieces` back to back if the disk takes them, and gives the place of each.
    pub fn append(&mut self, kind: Kind, pieces: &[&[u8]]) -> Option<Vec<Place>> {
        let len = pieces.iter().map(|piece| piece.len() as u64).sum();
        let most = match kind {
            Kind::Hot => self.capacity,
            Kind::Replay => (self.capacity - self.files.size(Kind::Hot)).max(self.capacity / REPLAY_SHARE_DIVISOR),
        };
        if len > most || self.paused_until.is_some_and(|until| Instant::now() < until) {
            return None;
        }
        let appended = self.try_append(kind, pieces, len);
        if let Err(error) = &appended {
            // The disk may be full, so make room for the next try.
            self.end_file(kind);
            self.evict(kind, len);
            self.paused_until = Some(Instant::now() + CACHE_PAUSE);
            self.metrics.disk_cache_errors.inc();
            tracing::warn!(%error, folder = ?self.folder, "cannot write to the cache disk; reading from the bucket instead");
        }
        self.tidy();
        appended.ok()
    }

    /// Makes the next append of this kind start a new file.
    pub fn end_file(&mut self, kind: Kind) {
        self.current[kind as usize] = None;
    }

    pub fn drop_file(&mut self, number: FileNumber) {
        self.retired.extend(self.files.0.lock().remove(&number).map(|open| open.file));
        self.tidy();
    }

    fn tidy(&mut self) {
        self.retired.retain(|file| Arc::strong_count(file) > 1);
        self.metrics.disk_cache_bytes.set(self.files.total() as i64);
        self.metrics.hot_segment_bytes.set(self.files.size(Kind::Hot) as i64);
    }

    fn try_append(&mut self, kind: Kind, pieces: &[&[u8]], len: u64) -> io::Result<Vec<Place>> {
        while self.files.total() + len > self.capacity {
            self.evict(kind, len);
        }
        let current = self.current[kind as usize].and_then(|number| Some((number, self.files.sound(number)?)));
        let (number, mut open) = match current.filter(|(_, open)| u64::from(open.size) < self.file_size()) {
            Some(current) => current,
            None => self.create(kind, len)?,
        };
        open.file.append(pieces, open.size.into())?;
        let place = |piece: &&[u8]| {
            let place = Place { file: number, start: open.size, len: piece.len() as u32 };
            open.size += place.len;
            place
        };
        let places = pieces.iter().map(place).collect();
        self.files.0.lock().insert(number, open);
        self.current[kind as usize] = Some(number);
        Ok(places)
    }

    fn create(&mut self, kind: Kind, len: u64) -> io::Result<(FileNumber, Open)> {
        std::fs::create_dir_all(&self.folder)?;
        if self.files.total() > 0 && self.is_disk_nearly_full()? {
            // Two files go for the one that comes, so the cache shrinks until the disk has room again.
            (0..2).for_each(|_| self.evict(kind, len));
            if !std::mem::replace(&mut self.has_warned_of_room, true) {
                tracing::warn!(folder = ?self.folder, "the cache disk has no room for --cache-size; using less");
            }
        }
        let file = CacheFile::new(tempfile::tempfile_in(&self.folder)?);
        self.next_number += 1;
        Ok((self.next_number, Open { file, kind, size: 0 }))
    }

    /// Others may need the disk too: `virga dev` keeps its bucket there.
    fn is_disk_nearly_full(&self) -> io::Result<bool> {
        let disk = rustix::fs::statvfs(&self.folder)?;
        let [size, free] = [disk.f_blocks, disk.f_bavail].map(|blocks| blocks.saturating_mul(disk.f_frsize));
        Ok(size > 0 && free < self.file_size() + SPARE_DISK_BYTES.min(size / 10))
    }

    /// Drops one file to make room for `len` bytes. Replays may fill what hot segments leave free, but once room is
    /// short they shrink to their share first. Within that share, the oldest file of either kind goes.
    fn evict(&mut self, kind: Kind, len: u64) {
        let replays = self.files.size(Kind::Replay) + if kind == Kind::Replay { len } else { 0 };
        let exceed_share = replays * REPLAY_SHARE_DIVISOR > self.files.total() + len;
        let oldest = self.files.0.lock().keys().next().copied();
        if let Some(number) = self.files.oldest(Kind::Replay).filter(|_| exceed_share).or(oldest) {
            self.drop_file(number);
        }
    }
}
