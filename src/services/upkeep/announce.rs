//! Tells all agents of swaps, so that they drop what they have cached of the old index rows.

use futures::future::try_join_all;

use super::history::History;
use super::patience::patiently;
use crate::io::metastore::Store;
use crate::pure::ids::PartitionId;
use crate::pure::ledger::{Reindex, Revision};
use crate::pure::limits::LEDGER_PAGE_ROWS;
use crate::services::journal::Journal;

/// Covers all swaps so far, including those of an agent that died before it could announce them.
pub async fn announce_all(journal: &Journal, store: &Store) -> anyhow::Result<()> {
    let history = History::of(journal);
    announce(journal, store, &store.unannounced().await?, history).await
}

pub async fn announce(
    journal: &Journal,
    store: &Store,
    revisions: &[(PartitionId, Revision)],
    history: History<'_>,
) -> anyhow::Result<()> {
    // A few commands share an entry and a statement. More would hold the ledger's lock, and the store's, for too long.
    for some in revisions.chunks(5 * LEDGER_PAGE_ROWS) {
        history.checked_position()?;
        let commands = Vec::from_iter(some.chunks(LEDGER_PAGE_ROWS).map(|page| Reindex { partitions: page.to_vec() }));
        try_join_all(commands.into_iter().map(|command| journal.propose(command))).await?;
        patiently(|| async {
            history.checked_position()?;
            Ok(store.mark_announced(some).await?)
        })
        .await?;
    }
    Ok(())
}
