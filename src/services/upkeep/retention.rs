//! Moves the start of partitions past records that are too old, or too many. It goes by the checkpointed index.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;

use super::history::History;
use super::scheduler::Scheduler;
use super::sets::{Lane, by_partition, policies, rows_each, with_records};
use crate::io::metastore::Store;
use crate::pure::config::Cleanup;
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::ledger::{AdvanceLogStart, Extent};
use crate::pure::limits::{COMMIT_DEADLINE, PARTITIONS_PER_SET};
use crate::pure::tables;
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

/// A partition on its way to a new start.
struct Log {
    policy: Cleanup,
    bytes: u64,
    old_start: Offset,
    start: Offset,
}

type Logs = BTreeMap<PartitionId, Log>;

impl Retention<'_> {
    pub async fn run(&self, lane: Lane) -> anyhow::Result<()> {
        self.journal.barrier().await?;
        let history = History::of(self.journal);
        let partitions = with_records(self.journal, |id| lane.holds(id)).await;
        self.fronts.lock().retain(|id, _| !lane.holds(*id) || partitions.binary_search(id).is_ok());
        for set in partitions.chunks(PARTITIONS_PER_SET) {
            match self.advance(set, history).await {
                Ok(()) => tokio::task::yield_now().await,
                Err(error) if self.journal.is_connected() && self.cluster.now().is_ok() => {
                    self.scheduler.failed("retention", error)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn advance(&self, set: &[PartitionId], history: History<'_>) -> anyhow::Result<()> {
        let mut logs = self.logs(set);
        self.advance_by_size(&mut logs).await?;
        self.advance_by_age(&mut logs).await?;
        logs.retain(|_, log| log.start > log.old_start);
        self.wait_for_tables(&mut logs)?;
        let current = policies(self.journal, logs.keys().copied());
        let mut outcomes = Vec::new();
        for (partition, log) in logs {
            if current.get(&partition.topic) == Some(&log.policy) {
                history.checked_position()?;
                let advance = AdvanceLogStart { partition, offset: Some(log.start) };
                outcomes.push(self.journal.submit(advance, clock::now() + COMMIT_DEADLINE).await);
            }
        }
        // A refusal means that the topic was deleted meanwhile.
        Ok(join_all(outcomes).await.into_iter().try_for_each(|outcome| outcome.map(drop))?)
    }

    /// Keeps the records that a table has yet to take.
    fn wait_for_tables(&self, logs: &mut Logs) -> anyhow::Result<()> {
        let (now, ledger) = (self.cluster.journal_time()?, self.journal.ledger());
        logs.retain(|id, log| {
            log.start = log.start.min(tables::awaited_offset(&ledger, *id, now).unwrap_or(Offset::MAX));
            log.start > log.old_start
        });
        Ok(())
    }

    fn logs(&self, set: &[PartitionId]) -> Logs {
        let policies = policies(self.journal, set.iter().copied());
        let ledger = self.journal.ledger();
        let log = |id: &PartitionId| {
            let (policy, partition) = (*policies.get(&id.topic)?, ledger.partition(*id)?);
            let start = partition.log_start_offset;
            Some((*id, Log { policy, bytes: partition.bytes, old_start: start, start }))
        };
        set.iter().filter_map(log).collect()
    }

    async fn advance_by_size(&self, logs: &mut Logs) -> anyhow::Result<()> {
        // The ledger's size is too large until a swap has been announced. So it only says whether to ask the store.
        let exceeded = |log: &Log| log.policy.max_bytes.filter(|limit| log.bytes > *limit);
        let limits = Vec::from_iter(logs.iter().filter_map(|(id, log)| Some((*id, exceeded(log)? as i64))));
        if limits.is_empty() {
            return Ok(());
        }
        for (row, total) in self.store.rows_filling(&limits).await? {
            if let Some(log) = logs.get_mut(&row.partition)
                && let Some(limit) = log.policy.max_bytes
            {
                log.start = log.start.max(start_by_size(&row.extents, total.unsigned_abs() - limit));
            }
        }
        Ok(())
    }

    /// Moves each start to the first extent that is not older than its topic allows.
    async fn advance_by_age(&self, logs: &mut Logs) -> anyhow::Result<()> {
        let mut open = Vec::new();
        for (&id, log) in logs.iter_mut() {
            let Some(age) = log.policy.max_age else { continue };
            let horizon = self.cluster.now()? - age;
            if !self.fronts.lock().get(&id).is_some_and(|front| front.0 == log.start && front.1 >= horizon) {
                open.push((id, &mut log.start, horizon));
            }
        }
        while !open.is_empty() {
            let each = rows_each(open.len());
            let rests = Vec::from_iter(open.iter().map(|(id, start, _)| (*id, **start..Offset::MAX)));
            let rows = self.store.rows(&rests, each).await?;
            let rows = by_partition(&rows);
            open.retain_mut(|(id, start, horizon)| {
                let rows = rows.get(id).copied().unwrap_or_default();
                for extent in rows.iter().flat_map(|row| &row.extents) {
                    if extent.end_offset > **start && extent.time() >= *horizon {
                        self.fronts.lock().insert(*id, (**start, extent.time()));
                        return false;
                    }
                    **start = extent.end_offset.max(**start);
                }
                rows.len() == each
            });
        }
        Ok(())
    }
}

/// Where `extents` begin once up to `excess` bytes are dropped. As in Kafka, what stays is never under the limit.
fn start_by_size(extents: &[Extent], mut excess: u64) -> Offset {
    let stays = |extent: &&Extent| excess.checked_sub(extent.len() as u64).map(|rest| excess = rest).is_none();
    let end = extents.last().map_or(0, |last| last.end_offset);
    extents.iter().find(stays).map_or(end, |extent| extent.base_offset)
}
