//! The HTTP port: health checks, metrics, the console, the API and the schema registry.

mod api;
mod changes;
mod console;
mod counted;
mod guard;
mod login;
mod metrics;
mod port;
mod registry;

use std::io;
use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Extension, Router};
use tokio::net::TcpListener;

use crate::pure::limits::{API_MEMORY, MAX_HTTP_CONNECTIONS};
use crate::runtime::budget::Budget;
use crate::server::kafka::Broker;
use crate::services::cluster::Condition;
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
        // The routes above are guarded, and told their caller. Those below are open to anybody, by any name.
        .layer(from_fn_with_state((broker.cluster.clone(), hosts.into()), guard::check))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .with_state(broker);
    port::serve(listener, gate, routes).await
}

/// When all agents have lost the database, they stay ready. They still serve what they know, and taking them out of
/// their balancer would only cut their consumers off too.
async fn ready(State(broker): State<Arc<Broker>>) -> impl IntoResponse {
    if broker.stopping.is_cancelled() || matches!(broker.cluster.condition(), Condition::Draining { .. }) {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else if broker.journal.check_agreement().is_err() {
        (StatusCode::SERVICE_UNAVAILABLE, "its ledger differs from another agent's; see docs/upgrading.md\n")
    } else if broker.cluster.is_fenced() {
        (StatusCode::SERVICE_UNAVAILABLE, "cut off from the bucket or the metadata store, unlike other agents\n")
    } else if broker.journal.is_connected() {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::OK, "ready, but cut off from the metadata store\n")
    }
}
