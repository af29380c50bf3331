//! What every request of the API has: a caller, perhaps a name, parameters and a body, and room for its answer.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{FromRequest, Path, Request};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::{Extension, RequestPartsExt};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};
use url::form_urlencoded;

use super::{Answer, ApiError};
use crate::pure::acl::quota::QuotaKind;
use crate::pure::acl::{Caller, Operation, Policy, Resource};
use crate::pure::limits::{API_MEMORY, FRAME_TRANSFER};
use crate::runtime::budget::{Budget, Reservation};
use crate::runtime::mistakes;
use crate::server::http::counted;
use crate::server::kafka::Broker;
use crate::server::kafka::local::{CLIENT_ID, Local};
use crate::services::journal::Stale;

#[derive(Clone)]
pub struct Budgets {
    requests: Budget,
    answers: Budget,
}

impl Default for Budgets {
    fn default() -> Budgets {
        Budgets { requests: Budget::new(API_MEMORY), answers: Budget::new(API_MEMORY) }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoParameters {}

pub struct ApiCall {
    pub broker: Arc<Broker>,
    pub caller: Arc<Caller>,
    /// The name in the path, or empty if the route has none.
    pub name: String,
    arrived: Instant,
    parts: Parts,
    /// Locked only so that a call can be shared across an await.
    body: parking_lot::Mutex<Body>,
    budgets: Budgets,
    memory: Reservation,
}

impl FromRequest<Arc<Broker>> for ApiCall {
    type Rejection = ApiError;

    async fn from_request(request: Request, broker: &Arc<Broker>) -> Result<ApiCall, ApiError> {
        let (mut parts, body) = request.into_parts();
        let Extension(caller) = parts.extract().await.map_err(ApiError::unavailable)?;
        let Extension(budgets) = parts.extract().await.map_err(ApiError::unavailable)?;
        let path = parts.extract::<Option<Path<String>>>().await;
        let name = path.map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, error))?.map(|path| path.0);
        Ok(ApiCall {
            broker: broker.clone(),
            caller,
            name: name.unwrap_or_default(),
            arrived: Instant::now(),
            parts,
            body: body.into(),
            budgets,
            memory: Reservation::default(),
        })
    }
}

impl ApiCall {
    pub fn local(&self) -> Local {
        Local::new(self.broker.clone(), self.caller.clone())
    }

    /// A denial goes into the audit log.
    pub fn require(&self, operation: Operation, resource: Resource<'_>) -> Result<(), ApiError> {
        let object = match resource {
            _ if self.broker.access.allows(&self.caller, operation, resource) => return Ok(()),
            Resource::Cluster => "the cluster".into(),
            _ => format!("{:?} {:?}", resource.kind(), resource.name()),
        };
        Err(ApiError::new(StatusCode::FORBIDDEN, format!("this takes {operation:?} on {object}")))
    }

    /// As in Kafka, whoever may create or delete on the cluster may do so to any topic.
    pub fn require_on_cluster_or(&self, operation: Operation, resource: Resource<'_>) -> Result<(), ApiError> {
        if self.has(operation, Resource::Cluster) { Ok(()) } else { self.require(operation, resource) }
    }

    /// Like `require`, but writes nothing to the audit log. It is for a permission without which the request still
    /// succeeds.
    pub fn has(&self, operation: Operation, resource: Resource<'_>) -> bool {
        self.broker.access.would_allow(&self.caller, operation, resource)
    }

    pub fn sees(&self, resource: Resource<'_>) -> bool {
        self.has(Operation::Describe, resource)
    }

    /// There is no connection to pause, so a caller who is ahead of a quota is turned away.
    pub fn require_quota(&self, kind: QuotaKind) -> Result<(), ApiError> {
        let throttle = self.broker.access.charge(kind, &self.caller.user, CLIENT_ID, 0.0);
        throttle.filter(|it| !it.pause.is_zero()).map_or(Ok(()), |it| Err(ApiError::throttled(it.pause)))
    }

