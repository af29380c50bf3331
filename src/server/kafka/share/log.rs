//! Gives a share group's owner what it needs of the records: offsets by time, and a way to write dead letters.

use std::sync::{Arc, Weak};

use anyhow::Context;
use async_trait::async_trait;

use super::dead_letters;
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::share::{DeadLetterQueue, DeadLetters};
use crate::server::kafka::Broker;
use crate::services::coordinator::Log;

/// It is weak because the broker holds the coordinator, which holds this.
pub struct BrokerLog(pub Weak<Broker>);

impl BrokerLog {
    fn broker(&self) -> anyhow::Result<Arc<Broker>> {
        self.0.upgrade().context("the agent is stopping")
    }
}

#[async_trait]
impl Log for BrokerLog {
    async fn offset_at(&self, id: PartitionId, time: Timestamp) -> anyhow::Result<Offset> {
        let broker = self.broker()?;
        let log = broker.journal.ledger().partition(id).map(|it| it.log_start_offset..it.high_watermark);
        let log = log.context("the partition does not exist")?;
        let found = broker.reader.first_at_or_after(id, log.clone(), time).await?;
        Ok(found.map_or(log.end, |record| record.offset))
    }

    async fn write_dead_letters(
        &self,
        group: &str,
        queue: &DeadLetterQueue,
        records: Vec<(PartitionId, DeadLetters)>,
    ) -> anyhow::Result<Vec<(PartitionId, DeadLetters)>> {
        let broker = self.broker()?;
        dead_letters::write(&broker, group, queue, records).await
    }
}
