//! Moves the start of partitions past records that are too old, or too many. It goes by the checkpointed index.

use std::collections::HashMap;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;

use super::history::History;
use super::policy;
use super::scheduler::Scheduler;
use crate::io::metastore::{Selection, Store};
use crate::pure::config::Cleanup;
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::ledger::{AdvanceLogStart, Extent, Topic};
use crate::pure::limits::{COMMIT_DEADLINE, RETENTION_ROWS_PER_QUERY};
use crate::runtime::clock;
use crate::services::cluster::Cluster;
use crate::services::journal::Journal;

pub const INTERVAL: Duration = Duration::from_secs(60);

/// For each partition, its log start and the time of the extent there, as last looked up. While that extent is too
/// young to expire, the partition needs no query.
pub type Fronts = Mutex<HashMap<PartitionId, (Offset, Timestamp)>>;

pub struct Retention<'a> {
    pub scheduler: &'a Scheduler,
    pub journal: &'a Journal,
    pub store: &'a Store,
    pub cluster: &'a Cluster,
    pub fronts: Fronts,
}

impl Retention<'_> {
    pub async fn run(&self) -> anyhow::Result<()> {
        self.journal.barrier().await?;
        let history = History::of(self.journal);
        let partitions: Vec<_> = self.journal.ledger().topics().flat_map(Topic::partition_ids).collect();
        self.fronts.lock().retain(|id, _| self.journal.ledger().partition(*id).is_some());
        let mut outcomes = Vec::new();
        for partition in partitions {
            let Some(cleanup) = policy(self.journal, partition.topic) else { continue };
            match self.new_start(partition, &cleanup).await {
                Ok(Some(start)) if policy(self.journal, partition.topic) == Some(cleanup) => {
                    history.checked_position()?;
                    let advance = AdvanceLogStart { partition, offset: Some(start) };
                    outcomes.push(self.journal.submit(advance, clock::now() + COMMIT_DEADLINE).await);
                }
                Ok(_) => tokio::task::coop::consume_budget().await,
                Err(error) if self.journal.is_connected() && self.cluster.now().is_ok() => {
                    self.scheduler.failed("retention", error)
                }
                Err(error) => return Err(error),
            }
        }
        // A refusal means that the topic was deleted meanwhile.
        Ok(join_all(outcomes).await.into_iter().try_for_each(|outcome| outcome.map(drop))?)
    }

    async fn new_start(&self, id: PartitionId, policy: &Cleanup) -> anyhow::Result<Option<Offset>> {
        let found = self.journal.ledger().partition(id).map(|it| (it.log_start_offset, it.high_watermark, it.bytes));
        let Some((old, _, bytes)) = found.filter(|(start, end, _)| start < end) else { return Ok(None) };
        let mut start = old;
        // The ledger's size is too large until a swap has been announced. So it only says whether to ask the store.
        if let Some(limit) = policy.max_bytes.filter(|limit| bytes > *limit)
            && let Some((row, total)) = self.store.row_filling(id, limit as i64).await?
        {
            start = start.max(start_by_size(&row.extents, total.unsigned_abs() - limit));
        }
        if let Some(age) = policy.max_age {
            let horizon = self.cluster.now()? - age;
            let is_known_young =
                self.fronts.lock().get(&id).is_some_and(|front| front.0 == start && front.1 >= horizon);
            if !is_known_young {
                let young;
                (start, young) = self.start_by_age(id, start, horizon).await?;
                self.fronts.lock().extend(young.map(|time| (id, (start, time))));
            }
        }
        Ok((start > old).then_some(start))
    }

    /// Where the first extent begins that is not older than `horizon`, and its time if there is one.
    async fn start_by_age(
        &self,
        id: PartitionId,
        mut start: Offset,
        horizon: Timestamp,
    ) -> anyhow::Result<(Offset, Option<Timestamp>)> {
        loop {
            let rows = self.store.rows(Selection::Partition, (id, start), RETENTION_ROWS_PER_QUERY).await?;
            for extent in rows.iter().flat_map(|row| &row.extents) {
                if extent.end_offset > start && extent.time() >= horizon {
                    return Ok((start, Some(extent.time())));
                }
                start = start.max(extent.end_offset);
            }
            if rows.len() < RETENTION_ROWS_PER_QUERY as usize {
                return Ok((start, None));
            }
        }
    }
}

/// Where `extents` begin once up to `excess` bytes are dropped. As in Kafka, what stays is never under the limit.
fn start_by_size(extents: &[Extent], mut excess: u64) -> Offset {
    let stays = |extent: &&Extent| excess.checked_sub(extent.len() as u64).map(|rest| excess = rest).is_none();
    let end = extents.last().map_or(0, |last| last.end_offset);
    extents.iter().find(stays).map_or(end, |extent| extent.base_offset)
}
