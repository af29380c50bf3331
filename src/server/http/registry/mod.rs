//! The REST API of Confluent's Schema Registry, with its paths, content type and error codes.

mod call;
mod diff;
mod paths;
mod refusal;
mod schemas;
mod settings;
mod subjects;
mod submissions;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use bytes::Bytes;
use serde_json::{Value, json};

use crate::pure::limits::{REGISTRY_MEMORY, REGISTRY_REQUEST_BYTES};
use crate::runtime::budget::Budget;
use crate::server::kafka::Broker;
use refusal::Refusal;

pub use call::sees_schema;
pub use paths::reroute;

type Answer = Result<Reply, Refusal>;

pub fn routes() -> Router<Arc<Broker>> {
    let config = get(settings::config).put(settings::set_config).delete(settings::unset_config);
    let mode = get(settings::mode).put(settings::set_mode);
    Router::new()
        .route("/schemas", get(schemas::list))
        .route("/schemas/types", get(async || Reply::from(json!(["JSON", "PROTOBUF", "AVRO"]))))
        .route("/schemas/ids/{id}", get(schemas::by_id))
        .route("/schemas/ids/{id}/schema", get(schemas::text))
        .route("/schemas/ids/{id}/subjects", get(schemas::subjects))
        .route("/schemas/ids/{id}/versions", get(schemas::versions))
        .route("/schemas/guids/{guid}", get(schemas::by_id))
        .route("/schemas/guids/{guid}/ids", get(schemas::ids))
        .route("/subjects", get(subjects::list))
        .route("/subjects/{subject}", post(submissions::look_up).delete(subjects::delete))
        .route("/subjects/{subject}/metadata", get(subjects::with_metadata))
        .route("/subjects/{subject}/versions", get(subjects::versions).post(submissions::register))
        .route("/subjects/{subject}/versions/{version}", get(subjects::version).delete(subjects::delete_version))
        .route("/subjects/{subject}/versions/{version}/schema", get(subjects::text))
        .route("/subjects/{subject}/versions/{version}/diff", get(diff::show))
        .route("/subjects/{subject}/versions/{version}/referencedby", get(subjects::referenced_by))
        .route("/compatibility/subjects/{subject}/versions", post(submissions::compare))
        .route("/compatibility/subjects/{subject}/versions/{version}", post(submissions::compare))
        .route("/config", config.clone())
        .route("/config/{subject}", config)
        .route("/mode", mode.clone())
        .route("/mode/{subject}", mode.delete(settings::unset_mode))
        .route("/contexts", get(subjects::contexts))
        // Serializers ask for a topic's associations, and with none they go by its name.
        .route("/associations/resources/{namespace}/{name}", get(async || Reply::from(json!([]))))
        .layer(DefaultBodyLimit::max(REGISTRY_REQUEST_BYTES))
        .layer(Extension(Budget::new(REGISTRY_MEMORY)))
}

struct Reply(Bytes);

impl From<Value> for Reply {
    fn from(value: Value) -> Reply {
        Reply(value.to_string().into())
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let headers = [(CONTENT_TYPE, "application/vnd.schemaregistry.v1+json"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
        (headers, self.0).into_response()
    }
}
