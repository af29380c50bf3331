//! Requests to another registry. No error quotes its URL or its answers, either of which may hold a secret.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use super::configs::Remembered;
use crate::pure::limits::{REGISTRY_BYTES, SOURCE_REGISTRY_ANSWER_BYTES, SOURCE_REGISTRY_TIMEOUT};

pub enum RegistryLogin {
    Basic { user: String, password: String },
    Bearer(String),
}

/// Keep one for as long as the import runs: it remembers configs for a while, which makes the next copy cheap.
pub struct SourceRegistry {
    client: Client,
    /// Each URL without its login, and the header for that.
    servers: Vec<(Url, Option<HeaderValue>)>,
    /// The server that answered last.
    preferred: AtomicUsize,
    pub(super) remembered: Mutex<Remembered>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error("it answers {status}{}", advice(*.status))]
    Refused { status: StatusCode },
    #[error("its answer has more than {SOURCE_REGISTRY_ANSWER_BYTES} bytes")]
    TooLong,
    #[error("it has more than the {REGISTRY_BYTES} bytes that this registry holds")]
    TooMuch,
    #[error("its list keeps changing while it is read")]
    Changing,
    #[error("its answer is not what a schema registry gives; check schema.registry.url")]
    Malformed,
}

fn advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        300..=399 => ", and redirects are not followed; check schema.registry.url",
        401 => "; check the user and password, or the token",
        403 => "; the login needs the right to read subjects and configs",
        404 => "; check schema.registry.url, which must be that of a registry that lists its /schemas",
        _ => "",
    }
}

impl Failure {
    pub fn is(&self, wanted: StatusCode) -> bool {
        matches!(self, Failure::Refused { status } if *status == wanted)
    }
}

impl SourceRegistry {
    /// `urls` is `schema.registry.url` as clients take it: one URL or several with commas, in which `user:password@`
    /// counts if there is no `login`. Without `tls`, https trusts the system's authorities. Nothing is dialled yet.
    pub fn new(urls: &str, login: Option<RegistryLogin>, tls: Option<rustls::ClientConfig>) -> anyhow::Result<Self> {
        let urls = urls.split(',').map(str::trim).filter(|url| !url.is_empty());
        let servers = urls.map(|url| server(url, login.as_ref())).collect::<anyhow::Result<Vec<_>>>()?;
        ensure!(!servers.is_empty(), "schema.registry.url is empty");
        let client = Client::builder().no_proxy().redirect(Policy::none()).timeout(SOURCE_REGISTRY_TIMEOUT);
        let client = match tls {
            Some(tls) => client.tls_backend_preconfigured(tls),
            // Loading the system's authorities fails where there are none, and plain HTTP needs none.
            None if servers.iter().all(|(url, _)| url.scheme() == "http") => client.tls_certs_only([]),
            None => client,
        };
        Ok(SourceRegistry { client: client.build()?, servers, preferred: 0.into(), remembered: Mutex::default() })
    }

    /// The first server's host and port.
    pub(super) fn address(&self) -> String {
        let (url, _) = &self.servers[0];
        format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
    }

    /// Whether the URL ends in `/contexts/NAME`, and so shows only that context.
    pub(super) fn is_one_context(&self) -> bool {
        self.servers[0].0.path().trim_end_matches('/').rsplit('/').nth(1) == Some("contexts")
    }

    pub(super) fn failed(&self, path: &str, failure: Failure) -> anyhow::Error {
        anyhow!("cannot read /{path} from the schema registry at {}: {failure}", self.address())
    }

    /// Asks each server in turn, until one is up.
    pub(super) async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<T, Failure> {
        /// A registry that limits requests counts them by the second.
        const PAUSE: Duration = Duration::from_secs(1);
        let (mut place, mut failures, mut paused) = (self.preferred.load(Ordering::Relaxed), 0, Duration::ZERO);
        loop {
            match self.ask(place, path, query).await {
                Ok(body) => {
                    self.preferred.store(place, Ordering::Relaxed);
                    return serde_json::from_slice(&body).or(Err(Failure::Malformed));
                }
                Err(failure) if failure.is(StatusCode::TOO_MANY_REQUESTS) && paused < SOURCE_REGISTRY_TIMEOUT => {
                    tokio::time::sleep(PAUSE).await;
                    paused += PAUSE;
                }
                Err(Failure::Refused { status }) if !status.is_server_error() => {
                    return Err(Failure::Refused { status });
                }
                Err(failure) => {
                    (place, failures) = ((place + 1) % self.servers.len(), failures + 1);
                    if failures == self.servers.len() {
                        return Err(failure);
                    }
                }
            }
        }
    }

    async fn ask(&self, place: usize, path: &[&str], query: &[(&str, &str)]) -> Result<Vec<u8>, Failure> {
        let unreachable =
            |error: reqwest::Error| Failure::Unreachable(format!("{:#}", anyhow::Error::from(error.without_url())));
        let (mut url, login) = self.servers[place].clone();
        url.path_segments_mut().or(Err(Failure::Malformed))?.pop_if_empty().extend(path);
        url.query_pairs_mut().extend_pairs(query);
        let mut request =
            self.client.get(url).header(ACCEPT, "application/vnd.schemaregistry.v1+json, application/json");
        if let Some(login) = login {
            request = request.header(AUTHORIZATION, login);
        }
        let mut response = request.send().await.map_err(unreachable)?;
        if !response.status().is_success() {
            return Err(Failure::Refused { status: response.status() });
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            if body.len() + chunk.len() > SOURCE_REGISTRY_ANSWER_BYTES {
                return Err(Failure::TooLong);
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}

fn server(url: &str, login: Option<&RegistryLogin>) -> anyhow::Result<(Url, Option<HeaderValue>)> {
    const FORM: &str = "schema.registry.url must look like https://HOST:PORT, with any password in it percent-encoded";
    let mut url = Url::parse(url).map_err(|reason| anyhow!("{FORM}: {reason}"))?;
    // Otherwise a password with a slash in it would be taken for a host, a port and a path.
    let has_stray_login = url[url::Position::BeforePath..].contains('@');
    ensure!(["http", "https"].contains(&url.scheme()) && !has_stray_login, FORM);
    let basic = |pair: &[u8]| format!("Basic {}", BASE64_STANDARD.encode(pair));
    let header = match login {
        Some(RegistryLogin::Basic { user, password }) => Some(basic(format!("{user}:{password}").as_bytes())),
        Some(RegistryLogin::Bearer(token)) => Some(format!("Bearer {}", token.trim())),
        None if url.username().is_empty() && url.password().is_none() => None,
        None => {
            let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            Some(basic(&Vec::from_iter(percent_decode_str(&pair))))
        }
    };
    url.set_username("").and_then(|()| url.set_password(None)).map_err(|()| anyhow!(FORM))?;
    let header = header.map(HeaderValue::try_from).transpose();
    let mut header =
        header.map_err(|_| anyhow!("the schema registry's token has a character that no header may have"))?;
    header.iter_mut().for_each(|header| header.set_sensitive(true));
    Ok((url, header))
}
