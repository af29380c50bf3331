//! The real binary of the release at format 1, beside this one. `tests/run --long` builds it from git.

mod rolling;
mod stored;

use super::*;

#[test]
#[ignore = "needs the released binary, the clients, PostgreSQL and MinIO; run tests/run --long"]
fn an_old_agent_that_the_raise_overlooked_stops_cleanly() {
    let cluster = Cluster::new();
    let old = released(cluster.launch()).flag("--upkeep-interval", "1h").flag("--backup", false).start();
    old.client().create_topic("orders", 1);
    old.client().produce("orders", 0, Batch::of(["before"])).unwrap();
    assert!(released(format(&cluster)).arg("--raise").run().success().ends_with("There is nothing to raise.\n"));
    old.freeze();
    assert_fails(raise(&cluster), "does not know version 2");
    eventually("it counts as long gone", || {
        cluster.sql("DELETE FROM virga.agents");
        raise(&cluster).stderr.contains("no agent is running")
    });

    let new = cluster.start();
    raise(&cluster).success();
    new.client().produce("orders", 0, Batch::of(["after"])).unwrap();
    old.thaw();
    assert_stops_cleanly(old.wait(), 2);
    assert_stops_cleanly(released(format(&cluster)).run(), 2);
    assert_stops_cleanly(released(cluster.point(Launch::new(&["verify"]))).run(), 2);
    assert_eq!(new.client().fetch_values("orders", 0), ["before", "after"]);
}
