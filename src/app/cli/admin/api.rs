//! Calls to an agent's HTTP API, and the exit code for each way in which they fail.

use std::time::Duration;

use anyhow::ensure;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, Method, Response, StatusCode};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use url::Url;

use super::answer::Answer;
use crate::runtime::text::printable;
use crate::server::http::api_types::{ErrorBody, Page};

/// The agent matches the fixed parts of a path, such as `deleted-topics`, before it decodes them.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

pub struct Api {
    pub client: Client,
    /// What paths are joined to: `/virga/v1`, or the root for the schema registry.
    pub root: Url,
    pub login: Login,
}

pub enum Login {
    None,
    Password { user: String, password: String },
    Token(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Failed = 1,
    Missing = 3,
    Denied,
    Conflict,
    Unavailable,
    Unconfirmed,
    /// As a shell reports a command that Ctrl-C ended.
    Interrupted = 130,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub exit: Exit,
    pub message: String,
    /// What the agent answered, if anything.
    pub body: Option<ErrorBody>,
}

impl Refusal {
    /// One that the command itself makes of an answer.
    pub fn new(exit: Exit, message: impl Into<String>) -> Refusal {
        Refusal { exit, message: message.into(), body: None }
    }
}

pub type Query = Vec<(&'static str, String)>;

/// Leaves out the parameters that have no value.
pub fn query<const N: usize>(parameters: [(&'static str, Option<String>); N]) -> Query {
    parameters.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

impl Api {
    pub async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, String)]) -> anyhow::Result<T> {
        let mut url = self.url(path)?;
        url.query_pairs_mut().extend_pairs(query);
        Ok(self.call(Method::GET, url, String::new()).await?)
    }

    /// Every page of the list of `what`.
    pub async fn list<T>(&self, what: &'static str, search: Option<&str>) -> anyhow::Result<Answer<Vec<T>>> {
        self.list_where(what, query([("search", search.map(Into::into))])).await
    }

    pub async fn list_where<T>(&self, what: &'static str, filters: Query) -> anyhow::Result<Answer<Vec<T>>> {
        let mut items = Vec::<Value>::new();
        let mut after = None;
        loop {
            let json = self.get(&[what], &[filters.clone(), query([("after", after)])].concat()).await?;
            let page = Page::<Value>::read(what.trim_start_matches("deleted-"), json)?;
            items.extend(page.items);
            after = page.next;
            if after.is_none() {
                return Ok(Value::Array(items).into());
            }
        }
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        body: impl Serialize,
    ) -> anyhow::Result<T> {
        self.send_with(method, path, &[], Some(body)).await
    }

    pub async fn send_with<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, String)],
        body: Option<impl Serialize>,
    ) -> anyhow::Result<T> {
        let mut url = self.url(path)?;
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let body = body.map(|body| serde_json::to_string(&body)).transpose()?;
        Ok(self.call(method, url, body.unwrap_or_default()).await?)
    }

    pub async fn change(&self, method: Method, path: &[&str], body: impl Serialize) -> anyhow::Result<()> {
        self.send::<IgnoredAny>(method, path, body).await.map(drop)
    }

    pub async fn delete(&self, path: &[&str]) -> anyhow::Result<()> {
        Ok(self.call(Method::DELETE, self.url(path)?, String::new()).await?)
    }

    fn url(&self, path: &[&str]) -> anyhow::Result<Url> {
        // URL parsers remove these segments, so the request would go to another resource.
        ensure!(!path.iter().any(|name| ["", ".", ".."].contains(name)), "a name cannot be empty, \".\" or \"..\"");
        // It would drop tabs and line ends too, unless they are escaped already.
        let names = Vec::from_iter(path.iter().map(|name| utf8_percent_encode(name, ESCAPED).to_string()));
        Ok(Url::parse(&format!("{}/{}", self.root.as_str().trim_end_matches('/'), names.join("/")))?)
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, url: Url, body: String) -> Result<T, Refusal> {
        let origin = url.origin().ascii_serialization();
        let unreachable = |error: reqwest::Error| Refusal {
            exit: if method == Method::GET || error.is_connect() { Exit::Unavailable } else { Exit::Unconfirmed },
            message: format!("cannot reach {origin}: {}; see --url", anyhow::Error::from(error).root_cause()),
            body: None,
        };
        loop {
            let request = self.client.request(method.clone(), url.clone()).header(CONTENT_TYPE, "application/json");
            let request = match &self.login {
                Login::None => request,
                Login::Password { user, password } => request.basic_auth(user, Some(password)),
                Login::Token(token) => request.bearer_auth(token),
            };
            let response = request.body(body.clone()).send().await.map_err(unreachable)?;
            match pause(&response) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return answer(response.status(), &response.bytes().await.map_err(unreachable)?, &origin),
            }
        }
    }
}

/// How long to wait if the call was refused for a quota. Such a call did nothing, so it can be repeated.
fn pause(response: &Response) -> Option<Duration> {
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    (response.status() == StatusCode::TOO_MANY_REQUESTS).then_some(Duration::from_secs(seconds))
}

fn answer<T: DeserializeOwned>(status: StatusCode, body: &[u8], origin: &str) -> Result<T, Refusal> {
    let json = if status == StatusCode::NO_CONTENT { b"null" } else { body };
    if let Some(answer) = serde_json::from_slice(json).ok().filter(|_| status.is_success()) {
        return Ok(answer);
    }
    let body: Option<ErrorBody> = serde_json::from_slice(body).ok();
    // The registry answers 500 where the API answers 503 or 504, and tells the two apart by its codes.
    let code = match body.as_ref().map(|body| body.error_code) {
        Some(50001) => 503,
        Some(50002) => 504,
        _ => status.as_u16(),
    };
    let (exit, message) = match (code, body.as_ref().map(|body| printable(&body.message))) {
        (401, _) => (Exit::Denied, "the login is missing or wrong; see --user".into()),
        (403, Some(message)) => (Exit::Denied, message),
        (404, Some(message)) => (Exit::Missing, message),
        (409, Some(message)) => (Exit::Conflict, message),
        (503, Some(message)) => (Exit::Unavailable, message),
        (504, Some(message)) => (Exit::Unconfirmed, message),
        (_, Some(message)) => (Exit::Failed, message),
        (404, None) => (
            Exit::Failed,
            format!("{origin} answered {status}; is it an agent's HTTP port, of a release with this command?"),
        ),
        (_, None) => (Exit::Failed, format!("{origin} answered {status}; is it an agent's HTTP port?")),
    };
    Err(Refusal { exit, message, body })
}
