//! Backups, `virga restore`, and what running clients and agents make of a database that lost its end.

pub mod fixtures;
mod holes;
mod keeping;
mod restoring;
mod running;

use crate::storage::keys;
use crate::support::{Agent, Cluster, Database, Launch, eventually};

const TOPIC: &str = "orders";

/// Backs up at once. Merging and deletion keep their usual waits.
fn prompt(cluster: &Cluster) -> Launch {
    cluster.launch().flag("--upkeep-interval", "200ms").flag("--put-budget", 0)
}

fn merging(cluster: &Cluster) -> Launch {
    prompt(cluster).flag("--merge-after", "200ms").flag("--delete-after", "200ms")
}

/// An agent that backs nothing up, so that what it acknowledges is lost with the database.
fn reckless(cluster: &Cluster) -> Launch {
    cluster.launch().flag("--backup", false).flag("--put-budget", 0)
}

pub fn head(cluster: &Cluster) -> i64 {
    cluster.number("SELECT number FROM virga.head")
}

#[track_caller]
pub fn await_backup(cluster: &Cluster) {
    let done = format!("SELECT count(*) FROM virga.backup WHERE through >= {} AND snapshot_time > 0", head(cluster));
    eventually("the backup has caught up", || cluster.number(&done) == 1);
}

/// The same bucket, with an empty database.
pub fn successor(cluster: &Cluster) -> Cluster {
    Cluster { database: Database::new(), bucket: cluster.bucket.clone() }
}

fn lose_database(cluster: &Cluster) {
    // It may deadlock with a running agent, and be the one that is chosen to fail.
    cluster.sql(
        "DO $$ BEGIN LOOP
            BEGIN DROP SCHEMA virga CASCADE; EXIT; EXCEPTION WHEN deadlock_detected THEN END;
        END LOOP; END $$",
    );
}

#[track_caller]
fn assert_fails(launch: Launch, reason: &str) {
    launch.run().assert_fails(reason);
}

#[track_caller]
fn assert_stops(agent: Agent, reason: &str) {
    let exit = agent.wait();
    assert!(!exit.status.success() && exit.stderr.lines().last().unwrap().contains(reason), "{exit:?}");
}
