//! What a failed run leaves behind to be examined.

use std::fs;
use std::path::PathBuf;

use crate::support::unique;

/// The folder of the history and the logs, which stays if the test fails.
pub struct Evidence(pub PathBuf);

impl Evidence {
    pub fn new() -> Evidence {
        let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(unique("faults"));
        fs::create_dir_all(&folder).unwrap();
        Evidence(folder)
    }
}

impl Drop for Evidence {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("The history and the logs are in {}", self.0.display());
        } else {
            fs::remove_dir_all(&self.0).ok();
        }
    }
}
