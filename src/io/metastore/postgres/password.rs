//! Where the database's password comes from. It is asked for at each connect, so a rotated one needs no restart.

use std::path::PathBuf;

use sqlx::postgres::PgConnectOptions;

use super::rds;
use crate::io::bucket::AwsIdentity;
use crate::io::metastore::{Refusal, Result, StoreError};
use crate::runtime::text::read_secret;

#[derive(Clone, Default)]
pub enum Password {
    /// The one in the URL or in `PGPASSWORD`, if any.
    #[default]
    Fixed,
    File(PathBuf),
    RdsIam(AwsIdentity),
}

impl Password {
    /// The options for one connect.
    pub(super) async fn apply(&self, options: &PgConnectOptions) -> Result<PgConnectOptions> {
        // Setting the mode makes the driver read the certificate files again, which are rotated too.
        let options = options.clone().ssl_mode(options.get_ssl_mode());
        let applied = match self {
            Password::Fixed => Ok(options),
            Password::File(file) => read(file.clone()).await.map(|password| options.password(&password)),
            Password::RdsIam(aws) => rds::with_token(options, aws).await,
        };
        applied.map_err(|error| StoreError::LoginRefused(Refusal { cause: format!("{error:#}"), fix: self.fix() }))
    }

    /// What to do when this password cannot be had, or is not accepted.
    pub(super) fn fix(&self) -> &'static str {
        match self {
            Password::Fixed => {
                "check the user and password in --metadata, and use --metadata-password-file for one that is rotated"
            }
            Password::File(_) => "check the user in --metadata, and the password in --metadata-password-file",
            Password::RdsIam(_) => {
                "check that --metadata names the RDS endpoint itself, that its user has the role rds_iam, and that the AWS credentials allow rds-db:connect"
            }
        }
    }
}

async fn read(file: PathBuf) -> anyhow::Result<String> {
    let password = tokio::task::spawn_blocking(move || read_secret(&file, "--metadata-password-file")).await??;
    anyhow::ensure!(!password.is_empty(), "--metadata-password-file is empty");
    anyhow::ensure!(!password.contains('\n'), "--metadata-password-file has more than one line");
    Ok(password)
}
