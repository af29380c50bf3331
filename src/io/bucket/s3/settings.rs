//! The standard AWS settings, from the environment and the profile.

use std::time::Duration;

use anyhow::ensure;
use aws_config::default_provider::use_dual_stack::use_dual_stack_provider;
use aws_config::default_provider::use_fips::use_fips_provider;
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{Region, SdkConfig};
use aws_sdk_s3::config::RequestChecksumCalculation;
use url::Url;

use super::address::Server;
use super::authorities::Authorities;
use super::providers;
use crate::io::bucket::connect::{Opening, parse_endpoint};
use crate::pure::limits::BUCKET_TIMEOUT;

/// The region that S3 treats as the default, and that other servers accept.
pub const DEFAULT_REGION: &str = "us-east-1";

/// The SDK takes any other value of these variables for the default, without a word.
const CHOICES: [(&str, [&str; 2]); 3] = [
    ("AWS_USE_FIPS_ENDPOINT", ["true", "false"]),
    ("AWS_USE_DUALSTACK_ENDPOINT", ["true", "false"]),
    ("AWS_REQUEST_CHECKSUM_CALCULATION", ["when_supported", "when_required"]),
];

pub struct Settings {
    pub(super) sdk: SdkConfig,
    pub(super) server: Server,
    pub(super) authorities: Option<Authorities>,
}

impl Settings {
    pub async fn load(opening: &Opening) -> anyhow::Result<Settings> {
        for (name, [one, other]) in CHOICES {
            let value = std::env::var(name).unwrap_or_default().to_lowercase();
            ensure!(["", one, other].contains(&&*value), "{name} has an unknown value; set it to {one} or {other}");
        }
        let (region, authorities) = (region(opening).await, Authorities::load().await?);
        let timeouts = TimeoutConfig::builder().operation_timeout(BUCKET_TIMEOUT).build();
        let mut loader = aws_config::from_env().timeout_config(timeouts.clone()).region(region.clone());
        let mut shared =
            ProviderConfig::without_region().with_region(Some(region.clone())).with_timeout_config(timeouts);
        if let Some(authorities) = &authorities {
            let client = authorities.sdk_client()?;
            (loader, shared) = (loader.http_client(client.clone()), shared.with_http_client(client));
        }
        let (fips, dual_stack) = (use_fips_provider(&shared).await, use_dual_stack_provider(&shared).await);
        let shared = shared.with_use_fips(fips).with_use_dual_stack(dual_stack);
        let sdk = loader.credentials_provider(providers::chain(&shared, opening.instance_credentials)).load().await;

        let endpoint = std::env::var("AWS_ENDPOINT_URL_S3").ok().or(sdk.endpoint_url().map(Into::into));
        let server = Server {
            endpoint: parse_endpoint(endpoint, "AWS_ENDPOINT_URL")?,
            region: region.to_string(),
            addressing: opening.addressing,
            fips: fips == Some(true),
            dual_stack: dual_stack == Some(true),
        };
        Ok(Settings { sdk, server, authorities })
    }

    /// The server that stands in for Amazon's, if there is one.
    pub fn endpoint(&self) -> Option<&Url> {
        self.server.endpoint.as_ref()
    }

    pub(super) fn sends_checksums(&self) -> bool {
        self.sdk.request_checksum_calculation() != Some(RequestChecksumCalculation::WhenRequired)
    }

    /// The SDK's client, for the requests that object_store cannot make.
    pub fn client(&self) -> aws_sdk_s3::Client {
        // Nine pauses of up to a second fit into `BUCKET_TIMEOUT`.
        let retries = RetryConfig::standard().with_max_attempts(10).with_max_backoff(Duration::from_secs(1));
        let mut config = aws_sdk_s3::config::Builder::from(&self.sdk).retry_config(retries);
        if self.server.endpoint.is_some() {
            // These two choose among Amazon's addresses, and the SDK refuses them beside a given one.
            config = config.use_fips(false).use_dual_stack(false);
        }
        aws_sdk_s3::Client::from_conf(config.force_path_style(self.server.has_bucket_in_path()).build())
    }
}

async fn region(opening: &Opening) -> Region {
    // The default chain ends with EC2's metadata service, which knows nothing of another server's region.
    let is_amazon = ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"].iter().all(|name| std::env::var_os(name).is_none());
    let regions = if is_amazon && opening.instance_credentials {
        RegionProviderChain::default_provider()
    } else {
        RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new())
            .or_else(ProfileFileRegionProvider::new())
    };
    regions.region().await.unwrap_or(Region::from_static(DEFAULT_REGION))
}
