//! `virga format`: shows the cluster's format version and what its agents know, and raises the version.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use uuid::Uuid;

use crate::app::agent::{CredentialSettings, DatabaseLoginSettings, Stores, settle_clock};
use crate::io::metastore::{Postgres, Store};
use crate::pure::format::Version;
use crate::pure::ids::Incarnation;
use crate::pure::ledger::RaiseFormat;
use crate::pure::limits::FORMAT_ROLL_CALL;
use crate::services::cluster::Registration;
use crate::services::journal::Journal;

#[derive(Args)]
pub struct FormatSettings {
    /// The PostgreSQL database, as for `virga agent`
    #[arg(long, env = "VIRGA_METADATA", value_name = "URL", hide_env_values = true)]
    #[arg(required_unless_present = "data_dir")]
    metadata: Option<String>,

    /// The schema that holds the cluster's tables
    #[arg(long, env = "VIRGA_METADATA_SCHEMA", value_name = "NAME", default_value = "virga")]
    metadata_schema: String,

    #[command(flatten)]
    database_login: DatabaseLoginSettings,

    #[command(flatten)]
    credentials: CredentialSettings,

    /// The folder of a stopped `virga dev`, in place of a database
    #[arg(long, env = "VIRGA_DATA_DIR", value_name = "DIR", conflicts_with = "metadata")]
    data_dir: Option<PathBuf>,

    /// Raise the version to this release's newest, if every agent knows that. Older releases can then no longer run
    #[arg(long, env = "VIRGA_RAISE", value_parser = BoolishValueParser::new())]
    raise: bool,
}

/// An agent that was heard from lately.
struct Heard {
    name: String,
    newest: Version,
}

pub async fn run(settings: &FormatSettings) -> anyhow::Result<()> {
    let (store, _lock): (Store, _) = match settings {
        FormatSettings { data_dir: Some(folder), .. } => {
            let Stores { store, lock, .. } = Stores::existing_in(folder, &Arc::default()).await?;
            (store, lock)
        }
        FormatSettings { metadata: Some(url), .. } => {
            let password = settings.database_login.password(&settings.credentials).await?;
            (Arc::new(Postgres::existing(url, &settings.metadata_schema, password).await?), None)
        }
        _ => bail!("give --metadata or --data-dir"),
    };
    let (journal, sequencer) = Journal::open(store.clone(), Incarnation(Uuid::new_v4()), Arc::default()).await?;
    let agents = roll_call(&store).await?;
    let current = journal.ledger().format();
    let newest = Version::NEWEST;
    _ = writeln!(stdout(), "The cluster is at format version {current}. This release knows up to {newest}.");
    for Heard { name, newest } in &agents {
        _ = writeln!(stdout(), "The agent {name} knows up to {newest}.");
    }
    if !settings.raise {
        return Ok(());
    }
    if current == newest {
        _ = writeln!(stdout(), "There is nothing to raise.");
        return Ok(());
    }
    // With no live agent in the roster, old ones may still be running while cut off from the database. So at least one
    // must be seen.
    let is_confirmed = settings.data_dir.is_some() || !agents.is_empty();
    ensure!(
        is_confirmed,
        "no agent is running, so nothing shows that version {newest} is known; start the agents first"
    );
    if let Some(old) = agents.iter().find(|agent| agent.newest < newest) {
        bail!(
            "the agent {} does not know version {newest}; upgrade it first. One that was killed counts for {} s",
            old.name,
            FORMAT_ROLL_CALL.as_secs()
        );
    }
    // If the clock was set back, the raise would miss its deadline like any other command.
    settle_clock(&store, true).await?;
    let raised = tokio::select! {
        raised = journal.propose(RaiseFormat { to: newest }) => raised?,
        Err(error) = sequencer.run() => return Err(error),
    };
    _ = writeln!(stdout(), "The cluster is now at format version {raised}.");
    Ok(())
}

async fn roll_call(store: &Store) -> anyhow::Result<Vec<Heard>> {
    let mut agents = Vec::new();
    for (Incarnation(id), registration) in store.agents(FORMAT_ROLL_CALL).await? {
        let registration: Registration = serde_json::from_str(&registration)
            .with_context(|| format!("cannot tell which formats the agent {id} knows"))?;
        let addresses = registration.endpoints.values().map(ToString::to_string);
        agents.push(Heard {
            name: format!("{id} at {}", Vec::from_iter(addresses).join(", ")),
            newest: registration.format,
        });
    }
    agents.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(agents)
}
