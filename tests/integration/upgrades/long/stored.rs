//! What the release stored opens here, and until the raise, what this one stores opens there.

use super::*;
use crate::backup::fixtures::check;
use crate::backup::successor;
use crate::clients::driver::Driver;
use crate::clients::group::Group;
use crate::clients::history::History;
use crate::clients::members::Members;
use crate::groups::member::Member;
use crate::storage::compaction::{pairs, set_config};
use crate::storage::verify;

/// Fills a cluster with what `check` expects.
fn fill(launch: Launch) {
    let launch = launch.flag("--upkeep-interval", "100ms").flag("--delete-after", "100ms");
    let agent = launch.clone().flag("--merge-after", "100ms").env("VIRGA_BACKUP", false).start();
    agent.client().create_topic_with("orders", 1, &[("retention.ms", "-1")]);
    agent.client().produce("orders", 0, Batch::of(["merged"])).unwrap();
    eventually("it is merged", || agent.metric("virga_deleted_objects_total", &[]) > 0.0);
    agent.terminate();

    let agent = launch.flag("--merge-after", "1h").start();
    Member::of_each_protocol(&mut agent.client());
    agent.client().produce("orders", 0, Batch::of(["unmerged"])).unwrap();
    agent.terminate();
}

fn resting(launch: Launch) -> Agent {
    launch.flag("--upkeep-interval", "1h").start()
}

#[test]
#[ignore = "needs the released binary, the clients, PostgreSQL and MinIO; run tests/run --long"]
fn its_dev_folder_opens() {
    let dev = Dev::new();
    fill(released(dev.launch()));
    check(&resting(dev.launch()));
    assert_stops_cleanly(released(dev.launch()).run(), 2);
}

#[test]
#[ignore = "needs the released binary, the clients, PostgreSQL and MinIO; run tests/run --long"]
fn its_database_opens() {
    let cluster = Cluster::new();
    fill(released(cluster.launch()));
    // These two migrate nothing, so they meet the release's own tables.
    assert_format(format(&cluster), 1);
    verify(&cluster).success();
    check(&resting(cluster.launch()));
    assert_format(format(&cluster), 1);
    verify(&cluster).success();
}

#[test]
#[ignore = "needs the released binary, the clients, PostgreSQL and MinIO; run tests/run --long"]
fn its_backup_is_restored_and_stays_at_its_format() {
    let lost = Cluster::new();
    fill(released(lost.launch()));
    let cluster = successor(&lost);
    cluster.restore().run().success();
    assert_format(format(&cluster), 1);
    let agent = resting(cluster.launch());
    check(&agent);
    agent.terminate();
    assert_eq!(resting(released(cluster.launch())).client().fetch_data("orders", 0).len(), 2);
}

#[test]
#[ignore = "needs the released binary, the clients, PostgreSQL and MinIO; run tests/run --long"]
fn it_restores_a_backup_that_this_one_made_before_the_raise() {
    let lost = Cluster::new();
    fill(at_format_1(lost.launch()));
    let cluster = successor(&lost);
    released(cluster.restore()).run().success();
    check(&resting(released(cluster.launch())));
}

#[test]
#[ignore = "needs the released binary, the clients, PostgreSQL and MinIO; run tests/run --long"]
fn a_log_whose_last_records_it_removed_is_read_to_the_end() {
    let (cluster, history) = (Cluster::new(), History::new());
    let launch = cluster.launch().flag("--upkeep-interval", "500ms").flag("--listen", free_address());
    let old = released(launch.clone()).start();
    let group = Group::new(old.kafka, &history);
    let (mut client, topic) = (old.client(), &group.name);
    for (name, value) in
        [("delete.retention.ms", "1"), ("min.cleanable.dirty.ratio", "0"), ("cleanup.policy", "compact")]
    {
        set_config(&mut client, topic, name, value);
    }
    for partition in 0..2 {
        for batch in [("kept", Some("1")), ("a", None), ("b", None)].chunks(if partition == 0 { 3 } else { 1 }) {
            client.produce(topic, partition, pairs(batch)).unwrap();
        }
    }
    let all_hold = |agent: &Agent, offsets: &[i64]| {
        let held = |partition| Vec::from_iter(agent.client().fetch_all(topic, partition).iter().map(|it| it.offset));
        (0..2).all(|partition| held(partition) == offsets)
    };
    eventually("the release has removed the tombstones", || all_hold(&old, &[0]));
    old.terminate();

    let new = launch.clone().start();
    eventually("a marker has the last offset", || all_hold(&new, &[0, 2]));
    let members = Members::start(&Driver::confluent_kafka(), &history);
    group.join(&members, "reader", &["auto.commit.interval.ms=100"]);
    eventually("librdkafka shows no lag", || group.committed()[..2] == [3, 3]);
    members.finish();
    new.terminate();

    let old = released(launch).start();
    assert!(all_hold(&old, &[0, 2]));
    old.client().produce(topic, 0, pairs(&[("kept", Some("2"))])).unwrap();
    eventually("the release compacts it further", || {
        Vec::from_iter(old.client().fetch_data(topic, 0).iter().map(|record| record.offset)) == [3]
    });
    released(cluster.point(Launch::new(&["verify"]))).run().success();
}
