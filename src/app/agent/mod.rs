//! An agent's life: it starts on its two stores, serves, and stops. `assembly` puts its parts together.

mod address;
mod assembly;
mod authorization;
mod broker_configs;
mod bucket;
mod database;
mod founding;
mod groups;
mod health;
mod issuers;
mod listeners;
mod old_snapshots;
mod own_address;
mod peers;
mod ports;
mod security;
mod settings;
mod sources;
mod stores;
mod tls;
mod topics;
mod transactions;
mod upkeep;
mod values;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::pure::limits::SHUTDOWN_GRACE;
use crate::server::kafka::{self, Broker, Listener};
use crate::services::backup::Backup;
use peers::PeerPort;
use ports::Ports;

pub use address::Address;
pub use bucket::{CredentialSettings, EncryptionSettings};
pub use database::DatabaseLoginSettings;
pub use health::clock::settle as settle_clock;
pub use settings::{AgentSettings, DevSettings, Settings};
pub use stores::Stores;
pub use values::size;

/// Kafka's `group.initial.rebalance.delay.ms`. Like Kafka's own sample settings, `dev` does without.
const INITIAL_REBALANCE_DELAY: Duration = Duration::from_secs(3);

/// A started agent. Its ports are open, and connections wait until it runs.
pub struct Agent {
    /// Where clients are told to connect.
    pub advertised: Address,
    pub kafka: SocketAddr,
    pub http: SocketAddr,
    broker: Arc<Broker>,
    backup: Option<Arc<Backup>>,
    listeners: Vec<(TcpListener, Listener)>,
    drain_time: Duration,
    /// None of these ends while the agent is well.
    tasks: JoinSet<anyhow::Error>,
}

impl Agent {
    pub async fn on_postgres_and_s3(settings: &AgentSettings) -> anyhow::Result<Agent> {
        let groups = settings.common.groups.checked(INITIAL_REBALANCE_DELAY)?;
        let (mut ports, metrics) = (Ports::open(&settings.common).await?, Arc::default());
        ports.peer = Some(PeerPort::open(settings, &ports.kafka[0].advertised).await?);
        let stores = Stores::postgres_and_s3(settings, &metrics).await?;
        Ok(Agent {
            drain_time: settings.drain_time,
            ..Agent::start(&settings.common, groups, ports, stores, metrics).await?
        })
    }

    pub async fn in_folder(settings: &Settings, folder: &Path) -> anyhow::Result<Agent> {
        let groups = settings.groups.checked(Duration::ZERO)?;
        let (ports, metrics) = (Ports::open(settings).await?, Arc::default());
        let stores = Stores::in_folder(folder, &metrics).await?;
        Agent::start(settings, groups, ports, stores, metrics).await
    }

    /// Serves until `stop`, then leaves the cluster, lets its clients move, and finishes the requests that it has read.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let broker = self.broker;
        let serving = tokio::spawn(kafka::serve(self.listeners, broker.clone()));
        tokio::select! {
            () = stop => {}
            Some(ended) = self.tasks.join_next() => return Err(ended.context("a part of the agent panicked")?),
        }
        tracing::info!("stopping");
        let leaving = async {
            broker.coordinator.hand_over().await;
            broker.cluster.leave().await;
            broker.usage.hand_over().await;
        };
        let draining = async {
            // The last agent has nowhere to send its clients.
            if broker.cluster.roster().agents.len() > 1 {
                sleep(self.drain_time).await;
            }
            broker.stopping.cancel();
            timeout(SHUTDOWN_GRACE, serving).await
        };
        let ((), finished) = tokio::join!(leaving, draining);
        if finished.is_err() {
            tracing::warn!("some requests did not finish in time; their clients will retry");
        }
        if let Some(backup) = self.backup {
            backup.flush().await;
        }
        broker.usage.hand_over().await;
        tracing::info!("stopped");
        Ok(())
    }
}
