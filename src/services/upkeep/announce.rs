//! Tells all agents of swaps, so that they drop what they have cached of the old index rows.

use super::history::History;
use crate::io::metastore::Store;
use crate::pure::ledger::Reindex;
use crate::services::journal::Journal;

/// Covers all swaps so far, including those of an agent that died before it could announce them.
pub async fn announce(journal: &Journal, store: &Store) -> anyhow::Result<()> {
    let history = History::of(journal);
    let partitions = store.unannounced().await?;
    if !partitions.is_empty() {
        journal.propose(Reindex { partitions: partitions.clone() }).await?;
        history.checked_position()?;
        store.mark_announced(&partitions).await?;
    }
    Ok(())
}
