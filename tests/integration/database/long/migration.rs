//! Upgrading the first release's tables while one of its agents runs.

use std::thread;

use crate::database::main_job::*;
use crate::database::publications::published;
use crate::doctor::{Report, doctor};
use crate::support::{Agent, Cluster, Database, Launch, eventually, released};

/// Ends the agent once it has taken a snapshot of all that there is, and restores that into a new database.
#[track_caller]
fn lose_and_restore(lost: Cluster, agent: Agent, release: impl Fn(Launch) -> Launch) -> Cluster {
    let head = lost.number("SELECT max(number) FROM virga.journal");
    eventually("a snapshot is taken", || lost.number("SELECT snapshot_head FROM virga.backup") >= head);
    agent.kill();
    let cluster = Cluster { database: Database::new(), bucket: lost.bucket };
    release(cluster.restore()).run().success();
    cluster
}

/// The new release comes and goes, and leaves the old agent alone with the upgraded tables.
fn upgraded_under_released_agent(ids: &[&str]) -> (Cluster, Agent) {
    let cluster = Cluster::new();
    let old = released(brisk(&cluster)).start();
    old.client().create_topic(TOPIC, 1);
    advance(&cluster, &old, ids, 0);

    let _dump = cluster.database.hold("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM virga.state");
    thread::scope(|scope| {
        let new = scope.spawn(|| cluster.start());
        let is_waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND mode = 'AccessExclusiveLock'
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        eventually("the upgrade waits for the dump", || cluster.number(is_waiting) > 0);
        advance(&cluster, &old, ids, 1);
        cluster.database.release();
        let new = new.join().unwrap();
        assert_holds(&new, ids, 2);
        new.terminate();
    });

    cluster.sql("CREATE PUBLICATION everything FOR ALL TABLES");
    advance(&cluster, &old, ids, 2);
    (cluster, old)
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and the released binary; run tests/run --long"]
fn a_released_agent_goes_on_and_either_release_restores_the_others_backup() {
    let long = long_name();
    let ids = ["short", &long];
    let (cluster, old) = upgraded_under_released_agent(&ids);
    assert!(cluster.number("SELECT count(*) FROM virga.long_state") > 0);

    let cluster = lose_and_restore(cluster, old, released);
    let new = brisk(&cluster).start();
    assert_holds(&new, &ids, 3);
    advance(&cluster, &new, &ids, 3);

    let cluster = lose_and_restore(cluster, new, released);
    let old = released(brisk(&cluster)).start();
    assert_holds(&old, &ids, 4);
    advance(&cluster, &old, &ids, 4);

    let cluster = lose_and_restore(cluster, old, |launch| launch);
    assert_holds(&cluster.start(), &ids, 5);
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and the released binary; run tests/run --long"]
fn tables_without_long_keys_are_upgraded_too() {
    let (cluster, old) = upgraded_under_released_agent(&["short"]);
    assert_holds(&lose_and_restore(cluster, old, |launch| launch).start(), &["short"], 3);
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and the released binary; run tests/run --long"]
fn the_doctor_sees_that_a_publication_stops_the_release_and_the_upgrade_cures_it() {
    let cluster = Cluster::on(published(Database::new()));
    let old = released(brisk(&cluster)).start();
    old.client().create_topic(TOPIC, 1);
    Report::of(doctor(&cluster)).says("checkpoint", "failed", &["unpublished generated columns", "upgrades them"]);
    cluster.start().terminate();
    advance(&cluster, &old, &["short"], 0);
    Report::of(doctor(&cluster)).passes(&["checkpoint"]);
}
