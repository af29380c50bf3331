//! What `docs/upgrading.md` describes. Only a debug build can pretend to have an old cluster, or a bug.
#![cfg(debug_assertions)]

mod crashes;
mod disagreement;
mod formats;
mod limits;
mod long;
mod unreadable;

use crate::backup::head;
use crate::storage::keys;
use crate::support::*;
use crate::transactions::await_checkpoint;

/// The topic on whose creation the pretended bugs strike.
const MARKED: &str = "marked";

fn pretending(launch: Launch, pretence: &str) -> Launch {
    launch.env("VIRGA_PRETEND", pretence)
}

/// If this agent founds the cluster, that stays at format 1, like one that was upgraded.
fn at_format_1(launch: Launch) -> Launch {
    pretending(launch, "FoundedAtFormat1")
}

fn format(cluster: &Cluster) -> Launch {
    Launch::new(&["format"]).flag("--metadata", cluster.database.url())
}

fn raise(cluster: &Cluster) -> Exit {
    format(cluster).arg("--raise").run()
}

#[track_caller]
fn assert_format(format: Launch, version: u16) {
    let shown = format.run().success();
    assert!(shown.starts_with(&format!("The cluster is at format version {version}.")), "{shown}");
}

/// The newest version among the entries that the journal still has.
fn newest_written(cluster: &Cluster) -> i64 {
    cluster.number("SELECT coalesce(max(get_byte(body, 1)), 0) FROM virga.journal WHERE body <> ''")
}

fn checkpointed(cluster: &Cluster) -> i64 {
    cluster.number("SELECT through FROM virga.checkpoint")
}

/// Appends an entry as another agent would have.
fn plant(cluster: &Cluster, body: &[u8]) {
    let hex = String::from_iter(body.iter().map(|byte| format!("{byte:02x}")));
    cluster.sql(&format!(
        "DO $$ BEGIN WHILE NOT FOUND LOOP
            INSERT INTO virga.journal (number, stamp, time, body)
            SELECT number + 1, number, time, decode('{hex}', 'hex') FROM virga.journal ORDER BY number DESC LIMIT 1
            ON CONFLICT DO NOTHING;
        END LOOP; END $$"
    ));
}

#[track_caller]
fn assert_fails(exit: Exit, reason: &str) {
    assert!(exit.status.code() == Some(1) && exit.stderr.lines().last().unwrap().contains(reason), "{exit:?}");
}

/// For a release that knows only the version before this one.
#[track_caller]
fn assert_stops_cleanly(exit: Exit, version: u16) {
    assert!(!exit.stderr.contains("panic"), "{exit:?}");
    assert_fails(
        exit,
        &format!("format version {version}, and this release knows only {}: upgrade Virga", version - 1),
    );
}
