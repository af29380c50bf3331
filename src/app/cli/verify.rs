//! `virga verify`: opens a cluster's two stores without creating anything, and checks one against the other.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{bail, ensure};
use bytesize::ByteSize;
use clap::Args;
use uuid::Uuid;

use crate::app::agent::{CredentialSettings, DatabaseLoginSettings, Stores};
use crate::io::bucket::{Bucket, Encryption, Location};
use crate::io::metastore::{Postgres, Store};
use crate::pure::ids::Incarnation;
use crate::pure::limits::MIB;
use crate::runtime::metrics::Metrics;
use crate::services::cluster;
use crate::services::journal::Journal;
use crate::services::read::Index;
use crate::services::upkeep::{Tally, Verifier};

/// The index is read once, in order.
const INDEX_CACHE_BYTES: usize = 16 * MIB;

#[derive(Args)]
pub struct VerifySettings {
    /// The PostgreSQL database, as for `virga agent`
    #[arg(long, env = "VIRGA_METADATA", value_name = "URL", hide_env_values = true)]
    #[arg(required_unless_present = "data_dir", requires = "bucket")]
    metadata: Option<String>,

    /// The schema that holds the cluster's tables
    #[arg(long, env = "VIRGA_METADATA_SCHEMA", value_name = "NAME", default_value = "virga")]
    metadata_schema: String,

    #[command(flatten)]
    database_login: DatabaseLoginSettings,

    /// The bucket, as for `virga agent`
    #[arg(long, env = "VIRGA_BUCKET", value_name = "URL")]
    bucket: Option<Location>,

    #[command(flatten)]
    credentials: CredentialSettings,

    /// The folder of a stopped `virga dev`, in place of a database and a bucket
    #[arg(long, env = "VIRGA_DATA_DIR", value_name = "DIR", conflicts_with = "metadata")]
    data_dir: Option<PathBuf>,

    /// Check only this topic
    #[arg(long, env = "VIRGA_TOPIC", value_name = "NAME")]
    topic: Option<String>,
}

pub async fn run(settings: &VerifySettings) -> anyhow::Result<()> {
    let metrics = Arc::<Metrics>::default();
    let (store, bucket, _lock): (Store, _, _) = match settings {
        VerifySettings { data_dir: Some(folder), .. } => {
            let Stores { store, bucket, lock, .. } = Stores::existing_in(folder, &metrics).await?;
            (store, bucket, lock)
        }
        VerifySettings { metadata: Some(url), bucket: Some(location), .. } => {
            let password = settings.database_login.password(&settings.credentials).await?;
            let store = Postgres::existing(url, &settings.metadata_schema, password).await?;
            let opening = settings.credentials.opening(Encryption::AsTheBucketIsSet);
            let bucket = Bucket::open(location, &opening, metrics.clone()).await?;
            (Arc::new(store), Arc::new(bucket), None)
        }
        _ => bail!("give --metadata and --bucket, or --data-dir"),
    };
    cluster::bind(&store, &bucket).await?;
    let (journal, sequencer) = Journal::open(store.clone(), Incarnation(Uuid::new_v4()), metrics).await?;
    let index = Index::new(journal.clone(), store.clone(), INDEX_CACHE_BYTES);
    let verifier = Verifier { journal: &journal, store: &store, bucket: &bucket, index };
    let print = |finding| _ = writeln!(std::io::stdout(), "{finding}");
    let Tally { partitions, bytes, findings } = tokio::select! {
        tally = verifier.run(settings.topic.as_deref(), print) => tally?,
        Err(error) = sequencer.run() => return Err(error),
    };
    let checked = format!("{} in {partitions} partitions", ByteSize(bytes));
    ensure!(findings == 0, "checked {checked}; problems found: {findings}");
    _ = writeln!(std::io::stdout(), "Checked {checked}, and found no problems.");
    Ok(())
}