    /// The ACLs and roles, if the caller may do `operation` to the cluster.
    pub async fn policy(&self, operation: Operation) -> Result<Arc<Policy>, ApiError> {
        if !self.broker.access.is_enforced() {
            let advice = "ACLs and roles are not enforced: start the agents with --authorization";
            return Err(ApiError::new(StatusCode::CONFLICT, advice));
        }
        self.require(operation, Resource::Cluster)?;
        Ok(self.broker.access.policy_as_of(self.arrived).await?)
    }

    /// Waits until the ledger has all that any agent had acknowledged when the request arrived.
    pub async fn catch_up(&self) -> Result<(), Stale> {
        self.broker.journal.try_catch_up_to(self.arrived).await
    }

    fn query(&self) -> &str {
        self.parts.uri.query().unwrap_or_default()
    }

    pub fn parameters<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        mistakes::read_query(self.query()).map_err(|mistake| ApiError::new(StatusCode::BAD_REQUEST, mistake))
    }

    /// Whether `is_named` accepts the name, in lower case, of a parameter that is not `false`.
    pub fn has_parameter(&self, is_named: impl Fn(&str) -> bool) -> bool {
        let mut pairs = form_urlencoded::parse(self.query().as_bytes());
        pairs.any(|(name, value)| value != "false" && is_named(&name.to_ascii_lowercase()))
    }

    /// In any spelling, such as `dry_run`, `dry-run` or `dryRun`.
    pub fn asks_for_dry_run(&self) -> bool {
        self.has_parameter(|name| name.starts_with("dry"))
    }

    /// For a change that takes no parameters, and whose route has never ignored any.
    pub fn refuse_parameters(&self) -> Result<(), ApiError> {
        self.parameters().map(|NoParameters {}| ())
    }

    /// For a change that takes no parameters, but which earlier releases let callers send some to. Those are still
    /// ignored, unless they ask for a dry run: that caller must not get the real thing.
    pub fn refuse_dry_run(&self) -> Result<(), ApiError> {
        if self.asks_for_dry_run() { self.refuse_parameters() } else { Ok(()) }
    }

    /// Reads a body of JSON. Before a large one, check the caller's permission.
    pub async fn body(&mut self, limit: usize) -> Result<Bytes, ApiError> {
        self.refuse_dry_run()?;
        // Any web page can make a browser post a form to this port. It cannot give the request a JSON content type, so
        // demanding one keeps such requests out.
        let kind = self.parts.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
        if !kind.is_some_and(|kind| kind.trim_end().eq_ignore_ascii_case("application/json")) {
            return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the content type must be application/json"));
        }
        self.memory = counted::body(&self.parts.headers, limit, &self.budgets.requests).await;
        let read = timeout(FRAME_TRANSFER, to_bytes(std::mem::take(self.body.get_mut()), limit)).await;
        let read = read.map_err(|_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"))?;
        read.map_err(|_| ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body may have up to {limit} bytes")))
    }

    pub async fn json<T: DeserializeOwned>(&mut self, limit: usize) -> Result<T, ApiError> {
        Ok(mistakes::read_json(&self.body(limit).await?, &"the body")?)
    }

    pub fn answer(&self, value: &impl Serialize) -> Answer {
        let json = serde_json::to_vec(value).map_err(ApiError::unavailable)?;
        counted::answer(json, &self.budgets.answers).map(respond).ok_or_else(busy)
    }

    /// Reserves memory for the data that an answer will be made from, while the handler waits for something else.
    pub fn room(&self, bytes: usize) -> Result<Reservation, ApiError> {
        counted::room(bytes, &self.budgets.answers).ok_or_else(busy)
    }
}

fn busy() -> ApiError {
    ApiError::unavailable("there is no room for so large an answer; try again, or ask for less")
}

pub fn respond(json: Bytes) -> Response {
    let headers =
        [(CONTENT_TYPE, "application/json"), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")];
    (headers, json).into_response()
}
