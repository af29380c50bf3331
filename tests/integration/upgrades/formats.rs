//! Which format a cluster starts at, and raising it.

use std::thread;

use super::*;
use crate::backup::fixtures;

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_new_cluster_starts_at_the_newest_format_even_if_its_first_agents_race() {
    let cluster = Cluster::new();
    thread::scope(|scope| {
        for name in ["a", "b", "c"] {
            let cluster = &cluster;
            scope.spawn(move || {
                let agent = cluster.start();
                // Only format 2 has this, and it must work from the first moment.
                limits::set(&agent, "partitions", "200000").success();
                agent.client().create_topic(name, 1);
                assert_eq!(agent.metric("virga_ledger_disagreements_total", &[]), 0.0);
            });
        }
    });
    assert_format(format(&cluster), 2);
    assert!(raise(&cluster).success().ends_with("There is nothing to raise.\n"));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_upgraded_cluster_keeps_its_format_until_every_agent_knows_the_next() {
    let cluster = Cluster::new();
    let founder = at_format_1(cluster.launch()).start();
    founder.client().create_topic("orders", 1);
    founder.client().produce("orders", 0, Batch::of(["before"])).unwrap();
    founder.kill();
    cluster.sql("DELETE FROM virga.agents");
    assert_fails(raise(&cluster), "no agent is running");

    let launch = cluster.launch().flag("--upkeep-interval", "200ms");
    let agent = launch.clone().start();
    agent.client().produce("orders", 0, Batch::of(["between"])).unwrap();
    let old = "00000000-0000-0000-0000-000000000001";
    cluster.sql(&format!(
        r#"INSERT INTO virga.agents (incarnation, seen, card)
        VALUES ('{old}', 9600000000000, '{{"endpoints": {{}}, "is_fit": false, "format": 1}}')"#
    ));
    let refused = raise(&cluster);
    assert!(refused.stderr.contains(old), "{refused:?}");
    assert_fails(refused, "does not know version 2");
    assert_format(format(&cluster), 1);
    assert!(newest_written(&cluster) < 2);

    cluster.sql(&format!("UPDATE virga.agents SET seen = 0 WHERE incarnation = '{old}'"));
    assert!(raise(&cluster).success().ends_with("now at format version 2.\n"));
    agent.client().produce("orders", 0, Batch::of(["after"])).unwrap();
    assert_eq!(newest_written(&cluster), 2);
    await_checkpoint(&cluster);
    agent.kill();
    assert_eq!(launch.start().client().fetch_values("orders", 0), ["before", "between", "after"]);
    assert_format(format(&cluster), 2);
}

fn format_of(dev: &Dev) -> Launch {
    Launch::new(&["format"]).flag("--data-dir", dev.path().display())
}

#[test]
fn dev_raises_its_own_folder() {
    let dev = Dev::new();
    fixtures::write(dev.path(), fixtures::files(&repository("tests/fixtures/v1/dev")));
    assert_format(format_of(&dev), 1);
    let agent = dev.launch().flag("--upkeep-interval", "1h").start();
    assert!(agent.log().contains("earlier releases can no longer open it"));
    fixtures::check(&agent);
    agent.kill();
    assert_format(format_of(&dev), 2);
}

#[test]
fn a_dev_folder_is_raised_while_it_is_stopped() {
    let dev = Dev::new();
    let raise = format_of(&dev).arg("--raise");
    assert_fails(raise.clone().run(), "holds no cluster");
    let agent = at_format_1(dev.launch()).start();
    agent.client().create_topic("orders", 1);
    agent.client().produce("orders", 0, Batch::of(["kept"])).unwrap();
    assert_fails(raise.clone().run(), "locked");
    agent.kill();
    assert!(raise.run().success().ends_with("now at format version 2.\n"));
    assert_eq!(dev.start().client().fetch_values("orders", 0), ["kept"]);
}
