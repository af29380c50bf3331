//! Aborts transactions that have timed out, and forgets idle transactional ids.

use std::time::Duration;

use super::Upkeep;
use crate::runtime::clock;

/// Until the abort, consumers of committed records wait.
pub const TIMEOUT_INTERVAL: Duration = Duration::from_secs(1);
pub const EXPIRY_INTERVAL: Duration = Duration::from_secs(600);

impl Upkeep {
    pub(super) async fn abort_overdue_transactions(&self) -> anyhow::Result<()> {
        for transactional_id in self.journal.abort_overdue_transactions(clock::now()).await? {
            self.metrics.transaction_timeouts.inc();
            tracing::info!(?transactional_id, "aborted a transaction that timed out");
        }
        Ok(())
    }

    pub(super) async fn expire_transactional_ids(&self) -> anyhow::Result<()> {
        let horizon = self.cluster.now()? - self.transactional_id_expiration;
        let expired = self.journal.expire_transactional_ids(horizon).await?;
        tracing::debug!(expired, "expired idle transactional ids");
        Ok(())
    }
}
