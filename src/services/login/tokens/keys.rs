//! The issuer's public keys (a JWKS). They are read again now and then, and when a token names one that is new.

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use jsonwebtoken::jwk::{Jwk, KeyAlgorithm, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey};
use parking_lot::RwLock;
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use url::{Host, Url};

use crate::pure::limits::{JWKS_BYTES, JWKS_PAUSE, JWKS_TIMEOUT};

pub struct Keys {
    source: Source,
    interval: Duration,
    known: RwLock<Vec<Key>>,
    /// Locked while the keys are being read, so that only one read runs at a time.
    reads: Mutex<Reads>,
}

#[derive(Default)]
struct Reads {
    last_begun: Option<Instant>,
    /// The start of the last read that ran to its end. A read is dropped halfway if the client that caused it hangs up.
    last_finished: Option<Instant>,
}

enum Source {
    File(PathBuf),
    Web(reqwest::Client, Url),
}

struct Key {
    id: Option<String>,
    algorithm: Option<KeyAlgorithm>,
    key: DecodingKey,
}

impl Keys {
    /// `source` is a URL or a file.
    pub fn new(source: &str, interval: Duration) -> anyhow::Result<Keys> {
        Ok(Keys { source: Source::parse(source)?, interval, known: RwLock::default(), reads: Mutex::default() })
    }

    /// The keys that may have signed a token with this header. If none is known, the keys are read again first.
    pub async fn find(&self, id: Option<&str>, algorithm: Algorithm) -> Vec<DecodingKey> {
        let fits = |key: &&Key| {
            id.is_none_or(|id| key.id.as_deref() == Some(id))
                && key.algorithm.is_none_or(|only| only == algorithm.into())
                && key.key.family().algorithms().contains(&algorithm)
        };
        let matching = || Vec::from_iter(self.known.read().iter().filter(fits).map(|key| key.key.clone()));
        if matching().is_empty() {
            self.refresh(JWKS_PAUSE).await;
        }
        matching()
    }

    pub async fn keep_fresh(&self) -> Infallible {
        loop {
            self.refresh(Duration::ZERO).await;
            sleep(self.interval).await;
        }
    }

    /// Callers that wait together share one read. While the issuer is away, the keys that it last published hold.
    async fn refresh(&self, pause: Duration) {
        let asked = Instant::now();
        let mut reads = self.reads.lock().await;
        if reads.last_finished >= Some(asked) {
            return;
        }
        sleep_until(reads.last_begun.map_or(asked, |last| last + pause)).await;
        reads.last_begun = Some(Instant::now());
        match self.source.read().await.and_then(|json| parse(&json)) {
            Ok(keys) => *self.known.write() = keys,
            Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot read the keys at --oauth-jwks"),
        }
        reads.last_finished = reads.last_begun;
    }
}

impl Source {
    fn parse(text: &str) -> anyhow::Result<Source> {
        if !text.contains("://") {
            return Ok(Source::File(text.into()));
        }
        let url = Url::parse(text).map_err(|error| anyhow!("--oauth-jwks is no URL: {error}"))?;
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let client = reqwest::Client::builder().timeout(JWKS_TIMEOUT).redirect(reqwest::redirect::Policy::none());
        let client = match url.scheme() {
            "https" => client,
            "http" if is_loopback => client.no_proxy(),
            _ => bail!("--oauth-jwks must be a file or an https:// URL, since whoever can change the keys can log in"),
        };
        Ok(Source::Web(client.build()?, url))
    }

    async fn read(&self) -> anyhow::Result<Vec<u8>> {
        let (client, url) = match self {
            Source::File(path) => return Ok(tokio::fs::read(path).await?),
            Source::Web(client, url) => (client, url),
        };
        let mut response = client.get(url.clone()).send().await.map_err(reqwest::Error::without_url)?;
        ensure!(response.status().is_success(), "the answer is {}", response.status());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            body.extend_from_slice(&chunk);
            ensure!(body.len() <= JWKS_BYTES, "the answer has more than {JWKS_BYTES} bytes");
        }
        Ok(body)
    }
}

/// Skips keys of an unknown kind, keys that are not for signing, and HMAC keys. Anybody could sign with an HMAC key
/// that has been published.
fn parse(json: &[u8]) -> anyhow::Result<Vec<Key>> {
    #[derive(Deserialize)]
    struct Set {
        keys: Vec<serde_json::Value>,
    }
    let set: Set = serde_json::from_str(&crate::runtime::text::lossy(json))
        .map_err(|_| anyhow!("it is not a JSON Web Key Set"))?;
    let keys = set.keys.into_iter().filter_map(|key| {
        let jwk: Jwk = serde_json::from_value(key).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
        let signs = jwk.common.public_key_use.is_none_or(|purpose| purpose == PublicKeyUse::Signature);
        signs.then_some(Key { id: jwk.common.key_id, algorithm: jwk.common.key_algorithm, key })
    });
    Ok(keys.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_come_unencrypted_only_from_this_machine() {
        for (source, is_allowed) in [
            ("keys.json", true),
            ("http://localhost:1/keys", true),
            ("http://[::1]:1/keys", true),
            ("http://issuer.invalid/keys", false),
            ("http://localhost@issuer.invalid/keys", false),
        ] {
            assert_eq!(Source::parse(source).is_ok(), is_allowed, "{source}");
        }
    }
}
