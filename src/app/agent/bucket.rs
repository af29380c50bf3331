//! The settings for opening the bucket, which several commands take.

use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use clap::{Args, ValueEnum};

use crate::io::bucket::{Addressing, Encryption, Opening};

#[derive(Args)]
pub struct CredentialSettings {
    /// If no setting gives credentials for the bucket, ask this machine's metadata service: for an EC2 instance's role,
    /// Azure's managed identity or Google's attached service account
    #[arg(long, env = "VIRGA_INSTANCE_CREDENTIALS", value_parser = BoolishValueParser::new())]
    instance_credentials: bool,

    /// Whether requests to S3 name the bucket in the `path`, or in the host (`virtual`) [default: the host for Amazon,
    /// Alibaba and Tencent, otherwise the path]
    #[arg(long, env = "VIRGA_S3_ADDRESSING", value_name = "STYLE")]
    s3_addressing: Option<Style>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Style {
    Path,
    Virtual,
}

impl CredentialSettings {
    /// For a bucket that is there already.
    pub fn opening(&self, encryption: Encryption) -> Opening {
        let addressing = match self.s3_addressing {
            None => Addressing::Auto,
            Some(Style::Path) => Addressing::Path,
            Some(Style::Virtual) => Addressing::Virtual,
        };
        Opening { create: false, encryption, addressing, instance_credentials: self.instance_credentials }
    }
}

#[derive(Args)]
pub struct EncryptionSettings {
    /// Have S3 encrypt every object, with its own keys or with KMS [default: as the bucket is set]
    #[arg(long, env = "VIRGA_SSE", value_name = "KEYS")]
    sse: Option<Keys>,

    /// The id, alias or ARN of the key for --sse kms [default: the account's aws/s3 key]
    #[arg(long, env = "VIRGA_SSE_KMS_KEY", value_name = "KEY", value_parser = NonEmptyStringValueParser::new())]
    sse_kms_key: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Keys {
    S3,
    Kms,
}

impl EncryptionSettings {
    pub fn checked(&self) -> anyhow::Result<Encryption> {
        match (self.sse, self.sse_kms_key.clone()) {
            (None, None) => Ok(Encryption::AsTheBucketIsSet),
            (Some(Keys::S3), None) => Ok(Encryption::S3),
            (Some(Keys::Kms), key) => Ok(Encryption::Kms { key }),
            (None | Some(Keys::S3), Some(_)) => anyhow::bail!("--sse-kms-key needs --sse kms"),
        }
    }
}
