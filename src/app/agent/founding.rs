//! What the first agent of a cluster settles, before any client can come.

use clap::ValueEnum;

use crate::io::metastore::Store;
use crate::pure::config::{Configs, Latency, TopicConfig};
use crate::pure::format::Version;
use crate::pure::ledger::{DocumentKey, RaiseFormat, SetDocument};
use crate::runtime::pretend::Pretence;
use crate::services::journal::Journal;

const DAY_MS: u64 = 24 * 60 * 60 * 1000;

/// The `virga.latency` that a new cluster starts with.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum InitialLatency {
    Auto,
    Normal,
}

impl InitialLatency {
    /// Whoever asks for encryption in the bucket would not expect records in the database, which that does not cover.
    pub fn unless_chosen(is_bucket_encrypted: bool) -> InitialLatency {
        if is_bucket_encrypted { InitialLatency::Normal } else { InitialLatency::Auto }
    }
}

/// Brings a new cluster to the newest format, and gives it the defaults of this release. One that is not new keeps its
/// configs. It also keeps its format, so that it can be rolled back, unless this process is its only agent.
///
/// Agents take their node ids after this. So if the first one dies halfway, the next still finds the cluster new.
pub async fn found(
    store: &Store,
    journal: &Journal,
    is_only_agent: bool,
    latency: InitialLatency,
) -> anyhow::Result<()> {
    if Pretence::FoundedAtFormat1.is_on() {
        return Ok(());
    }
    let is_new = !store.has_nodes().await?;
    if (is_new || is_only_agent) && !journal.has_format(Version::NEWEST) {
        journal.propose(RaiseFormat { to: Version::NEWEST }).await?;
        if !is_new {
            tracing::info!(format = %Version::NEWEST, "raised the folder's format; earlier releases can no longer open it");
        }
    }
    if is_new {
        // This applies only if the cluster's configs have never been written, and it writes them even if they are
        // empty. So of several first agents one decides, and a slow one cannot undo what an operator has set since.
        journal
            .propose(SetDocument { key: DocumentKey::ClusterConfig, expected: None, fields: configs(latency) })
            .await?;
    }
    // Another first agent may have done all this after this one's ledger was loaded.
    Ok(journal.barrier().await?)
}

/// The defaults that differ from the built-in ones, which upgraded clusters keep.
fn configs(latency: InitialLatency) -> Configs {
    let mut configs = Configs::from([(TopicConfig::UNDELETE_TIME.into(), DAY_MS.to_string())]);
    if latency == InitialLatency::Auto {
        configs.insert(Latency::CONFIG.into(), "auto".into());
    }
    configs
}
