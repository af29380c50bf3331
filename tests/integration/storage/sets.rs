//! Upkeep takes many partitions at once, and loses no work to a lock.

use super::compaction::{pairs, set_config};
use super::*;
use crate::support::EARLIEST;

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn thousands_of_partitions_expire_and_are_deleted_in_a_few_swaps_and_in_lanes() {
    const EACH: i32 = 2600;
    let cluster = Cluster::new();
    let agent = hasty(cluster.launch()).flag("--merge-after", "1h").flag("--purge-after", "1h").start();
    let mut client = agent.client();
    let batch = Batch::of(["x"]).encode();
    for topic in ["expired", "deleted"] {
        client.create_topic(topic, EACH);
        write(&mut client, produce_request(topic, (0..EACH).map(|index| (index, batch.clone()))));
    }
    let rows = |table| cluster.number(&format!("SELECT count(*) FROM virga.{table}"));
    eventually("all is in the index", || rows("extents") == 2 * i64::from(EACH));
    // There is a second lane only while both topics exist.
    eventually("both jobs use a second lane", || rows("turns WHERE job IN ('retention 1', 'expiry 1')") == 2);

    set_config(&mut client, "expired", "retention.ms", "1");
    purge_topic(&mut client, "deleted");
    eventually("the index is empty", || [rows("extents"), rows("partitions")] == [0, EACH.into()]);
    await_merged(&cluster);
    assert_eq!([0, EACH - 1].map(|index| client.offset("expired", index, EARLIEST)), [1, 1]);
    let swaps = agent.metric("virga_upkeep_swaps_total", &[("job", "expiry")]);
    assert!(swaps <= 30.0, "{swaps} swaps");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn small_compacted_partitions_share_their_requests_and_their_segment() {
    const PARTITIONS: i32 = 200;
    const ROUNDS: usize = 20;
    let cluster = Cluster::new();
    let writer = idle(cluster.launch()).start();
    let mut client = writer.client();
    client.create_topic_with("t", PARTITIONS, &[("cleanup.policy", "compact")]);
    for round in 0..ROUNDS {
        let batch = |index| pairs(&[(&(round % 2).to_string(), Some(&format!("{index} {round}")))]);
        write(&mut client, produce_request("t", (0..PARTITIONS).map(|index| (index, batch(index)))));
    }
    writer.terminate();

    let agent = hasty(cluster.launch()).flag("--merge-after", "1h").start();
    eventually("each has had a pass", || agent.metric("virga_compaction_passes_total", &[]) == f64::from(PARTITIONS));
    assert_eq!(agent.metric("virga_bucket_requests_total", &[("operation", "get")]), ROUNDS as f64);
    await_merged(&cluster);
    assert_eq!(keys(&cluster, "segments/").len(), 1);
    for index in [0, 77, PARTITIONS - 1] {
        assert_eq!(agent.client().fetch_values("t", index), [18, 19].map(|round| format!("{index} {round}")));
    }
    verify(&cluster).success();
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_swap_waits_out_a_lock_and_keeps_its_segment() {
    let cluster = Cluster::new();
    let writer = hasty(cluster.launch()).flag("--merge-after", "1h").start();
    writer.client().create_topic("t", 1);
    writer.client().produce("t", 0, Batch::of(["x"])).unwrap();
    let checkpointed = "SELECT count(*) FROM virga.head, virga.checkpoint WHERE number = through";
    eventually("all is in the checkpoint", || cluster.number(checkpointed) == 1);
    writer.terminate();
    cluster.sql("UPDATE virga.extents SET due = 0");

    let _held = cluster.database.hold("BEGIN; SELECT FROM virga.checkpoint FOR UPDATE");
    let agent = hasty(cluster.launch()).start();
    eventually("a segment is written", || !keys(&cluster, "segments/").is_empty());
    let (segments, waits) = (keys(&cluster, "segments/"), || agent.log().matches("waiting for a lock").count());
    let before = waits();
    eventually("the lock has timed out twice", || waits() >= before + 2);
    cluster.database.release();
    await_merged(&cluster);
    assert_eq!(keys(&cluster, "segments/"), segments);
    assert_eq!(agent.metric("virga_upkeep_errors_total", &[]), 0.0, "{}", agent.log());
}
