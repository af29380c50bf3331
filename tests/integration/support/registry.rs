//! A stand-in for Confluent's Schema Registry on loopback, as far as a copy reads it. Like the real one, it gives 1,000
//! items a page whatever is asked, lists one context at a time, and does not say which versions are deleted.
//!
//! The library's own tests use this file too, so it needs nothing else of this folder.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use axum::extract::{Query, Request};
use axum::http::StatusCode;
use axum::{Json, Router};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

const PAGE: usize = 1000;

pub struct MockRegistry {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
    runtime: Option<Runtime>,
}

#[derive(Default)]
struct State {
    versions: BTreeMap<(String, i64), Value>,
    /// By subject or context. The global one has an empty name.
    configs: HashMap<String, Value>,
    authorization: Option<String>,
    requests: Vec<String>,
    vanishing: Option<(String, i64)>,
}

impl MockRegistry {
    pub fn start() -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (address, state) = (listener.local_addr().unwrap(), Arc::<Mutex<State>>::default());
        let shared = state.clone();
        let routes = Router::new().fallback(async move |request: Request| shared.lock().unwrap().answer(&request));
        runtime.spawn(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await });
        let mock = Self { address, state, runtime: Some(runtime) };
        mock.set_config("", json!({"compatibilityLevel": "BACKWARD"}));
        mock
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Adds or replaces a version, given as `/schemas` lists it. `"deleted": true` makes it soft deleted.
    pub fn add(&self, version: Value) {
        let key = (version["subject"].as_str().unwrap().into(), version["version"].as_i64().unwrap());
        self.state.lock().unwrap().versions.insert(key, version);
    }

    /// Adds so many Avro versions, five to each subject from `topic-0-value` on, with the ids from 1001 on.
    pub fn fill(&self, count: usize) {
        for index in 0..count {
            let (topic, version) = (index / 5, index % 5 + 1);
            let fields = (0..version).map(|field| json!({"name": format!("f{field}"), "type": "int", "default": 0}));
            let schema = json!({"type": "record", "name": format!("R{topic}"), "fields": Value::from_iter(fields)});
            let subject = format!("topic-{topic}-value");
            self.add(json!({"subject": subject, "version": version, "id": 1001 + index, "schema": schema.to_string()}));
        }
    }

    /// Sets what `/config/NAME` answers, or with an empty name what `/config` does. Null unsets it.
    pub fn set_config(&self, name: &str, config: Value) {
        self.state.lock().unwrap().configs.insert(name.into(), config);
    }

    /// From now on, a request needs this `Authorization` header.
    pub fn require(&self, authorization: &str) {
        self.state.lock().unwrap().authorization = Some(authorization.into());
    }

    /// Deletes a version permanently once the next page of versions has been sent, which shifts the later pages.
    pub fn remove_after_next_page(&self, subject: &str, version: i64) {
        self.state.lock().unwrap().vanishing = Some((subject.into(), version));
    }

    /// The path and query of every request so far.
    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }
}

impl Drop for MockRegistry {
    /// Dropping a runtime blocks, which an async test may not do.
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> (StatusCode, Json<Value>) {
        self.requests.push(request.uri().to_string());
        let given = request.headers().get("authorization").map(|header| header.to_str().unwrap());
        if self.authorization.is_some() && given != self.authorization.as_deref() {
            // As a careless proxy would.
            return (StatusCode::UNAUTHORIZED, Json(json!({"error_code": 401, "message": format!("not {given:?}")})));
        }
        let Query(query) = Query::<HashMap<String, String>>::try_from_uri(request.uri()).unwrap();
        let is_set = |name: &str| query.get(name).is_some_and(|value| value == "true");
        let number = |name: &str| query.get(name).and_then(|value| value.parse().ok());
        let page = |items: Vec<Value>| {
            let limit = number("limit").filter(|limit| (1..=PAGE).contains(limit)).unwrap_or(PAGE);
            Value::from_iter(items.into_iter().skip(number("offset").unwrap_or(0)).take(limit))
        };
        let config = |name: &str| self.configs.get(name).filter(|config| !config.is_null()).cloned();
        let found = match Vec::from_iter(request.uri().path().split('/').skip(1))[..] {
            ["contexts"] => {
                let names = BTreeSet::from_iter(self.versions.keys().map(|(subject, _)| context(subject)).chain(["."]));
                Some(page(names.into_iter().map(Value::from).collect()))
            }
            ["schemas"] => Some(page(self.list(query.get("subjectPrefix").map_or("", |it| it), is_set("deleted")))),
            ["config"] => config(""),
            ["config", name] => {
                let inherited = is_set("defaultToGlobal").then(|| json!({"compatibilityLevel": "BACKWARD"}));
                config(&percent_decode_str(name).decode_utf8().unwrap()).or(inherited)
            }
            _ => None,
        };
        if request.uri().path() == "/schemas"
            && let Some(key) = self.vanishing.take()
        {
            self.versions.remove(&key);
        }
        let missing = (StatusCode::NOT_FOUND, Json(json!({"error_code": 40401, "message": "Not found"})));
        found.map_or(missing, |found| (StatusCode::OK, Json(found)))
    }

    fn list(&self, prefix: &str, with_deleted: bool) -> Vec<Value> {
        let is_within = |subject: &str| subject.starts_with(prefix) && context(subject) == context(prefix);
        let wanted = self
            .versions
            .iter()
            .filter(|((it, _), version)| is_within(it) && (with_deleted || version["deleted"] != true));
        let mut versions = Vec::from_iter(wanted.map(|(_, version)| version.clone()));
        versions.iter_mut().for_each(|version| _ = version.as_object_mut().unwrap().remove("deleted"));
        versions
    }
}

fn context(subject: &str) -> &str {
    if subject.starts_with(":.") { subject.split(':').nth(1).unwrap() } else { "." }
}
