//! Where AWS credentials come from, and what to say when none come.

use anyhow::{Context, anyhow};
use aws_config::SdkConfig;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, future};
use futures::{FutureExt, TryFutureExt};
use object_store::aws::AwsCredential;

use crate::io::bucket::credentials::{Credentials, Issued};
use crate::io::bucket::root_cause;

const INSTANCE: &str = "the EC2 instance's role";

/// Variables that do nothing without each other.
const PAIRS: [[&str; 2]; 2] =
    [["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"]];

/// The SDK's usual chain, but it ends with EC2's metadata service only on request. The others act only on a setting.
pub fn chain(shared: &ProviderConfig, asks_instance: bool) -> CredentialsProviderChain {
    let profile = ProfileFileCredentialsProvider::builder().configure(shared).build();
    let web_identity = WebIdentityTokenCredentialsProvider::builder().configure(shared).build();
    let container = EcsCredentialsProvider::builder().configure(shared).build();
    let chain = CredentialsProviderChain::first_try("Environment", EnvironmentVariableCredentialsProvider::new())
        .or_else("Profile", Named("the AWS profile", profile))
        .or_else("WebIdentityToken", Named("AWS_ROLE_ARN with AWS_WEB_IDENTITY_TOKEN_FILE", web_identity))
        .or_else("EcsContainer", Named("the container's role", container));
    if !asks_instance {
        return chain;
    }
    chain.or_else("Ec2InstanceMetadata", Named(INSTANCE, ImdsCredentialsProvider::builder().configure(shared).build()))
}

/// A provider whose errors say which one it is.
#[derive(Debug)]
struct Named<P>(&'static str, P);

impl<P: ProvideCredentials> ProvideCredentials for Named<P> {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(self.1.provide_credentials().map_err(move |error| match error {
            // This passes the turn to the next provider. None follows the instance, which the user asked for by a flag.
            CredentialsError::CredentialsNotLoaded(_) if self.0 != INSTANCE => error,
            _ => CredentialsError::provider_error(format!("{} failed: {}", self.0, root_cause(&error))),
        }))
    }
}

/// Asks for credentials at once, so that a failure is not taken for the bucket's. `name` is the bucket's.
pub async fn credentials(sdk: &SdkConfig, name: &str) -> anyhow::Result<Credentials<AwsCredential>> {
    let provider = sdk.credentials_provider().context("the AWS SDK has no credential provider")?;
    let first = provider.provide_credentials().await.map_err(|error| match error {
        CredentialsError::CredentialsNotLoaded(_) => {
            anyhow!("found no AWS credentials for {name}{}", how_to_give_some())
        }
        _ => anyhow!(
            "cannot get credentials for {name}: {}; correct that, or give other credentials",
            root_cause(&error)
        ),
    })?;
    let renew = move || {
        let provider = provider.clone();
        async move { provider.provide_credentials().await.map(issued).map_err(|error| root_cause(&error)) }.boxed()
    };
    Ok(Credentials::new(issued(first), Box::new(renew)))
}

fn issued(found: aws_credential_types::Credentials) -> Issued<AwsCredential> {
    let credential = AwsCredential {
        key_id: found.access_key_id().into(),
        secret_key: found.secret_access_key().into(),
        token: found.session_token().map(Into::into),
    };
    Issued { credential: credential.into(), expiry: found.expiry() }
}

fn how_to_give_some() -> String {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    match PAIRS.into_iter().find(|[one, other]| is_set(one) != is_set(other)) {
        Some([one, other]) => format!(", since only one of {one} and {other} is set; set both"),
        None => "; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, a profile or a role, or pass --instance-credentials for an EC2 instance's role".into(),
    }
}
