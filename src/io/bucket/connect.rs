//! What opening a bucket takes, whichever service holds it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use object_store::prefix::PrefixStore;
use object_store::{ClientOptions, CredentialProvider, ObjectStore};
use url::Url;

use super::credentials::Credentials;
use super::{Addressing, Bucket, BucketError, Encryption, Location, Service, azure, google, s3};
use crate::pure::limits::BUCKET_TIMEOUT;
use crate::runtime::metrics::Metrics;

pub struct Opening {
    /// Create the bucket if it does not exist.
    pub create: bool,
    pub encryption: Encryption,
    pub addressing: Addressing,
    /// Whether the machine's metadata service may be asked. The libraries would do so whenever they find nothing else.
    pub instance_credentials: bool,
}

/// The store for the whole bucket, without the cluster's prefix, and what messages call the location.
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
        Ok(Bucket {
            url: location.for_readers(&azure::account()),
            ..Bucket::new(store, name, Some(location.service), metrics)
        })
    }

    /// What to do about an error in one of the first requests.
    pub fn advice(&self, error: &BucketError) -> String {
        let (credentials, address) = match self.service {
            Some(Service::S3) => {
                ("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL, AWS_REGION and --s3-addressing")
            }
            Some(Service::Azure) => {
                ("the AZURE_* credentials", "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ENDPOINT")
            }
            Some(Service::Google) => ("the GOOGLE_* credentials", "GOOGLE_BASE_URL if that is set"),
            None => return "check the folder's permissions and free space".into(),
        };
        if let Some(advice) = s3::checksum_advice(error) {
            return advice.into();
        }
        match error {
            BucketError::Other(cause) if cause.contains("UnknownIssuer") => {
                let variable = if self.service == Some(Service::S3) { "AWS_CA_BUNDLE" } else { "SSL_CERT_FILE" };
                format!("name the authority of the server's certificate in {variable}")
            }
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

/// The credentials of one of object_store's providers, kept fresh. `variables` are the settings to name in an error.
pub(super) async fn library_credentials<T: Send + Sync + 'static>(
    provider: &Arc<dyn CredentialProvider<Credential = T>>,
    name: &str,
    variables: &str,
) -> anyhow::Result<Arc<Credentials<T>>> {
    let found = Credentials::of_library(provider.clone()).await.map(Arc::new);
    found.map_err(|cause| anyhow!("cannot get credentials for {name}: {cause}; check the {variables} settings"))
}
