//! What the bucket and the database are asked to do, counted at their end.

use std::collections::BTreeSet;
use std::time::Instant;

use bytes::Bytes;

use super::{TOPIC, through, with_topic, without_upkeep};
use crate::support::{Batch, Cluster, PATIENCE, S3Proxy, eventually, produce_request};

/// The objects and journal rows that `work` causes. A slow machine makes the agent send some twice: they count once.
fn cost(cluster: &Cluster, s3: &S3Proxy, work: impl FnOnce()) -> (usize, usize) {
    let (requests, head) = (s3.requests().len(), cluster.number("SELECT number FROM virga.head"));
    work();
    let puts = BTreeSet::from_iter(s3.requests().into_iter().skip(requests).filter(|line| line.starts_with("PUT ")));
    let rows = cluster.number(&format!("SELECT count(DISTINCT body) FROM virga.journal WHERE number > {head}"));
    (puts.len(), rows as usize)
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_thousand_partitions_cost_what_one_does() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let started = Instant::now();
    let agent = through(&s3, without_upkeep(&cluster)).start();
    let mut client = with_topic(&agent, 1000);
    let small = Bytes::from(Batch::of([[7; 100]]));
    let framing = Bytes::from(Batch::of([vec![7; 100_000]])).len() - 100_000;
    let large = Bytes::from(Batch::of([vec![7; 1000 * small.len() - framing]]));
    assert_eq!(large.len(), 1000 * small.len());

    let wide = produce_request(TOPIC, (0..1000).map(|partition| (partition, small.clone())));
    for request in [wide, produce_request(TOPIC, [(0, large)])] {
        let write_thrice = || {
            for _ in 0..3 {
                let written = client.call(12, &request).responses.remove(0).partition_responses;
                assert!(written.iter().all(|partition| partition.error_code == 0));
            }
        };
        assert_eq!(cost(&cluster, &s3, write_thrice), (3, 3));
    }

    // librdkafka sends a request for each partition. However long they take, the budget is four objects for each
    // second of the agent's life, and the six above have had theirs.
    let (puts, rows) = cost(&cluster, &s3, || {
        let pending = Vec::from_iter((0..1000).map(|partition| client.start_produce(TOPIC, partition, small.clone())));
        pending.into_iter().for_each(|write| _ = client.finish_produce(write).unwrap());
    });
    assert!(rows <= puts && 6 + puts as u128 <= 1 + started.elapsed().as_millis() / 250, "{puts} PUTs, {rows} rows");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_tail_costs_no_get_and_idling_no_put() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let agent = through(&s3, cluster.launch().flag("--backup", false)).start();
    let (mut producer, mut consumer) = (with_topic(&agent, 1), agent.client());
    let gets_at_start = s3.gets();
    for offset in 0..3 {
        let poll = consumer.send(12, &super::reading::long_poll(offset));
        assert_eq!(producer.produce(TOPIC, 0, Batch::of([offset.to_string()])), Ok(offset));
        assert_eq!(super::reading::values(consumer.receive(poll)), [[offset.to_string()]]);
    }
    assert_eq!(agent.client().fetch_values(TOPIC, 0), ["0", "1", "2"]);
    assert_eq!(s3.gets(), gets_at_start);

    eventually("the writes have left their mark", || cluster.read_object("mark.json").is_some());
    let clock = || cluster.number("SELECT max(seen) FROM virga.agents");
    let idle = cost(&cluster, &s3, || {
        let began = clock();
        eventually("the agent has idled through a checkpoint", || {
            clock() > began + 3000 && cluster.number("SELECT through FROM virga.checkpoint") > 0
        });
    });
    assert_eq!(idle, (0, 0));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_slow_upload_is_sent_again_and_committed_once() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let agent = through(&s3, without_upkeep(&cluster)).start();
    let mut client = with_topic(&agent, 1);
    let before = s3.puts();
    s3.delay_next_put(PATIENCE);
    assert_eq!(cost(&cluster, &s3, || assert_eq!(client.produce(TOPIC, 0, Batch::of(["once"])), Ok(0))), (1, 1));
    assert_eq!(s3.puts() - before, 2);
    assert_eq!(client.fetch_values(TOPIC, 0), ["once"]);
}
