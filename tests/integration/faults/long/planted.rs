//! Faults that no broker could hide, planted in its stores. They show that a run sees what it looks for.

use crate::faults::checker::Kind::{self, *};
use crate::faults::checker::silences;
use crate::faults::history::parse;
use crate::faults::node::Node;
use crate::faults::probes::Probe;
use crate::faults::run::Run;
use crate::support::{PATIENCE, eventually};
use crate::transactions::await_checkpoint;

#[track_caller]
fn assert_finds(run: Run, expected: &[Kind]) {
    let report = run.finish();
    assert!(expected.iter().all(|kind| report.kinds().contains(kind)), "found only {:?}", report.kinds());
}

#[test]
#[ignore = "needs the clients, PostgreSQL, MinIO and libfaketime; run tests/run --long"]
fn checkpoints_that_forget_aborts_are_caught() {
    let mut run = Run::start();
    run.world.ignore("INSERT ON virga.aborted", "true");
    // Relays abort before every third commit or so.
    let begun = || run.history.since(0).matches(" begin\n").count();
    let before = begun();
    eventually("relays abort", || begun() > before + 30);
    run.demand_progress();
    await_checkpoint(&run.world.cluster());
    assert_finds(run, &[AbortedRead]);
}

#[test]
#[ignore = "needs the clients, PostgreSQL, MinIO and libfaketime; run tests/run --long"]
fn checkpoints_that_forget_group_offsets_are_caught() {
    const GROUP_OFFSET_ROW: u8 = 8;
    let mut run = Run::start();
    run.world.ignore("INSERT ON virga.state", &format!("get_byte(NEW.key, 0) = {GROUP_OFFSET_ROW}"));
    run.demand_progress();
    run.stop_clients();
    await_checkpoint(&run.world.cluster());
    assert_finds(run, &[OffsetMovedBack, HalfApplied]);
}

/// Only an agent that saw the lost commits can tell that they are gone.
#[test]
#[ignore = "needs the clients, PostgreSQL, MinIO and libfaketime; run tests/run --long"]
fn commits_that_vanish_with_all_their_witnesses_are_caught() {
    let mut run = Run::without_deletion();
    run.world.databases.leave_standby_behind();
    run.demand_progress();
    run.stop_clients();
    run.world.nodes.iter_mut().for_each(Node::kill);
    run.world.databases.fail_over_to_the_past();
    run.world.nodes.iter_mut().for_each(Node::start);
    for number in 0..10 {
        let writer = Probe::connect(run.world.addresses()[0], format!("latecomer.{number}"), PATIENCE, &run.history);
        writer.and_then(|mut writer| writer.write()).ok();
    }
    assert_finds(run, &[Lost, TwoValues, OffsetMovedBack]);
}

/// Two agents cannot upload, and one of them has a bug that hides it.
#[test]
#[ignore = "needs the clients, PostgreSQL, MinIO and libfaketime; run tests/run --long"]
fn an_agent_that_is_stuck_and_silent_is_caught() {
    let mut run = Run::start();
    run.world.nodes[0].pretend("Silence");
    run.world.nodes[..2].iter().for_each(|node| node.bucket.deny(Some("PUT")));
    eventually("the silence is too long", || {
        std::thread::sleep(std::time::Duration::from_secs(2));
        !silences(&parse(&run.history.since(0))).is_empty()
    });
    run.world.nodes[..2].iter().for_each(|node| node.bucket.deny(None));
    let report = run.finish();
    assert_eq!(report.kinds(), [Silent].into());
    assert!(report.anomalies.iter().all(|it| it.detail.contains("watcher-0 could not write")), "{report}");
}
