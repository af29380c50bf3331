//! Opening an S3 bucket from the standard `AWS_*` settings. The AWS SDK finds credentials and creates the bucket;
//! object_store moves the data.

mod address;
mod authorities;
mod identity;
mod providers;
mod settings;

use std::sync::Arc;

use anyhow::anyhow;
use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::types::CreateBucketConfiguration;
use object_store::ObjectStoreExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, Checksum};

use super::connect::{Opened, Opening, client_options, describe};
use super::{BucketError, Location, retry, root_cause};
use settings::DEFAULT_REGION;

pub use address::Addressing;
pub use identity::AwsIdentity;
pub(super) use settings::Settings;

pub async fn open(location: &Location, opening: &Opening) -> anyhow::Result<Opened> {
    let settings = Settings::load(opening).await?;
    let name = describe(location, settings.server.endpoint.as_ref());
    let url = settings.server.url_of(&location.name).await.map_err(|cause| anyhow!("cannot use {name}: {cause}"))?;
    // Without a provider of ours, object_store would turn to the instance metadata address whatever the settings say.
    let credentials = providers::credentials(&settings.sdk, &name).await?;
    let options = match &settings.authorities {
        Some(authorities) => authorities.add_to(client_options())?,
        None => client_options(),
    };

    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(&location.name)
        .with_region(&settings.server.region)
        .with_endpoint(url)
        // To the library, this only means that the endpoint already names the bucket.
        .with_virtual_hosted_style_request(true)
        .with_s3_express(settings.server.is_express(&location.name))
        .with_credentials(Arc::new(credentials))
        .with_client_options(options)
        .with_http_connector(retry::Connector)
        .with_retry(retry::library_retries());
    // The server must be able to tell that a body was damaged on its way. Either a checksum or the signature covers it.
    // Signing a body means hashing it with SHA-256, which costs more than all other work on it.
    if settings.sends_checksums() {
        builder = builder.with_unsigned_payload(true).with_checksum_algorithm(Checksum::CRC64NVME);
    }
    let store = opening
        .encryption
        .apply(builder)
        .and_then(AmazonS3Builder::build)
        .map_err(|error| anyhow!("cannot use {name}: {}; check the AWS_* settings", root_cause(&error)))?;
    if opening.create && !is_there(&store, location).await {
        create_bucket(&settings, &location.name).await.map_err(|cause| {
            anyhow!("cannot create {name}: {cause}; check AWS_ENDPOINT_URL and the AWS credentials")
        })?;
    }
    Ok((Box::new(store), name))
}

/// If the bucket is there, the agent needs neither the right to create buckets nor the SDK's client, which would stay
/// in memory.
async fn is_there(store: &AmazonS3, location: &Location) -> bool {
    let answer = store.get(&location.prefix.clone().join("any-key")).await;
    matches!(answer.map_err(BucketError::from), Ok(_) | Err(BucketError::NoObject))
}

async fn create_bucket(settings: &Settings, name: &str) -> Result<(), String> {
    let region = settings.server.region.as_str();
    let place = (region != DEFAULT_REGION)
        .then(|| CreateBucketConfiguration::builder().location_constraint(region.into()).build());
    match settings.client().create_bucket().bucket(name).set_create_bucket_configuration(place).send().await {
        Ok(_) => Ok(()),
        Err(error) => match error.code() {
            // The second code means that another agent is creating it right now.
            Some("BucketAlreadyOwnedByYou" | "OperationAborted") => Ok(()),
            Some(code) => Err(code.into()),
            None => Err(root_cause(&error)),
        },
    }
}

/// What to do about an error that may be a server's refusal of the checksums.
pub(super) fn checksum_advice(error: &BucketError) -> Option<&'static str> {
    let message = error.to_string().to_lowercase();
    (message.contains("checksum") || message.contains("crc64"))
        .then_some("if the server lacks CRC64NVME checksums, set AWS_REQUEST_CHECKSUM_CALCULATION=when_required")
}
