//! `/healthz` and `/readyz`. Anybody may ask them, so they name the duties that have stalled but quote no error.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;

use crate::runtime::duties::Duty;
use crate::server::kafka::Broker;
use crate::services::cluster::Condition;

/// It fails only where a restart may help. No agent can start during an outage, so an outage does not fail it.
pub async fn healthy(State(broker): State<Arc<Broker>>) -> (StatusCode, String) {
    let stalls = broker.cluster.own_stalls();
    let Some(stall) = stalls.iter().find(|stall| stall.is_of(&[Duty::LOGIN])) else {
        return (StatusCode::OK, "ok\n".into());
    };
    let why = format!("the database has refused this agent's login for {} s; check its password\n", stall.seconds);
    (StatusCode::SERVICE_UNAVAILABLE, why)
}

/// When all agents share a trouble, they stay ready. They still serve what they can, and taking them out of their
/// balancer would only cut their consumers off too.
pub async fn ready(State(broker): State<Arc<Broker>>) -> (StatusCode, String) {
    let (status, text) =
        if broker.stopping.is_cancelled() || matches!(broker.cluster.condition(), Condition::Draining { .. }) {
            (StatusCode::SERVICE_UNAVAILABLE, "stopping")
        } else if broker.journal.check_agreement().is_err() {
            (StatusCode::SERVICE_UNAVAILABLE, "its ledger differs from another agent's; see docs/upgrading.md")
        } else if broker.cluster.is_fenced() {
            (StatusCode::SERVICE_UNAVAILABLE, "unable to serve clients, unlike other agents")
        } else if broker.journal.is_connected() {
            (StatusCode::OK, "ready")
        } else {
            (StatusCode::OK, "ready, but cut off from the metadata store")
        };
    let stalls =
        String::from_iter(broker.cluster.own_stalls().iter().map(|stall| format!("stalled: {}\n", stall.duty)));
    (status, format!("{text}\n{stalls}"))
}
