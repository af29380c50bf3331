//! Part of a cache file, as a response holds it.

use std::fs::File;
use std::io::{self, IoSlice};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use bytes::Bytes;
use tokio::task::spawn_blocking;

use crate::pure::limits::FILE_STEP;

#[derive(Debug)]
pub(super) struct CacheFile {
    file: File,
    /// Set once a read from the file has failed or found damage. The file is then neither read nor written again.
    broken: AtomicBool,
    /// The file's length, or 0 during a write. XFS then refuses every read that may not wait, which must not be taken
    /// for a sign that the file has left the page cache.
    quiet_len: AtomicU64,
    /// The file's length when some of it was last missing from the page cache. The kernel reads more than it is asked
    /// for, so any page before this may have come back from the disk without a check.
    suspect_until: AtomicU64,
}

impl CacheFile {
    pub fn new(file: File) -> Arc<CacheFile> {
        Arc::new(CacheFile { file, broken: false.into(), quiet_len: 0.into(), suspect_until: 0.into() })
    }

    pub fn is_broken(&self) -> bool {
        self.broken.load(Ordering::Relaxed)
    }

    /// Writes `pieces` back to back from `end`, where the file ends now. This blocks.
    pub fn append(&self, pieces: &[&[u8]], mut end: u64) -> io::Result<()> {
        self.quiet_len.store(0, Ordering::Relaxed);
        let written = write_all(&self.file, pieces, &mut end);
        self.quiet_len.store(end, Ordering::Relaxed);
        written
    }
}

fn write_all(file: &File, pieces: &[&[u8]], position: &mut u64) -> io::Result<()> {
    let mut slices = Vec::from_iter(pieces.iter().map(|piece| IoSlice::new(piece)));
    let mut rest = &mut slices[..];
    while !rest.is_empty() {
        let written = rustix::io::retry_on_intr(|| rustix::io::pwritev(file, rest, *position))?;
        if written == 0 {
            return Err(io::ErrorKind::WriteZero.into());
        }
        IoSlice::advance_slices(&mut rest, written);
        *position += written as u64;
    }
    Ok(())
}

/// Part of a cache file, which stays open while this lives.
#[derive(Clone, Debug)]
pub struct FileRange {
    pub(super) file: Arc<CacheFile>,
    pub(super) bytes: Range<u64>,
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

    pub fn slice(&self, part: Range<usize>) -> FileRange {
        let start = self.bytes.start;
        FileRange { file: self.file.clone(), bytes: start + part.start as u64..start + part.end as u64 }
    }

    /// Reads the range. If that fails, the file is not used again.
    pub async fn read(&self) -> io::Result<Bytes> {
        if let Some(bytes) = self.read_at_once() {
            return Ok(bytes);
        }
        let range = self.clone();
        spawn_blocking(move || range.read_blocking()).await?
    }

    /// Sends as much as the socket takes. If the disk is what fails, the file is not used again, or the consumer's
    /// next fetch would fail in the same place.
    #[cfg(target_os = "linux")]
    pub fn send_to(&self, socket: impl std::os::fd::AsFd) -> io::Result<usize> {
        let sent = rustix::fs::sendfile(socket, self.file(), Some(&mut self.bytes().start), self.len());
        if matches!(sent, Ok(0) | Err(rustix::io::Errno::IO)) {
            self.give_up_file();
            tracing::warn!("cannot send from the cache disk; reading from the bucket instead");
        }
        Ok(sent?)
    }

    /// Reads a short range from the page cache, which costs less than a change of thread.
    pub(super) fn read_at_once(&self) -> Option<Bytes> {
        let mut bytes = (self.len() <= FILE_STEP).then(|| vec![0; self.len()])?;
        self.read_resident(&mut bytes, self.bytes.start).then(|| bytes.into())
    }

    pub(super) fn read_blocking(&self) -> io::Result<Bytes> {
        let mut bytes = vec![0; self.len()];
        if !self.read_resident(&mut bytes, self.bytes.start) {
            self.file().read_exact_at(&mut bytes, self.bytes.start).inspect_err(|_| self.give_up_file())?;
        }
        Ok(bytes.into())
    }

    pub(super) fn give_up_file(&self) {
        self.file.broken.store(true, Ordering::Relaxed);
    }

    /// Whether the range is in the page cache, going by its first and last byte, and has been since it was written.
    pub(super) fn is_as_written(&self) -> bool {
        [self.bytes.start, self.bytes.end - 1].into_iter().all(|position| self.read_resident(&mut [0], position))
            && self.bytes.start >= self.file.suspect_until.load(Ordering::Relaxed)
    }

    /// Every read of a cache file tries this first, so that it is noticed when pages have to come from the disk.
    fn read_resident(&self, buffer: &mut [u8], position: u64) -> bool {
        let quiet_len = || self.file.quiet_len.load(Ordering::Relaxed);
        let (before, is_resident) = (quiet_len(), self.read_without_waiting(buffer, position));
        if !is_resident {
            self.file.suspect_until.fetch_max(before.min(quiet_len()), Ordering::Relaxed);
        }
        is_resident
    }

    /// Fills `buffer` if its bytes are in the page cache. A file system that cannot tell is taken to have them there.
    #[cfg(target_os = "linux")]
    fn read_without_waiting(&self, buffer: &mut [u8], position: u64) -> bool {
        use rustix::io::{Errno, ReadWriteFlags, preadv2};
        let read = preadv2(self.file(), &mut [io::IoSliceMut::new(buffer)], position, ReadWriteFlags::NOWAIT);
        match read {
            Err(Errno::OPNOTSUPP) => self.file().read_exact_at(buffer, position).is_ok(),
            read => read == Ok(buffer.len()),
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn read_without_waiting(&self, _: &mut [u8], _: u64) -> bool {
        false
    }
}
