//! Accepts connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use rustix::process::{Resource, getrlimit};
use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;

use super::{Broker, connection};
use crate::pure::limits::{MAX_CONNECTIONS, SPARE_FILES};
use crate::services::cluster::Endpoint;
use crate::services::login::Gate;

/// Accepting fails while the process has no file to spare, and would spin.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// One of the agent's ports for clients.
#[derive(Clone)]
pub struct Listener {
    pub name: String,
    pub endpoint: Endpoint,
    pub bound: SocketAddr,
    pub gate: Gate,
}

/// Serves until the broker is stopping and every request already read has been answered.
pub async fn serve(listeners: Vec<(TcpListener, Listener)>, broker: Arc<Broker>) {
    let connections = TaskTracker::new();
    join_all(listeners.into_iter().map(|(socket, listener)| accept(socket, Arc::new(listener), &broker, &connections)))
        .await;
    connections.close();
    connections.wait().await;
}

async fn accept(port: TcpListener, listener: Arc<Listener>, broker: &Arc<Broker>, connections: &TaskTracker) {
    let most = most_connections();
    while let Some(accepted) = broker.stopping.run_until_cancelled(port.accept()).await {
        match accepted {
            Ok(_) if connections.len() >= most => broker.metrics.connections_dropped.inc("too_many"),
            Ok((socket, client)) => {
                _ = connections.spawn(connection::serve(broker.clone(), listener.clone(), socket, client))
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

fn most_connections() -> usize {
    let files = getrlimit(Resource::Nofile).current.and_then(|files| files.try_into().ok()).unwrap_or(usize::MAX);
    MAX_CONNECTIONS.min(files - SPARE_FILES.min(files / 2))
}
