//! The agent's AWS credentials, for signing what is not a request to the bucket.

use std::sync::Arc;

use object_store::aws::AwsCredentialProvider;

use super::{Settings, providers};
use crate::io::bucket::Opening;

#[derive(Clone)]
pub struct AwsIdentity {
    pub credentials: AwsCredentialProvider,
    pub region: String,
}

impl AwsIdentity {
    /// Finds and renews them as for an S3 bucket. Errors say that they were wanted for `purpose`.
    pub async fn find(opening: &Opening, purpose: &str) -> anyhow::Result<AwsIdentity> {
        let settings = Settings::load(opening).await?;
        let credentials = Arc::new(providers::credentials(&settings.sdk, purpose).await?);
        Ok(AwsIdentity { credentials, region: settings.server.region })
    }
}
