//! The cluster as one client is shown it. Every request that names brokers, the controller or leaders asks here, so
//! that their answers agree.

use std::sync::Arc;

use super::dispatch::Call;
use crate::pure::ids::{NodeId, TopicId};
use crate::pure::ledger::Topic;
use crate::pure::usage::Locality;
use crate::services::clients::Library;
use crate::services::cluster::{Endpoint, Roster, placement, zones};

pub struct ClusterView {
    /// By node id, and never empty.
    pub brokers: Vec<Node>,
    nodes: Vec<NodeId>,
    own: NodeId,
    leaders: placement::Leaders,
}

/// A broker, as clients know it.
#[derive(Clone)]
pub struct Node {
    pub node: NodeId,
    pub host: String,
    pub port: u16,
    pub zone: Option<String>,
}

impl ClusterView {
    pub fn of(call: &Call<'_>) -> ClusterView {
        let brokers = brokers(call, &call.broker.cluster.roster());
        ClusterView {
            nodes: brokers.iter().map(|broker| broker.node).collect(),
            brokers,
            own: call.node(),
            leaders: call.broker.leaders.clone(),
        }
    }

    /// The brokers that this client was shown a moment ago, and that have left.
    pub fn departed(&self, call: &Call<'_>) -> Vec<Node> {
        let is_told = || call.connection.profile.library() == Some(Library::Librdkafka);
        let before = call.broker.cluster.roster_before_departures().filter(|_| is_told());
        before.iter().flat_map(|roster| brokers(call, roster)).filter(|broker| !self.has(broker.node)).collect()
    }

    /// Clients send their administration here, though any agent would do.
    pub fn controller(&self) -> NodeId {
        self.nodes[0]
    }

    pub fn has(&self, node: NodeId) -> bool {
        self.nodes.contains(&node)
    }

    /// Each partition's index and leader. The leader is also its only replica.
    pub fn leaders(&self, topic: &Topic) -> impl Iterator<Item = (i32, NodeId)> + use<> {
        self.leaders_of(topic.id, topic.partition_count)
    }

    /// The same, for a caller that has let go of the ledger.
    pub fn leaders_of(&self, topic: TopicId, partitions: usize) -> impl Iterator<Item = (i32, NodeId)> + use<> {
        let leaders = self.leaders.of(topic, partitions, &self.nodes);
        (0..leaders.len()).map(move |index| (index as i32, leaders[index]))
    }

    /// A topic's leaders by the index of their partition. Requests share those of a large topic.
    pub fn leaders_by_index(&self, topic: &Topic) -> Arc<[NodeId]> {
        self.leaders.of(topic.id, topic.partition_count, &self.nodes)
    }

    /// The broker that a group or a transactional id hashes to.
    pub fn favourite(&self, key: &str) -> &Node {
        let node = placement::favourite(key.as_bytes(), self.nodes.iter().copied());
        self.brokers.iter().find(|broker| Some(broker.node) == node).unwrap_or(&self.brokers[0])
    }

    /// Whether this broker is the one to list `key` for a client that asks them all and joins their answers.
    pub fn lists(&self, key: &str) -> bool {
        self.favourite(key).node == self.own
    }
}

fn brokers(call: &Call<'_>, roster: &Roster) -> Vec<Node> {
    let zone = client_zone(call, roster).or(call.broker.cluster.zone());
    let brokers = roster.brokers(&call.connection.listener.name, zone).into_values().map(|(endpoint, registration)| {
        let Endpoint { node, host, port } = endpoint.clone();
        Node { node, host, port, zone: registration.zone.clone() }
    });
    brokers.collect()
}

/// The zone that the client names, or that its address lies in.
fn client_zone<'a>(call: &'a Call<'_>, roster: &'a Roster) -> Option<&'a str> {
    zones::of_client(&call.client_id, call.connection.client.ip(), &call.broker.zone_ranges, roster.zones())
}

pub fn locality(call: &Call<'_>) -> Locality {
    match client_zone(call, &call.broker.cluster.roster()) {
        None => Locality::Unknown,
        zone if zone == call.broker.cluster.zone() => Locality::Same,
        _ => Locality::Other,
    }
}

/// Counts and logs a client whose zone has no agent. It is served from other zones, and that traffic is billed.
pub fn note_unserved_zone(call: &mut Call<'_>) {
    let roster = call.broker.cluster.roster();
    let Some(zone) = client_zone(call, &roster).filter(|zone| roster.healthy_in(Some(zone)).next().is_none()) else {
        return;
    };
    call.broker.metrics.zone_fallbacks.inc();
    if !call.connection.was_warned_of_zone {
        let zone: String = zone.chars().take(100).collect();
        tracing::warn!(?zone, client = %call.connection.client, "a client's zone has no agent; sending it to other zones");
        call.connection.was_warned_of_zone = true;
    }
}
