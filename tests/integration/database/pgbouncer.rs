//! Behind PgBouncer.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

use super::{assert_refused, assert_serves, await_listeners};
use crate::support::{Cluster, Launch, Process, eventually, free_address, tool};

struct PgBouncer {
    launch: Launch,
    _process: Process,
    _folder: TempDir,
}

impl PgBouncer {
    fn before(cluster: &Cluster, settings: &str) -> Self {
        let (mut url, server, port) = (cluster.database.url(), cluster.database.address(), free_address().port());
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o711)).tempdir().unwrap();
        let ini = format!(
            "[databases]\n* = host={} port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n{settings}\n",
            server.ip(),
            server.port()
        );
        fs::write(folder.path().join("pgbouncer.ini"), ini).unwrap();
        // Given the password itself, it would ask for 4,096 rounds of hashing, which take a busy debug build too long.
        let secret = cluster.sql("SELECT rolpassword FROM pg_authid WHERE rolname = current_user");
        fs::write(folder.path().join("users"), format!("{:?} {secret:?}\n", url.username())).unwrap();

        let mut command = Command::new(tool("pgbouncer/bin/pgbouncer"));
        if rustix::process::geteuid().is_root() {
            command.args(["--user", "nobody"]);
        }
        let mut process = Process::spawn(command.arg("pgbouncer.ini").current_dir(&folder));
        eventually("PgBouncer is up", || {
            process.assert_running();
            process.stderr().contains("process up")
        });
        url.set_port(Some(port)).unwrap();
        Self { launch: cluster.launch().flag("--metadata", url), _process: process, _folder: folder }
    }
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and PgBouncer; run tests/run"]
fn session_pooling_works() {
    let cluster = Cluster::new();
    let bouncer = PgBouncer::before(&cluster, "pool_mode = session");
    let agents = [bouncer.launch.clone().start(), bouncer.launch.clone().start()];
    assert_serves(&agents[0], &agents[1]);
    await_listeners(&cluster.database, 2);

    // The next agent inherits the sessions of one that could not tidy up.
    let [killed, survivor] = agents;
    killed.kill();
    assert_serves(&bouncer.launch.clone().start(), &survivor);
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and PgBouncer; run tests/run"]
fn pooling_by_transaction_or_statement_is_refused() {
    let cluster = Cluster::new();
    for settings in [
        "pool_mode = transaction",
        "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 4",
        "pool_mode = statement",
    ] {
        let bouncer = PgBouncer::before(&cluster, settings);
        assert_refused(bouncer.launch.clone(), &["shares sessions", "pool_mode = session"]);
    }
    assert_eq!(cluster.number("SELECT count(*) FROM pg_namespace WHERE nspname = 'virga'"), 0);
}
