//! `/status` and `/limits`.

use serde::{Deserialize, Serialize};

use crate::pure::ids::{Incarnation, NodeId};
use crate::runtime::duties::Stall;

#[derive(Serialize, Deserialize)]
pub struct Status {
    pub cluster_id: String,
    pub version: String,
    pub metadata_store_up: bool,
    pub authorization: bool,
    pub user: String,
    pub topics: usize,
    pub partitions: usize,
    pub bytes: u64,
    pub groups: usize,
    pub zones: Vec<Zone>,
    /// An earlier release leaves it out.
    #[serde(default)]
    pub missing: Vec<MissingAgent>,
}

/// An agent whose heartbeats have stopped, although it never left.
#[derive(Serialize, Deserialize)]
pub struct MissingAgent {
    pub id: Incarnation,
    pub zone: Option<String>,
    pub address: String,
}

#[derive(Serialize, Deserialize)]
pub struct Zone {
    pub zone: Option<String>,
    pub agents: Vec<Agent>,
}

#[derive(Serialize, Deserialize)]
pub struct Agent {
    pub id: Incarnation,
    /// Whether it takes clients.
    pub fit: bool,
    /// Whether it is the agent that was asked.
    pub answering: bool,
    pub listeners: Vec<Listener>,
    /// An earlier release leaves it out.
    #[serde(default)]
    pub stalls: Vec<Stall>,
}

#[derive(Serialize, Deserialize)]
pub struct Listener {
    pub name: String,
    pub node: NodeId,
    pub host: String,
    pub port: u16,
}

/// A list of [`LimitUsage`].
#[derive(Serialize, Deserialize)]
pub struct Limits<List> {
    pub limits: List,
}

#[derive(Serialize, Deserialize)]
pub struct LimitUsage {
    pub name: String,
    pub used: usize,
    pub limit: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewLimit {
    pub limit: usize,
}
