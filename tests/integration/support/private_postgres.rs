//! Private PostgreSQL servers, for tests that disturb theirs.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;
use url::Url;

use super::postgres::{psql, quick_password, shared_server, with_port};
use super::{Database, Process, eventually, free_address, postgres_tool, provided, repository, run};

/// A PostgreSQL server of one test's own. It keeps its address and data across restarts.
pub struct PrivatePostgres {
    pub(super) url: Url,
    process: Option<Process>,
    folder: TempDir,
    /// Where its programs are.
    bin: PathBuf,
    environment: Vec<(&'static str, String)>,
}

impl PrivatePostgres {
    /// Starts a server with settings such as `max_connections=5`.
    pub fn new(settings: &[&str]) -> Self {
        Self::with_environment(Vec::new(), settings)
    }

    /// Its standbys get the same environment.
    pub fn with_environment(environment: Vec<(&'static str, String)>, settings: &[&str]) -> Self {
        let mut server = Self::unstarted(environment);
        server.start(settings);
        server
    }

    /// The same, of another build that `tests/run --long` installs, such as `postgres-oldest`.
    pub fn of_build(build: &str, settings: &[&str]) -> Self {
        let mut server = Self::unstarted(Vec::new());
        server.bin = server.bin.join("../..").join(build).join("bin");
        server.start(settings);
        psql(&server.url, &format!("ALTER USER postgres PASSWORD '{}'", quick_password())).success();
        server
    }

    /// Starts a copy of this server that follows it by streaming replication.
    pub fn standby(&self) -> Self {
        let mut standby = Self::unstarted(self.environment.clone());
        standby.follow(self);
        standby
    }

    /// Starts again as a standby, with a copy of `primary` in place of its own data.
    pub fn follow(&mut self, primary: &Self) {
        self.crash();
        let data = self.folder().join("data");
        std::fs::remove_dir_all(&data).ok();
        let mut copy = postgres_tool("pg_basebackup");
        copy.args(["--write-recovery-conf", "--no-sync", "--no-manifest", "--checkpoint", "fast"]);
        run(copy.args(["--dbname", primary.url.as_str(), "--pgdata"]).arg(data)).success();
        self.start(&[]);
    }

    fn unstarted(environment: Vec<(&'static str, String)>) -> Self {
        // Under root the server runs as another user, who has to get through this folder.
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o711)).tempdir().unwrap();
        let bin = provided("VIRGA_TEST_POSTGRES_BIN").into();
        Self { url: with_port(shared_server(), free_address().port()), process: None, folder, bin, environment }
    }

    /// What is put here belongs to the server from its next start on.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A program of this server's own build.
    pub fn tool(&self, name: &str) -> Command {
        Command::new(self.bin.join(name))
    }

    /// A fresh database, for [`Cluster::on`](super::Cluster::on).
    pub fn database(&self) -> Database {
        Database::create(self.url.clone())
    }

    /// Starts it again, with these settings in place of the earlier ones.
    pub fn start(&mut self, settings: &[&str]) {
        assert!(self.process.is_none(), "PostgreSQL is already running");
        let mut command = Command::new(repository("localstack/services/postgres"));
        command.env("VIRGA_TEST_POSTGRES_BIN", &self.bin);
        command.arg(self.folder.path()).arg(self.url.port().unwrap().to_string());
        command.args(["fsync=off"].iter().chain(settings).flat_map(|setting| ["-c", setting]));
        command.envs(self.environment.clone());
        let process = self.process.insert(Process::spawn(&mut command));
        eventually("PostgreSQL is ready", || {
            process.assert_running();
            psql(&self.url, "SELECT").status.success()
        });
    }

    /// Shuts down in good order, ending every session.
    pub fn stop(&mut self) {
        self.end_by(Signal::INT);
    }

    /// Ends at once, so that the next start has to recover.
    pub fn crash(&mut self) {
        self.end_by(Signal::QUIT);
    }

    fn end_by(&mut self, signal: Signal) {
        if let Some(mut process) = self.process.take()
            && process.is_running()
        {
            process.signal(signal);
            process.wait();
        }
    }
}

impl Drop for PrivatePostgres {
    fn drop(&mut self) {
        // SIGKILL would leak its shared memory.
        self.crash();
    }
}
