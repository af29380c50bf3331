//! Agents in zones: where clients are sent, what a zone downloads, and how clients are moved.

mod cache;
pub mod load;
mod moving;
mod routing;
mod scaling;

use std::collections::BTreeSet;
use std::net::SocketAddr;

use kafka_protocol::messages::{MetadataRequest, MetadataResponse};

use crate::support::*;

fn start_in(cluster: &Cluster, zone: &str) -> Agent {
    cluster.launch().flag("--zone", zone).start()
}

fn metadata(client: &mut Client) -> MetadataResponse {
    client.call(12, &MetadataRequest::default().with_topics(None))
}

/// Waits until the brokers that `client` is shown are exactly those at these addresses.
#[track_caller]
pub fn await_brokers(client: &mut Client, expected: &[SocketAddr]) {
    let expected: BTreeSet<_> = expected.iter().map(SocketAddr::to_string).collect();
    eventually(&format!("{} is shown {expected:?}", client.client_id), || {
        metadata(client)
            .brokers
            .iter()
            .map(|broker| format!("{}:{}", broker.host, broker.port))
            .collect::<BTreeSet<_>>()
            == expected
    });
}

/// The partitions of the only topic that `client` is told to take to `agent`.
fn led_by(client: &mut Client, agent: &Agent) -> Vec<i32> {
    let metadata = metadata(client);
    let node = metadata.brokers.iter().find(|broker| broker.port == i32::from(agent.kafka.port())).unwrap().node_id;
    metadata.topics[0].partitions.iter().filter(|it| it.leader_id == node).map(|it| it.partition_index).collect()
}
