//! A password that is rotated under a running agent.

use std::fs;

use tempfile::NamedTempFile;

use super::main_job::{TOPIC, advance, assert_holds, brisk};
use super::{assert_refused, await_listeners};
use crate::backup::await_backup;
use crate::doctor::Report;
use crate::support::{Cluster, Database, Launch, eventually};

const FLAG: &str = "--metadata-password-file";

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_file_is_read_at_each_connect_and_by_every_command() {
    let (cluster, file) = (Cluster::on(Database::new()), NamedTempFile::new().unwrap());
    let url = cluster.database.as_owner().url();
    let with_file = |launch: Launch| launch.flag("--metadata", &url).flag(FLAG, file.path().display());
    let rotate = |password: &str| cluster.sql(&format!("ALTER USER {} PASSWORD '{password}'", url.username()));
    // The URL keeps the password from before this.
    rotate("first secret");
    fs::write(&file, "first secret\n").unwrap();
    let agent = with_file(brisk(&cluster)).start();
    agent.client().create_topic(TOPIC, 1);
    advance(&cluster, &agent, &[], 0);

    rotate("second/secret#%");
    cluster
        .sql(&format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{}'", url.username()));
    eventually("the agent names the cause", || agent.log().contains("password authentication failed"));
    fs::write(&file, "\u{feff}second/secret#%\r\n").unwrap();
    eventually("the agent is ready", || {
        agent.log().contains("new connections again") && agent.status("/readyz") == 200
    });
    advance(&cluster, &agent, &[], 1);
    assert_holds(&agent, &[], 2);
    await_backup(&cluster);
    await_listeners(&cluster.database, 1);
    assert!(!agent.log().contains("secret"), "{}", agent.log());

    with_file(Launch::new(&["format"])).run().success();
    with_file(cluster.point(Launch::new(&["verify"]))).run().success();
    Report::of(with_file(cluster.point(Launch::new(&["doctor"])))).passes(&["checkpoint"]);
    agent.terminate();
    with_file(cluster.restore()).flag("--metadata-schema", "restored").run().success();
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_file_that_is_of_no_use_is_named() {
    let (cluster, file) = (Cluster::new(), NamedTempFile::new().unwrap());
    for (text, cause) in
        [("\n", "is empty"), ("me\nsecret\n", "more than one line"), ("secret", "authentication failed")]
    {
        fs::write(&file, text).unwrap();
        assert_refused(cluster.launch().flag(FLAG, file.path().display()), &[cause, FLAG]);
    }
    assert_refused(cluster.launch().flag(FLAG, "the-secret-itself"), &["cannot read", FLAG]);
}
