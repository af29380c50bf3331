//! A primary and its synchronous standby, which swap roles at each failover.

use super::machine::Machine;
use crate::support::{Database, PrivatePostgres, Process, eventually, postgres_tool};

pub struct Databases {
    servers: [PrivatePostgres; 2],
    /// The cluster's database, on each server.
    pub copies: [Database; 2],
    primary: usize,
    /// Both servers have its clock.
    pub machine: Machine,
    old_snapshot: Option<Process>,
}

impl Databases {
    pub fn new() -> Self {
        let machine = Machine::new();
        let first = machine.host_postgres();
        let database = first.database();
        database.sql("ALTER SYSTEM SET wal_keep_size = '256MB'");
        require_standby(&database, true);
        let second = first.standby();
        let databases = Self {
            copies: [database.on(&first), database.on(&second)],
            servers: [first, second],
            primary: 0,
            machine,
            old_snapshot: None,
        };
        databases.await_standby();
        databases
    }

    pub fn primary(&self) -> &Database {
        &self.copies[self.primary]
    }

    /// Keeps a snapshot open, as `pg_dump` does, so that no dead row is removed.
    pub fn hold_snapshot(&mut self) {
        let hold = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM virga.journal; SELECT pg_sleep(86400)";
        let mut psql = postgres_tool("psql");
        psql.env("PGOPTIONS", "-c client_connection_check_interval=100").env("PGAPPNAME", "dump");
        psql.args(["--no-psqlrc", "--dbname", self.primary().url().as_str(), "--command", hold]);
        self.old_snapshot = Some(Process::spawn(&mut psql));
        let held = "SELECT count(backend_xmin) FROM pg_stat_activity WHERE application_name = 'dump'";
        eventually("the snapshot is open", || self.primary().sql(held) != "0");
    }

    pub fn release_snapshot(&mut self) {
        self.old_snapshot = None;
    }

    pub fn crash(&mut self) {
        self.servers[self.primary].crash();
    }

    pub fn recover(&mut self) {
        self.servers[self.primary].start(&[]);
        self.await_standby();
    }

    /// Promotes the standby of a crashed primary. Commits wait until that has become a standby in turn.
    pub fn fail_over(&mut self) {
        self.primary = 1 - self.primary;
        assert_eq!(self.primary().sql("SELECT pg_promote(wait_seconds => 110)"), "t");
        let [primary, deposed] = self.servers.get_disjoint_mut([self.primary, 1 - self.primary]).unwrap();
        deposed.follow(primary);
        self.await_standby();
    }

    /// From now on, the primary commits what its standby will never have.
    pub fn leave_standby_behind(&mut self) {
        self.servers[1 - self.primary].stop();
        require_standby(self.primary(), false);
    }

    pub fn fail_over_to_the_past(&mut self) {
        self.crash();
        self.servers[1 - self.primary].start(&[]);
        self.fail_over();
    }

    fn await_standby(&self) {
        let state = || self.primary().sql("SELECT sync_state FROM pg_stat_replication WHERE state = 'streaming'");
        eventually("the standby is synchronous", || state() == "sync");
    }
}

fn require_standby(database: &Database, is_required: bool) {
    database.sql(&format!("ALTER SYSTEM SET synchronous_standby_names = '{}'", if is_required { "*" } else { "" }));
    database.sql("SELECT pg_reload_conf()");
}
