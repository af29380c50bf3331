//! Part of a cache file, as a response holds it.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use tokio::task::spawn_blocking;

use crate::pure::limits::FILE_STEP;

#[derive(Debug)]
pub(super) struct CacheFile {
    pub file: File,
    /// Set once a read from the file has failed or found damage. The file is then neither read nor written again.
    broken: AtomicBool,
}

impl CacheFile {
    pub fn new(file: File) -> Arc<CacheFile> {
        Arc::new(CacheFile { file, broken: AtomicBool::new(false) })
    }

    pub fn is_broken(&self) -> bool {
        self.broken.load(Ordering::Relaxed)
    }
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

    /// Reads a short range from the page cache, which costs less than a change of thread.
    pub(super) fn read_at_once(&self) -> Option<Bytes> {
        let mut bytes = (self.len() <= FILE_STEP).then(|| vec![0; self.len()])?;
        self.read_resident(&mut bytes, self.bytes.start).then(|| bytes.into())
    }

    pub(super) fn read_blocking(&self) -> io::Result<Bytes> {
        let mut bytes = vec![0; self.len()];
        self.file().read_exact_at(&mut bytes, self.bytes.start).inspect_err(|_| self.give_up_file())?;
        Ok(bytes.into())
    }

    pub(super) fn give_up_file(&self) {
        self.file.broken.store(true, Ordering::Relaxed);
    }

    /// Whether the first and last byte of the range are in the page cache.
    pub(super) fn is_resident(&self) -> bool {
        [self.bytes.start, self.bytes.end - 1].into_iter().all(|position| self.read_resident(&mut [0], position))
    }

    /// Fills `buffer` if its bytes are in the page cache. A file system that cannot tell is taken to have them there.
    #[cfg(target_os = "linux")]
    fn read_resident(&self, buffer: &mut [u8], position: u64) -> bool {
        use rustix::io::{Errno, ReadWriteFlags, preadv2};
        let read = preadv2(self.file(), &mut [io::IoSliceMut::new(buffer)], position, ReadWriteFlags::NOWAIT);
        match read {
            Err(Errno::OPNOTSUPP) => self.file().read_exact_at(buffer, position).is_ok(),
            read => read == Ok(buffer.len()),
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn read_resident(&self, _: &mut [u8], _: u64) -> bool {
        false
    }
}
