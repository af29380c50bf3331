//! What the first agent of a cluster settles, before any client can come.

use crate::io::metastore::Store;
use crate::pure::format::Version;
use crate::pure::ledger::RaiseFormat;
use crate::runtime::pretend::Pretence;
use crate::services::journal::Journal;

/// Brings a new cluster to the newest format. One that is not new keeps its own, so that it can be rolled back, unless
/// this process is its only agent.
///
/// Agents take their node ids after this. So if the first one dies halfway, the next still finds the cluster new.
pub async fn found(store: &Store, journal: &Journal, is_only_agent: bool) -> anyhow::Result<()> {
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
    // Another first agent may have raised it after this one's ledger was loaded.
    Ok(journal.barrier().await?)
}
