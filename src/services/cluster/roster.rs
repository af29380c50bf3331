//! Who is alive, and which of them a client is sent to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::pure::format::Version;
use crate::pure::ids::{Incarnation, NodeId};

/// What an agent tells the others about itself. It is stored as JSON, so releases may add optional fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    /// By the name of the listener.
    pub endpoints: BTreeMap<String, Endpoint>,
    pub zone: Option<String>,
    /// The `HOST:PORT` of its peer port, if it has one.
    pub peer: Option<String>,
    /// Whether it wants clients. It does not while it drains, or cannot reach the bucket or the database.
    pub is_fit: bool,
    /// The newest that it knows.
    #[serde(default)]
    pub format: Version,
}

/// An advertised address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    /// Agents behind one address share it.
    pub node: NodeId,
    pub host: String,
    pub port: u16,
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&crate::runtime::text::address(&self.host, self.port))
    }
}

/// The agents that were alive at the last heartbeat. It always holds this one.
#[derive(Debug, PartialEq, Eq)]
pub struct Roster {
    pub agents: BTreeMap<Incarnation, Card>,
}

impl Roster {
    pub fn zones(&self) -> impl Iterator<Item = &str> {
        self.agents.values().filter_map(|card| card.zone.as_deref())
    }

    /// The fit agents of a zone. Agents without a zone count as one.
    pub fn fit_in<'a>(&'a self, zone: Option<&'a str>) -> impl Iterator<Item = (Incarnation, &'a Card)> {
        let agents = self.agents.iter().map(|(agent, card)| (*agent, card));
        agents.filter(move |(_, card)| card.is_fit && card.zone.as_deref() == zone)
    }

    /// The agents for a client of `listener` in `zone`, by node id: the fit ones of its zone, else the fit ones of
    /// other zones. If none is fit, nothing is gained by moving, so it is the same again without regard to fitness.
    pub fn brokers(&self, listener: &str, zone: Option<&str>) -> BTreeMap<NodeId, (&Endpoint, &Card)> {
        let rank = |card: &Card| (card.is_fit, card.zone.as_deref() == zone);
        let listening = self.agents.values().filter_map(|card| Some((card.endpoints.get(listener)?, card)));
        let best = listening.clone().map(|(_, card)| rank(card)).max();
        listening.filter(|(_, card)| Some(rank(card)) == best).map(|broker| (broker.0.node, broker)).collect()
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    /// Agents as (node, zone, whether fit, listener).
    fn brokers(agents: &[(NodeId, &str, bool, &str)], zone: &str) -> Vec<NodeId> {
        let card = |&(node, zone, is_fit, listener): &(NodeId, &str, bool, &str)| {
            let endpoints = [(listener.into(), Endpoint { node, host: "h".into(), port: 1 })].into();
            (
                Incarnation(Uuid::new_v4()),
                Card { endpoints, zone: Some(zone.into()), peer: None, is_fit, format: Version::FIRST },
            )
        };
        Roster { agents: agents.iter().map(card).collect() }.brokers("in", Some(zone)).into_keys().collect()
    }

    #[test]
    fn clients_stay_in_their_zone_while_it_has_a_fit_agent() {
        let agents = [
            (1, "a", true, "in"),
            (1, "a", true, "in"),
            (2, "a", false, "in"),
            (3, "b", true, "in"),
            (4, "c", false, "in"),
            (5, "d", true, "out"),
        ];
        assert_eq!(brokers(&agents, "a"), [1]);
        assert_eq!(brokers(&agents, "b"), [3]);
        for zone in ["c", "d", "unknown"] {
            assert_eq!(brokers(&agents, zone), [1, 3]);
        }
        assert_eq!(brokers(&[(1, "a", false, "in"), (2, "b", false, "in")], "a"), [1]);
    }
}
