//! An agent's clock and cache disk, which can be made to fail while it runs.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Launch, PrivatePostgres, run, tool};

/// Runs its arguments with a full and a read-only file system in the folder `$0`.
const MOUNT_DISKS: &str = r#"mount -t tmpfs -o size=4k tmpfs "$0/full" && head -c 4096 /dev/zero >"$0/full/filler" &&
    mount -t tmpfs -o ro tmpfs "$0/read-only" && exec "$@""#;

pub struct Machine {
    folder: TempDir,
    wrapper: Vec<String>,
}

impl Machine {
    pub fn new() -> Self {
        // PostgreSQL may run as another user.
        let folder = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o755)).tempdir().unwrap();
        ["sound", "full", "read-only"].iter().for_each(|disk| fs::create_dir(folder.path().join(disk)).unwrap());
        let mounting = ["unshare", "-rm", "sh", "-c", MOUNT_DISKS, folder.path().to_str().unwrap()].map(String::from);
        let can_mount = run(Command::new(&mounting[0]).args(&mounting[1..]).arg("true")).status.success();
        if !can_mount {
            // Where the kernel allows no private mount, a file in the folder's place has to stand in for both.
            for disk in ["full", "read-only"].map(|disk| folder.path().join(disk)) {
                fs::remove_dir(&disk).and_then(|()| fs::write(&disk, "")).unwrap();
            }
        }
        let machine = Self { folder, wrapper: if can_mount { mounting.into() } else { Vec::new() } };
        machine.use_disk("sound");
        machine.skew_clock(0);
        machine
    }

    pub fn host(&self, launch: Launch) -> Launch {
        let preload = format!("LD_PRELOAD={}", faketime("libfaketimeMT.so.1").display());
        let launch = self.clock_settings().into_iter().fold(launch, |launch, (name, value)| launch.env(name, value));
        launch
            .wrap(&Vec::from_iter(self.wrapper.iter().map(String::as_str).chain(["env", &preload])))
            .flag("--cache-dir", self.folder.path().join("cache").display())
            // Its files are then so small that a change of disk is soon felt.
            .flag("--cache-size", "1MiB")
    }

    /// A server that goes by this machine's clock.
    pub fn host_postgres(&self) -> PrivatePostgres {
        // PostgreSQL reads the clock in signal handlers, where the lock of the library for threads could hang it.
        let preload = ("VIRGA_TEST_POSTGRES_PRELOAD", faketime("libfaketime.so.1").display().to_string());
        PrivatePostgres::with_environment(self.clock_settings().into_iter().chain([preload]).collect(), &[])
    }

    fn clock_settings(&self) -> [(&'static str, String); 4] {
        [
            ("FAKETIME_TIMESTAMP_FILE", self.folder.path().join("clock").display().to_string()),
            ("FAKETIME_CACHE_DURATION", "0".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
            ("NO_FAKE_STAT", "1".into()),
        ]
    }

    /// The wall clock steps within a second.
    pub fn skew_clock(&self, seconds: i64) {
        fs::write(self.folder.path().join("next"), format!("{seconds:+}\n")).unwrap();
        self.replace("clock");
    }

    /// One of `sound`, `full` and `read-only`.
    pub fn use_disk(&self, disk: &str) {
        symlink(disk, self.folder.path().join("next")).unwrap();
        self.replace("cache");
    }

    fn replace(&self, name: &str) {
        fs::rename(self.folder.path().join("next"), self.folder.path().join(name)).unwrap();
    }
}

fn faketime(name: &str) -> PathBuf {
    let library = tool(&format!("faketime/usr/lib/{}-linux-gnu/faketime/{name}", std::env::consts::ARCH));
    assert!(library.exists(), "{library:?} is not installed");
    library
}
