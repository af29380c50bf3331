//! `virga restore`.

use std::io::{Write, stdout};
use std::sync::Arc;

use anyhow::ensure;
use clap::Args;

use crate::app::agent::{CredentialSettings, DatabaseLoginSettings, EncryptionSettings};
use crate::io::bucket::{Bucket, Location};
use crate::io::metastore::Postgres;
use crate::services::restore::{self, Until};

#[derive(Args)]
pub struct RestoreSettings {
    /// The empty PostgreSQL database to fill, as postgres://USER:PASSWORD@HOST:PORT/DATABASE
    #[arg(long, env = "VIRGA_METADATA", value_name = "URL", hide_env_values = true, required_unless_present = "drill")]
    metadata: Option<String>,

    /// The schema to hold the cluster's tables
    #[arg(long, env = "VIRGA_METADATA_SCHEMA", value_name = "NAME", default_value = "virga")]
    metadata_schema: String,

    #[command(flatten)]
    database_login: DatabaseLoginSettings,

    /// The cluster's bucket, as for `virga agent`
    #[arg(long, env = "VIRGA_BUCKET", value_name = "URL")]
    bucket: Location,

    #[command(flatten)]
    credentials: CredentialSettings,

    #[command(flatten)]
    encryption: EncryptionSettings,

    /// Stop at this entry of the journal, or at this time in UTC [default: the end of the backup]
    #[arg(long, env = "VIRGA_UNTIL", value_name = "ENTRY|TIME")]
    until: Option<Until>,

    /// How many offsets each partition skips. With 0, lost offsets are used again, so every client must restart [default: enough for the writing that was lost]
    #[arg(long, env = "VIRGA_OFFSET_GAP", value_name = "OFFSETS", value_parser = clap::value_parser!(i64).range(0..1 << 60))]
    offset_gap: Option<i64>,

    /// Only read the backup and say what a restore would give. It needs no database, and disturbs no cluster
    #[arg(long, env = "VIRGA_DRILL", value_parser = clap::builder::BoolishValueParser::new())]
    drill: bool,
}

pub async fn run(settings: &RestoreSettings) -> anyhow::Result<()> {
    let opening = settings.credentials.opening(settings.encryption.checked()?);
    let bucket = Bucket::open(&settings.bucket, &opening, Arc::default()).await?;
    let (report, outcome) = match settings.metadata.as_ref().filter(|_| !settings.drill) {
        Some(url) => {
            let password = settings.database_login.password(&settings.credentials).await?;
            let database = Postgres::open(url, &settings.metadata_schema, password).await?;
            let report = restore::restore(&bucket, &database, settings.until, settings.offset_gap).await?;
            (report, "The database is restored. Start the agents on it.")
        }
        None => (restore::drill(&bucket, settings.until).await?, "This was a drill. Nothing was changed."),
    };
    _ = writeln!(stdout(), "{report}\n{outcome}");
    ensure!(report.is_whole(), "the bucket lacks some of what the backup refers to");
    Ok(())
}
