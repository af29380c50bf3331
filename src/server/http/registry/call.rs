//! What every request of the registry has: a caller, a path and a query.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::{Extension, RequestPartsExt};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::timeout;

use super::paths::UrlContext;
use super::refusal::{BAD_REQUEST, DENIED, INVALID_SUBJECT, INVALID_VERSION, Refusal, STORE_FAILED};
use super::{Answer, Reply};
use crate::pure::acl::{Caller, Operation, Resource};
use crate::pure::limits::{FRAME_TRANSFER, REGISTRY_REQUEST_BYTES};
use crate::pure::schema::{SchemaName, subject};
use crate::runtime::budget::{Budget, Reservation};
use crate::runtime::mistakes::{JsonMistake, read_json};
use crate::server::http::counted;
use crate::server::kafka::Broker;
use crate::services::registry::{Error, Registry, SchemaKey, Which};

pub struct RegistryCall {
    broker: Arc<Broker>,
    caller: Arc<Caller>,
    path: HashMap<String, String>,
    query: Vec<(String, String)>,
    /// The context that the path begins with. Names without a context are in this one.
    context: String,
    /// The full name of the path's subject, or else the context.
    subject: String,
    budget: Budget,
    _memory: Reservation,
}

impl FromRequestParts<Arc<Broker>> for RegistryCall {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, broker: &Arc<Broker>) -> Result<RegistryCall, Refusal> {
        let Extension(caller) = parts.extract().await.map_err(|error| Refusal::new(DENIED, error))?;
        let path = parts.extract::<Path<HashMap<String, String>>>().await;
        let Path(path) = path.map_err(|error| Refusal::new(BAD_REQUEST, error))?;
        let Query(query) = parts.extract().await.map_err(|error| Refusal::new(BAD_REQUEST, error))?;
        let Extension(budget) =
            parts.extract::<Extension<Budget>>().await.map_err(|error| Refusal::new(STORE_FAILED, error))?;
        let _memory = counted::body(&parts.headers, REGISTRY_REQUEST_BYTES, &budget).await;
        let UrlContext(context) = parts.extensions.get().cloned().unwrap_or_default();
        let subject =
            broker.registry.read(|view| view.subject(&context, path.get("subject").map_or("", String::as_str)));
        Ok(RegistryCall { broker: broker.clone(), caller, path, query, context, subject, budget, _memory })
    }
}

impl RegistryCall {
    pub fn registry(&self) -> &Registry {
        &self.broker.registry
    }

    /// The path's subject, if the caller may do `operation` to it.
    pub fn subject(&self, operation: Operation) -> Result<&str, Refusal> {
        let subject = self.valid_subject()?;
        self.require(operation, Some(subject)).map(|()| subject)
    }

    fn valid_subject(&self) -> Result<&str, Refusal> {
        subject::check(&self.subject).map(|()| self.subject.as_str()).map_err(invalid_subject)
    }

    /// The full name of a subject that the query names.
    pub fn qualified(&self, subject: &str) -> String {
        subject::qualified(&self.context, subject)
    }

    /// The context that the path begins with, if any.
    pub fn context(&self) -> &str {
        &self.context
    }

    /// The path's subject, or else its context or the whole registry, with the operation that each takes.
    pub fn scope(&self, on_subject: Operation, on_cluster: Operation) -> Result<Option<&str>, Refusal> {
        match subject::split(&self.subject) {
            ("", "") => self.require(on_cluster, None).map(|()| None),
            (_, "") => self.require(on_cluster, None).and_then(|()| self.valid_subject()).map(Some),
            _ => self.subject(on_subject).map(Some),
        }
    }

    pub fn require(&self, operation: Operation, subject: Option<&str>) -> Result<(), Refusal> {
        let resource = subject.map_or(Resource::Cluster, governing);
        if self.broker.access.allows(&self.caller, operation, resource) {
            return Ok(());
        }
        Err(Refusal::new(
            DENIED,
            match resource {
                Resource::Topic(topic) => format!("This needs {operation:?} on topic '{topic}'."),
                _ => format!("This needs {operation:?} on the cluster."),
            },
        ))
    }

    pub fn sees(&self, subject: &str) -> bool {
        sees(&self.broker, &self.caller, subject)
    }

    pub fn sees_schema(&self, key: &SchemaKey) -> bool {
        sees_schema(&self.broker, &self.caller, key)
    }

    pub fn audit(&self, action: &'static str, subject: Option<&str>) {
        crate::services::access::audit::changed(&self.caller, action, subject.unwrap_or("the registry"));
    }

