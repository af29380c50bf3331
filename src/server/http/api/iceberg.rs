//! Iceberg's REST catalog, as far as readers need it. It has one namespace, and changes nothing.

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::{Answer, ApiCall, ApiError};
use crate::pure::acl::{Operation, Resource};
use crate::pure::config::REJECTED_SUFFIX;
use crate::server::kafka::Broker;

const NAMESPACE: &str = "virga";

/// Clients that are told of these ask for nothing else, and refuse to write by themselves.
const ENDPOINTS: [&str; 4] = [
    "GET /v1/{prefix}/namespaces",
    "GET /v1/{prefix}/namespaces/{namespace}",
    "GET /v1/{prefix}/namespaces/{namespace}/tables",
    "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}",
];

pub fn routes() -> Router<Arc<Broker>> {
    let routes = [
        ("config", get(config)),
        ("namespaces", get(namespaces)),
        ("namespaces/virga", get(namespace)),
        ("namespaces/virga/tables", get(tables)),
        ("namespaces/virga/tables/{name}", get(table)),
    ];
    let others = Router::new().route("/iceberg/{*rest}", any(other));
    routes
        .into_iter()
        .fold(others, |all, (path, route)| all.route(&format!("/iceberg/v1/{path}"), route.fallback(other)))
}

/// An error in the form that Iceberg's clients read.
struct Refusal(ApiError);

impl<E: Into<ApiError>> From<E> for Refusal {
    fn from(error: E) -> Refusal {
        Refusal(error.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, message) = self.0.into_parts();
        let kind = match status {
            StatusCode::NOT_FOUND if message.contains("table") => "NoSuchTableException",
            StatusCode::NOT_FOUND => "NoSuchNamespaceException",
            StatusCode::FORBIDDEN => "ForbiddenException",
            StatusCode::SERVICE_UNAVAILABLE => "ServiceUnavailableException",
            _ => "BadRequestException",
        };
        (status, axum::Json(json!({"error": {"message": message, "type": kind, "code": status.as_u16()}})))
            .into_response()
    }
}

async fn config(call: ApiCall) -> Answer {
    call.answer(&json!({"defaults": {}, "overrides": {}, "endpoints": ENDPOINTS}))
}

async fn namespaces(call: ApiCall) -> Result<Response, Refusal> {
    #[derive(serde::Deserialize)]
    struct Parameters {
        #[serde(default)]
        parent: String,
    }
    let is_top = call.parameters::<Parameters>()?.parent.is_empty();
    Ok(call.answer(&json!({"namespaces": Vec::from_iter(is_top.then_some([NAMESPACE]))}))?)
}

async fn namespace(call: ApiCall) -> Answer {
    call.answer(&json!({"namespace": [NAMESPACE], "properties": {}}))
}

async fn tables(call: ApiCall) -> Result<Response, Refusal> {
    call.catch_up().await?;
    let (ledger, mut identifiers) = (call.broker.journal.ledger(), Vec::new());
    for (name, state) in call.tables(&ledger).into_iter().filter_map(|(name, table)| Some((name, table.state()?))) {
        let suffixes = [(&state.accepted, ""), (&state.rejected, REJECTED_SUFFIX)].into_iter();
        let names = suffixes.filter(|(head, _)| head.is_some()).map(|(_, suffix)| format!("{name}{suffix}"));
        identifiers.extend(names.map(|name| json!({"namespace": [NAMESPACE], "name": name})));
    }
    Ok(call.answer(&json!({"identifiers": identifiers}))?)
}

/// The metadata shows the names and the ranges of the records' fields, so it takes Read.
async fn table(call: ApiCall) -> Result<Response, Refusal> {
    #[derive(Serialize)]
    #[serde(rename_all = "kebab-case")]
    struct Loaded<'a> {
        metadata_location: String,
        metadata: &'a RawValue,
        config: serde_json::Value,
    }
    call.catch_up().await?;
    let head = {
        let (ledger, of_rejected) = (call.broker.journal.ledger(), call.name.strip_suffix(REJECTED_SUFFIX));
        let table = call.table(&ledger, of_rejected.unwrap_or(&call.name))?;
        call.require(Operation::Read, Resource::Topic(&table.topic.name))?;
        let head =
            table.state().and_then(|it| if of_rejected.is_some() { it.rejected.clone() } else { it.accepted.clone() });
        head.ok_or_else(|| ApiError::missing("table"))?
    };
    let json = call.table_metadata(&head).await?;
    let metadata = serde_json::from_slice(&json).map_err(ApiError::unavailable)?;
    Ok(call.answer(&Loaded { metadata_location: call.broker.bucket.url_of(&head.key), metadata, config: json!({}) })?)
}

/// Java finds `virga.orders.snapshots` only after it is told that the namespace `virga.orders` has no such table.
async fn other(method: Method, call: ApiCall) -> Refusal {
    Refusal(match method.is_safe() {
        false => ApiError::new(StatusCode::FORBIDDEN, "this catalog is read-only: a table follows its topic"),
        true => ApiError::missing(if call.name.contains("/tables/") { "table" } else { "namespace" }),
    })
}
