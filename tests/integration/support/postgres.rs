//! Databases on the shared PostgreSQL server, and private servers for tests that disturb theirs.

use std::fs::Permissions;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;
use url::Url;

use super::environment::provided;
use super::{Exit, Process, Proxy, eventually, free_address, repository, run, unique};

const HELD: &str = "FROM pg_stat_activity WHERE application_name = 'held' AND datname = current_database()";

/// A fresh database, reached at first as a superuser. It lasts as long as its server.
#[derive(Clone)]
pub struct Database {
    url: Url,
}

impl Database {
    pub fn new() -> Self {
        Self::create(shared_server())
    }

    fn create(mut url: Url) -> Self {
        let name = unique("test").replace('-', "_");
        psql(&url, &format!("CREATE DATABASE {name}")).success();
        url.set_path(&name);
        Self { url }
    }

    /// Another database with the same contents, as a dump would give. It ends this one's sessions.
    pub fn copy(&self) -> Self {
        let (original, name) = (&self.url.path()[1..], unique("test").replace('-', "_"));
        let mut url = self.url();
        url.set_path(shared_server().path());
        psql(&url, &format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{original}'"))
            .success();
        psql(&url, &format!("CREATE DATABASE {name} TEMPLATE {original}")).success();
        url.set_path(&name);
        Self { url }
    }

    /// The same database, given to a new user who is no superuser, and reached as that user.
    pub fn as_owner(&self) -> Self {
        let (user, mut url) = (unique("owner").replace('-', "_"), self.url());
        let (password, name) = (quick_password(), &url.path()[1..]);
        self.sql(&format!("CREATE USER {user} PASSWORD '{password}'; ALTER DATABASE {name} OWNER TO {user}"));
        url.set_username(&user).unwrap();
        Self { url }
    }

    /// Runs SQL in a session that stays open, as the application `held`, until [`Database::release`].
    pub fn hold(&self, statement: &str) -> Process {
        let mut psql = postgres_tool("psql");
        psql.env("PGAPPNAME", "held").args(["--no-psqlrc", "--dbname", self.url.as_str(), "--command", statement]);
        let process = Process::spawn(psql.args(["--command", "SELECT pg_sleep(600)"]));
        eventually("the session is held", || self.sql(&format!("SELECT wait_event {HELD}")) == "PgSleep");
        process
    }

    pub fn release(&self) {
        self.sql(&format!("SELECT pg_terminate_backend(pid) {HELD}"));
    }

    pub fn url(&self) -> Url {
        self.url.clone()
    }

    pub fn url_via(&self, proxy: &Proxy) -> Url {
        with_port(self.url(), proxy.address.port())
    }

    /// The same database on a standby of its server.
    pub fn on(&self, standby: &PrivatePostgres) -> Self {
        Self { url: with_port(self.url(), standby.url.port().unwrap()) }
    }

    pub fn address(&self) -> SocketAddr {
        self.url.socket_addrs(|| None).unwrap()[0]
    }

    /// The same database for a new user with a password, who owns it and is no superuser. Such users share what they create.
    pub fn url_of_new_user(&self, user: &str, password: &str) -> Url {
        let name = &self.url.path()[1..];
        self.sql(&format!(
            "DO $$ BEGIN CREATE ROLE {name}; EXCEPTION WHEN duplicate_object THEN END $$;
            ALTER DATABASE {name} OWNER TO {name};
            CREATE ROLE {user} LOGIN PASSWORD '{password}' IN ROLE {name}; ALTER ROLE {user} SET role = {name}"
        ));
        let mut url = self.url();
        url.set_username(user).and_then(|()| url.set_password(Some(password))).unwrap();
        url
    }

    /// Changes something about a user's logins, such as `PASSWORD 'new'`, and ends its sessions so that it is felt.
    pub fn alter_user(&self, user: &str, change: &str) {
        self.sql(&format!("ALTER ROLE {user} {change}"));
        self.sql(&format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{user}'"));
    }

    /// Runs SQL that must succeed. Gives a line for each row, with `|` between columns.
    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        psql(&self.url, statement).success().trim_end().into()
    }
}

/// A PostgreSQL server of one test's own. It keeps its address and data across restarts.
pub struct PrivatePostgres {
    url: Url,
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

fn shared_server() -> Url {
    provided("VIRGA_TEST_POSTGRES").parse().unwrap()
}

/// The usual password, hashed with few rounds. Servers before 16 always use 4,096, which a debug build is slow at.
fn quick_password() -> String {
    psql(&shared_server(), "SELECT rolpassword FROM pg_authid WHERE rolname = current_user").success().trim().into()
}

fn with_port(mut url: Url, port: u16) -> Url {
    url.set_port(Some(port)).unwrap();
    url
}

/// A program that was installed with PostgreSQL.
pub fn postgres_tool(name: &str) -> Command {
    Command::new(Path::new(&provided("VIRGA_TEST_POSTGRES_BIN")).join(name))
}

fn psql(url: &Url, statement: &str) -> Exit {
    run(postgres_tool("psql").args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"]).args([
        "--dbname",
        url.as_str(),
        "--command",
        statement,
    ]))
}
