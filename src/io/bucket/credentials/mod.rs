//! Keeping a bucket's credentials fresh. They are renewed in the background before they expire, so a provider that is
//! slow or failing holds up no request while the old ones still hold.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::CredentialProvider;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use super::root_cause;
use crate::pure::limits::BUCKET_TIMEOUT;

/// Renewal begins this long before credentials expire. EC2 promises new ones by then.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);
/// The provider is asked at most this often.
const RENEWAL_PAUSE: Duration = Duration::from_secs(2);
/// object_store hides when a token expires, but replaces each while it has at least four minutes left.
const LIBRARY_TOKEN_LIFE: Duration = Duration::from_secs(180);

pub(super) struct Issued<T> {
    pub credential: Arc<T>,
    pub expiry: Option<SystemTime>,
}

impl<T> Issued<T> {
    fn holds_for(&self, time: Duration) -> bool {
        self.expiry.is_none_or(|expiry| SystemTime::now() + time < expiry)
    }
}

/// An error is its cause, in one line.
type Source<T> = Box<dyn Fn() -> BoxFuture<'static, Result<Issued<T>, String>> + Send + Sync>;

pub(super) struct Credentials<T>(Arc<Shared<T>>);

struct Shared<T> {
    source: Source<T>,
    held: parking_lot::Mutex<Issued<T>>,
    /// It is locked while the provider is asked.
    last_renewal: Arc<Mutex<Renewal>>,
}

struct Renewal {
    ended: Instant,
    failure: Option<String>,
}

impl Renewal {
    fn is_recent(&self) -> bool {
        self.ended.elapsed() < RENEWAL_PAUSE
    }
}

impl<T: Send + Sync + 'static> Credentials<T> {
    pub fn new(first: Issued<T>, source: Source<T>) -> Credentials<T> {
        let last_renewal = Arc::new(Mutex::new(Renewal { ended: Instant::now(), failure: None }));
        Credentials(Arc::new(Shared { source, held: first.into(), last_renewal }))
    }

    /// Wraps one of object_store's providers, which fail a request as soon as a renewal fails. It asks for credentials
    /// at once, so that a failure is not taken for the bucket's.
    pub async fn of_library(provider: Arc<dyn CredentialProvider<Credential = T>>) -> Result<Credentials<T>, String> {
        let source: Source<T> = Box::new(move || {
            let provider = provider.clone();
            let issue = async move {
                let credential = provider.get_credential().await.map_err(|error| root_cause(&error))?;
                Ok(Issued { credential, expiry: Some(SystemTime::now() + LIBRARY_TOKEN_LIFE) })
            };
            issue.boxed()
        });
        Ok(Credentials::new(ask(&source).await?, source))
    }

    pub fn current(&self) -> Arc<T> {
        self.0.held.lock().credential.clone()
    }

    fn holds_for(&self, time: Duration) -> bool {
        self.0.held.lock().holds_for(time)
    }
}

async fn ask<T>(source: &Source<T>) -> Result<Issued<T>, String> {
    timeout(BUCKET_TIMEOUT, source()).await.unwrap_or_else(|_| Err("no answer came in time".into()))
}

impl<T> Shared<T> {
    /// The log gets one line when renewals begin to fail, and one when they work again.
    async fn renew(&self, last: &mut Renewal) {
        let failure = ask(&self.source).await.map(|issued| *self.held.lock() = issued).err();
        match (&last.failure, &failure) {
            (None, Some(error)) => {
                tracing::warn!(error, "cannot renew the bucket's credentials; the old ones are used until they expire")
            }
            (Some(_), None) => tracing::info!("renewed the bucket's credentials"),
            _ => {}
        }
        *last = Renewal { ended: Instant::now(), failure };
    }
}

#[async_trait]
impl<T: Send + Sync + 'static> CredentialProvider for Credentials<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        if !self.holds_for(RENEWAL_MARGIN)
            && let Ok(mut last) = self.0.last_renewal.clone().try_lock_owned()
            && !last.is_recent()
        {
            let shared = self.0.clone();
            tokio::spawn(async move { shared.renew(&mut last).await });
        }
        if !self.holds_for(Duration::ZERO) {
            // Taking the lock waits for the renewal that is under way. If that worked, its credentials are used even if
            // they look expired, since this machine's clock may be what is wrong.
            if let Some(cause) = &self.0.last_renewal.lock().await.failure {
                let source = format!("the credentials have expired, and cannot be renewed: {cause}").into();
                return Err(object_store::Error::Generic { store: "credentials", source });
            }
        }
        Ok(self.current())
    }
}

impl<T> fmt::Debug for Credentials<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials")
    }
}

#[cfg(test)]
mod tests;
