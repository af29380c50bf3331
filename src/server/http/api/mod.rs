//! The JSON API under `/virga/v1`, which the console and the command line use. `docs/http.md` describes it.
//!
//! What changes something, and what reads records, goes through the Kafka handlers by way of [`crate::server::kafka::local`].

mod acls;
mod call;
mod configs;
mod deleted_topics;
mod failure;
mod groups;
mod iceberg;
mod imports;
mod limits;
mod listing;
mod quotas;
mod records;
mod reset;
mod roles;
mod session;
mod status;
mod tables;
mod topics;
mod transactions;
pub mod types;
mod usage;
mod users;

use std::sync::Arc;

use axum::routing::{get, patch, post, put};
use axum::{Extension, Router};

use crate::server::kafka::Broker;
use call::{ApiCall, Budgets};
pub use failure::ApiError;

type Answer = Result<axum::response::Response, ApiError>;
type Done = Result<axum::http::StatusCode, ApiError>;

const DONE: Done = Ok(axum::http::StatusCode::NO_CONTENT);

pub fn routes() -> Router<Arc<Broker>> {
    Router::new()
        .route("/virga/v1/status", get(status::show))
        .route("/virga/v1/metrics", get(usage::metrics))
        .route("/virga/v1/clients", get(usage::clients))
        .route("/virga/v1/cost", get(usage::cost))
        .route("/virga/v1/usage", get(usage::show))
        .route("/virga/v1/usage/history", get(usage::history))
        .route("/virga/v1/connections", get(usage::connections))
        .route("/virga/v1/limits", get(limits::list))
        .route("/virga/v1/limits/{name}", put(limits::set))
        .route("/virga/v1/topics", get(topics::list).post(topics::create))
        .route("/virga/v1/topics/{name}", get(topics::describe).delete(topics::delete))
        .route("/virga/v1/topics/{name}/partitions", put(topics::grow))
        .route("/virga/v1/topics/{name}/configs", patch(topics::configure))
        .route("/virga/v1/topics/{name}/records", get(records::read).post(records::produce))
        .route("/virga/v1/deleted-topics", get(deleted_topics::list))
        .route("/virga/v1/deleted-topics/{name}", axum::routing::delete(deleted_topics::purge))
        .route("/virga/v1/deleted-topics/{name}/undelete", post(deleted_topics::undelete))
        .route("/virga/v1/groups", get(groups::list))
        .route("/virga/v1/groups/{name}", get(groups::describe).delete(groups::delete))
        .route("/virga/v1/groups/{name}/reset", post(reset::reset))
        .route("/virga/v1/groups/{name}/offsets", put(reset::apply))
        .route("/virga/v1/groups/{name}/configs", get(groups::configs).patch(groups::configure))
        .route("/virga/v1/transactions", get(transactions::list))
        .route("/virga/v1/transactions/{name}", get(transactions::describe))
        .route("/virga/v1/transactions/{name}/abort", post(transactions::abort))
        .route("/virga/v1/imports", get(imports::list))
        .route("/virga/v1/imports/{name}", get(imports::status))
        .route("/virga/v1/imports/{name}/check", post(imports::check))
        .route("/virga/v1/imports/{name}/start", post(imports::start))
        .route("/virga/v1/imports/{name}/promote", post(imports::promote))
        .route("/virga/v1/imports/{name}/stop", post(imports::stop))
        .route("/virga/v1/tables", get(tables::list))
        .route("/virga/v1/tables/{name}", get(tables::describe).delete(tables::delete))
        .route("/virga/v1/users", get(users::list).post(users::import))
        .route("/virga/v1/users/{name}", put(users::set).delete(users::delete))
        .route("/virga/v1/acls", get(acls::list).patch(acls::change))
        .route("/virga/v1/roles", get(roles::list))
        .route("/virga/v1/roles/{name}", get(roles::show).patch(roles::change).delete(roles::delete))
        .route("/virga/v1/quotas", get(quotas::list).patch(quotas::change))
        .route("/virga/v1/session", get(session::show))
        .merge(iceberg::routes())
        .layer(Extension(Budgets::default()))
}
