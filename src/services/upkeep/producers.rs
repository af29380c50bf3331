//! Expires the state of idle producers.

use std::time::Duration;

use crate::services::cluster::Cluster;
use crate::services::journal::Journal;

pub const INTERVAL: Duration = Duration::from_secs(60);

/// Kafka's `producer.id.expiration.ms`.
const EXPIRY: Duration = Duration::from_secs(24 * 3600);
/// The expiry while the ledger holds too many producers. A retry after it could be stored twice, so it is twice as long
/// as librdkafka goes on retrying, and five times as long as Java does.
const CROWDED_EXPIRY: Duration = Duration::from_secs(600);

pub struct ProducerExpiry<'a> {
    pub journal: &'a Journal,
    pub cluster: &'a Cluster,
}

impl ProducerExpiry<'_> {
    pub async fn run(&self) -> anyhow::Result<()> {
        let is_crowded = self.journal.ledger().is_crowded_with_producers();
        let horizon = self.cluster.journal_time()? - if is_crowded { CROWDED_EXPIRY } else { EXPIRY };
        let expired = self.journal.expire_producers(horizon).await?;
        tracing::debug!(expired, "expired idle producers");
        Ok(())
    }
}
