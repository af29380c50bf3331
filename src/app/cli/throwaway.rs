//! The data folder of `virga dev --ephemeral`.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "virga-ephemeral-";
/// Written once the folder is locked, so a folder that has it and is not locked was abandoned.
const MARK: &str = "ephemeral";

/// Deleted when it is dropped.
pub struct Throwaway {
    folder: TempDir,
    _lock: File,
}

impl Throwaway {
    pub fn new() -> io::Result<Throwaway> {
        sweep();
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir()?;
        let lock = File::open(&folder)?;
        lock.lock()?;
        File::create(folder.path().join(MARK))?;
        Ok(Throwaway { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Deletes the folders of brokers that were killed. Test runners often use SIGKILL, which leaves a broker no time to
/// delete its own.
fn sweep() {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(tempfile::env::temp_dir()).into_iter().flatten().flatten() {
        let folder = entry.path();
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
            && folder.join(MARK).exists();
        if is_ours && File::open(&folder).is_ok_and(|lock| lock.try_lock().is_ok()) {
            _ = fs::remove_dir_all(folder);
        }
    }
}
