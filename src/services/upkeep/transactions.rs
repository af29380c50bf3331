//! Aborts transactions that have timed out, and forgets idle transactional ids.

use std::time::Duration;

use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::Cluster;
use crate::services::journal::Journal;

/// Until the abort, consumers of committed records wait.
pub const TIMEOUT_INTERVAL: Duration = Duration::from_secs(1);
pub const EXPIRY_INTERVAL: Duration = Duration::from_secs(600);

pub struct TransactionExpiry<'a> {
    pub journal: &'a Journal,
    pub cluster: &'a Cluster,
    pub metrics: &'a Metrics,
    pub id_expiration: Duration,
}

impl TransactionExpiry<'_> {
    pub async fn abort_overdue(&self) -> anyhow::Result<()> {
        for transactional_id in self.journal.abort_overdue_transactions(clock::now()).await? {
            self.metrics.transaction_timeouts.inc();
            tracing::info!(?transactional_id, "aborted a transaction that timed out");
        }
        Ok(())
    }

    pub async fn expire_ids(&self) -> anyhow::Result<()> {
        let horizon = self.cluster.journal_time()? - self.id_expiration;
        let expired = self.journal.expire_transactional_ids(horizon).await?;
        tracing::debug!(expired, "expired idle transactional ids");
        Ok(())
    }
}
