//! The HTTP port: health checks, metrics, the console, the API and the schema registry.

mod api;
mod changes;
mod console;
mod counted;
mod guard;
mod login;
mod metrics;
mod port;
mod probes;
mod registry;

use std::io;
use std::sync::Arc;

use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use axum::{Extension, Router};
use tokio::net::TcpListener;

use crate::pure::limits::{API_MEMORY, MAX_HTTP_CONNECTIONS};
use crate::runtime::budget::Budget;
use crate::server::kafka::Broker;
use crate::services::login::Gate;

pub use api::types as api_types;
pub use guard::AllowedHost;

pub async fn serve(listener: TcpListener, gate: Gate, hosts: Vec<AllowedHost>, broker: Arc<Broker>) -> io::Result<()> {
    let routes = Router::new()
        .route("/metrics", get(metrics::page).layer(Extension(Budget::new(API_MEMORY))))
        .merge(api::routes())
        .merge(console::routes())
        .merge(registry::routes())
        .layer(from_fn_with_state(Budget::new(MAX_HTTP_CONNECTIONS), changes::run_to_completion))
        .layer(from_fn_with_state((broker.clone(), gate.clone()), login::identify))
        // A layer applies only to the routes above it. So those below need no login, and the probes answer to any Host
        // header.
        .route("/console/log-out", post(login::log_out))
        .layer(from_fn_with_state((broker.cluster.clone(), hosts.into()), guard::check))
        .route("/healthz", get(probes::healthy))
        .route("/readyz", get(probes::ready))
        .with_state(broker);
    port::serve(listener, gate, routes).await
}
