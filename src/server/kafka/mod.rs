//! Serves the Kafka protocol: connections, and one file per request.

mod admin;
mod api_versions;
mod check;
mod connection;
mod counting;
mod disconnect;
mod dispatch;
mod features;
mod fetch;
mod find_coordinator;
#[cfg(test)]
pub mod fuzz;
mod groups;
mod init_producer_id;
mod isolation;
mod list_offsets;
mod listener;
pub mod local;
mod login;
mod metadata;
mod offset_for_leader_epoch;
mod produce;
mod quota;
mod recompress;
mod redirect;
mod refusal;
mod repeats;
mod routes;
mod share;
mod telemetry;
mod topic_creation;
mod topics;
mod transactions;
mod view;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::io::bucket::Bucket;
use crate::pure::config::Configs;
use crate::runtime::budget::Memory;
use crate::runtime::metrics::Metrics;
use crate::services::access::Access;
use crate::services::clients::{Clients, Telemetry};
use crate::services::cluster::Cluster;
use crate::services::cluster::placement::Leaders;
use crate::services::cluster::zones::ZoneRange;
use crate::services::coordinator::Coordinator;
use crate::services::import::Imports;
use crate::services::journal::Journal;
use crate::services::login::Logins;
use crate::services::read::Reader;
use crate::services::registry::Registry;
use crate::services::usage::Usage;
use crate::services::write::Writer;

pub use listener::{Listener, serve};
pub use share::BrokerLog;
pub use topic_creation::{TopicPolicy, ensure_topic};
pub use topics::is_kafka_internal;

/// The services that requests are answered from.
pub struct Broker {
    pub journal: Journal,
    pub access: Arc<Access>,
    pub writer: Writer,
    pub logins: Logins,
    pub reader: Arc<Reader>,
    pub registry: Arc<Registry>,
    pub imports: Arc<Imports>,
    /// Requests read only the metadata of tables from it.
    pub bucket: Arc<Bucket>,
    pub cluster: Arc<Cluster>,
    /// The main listener, by which the requests of the HTTP API count as having come.
    pub listener: Arc<Listener>,
    pub clients: Clients,
    pub usage: Arc<Usage>,
    pub telemetry: Telemetry,
    pub leaders: Leaders,
    pub zone_ranges: Vec<ZoneRange>,
    /// Whether clients are redirected to agents that have joined since they connected.
    pub spreads_clients: bool,
    pub coordinator: Arc<Coordinator>,
    pub share_sessions: share::Sessions,
    pub memory: Memory,
    pub max_transaction_timeout: Duration,
    pub topic_policy: TopicPolicy,
    /// The agent's settings, under the names of Kafka's broker configs.
    pub configs: Configs,
    pub metrics: Arc<Metrics>,
    /// When the metrics began to count.
    pub started: Instant,
    /// Once cancelled, no new request is read, and waiting ones should answer.
    pub stopping: CancellationToken,
}