    /// The path's id or GUID.
    pub fn schema_name(&self) -> Result<SchemaName, Refusal> {
        let id = self.path.get("id").and_then(|id| id.parse().ok()).map(SchemaName::Id);
        Ok(id.or_else(|| self.path.get("guid")?.parse().ok().map(SchemaName::Guid)).ok_or(Error::NoSchema)?)
    }

    /// The path's version, if it has one.
    pub fn version(&self) -> Result<Option<Which>, Refusal> {
        self.path.get("version").map(String::as_str).map(parse_version).transpose()
    }

    pub fn text(&self, name: &str) -> &str {
        self.texts(name).last().unwrap_or_default()
    }

    /// Each value of a parameter that may be repeated.
    pub fn texts<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.query.iter().filter(move |(found, _)| found == name).map(|(_, value)| value.as_str())
    }

    pub fn flag(&self, name: &str) -> bool {
        self.text(name).eq_ignore_ascii_case("true")
    }

    /// Applies `offset` and `limit`. One that is negative, or no number, is ignored.
    pub fn page<T>(&self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        items
            .into_iter()
            .skip(self.text("offset").parse().unwrap_or(0))
            .take(self.text("limit").parse().unwrap_or(usize::MAX))
    }

    /// Catches up, and then builds a list off the async threads.
    pub async fn list(self, build: impl FnOnce(&RegistryCall) -> Result<Value, Refusal> + Send + 'static) -> Answer {
        self.registry().catch_up().await?;
        let built = tokio::task::spawn_blocking(move || self.counted(build(&self)?.to_string())).await;
        built.map_err(|error| Refusal::new(STORE_FAILED, error))?
    }

    fn counted(&self, json: String) -> Answer {
        let busy = || Refusal::new(503, "There is no room for so long a list. Try again, or with offset and limit.");
        counted::answer(json.into(), &self.budget).map(Reply).ok_or_else(busy)
    }
}

pub fn parse_version(version: &str) -> Result<Which, Refusal> {
    match (version, version.parse()) {
        ("latest" | "-1", _) => Ok(Which::Latest),
        (_, Ok(number @ 1..)) => Ok(Which::Numbered(number)),
        _ => Err(Refusal::new(
            INVALID_VERSION,
            format!(
                "The specified version '{version}' is not a valid version id. A version is a positive number or \
                 'latest'."
            ),
        )),
    }
}

pub fn invalid_subject(rule: impl Display) -> Refusal {
    Refusal::new(INVALID_SUBJECT, format!("The specified subject is not valid: {rule}."))
}

/// A schema may be seen by whoever may see a subject that holds it.
pub fn sees_schema(broker: &Broker, caller: &Caller, key: &SchemaKey) -> bool {
    let any_of_first = |count: usize| {
        let subjects: Vec<String> =
            broker.registry.read(|view| view.uses(key).take(count).map(|(subject, _)| subject.to_owned()).collect());
        subjects.iter().any(|subject| sees(broker, caller, subject))
    };
    // The first usually decides, which saves copying the names of the rest.
    any_of_first(1) || any_of_first(usize::MAX)
}

fn sees(broker: &Broker, caller: &Caller, subject: &str) -> bool {
    broker.access.would_allow(caller, Operation::Describe, governing(subject))
}

/// A subject is governed by the ACLs of the topic that it is named after, or else of one with its own name. Its
/// context is part of that name. Otherwise a topic's producer could register in a context of its own making, and so get
/// around the level and the mode of the topic's subject.
fn governing(subject: &str) -> Resource<'_> {
    Resource::Topic(subject.strip_suffix("-value").or_else(|| subject.strip_suffix("-key")).unwrap_or(subject))
}

/// Reads a request's JSON. Call it once the caller is known to be allowed.
pub async fn body<T: DeserializeOwned>(request: Request) -> Result<T, Refusal> {
    // Any web page can make a browser post a form to this port. It cannot give the request another content type than a
    // form's, so those are refused.
    let kind = request.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
    if !kind.is_some_and(|kind| kind.trim_end().ends_with("json") || kind.trim_end() == "application/octet-stream") {
        return Err(Refusal::new(415, "The content type must be application/vnd.schemaregistry.v1+json."));
    }
    let bytes = timeout(FRAME_TRANSFER, Bytes::from_request(request, &())).await;
    let bytes = bytes.map_err(|_| Refusal::new(408, "The request took too long to arrive."))?.map_err(|error| {
        Refusal::new(error.status().as_u16(), format!("A request has up to {REGISTRY_REQUEST_BYTES} bytes: {error}"))
    })?;
    read_json(&bytes, &"the body").map_err(|mistake| match mistake {
        JsonMistake::NotJson(_) => Refusal::new(BAD_REQUEST, mistake),
        JsonMistake::WrongForm(_) => Refusal::new(422, mistake),
    })
}
