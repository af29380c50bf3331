//! What opening a bucket takes, whichever service holds it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use object_store::prefix::PrefixStore;
use object_store::{BackoffConfig, ClientOptions, CredentialProvider, ObjectStore, RetryConfig};
use tokio::time::timeout;
use url::Url;

use super::{Bucket, BucketError, Encryption, Location, Service, azure, google, s3};
use crate::pure::limits::BUCKET_TIMEOUT;
use crate::runtime::metrics::Metrics;

pub struct Opening {
    /// Create the bucket if it does not exist.
    pub create: bool,
    pub encryption: Encryption,
    /// Whether the machine's metadata service may be asked. The libraries would do so whenever they find nothing else.
    pub instance_credentials: bool,
}

/// A whole bucket, and a name for the location in messages.
pub(super) type Opened = (Box<dyn ObjectStore>, String);

impl Bucket {
    /// The error is one line that names the cause and the fix.
    pub async fn open(location: &Location, opening: &Opening, metrics: Arc<Metrics>) -> anyhow::Result<Bucket> {
        ensure!(
            location.service == Service::S3 || matches!(opening.encryption, Encryption::AsTheBucketIsSet),
            "--sse and --sse-kms-key are for S3 only, and {location} encrypts as it is set up to; leave them out"
        );
        let (store, name) = match location.service {
            Service::S3 => s3::open(location, opening).await?,
            Service::Azure => azure::open(location, opening).await?,
            Service::Google => google::open(location, opening).await?,
        };
        let store = Arc::new(PrefixStore::new(store, location.prefix.clone()));
        Ok(Bucket::new(store, name, Some(location.service), metrics))
    }

    /// What to do about an error in one of the first requests.
    pub fn advice(&self, error: &BucketError) -> String {
        let (credentials, address) = match self.service {
            Some(Service::S3) => ("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL and AWS_REGION"),
            Some(Service::Azure) => {
                ("the AZURE_* credentials", "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ENDPOINT")
            }
            Some(Service::Google) => ("the GOOGLE_* credentials", "GOOGLE_BASE_URL if that is set"),
            None => return "check the folder's permissions and free space".into(),
        };
        match error {
            BucketError::NoBucket | BucketError::NoObject if self.service == Some(Service::Google) => {
                "create it".into()
            }
            BucketError::NoBucket | BucketError::NoObject => "create it, or pass --create-bucket".into(),
            BucketError::Denied => format!("check {credentials}, and that they may list, read, write and delete in it"),
            _ => format!("check that it is reachable, and {address}"),
        }
    }
}

pub(super) fn client_options() -> ClientOptions {
    ClientOptions::new().with_allow_http(true).with_connect_timeout(Duration::from_secs(2)).with_timeout(BUCKET_TIMEOUT)
}

pub(super) fn retries() -> RetryConfig {
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(25), max_backoff: Duration::from_secs(1), base: 2.0 };
    RetryConfig { backoff, max_retries: 6, retry_timeout: BUCKET_TIMEOUT }
}

/// The server that `variable` names in place of the service's own.
pub(super) fn parse_endpoint(text: Option<String>, variable: &str) -> anyhow::Result<Option<Url>> {
    let is_plain = |url: &Url| {
        let has_secret = !url.username().is_empty() || url.password().is_some() || url.query().is_some();
        matches!(url.scheme(), "http" | "https") && !has_secret
    };
    let parse = |text: String| {
        let url = Url::parse(&text).ok().filter(is_plain);
        url.with_context(|| format!("{variable} is not a plain URL; write it as http://HOST:PORT or https://HOST"))
    };
    text.map(parse).transpose()
}

pub(super) fn describe(location: &Location, endpoint: Option<&Url>) -> String {
    match endpoint {
        Some(endpoint) => format!("{location} at {}", endpoint.origin().ascii_serialization()),
        None => location.to_string(),
    }
}

/// Asks for credentials now, so that a failure is not taken for the bucket's.
pub(super) async fn first_credential<T>(
    provider: &dyn CredentialProvider<Credential = T>,
    name: &str,
    variables: &str,
) -> anyhow::Result<Arc<T>> {
    let found = timeout(BUCKET_TIMEOUT, provider.get_credential()).await;
    let found = found.map_or(Err("no answer came in time".into()), |it| it.map_err(|error| super::root_cause(&error)));
    found.map_err(|cause| anyhow!("cannot get credentials for {name}: {cause}; check the {variables} settings"))
}
