//! Every client reaches the end of a compacted topic that ends in expired tombstones, and so shows no lag.

use std::net::SocketAddr;

use super::group::Group;
use super::history::History;
use super::resuming::every_client;
use super::side_by_side;
use crate::groups::{at, committed};
use crate::storage::compaction::pairs;
use crate::support::{Client, Cluster, Kafka, eventually};

const TOPIC: &str = "compacted";

/// Both partitions get a value and two tombstones. `left` is how many of the three the broker keeps.
fn clients_reach_the_end(broker: SocketAddr, left: usize) {
    let mut client = Client::connect(broker);
    let configs = [("cleanup.policy", "compact"), ("delete.retention.ms", "1"), ("min.cleanable.dirty.ratio", "0")];
    client.create_topic_with(TOPIC, 2, &configs);
    client.await_leaders(TOPIC, 2);
    for (partition, batch_size) in [(0, 3), (1, 1)] {
        for batch in [("kept", Some("1")), ("a", None), ("b", None)].chunks(batch_size) {
            client.produce(TOPIC, partition, pairs(batch)).unwrap();
        }
    }
    eventually("the tombstones have expired", || (0..2).all(|index| client.fetch_all(TOPIC, index).len() == left));
    side_by_side(every_client(), |program| {
        let history = History::new();
        let group = Group::new(broker, &history);
        program.consume(&group, TOPIC, &history, "reader", 2 * left);
        assert_eq!(committed(&mut group.client(), &group.name), Ok(vec![at(TOPIC, 3); 2]));
    });
}

#[test]
#[ignore = "needs the clients, PostgreSQL and MinIO; run tests/run"]
fn every_client_reaches_the_end_of_a_compacted_topic() {
    let cluster = Cluster::new();
    let agent = cluster.launch().flag("--upkeep-interval", "1s").start();
    clients_reach_the_end(agent.kafka, 2);
}

mod long {
    use super::*;

    /// Its cleaner spares the active segment, and so both tombstones.
    #[test]
    #[ignore = "needs the clients and Apache Kafka; run tests/run --long"]
    fn so_they_do_on_apache_kafka() {
        let kafka = Kafka::start(&["log.cleaner.backoff.ms=100"]);
        clients_reach_the_end(kafka.address, 3);
    }
}
