//! Opening an S3 bucket from the standard `AWS_*` settings. The AWS SDK finds credentials and creates the bucket;
//! object_store moves the data.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow, bail};
use async_trait::async_trait;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::{EnvironmentVariableCredentialsProvider, EnvironmentVariableRegionProvider};
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{Region, SdkConfig};
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::types::CreateBucketConfiguration;
use object_store::aws::{AmazonS3, AmazonS3Builder, AwsCredential, Checksum};
use object_store::{CredentialProvider, ObjectStoreExt};
use tokio::sync::Mutex;
use url::Url;

use super::connect::{Opened, Opening, client_options, describe, parse_endpoint, retries};
use super::{BucketError, Location, root_cause};
use crate::pure::limits::BUCKET_TIMEOUT;

/// The region that S3 treats as the default, and that other servers accept.
const DEFAULT_REGION: &str = "us-east-1";
/// Temporary credentials are renewed this long before they expire.
const RENEWAL_MARGIN: Duration = Duration::from_secs(120);

pub async fn open(location: &Location, opening: &Opening) -> anyhow::Result<Opened> {
    let (config, endpoint) = load_config(opening).await?;
    let name = describe(location, endpoint.as_ref());
    let region = config.region().map_or(DEFAULT_REGION, AsRef::as_ref);

    // Without a provider of ours, object_store would turn to the instance metadata address whatever the settings say.
    let source = config.credentials_provider().context("the AWS SDK has no credential provider")?;
    let credentials = Arc::new(Credentials { source, cached: Mutex::new(None) });
    if credentials.get_credential().await.is_err() {
        bail!(
            "found no AWS credentials for {name}; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, a profile or a role, or pass --instance-credentials for an EC2 instance's role"
        );
    }

    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(&location.name)
        .with_region(region)
        .with_credentials(credentials)
        .with_client_options(client_options())
        .with_retry(retries())
        // Signing a body means hashing it with SHA-256, which costs more than all other work on it.
        .with_unsigned_payload(true)
        .with_checksum_algorithm(Checksum::CRC64NVME);
    builder = match &endpoint {
        Some(endpoint) => builder.with_endpoint(endpoint.as_str()),
        // A name with dots does not match S3's wildcard certificate.
        None => builder
            .with_virtual_hosted_style_request(!location.name.contains('.'))
            .with_s3_express(location.name.ends_with("--x-s3")),
    };
    let store = opening
        .encryption
        .apply(builder)
        .and_then(AmazonS3Builder::build)
        .map_err(|error| anyhow!("cannot use {name}: {}; check the AWS_* settings", root_cause(&error)))?;
    if opening.create && !is_there(&store, location).await {
        create_bucket(&client(&config, endpoint.as_ref()), &location.name, region).await.map_err(|cause| {
            anyhow!("cannot create {name}: {cause}; check AWS_ENDPOINT_URL and the AWS credentials")
        })?;
    }
    Ok((Box::new(store), name))
}

/// Asking first spares most starts the SDK's client, which stays in memory, and the right to create buckets.
async fn is_there(store: &AmazonS3, location: &Location) -> bool {
    let answer = store.get(&location.prefix.clone().join("any-key")).await;
    matches!(answer.map_err(BucketError::from), Ok(_) | Err(BucketError::NoObject))
}

/// The SDK's settings, and the server that stands in for Amazon's if there is one.
pub(super) async fn load_config(opening: &Opening) -> anyhow::Result<(SdkConfig, Option<Url>)> {
    let timeouts = TimeoutConfig::builder().operation_timeout(BUCKET_TIMEOUT).build();
    // Another server's region is nothing to ask EC2 about.
    let is_amazon = ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"].iter().all(|name| std::env::var_os(name).is_none());
    let regions = if is_amazon && opening.instance_credentials {
        RegionProviderChain::default_provider()
    } else {
        RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new())
            .or_else(ProfileFileRegionProvider::new())
    };
    let region = regions.region().await.unwrap_or(Region::from_static(DEFAULT_REGION));
    let mut loader = aws_config::from_env().timeout_config(timeouts.clone()).region(region.clone());
    if !opening.instance_credentials {
        let shared = ProviderConfig::without_region().with_region(Some(region)).with_timeout_config(timeouts);
        loader = loader.credentials_provider(configured_credentials(&shared));
    }
    let config = loader.load().await;
    let endpoint = std::env::var("AWS_ENDPOINT_URL_S3").ok().or(config.endpoint_url().map(Into::into));
    Ok((config, parse_endpoint(endpoint, "AWS_ENDPOINT_URL")?))
}

/// The SDK's usual chain without its last link, EC2's metadata service. Each of these acts only on a setting.
fn configured_credentials(shared: &ProviderConfig) -> CredentialsProviderChain {
    CredentialsProviderChain::first_try("Environment", EnvironmentVariableCredentialsProvider::new())
        .or_else("Profile", ProfileFileCredentialsProvider::builder().configure(shared).build())
        .or_else("WebIdentityToken", WebIdentityTokenCredentialsProvider::builder().configure(shared).build())
        .or_else("EcsContainer", EcsCredentialsProvider::builder().configure(shared).build())
}

pub(super) fn client(config: &SdkConfig, endpoint: Option<&Url>) -> aws_sdk_s3::Client {
    aws_sdk_s3::Client::from_conf(
        aws_sdk_s3::config::Builder::from(config).force_path_style(endpoint.is_some()).build(),
    )
}

async fn create_bucket(client: &aws_sdk_s3::Client, name: &str, region: &str) -> Result<(), String> {
    let place = (region != DEFAULT_REGION)
        .then(|| CreateBucketConfiguration::builder().location_constraint(region.into()).build());
    match client.create_bucket().bucket(name).set_create_bucket_configuration(place).send().await {
        Ok(_) => Ok(()),
        Err(error) => match error.code() {
            // The second is another agent creating it right now.
            Some("BucketAlreadyOwnedByYou" | "OperationAborted") => Ok(()),
            Some(code) => Err(code.into()),
            None => Err(root_cause(&error)),
        },
    }
}

/// The SDK's credential chain, which does no caching of its own outside an SDK client.
#[derive(Debug)]
struct Credentials {
    source: SharedCredentialsProvider,
    cached: Mutex<Option<(Arc<AwsCredential>, Option<SystemTime>)>>,
}

#[async_trait]
impl CredentialProvider for Credentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut cached = self.cached.lock().await;
        if let Some((credential, expiry)) = &*cached
            && expiry.is_none_or(|expiry| SystemTime::now() + RENEWAL_MARGIN < expiry)
        {
            return Ok(credential.clone());
        }
        let found = self.source.provide_credentials().await;
        let found = found.map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })?;
        let credential = Arc::new(AwsCredential {
            key_id: found.access_key_id().into(),
            secret_key: found.secret_access_key().into(),
            token: found.session_token().map(Into::into),
        });
        *cached = Some((credential.clone(), found.expiry()));
        Ok(credential)
    }
}
