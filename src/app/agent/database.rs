//! The settings for logging in to PostgreSQL, which several commands take.

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;

use super::CredentialSettings;
use crate::io::bucket::{AwsIdentity, Encryption};
use crate::io::metastore::Password;

#[derive(Args)]
pub struct DatabaseLoginSettings {
    /// A file with the database's password, in place of the one in --metadata. It is read at each connect, so the password can be rotated
    #[arg(long, env = "VIRGA_METADATA_PASSWORD_FILE", value_name = "FILE")]
    metadata_password_file: Option<PathBuf>,

    /// Log in to RDS or Aurora with IAM tokens, signed with the AWS credentials, in place of a password
    #[arg(long, env = "VIRGA_METADATA_RDS_IAM", value_parser = BoolishValueParser::new())]
    metadata_rds_iam: bool,
}

impl DatabaseLoginSettings {
    pub async fn password(&self, credentials: &CredentialSettings) -> anyhow::Result<Password> {
        Ok(match (&self.metadata_password_file, self.metadata_rds_iam) {
            (None, false) => Password::Fixed,
            (Some(file), false) => Password::File(file.clone()),
            (None, true) => {
                let opening = credentials.opening(Encryption::AsTheBucketIsSet);
                Password::RdsIam(AwsIdentity::find(&opening, "--metadata-rds-iam").await?)
            }
            (Some(_), true) => anyhow::bail!("give only one of --metadata-password-file and --metadata-rds-iam"),
        })
    }
}
