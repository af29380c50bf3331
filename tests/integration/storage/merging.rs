//! Merging changes where records are, and nothing that a client sees.

use super::*;
use crate::support::{Batch, Codec, Dev, MAX_TIMESTAMP, produce_request};

const FOREVER: &[(&str, &str)] = &[("retention.ms", "-1")];

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn merged_records_read_the_same_on_every_agent() {
    let cluster = Cluster::new();
    let writer = idle(cluster.launch()).start();
    let mut client = writer.client();
    client.create_topic_with("t", 3, FOREVER);
    for (round, codec) in (0..).zip([Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd]) {
        let batch = |index| Batch::new((0..4).map(|n| Record::new(format!("{index} {round} {n}")).at(round * 10 + n)));
        client.call(12, &produce_request("t", (0..3).map(|index| (index, batch(index).codec(codec)))));
    }
    let before: Vec<_> = (0..3).map(|index| client.fetch("t", index, 0).records).collect();
    writer.terminate();

    let agents = [hasty(cluster.launch()).start(), hasty(cluster.launch()).start()];
    await_merged(&cluster);
    assert_eq!(keys(&cluster, "segments/").len(), 1);
    assert_eq!(cluster.number("SELECT count(*) FROM virga.extents"), 3);
    for agent in &agents {
        let mut client = agent.client();
        assert_eq!(Vec::from_iter((0..3).map(|index| client.fetch("t", index, 0).records)), before);
        assert_eq!([client.offset("t", 1, 15), client.offset("t", 1, MAX_TIMESTAMP)], [8, 19]);
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_period_larger_than_memory_is_downloaded_once_written_once_and_replayed_in_few_requests() {
    let (cluster, value) = (Cluster::new(), vec![7; 100_000]);
    let writer = idle(cluster.launch()).start();
    let mut client = writer.client();
    client.create_topic("t", 12);
    for _ in 0..12 {
        write(&mut client, produce_request("t", (0..12).map(|index| (index, Batch::of([&value; 2])))));
    }
    let produced = writer.metric("virga_produced_bytes_total", &[]);
    writer.terminate();

    let s3 = cluster.s3_proxy();
    let launch = hasty(cluster.launch()).env("AWS_ENDPOINT_URL", s3.url()).flag("--upkeep-memory", "48MiB");
    let agent = launch.start();
    await_merged(&cluster);
    assert_eq!(cluster.sql("SELECT count(*), count(due) FROM virga.extents"), "12|0");
    assert_eq!(keys(&cluster, "segments/").len(), 1);
    for bytes in ["virga_upkeep_read_bytes_total", "virga_upkeep_written_bytes_total"] {
        assert_eq!(agent.metric(bytes, &[]), produced);
    }
    assert!(s3.requests().iter().any(|it| it.starts_with("PUT") && it.contains("partNumber")));
    let gets = || agent.metric("virga_bucket_requests_total", &[("operation", "get")]);
    assert_eq!(gets(), 4.0 * 12.0, "each window of 8 MiB takes one request for each object");

    assert_eq!(offsets(&agent.client().fetch_all("t", 2)), Vec::from_iter(0..24));
    assert!(gets() <= 4.0 * 12.0 + 3.0, "{} requests in all", gets());
}

#[test]
fn a_trickle_climbs_the_levels_in_a_folder() {
    let dev = Dev::new();
    let agent = hasty(dev.launch()).flag("--merge-after", "10ms").start();
    let mut client = agent.client();
    client.create_topic("t", 1);
    let written = ["a", "b", "c", "d"];
    let merged = || agent.metric("virga_upkeep_written_bytes_total", &[("job", "merge")]);
    let produced = || agent.metric("virga_produced_bytes_total", &[]);
    for value in written {
        client.produce("t", 0, Batch::of([value])).unwrap();
        eventually("it is in a segment", || merged() >= produced());
    }
    eventually("segments have been merged in their turn", || merged() > produced());
    eventually("objects are deleted", || agent.metric("virga_deleted_objects_total", &[]) >= written.len() as f64);
    assert_eq!(client.fetch_values("t", 0), written);
    purge_topic(&mut client, "t");
    let files = |folder| std::fs::read_dir(dev.path().join("bucket").join(folder)).unwrap();
    let is_empty = |folder| files(folder).all(|it| it.unwrap().path().read_dir().unwrap().next().is_none());
    eventually("the folder is empty", || is_empty("segments"));
}
