//! `/usage`, `/usage/history` and `/connections`.

use serde::{Deserialize, Serialize};

use crate::pure::ids::{Incarnation, Timestamp};
use crate::pure::usage::bill::{Bill, Dollars};
use crate::services::clients::Listed;

/// What only a caller with Describe on the cluster may see is `None` or empty for any other.
#[derive(Serialize, Deserialize)]
pub struct Usage {
    pub measured_seconds: f64,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub total: Option<Rates>,
    pub bill: Option<Bill>,
    pub topics: Vec<UsageRow>,
    pub users: Vec<UsageRow>,
    pub clients: Vec<UsageRow>,
    pub unlisted: Option<Unlisted>,
}

/// Which agents the figures come from.
#[derive(Serialize, Deserialize)]
pub struct Coverage {
    pub missing_agents: usize,
    /// At format 1 no other agent can be asked, so being missing says nothing of its health.
    pub needs_format: bool,
    pub agents: Vec<AskedAgent>,
}

#[derive(Serialize, Deserialize)]
pub struct AskedAgent {
    pub id: Incarnation,
    pub zone: Option<String>,
    pub address: String,
    /// Why the figures lack this agent, if they do.
    pub missing: Option<String>,
    /// Only `/usage` has these two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rates: Option<Rates>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connections: Option<u64>,
}

/// The sum of all that each list leaves out.
#[derive(Serialize, Deserialize)]
pub struct Unlisted {
    pub topics: UsageRow,
    pub users: UsageRow,
    pub clients: UsageRow,
}

#[derive(Serialize, Deserialize)]
pub struct UsageRow {
    /// A topic, a user or a client id.
    pub name: String,
    /// Only a client has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Only a topic has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored_bytes: Option<u64>,
    #[serde(flatten)]
    pub rates: Rates,
    pub dollars: Dollars,
}

#[derive(Serialize, Deserialize)]
pub struct Rates {
    pub produced_bytes_per_second: f64,
    pub produced_records_per_second: f64,
    pub fetched_bytes_per_second: f64,
    pub fetched_records_per_second: f64,
    pub cross_zone_bytes_per_second: f64,
    pub requests_per_second: f64,
    pub errors_per_second: f64,
    pub produce_seconds: Option<Percentiles>,
    pub fetch_seconds: Option<Percentiles>,
}

#[derive(Serialize, Deserialize)]
pub struct Percentiles {
    pub p50: f64,
    pub p99: f64,
}

#[derive(Serialize)]
pub struct UsageHistory {
    pub step_seconds: u64,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub points: Vec<UsagePoint>,
}

#[derive(Serialize)]
pub struct UsagePoint {
    /// The start of its step.
    pub time: Timestamp,
    #[serde(flatten)]
    pub rates: Rates,
    pub puts_per_second: f64,
    pub gets_per_second: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Connections {
    pub total: usize,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub connections: Vec<Listed>,
}
