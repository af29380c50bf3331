//! Every client reaches the end of a compacted topic that ends in expired tombstones, and so shows no lag.

use std::net::SocketAddr;

use super::group::{Group, PARTITIONS};
use super::history::History;
use super::resuming::every_client;
use super::side_by_side;
use crate::storage::compaction::{pairs, set_config};
use crate::storage::hasty;
use crate::support::{Cluster, Kafka, eventually};

/// Each partition gets a value and two tombstones. `left` is how many of the three the broker keeps.
fn clients_reach_the_end(broker: SocketAddr, left: usize) {
    side_by_side(every_client(), |program| {
        let history = History::new();
        let group = Group::new(broker, &history);
        let (mut client, topic) = (group.client(), &group.name);
        set_config(&mut client, topic, "delete.retention.ms", "1");
        set_config(&mut client, topic, "min.cleanable.dirty.ratio", "0");
        set_config(&mut client, topic, "cleanup.policy", "compact");
        for partition in 0..PARTITIONS {
            // Half of the partitions have their tombstones in the batch of the value, and half in one of their own.
            for batch in [("kept", Some("1")), ("a", None), ("b", None)].chunks(if partition % 2 == 0 { 3 } else { 1 })
            {
                client.produce(topic, partition, pairs(batch)).unwrap();
            }
        }
        eventually("the tombstones have expired", || {
            (0..PARTITIONS).all(|partition| client.fetch_all(topic, partition).len() == left)
        });
        program.consume(&group, &history, "reader", left * PARTITIONS as usize);
        assert_eq!(group.committed(), [3; PARTITIONS as usize]);
    });
}

#[test]
#[ignore = "needs the clients, PostgreSQL and MinIO; run tests/run"]
fn every_client_reaches_the_end_of_a_compacted_topic() {
    let cluster = Cluster::new();
    let agent = hasty(cluster.launch()).flag("--upkeep-interval", "1s").start();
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
