//! Who is alive, and which of them a client is sent to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::pure::format::Version;
use crate::pure::ids::{Incarnation, NodeId};
use crate::runtime::duties::Stall;

/// The name of the listener that `--listen` opens.
pub const MAIN_LISTENER: &str = "default";

/// What an agent tells the others about itself. It is stored as JSON, so releases may add optional fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registration {
    /// By the name of the listener.
    pub endpoints: BTreeMap<String, Endpoint>,
    pub zone: Option<String>,
    /// The `HOST:PORT` of its peer port, if it has one.
    pub peer: Option<String>,
    /// Whether clients should be sent to it. They should not while it drains, or is unable to serve them.
    #[serde(rename = "is_fit")]
    pub is_healthy: bool,
    /// The newest format version that its release can read.
    #[serde(default)]
    pub format: Version,
    /// The names of its `--source` settings. The agents that have a source share the work of importing it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
}

impl Registration {
    /// The address by which people know it: that of its main listener.
    pub fn address(&self) -> String {
        self.endpoints.get(MAIN_LISTENER).map(Endpoint::to_string).unwrap_or_default()
    }
}

/// The JSON that a heartbeat stores. Stalls are kept out of the roster, because a change of the roster moves clients.
#[derive(Serialize, Deserialize)]
pub struct Heartbeat {
    #[serde(flatten)]
    pub registration: Registration,
    /// `None` from a release that does not report them.
    pub stalls: Option<Vec<Stall>>,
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
    pub agents: BTreeMap<Incarnation, Registration>,
}

impl Roster {
    pub fn zones(&self) -> impl Iterator<Item = &str> {
        self.agents.values().filter_map(|registration| registration.zone.as_deref())
    }

    /// The healthy agents of a zone. All agents that have no zone count as one zone.
    pub fn healthy_in<'a>(&'a self, zone: Option<&'a str>) -> impl Iterator<Item = (Incarnation, &'a Registration)> {
        let agents = self.agents.iter().map(|(agent, registration)| (*agent, registration));
        agents.filter(move |(_, registration)| registration.is_healthy && registration.zone.as_deref() == zone)
    }

    /// The agents to which a client of `listener` in `zone` is sent, by node id. These are the healthy agents of its
    /// zone or, if there are none, those of other zones. If no agent is healthy, moving gains nothing, so the client
    /// stays in its zone.
    pub fn brokers(&self, listener: &str, zone: Option<&str>) -> BTreeMap<NodeId, (&Endpoint, &Registration)> {
        let rank = |registration: &Registration| (registration.is_healthy, registration.zone.as_deref() == zone);
        let listening =
            self.agents.values().filter_map(|registration| Some((registration.endpoints.get(listener)?, registration)));
        let best = listening.clone().map(|(_, registration)| rank(registration)).max();
        listening
            .filter(|(_, registration)| Some(rank(registration)) == best)
            .map(|broker| (broker.0.node, broker))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    /// Agents as (node, zone, whether healthy, listener).
    fn brokers(agents: &[(NodeId, &str, bool, &str)], zone: &str) -> Vec<NodeId> {
        let registration = |&(node, zone, is_healthy, listener): &(NodeId, &str, bool, &str)| {
            let endpoints = [(listener.into(), Endpoint { node, host: "h".into(), port: 1 })].into();
            (
                Incarnation(Uuid::new_v4()),
                Registration {
                    endpoints,
                    zone: Some(zone.into()),
                    peer: None,
                    is_healthy,
                    format: Version::V1,
                    sources: Vec::new(),
                },
            )
        };
        Roster { agents: agents.iter().map(registration).collect() }.brokers("in", Some(zone)).into_keys().collect()
    }

    #[test]
    fn releases_with_and_without_stalls_read_each_others_heartbeats() {
        let old =
            r#"{"endpoints":{"main":{"node":1,"host":"h","port":2}},"zone":null,"peer":null,"is_fit":true,"format":1}"#;
        let Heartbeat { registration, stalls } = serde_json::from_str(old).unwrap();
        assert_eq!(stalls, None);
        let stalls = Some(vec![Stall { duty: "upload".into(), seconds: 3, cause: "denied".into() }]);
        let new = serde_json::to_string(&Heartbeat { registration: registration.clone(), stalls }).unwrap();
        assert_eq!(serde_json::from_str::<Registration>(&new).unwrap(), registration);
    }

    #[test]
    fn clients_stay_in_their_zone_while_it_has_a_healthy_agent() {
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
