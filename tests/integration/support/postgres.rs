//! Databases, by default on the shared PostgreSQL server.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use url::Url;

use super::{Exit, PrivatePostgres, Process, Proxy, eventually, provided, run, unique};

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

    pub(super) fn create(mut url: Url) -> Self {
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

pub(super) fn shared_server() -> Url {
    provided("VIRGA_TEST_POSTGRES").parse().unwrap()
}

/// The usual password, hashed with few rounds. Servers before 16 always use 4,096, which a debug build is slow at.
pub(super) fn quick_password() -> String {
    psql(&shared_server(), "SELECT rolpassword FROM pg_authid WHERE rolname = current_user").success().trim().into()
}

pub(super) fn with_port(mut url: Url, port: u16) -> Url {
    url.set_port(Some(port)).unwrap();
    url
}

/// A program that was installed with PostgreSQL.
pub fn postgres_tool(name: &str) -> Command {
    Command::new(Path::new(&provided("VIRGA_TEST_POSTGRES_BIN")).join(name))
}

pub(super) fn psql(url: &Url, statement: &str) -> Exit {
    run(postgres_tool("psql").args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"]).args([
        "--dbname",
        url.as_str(),
        "--command",
        statement,
    ]))
}
