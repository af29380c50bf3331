//! Decides which partitions to compact, and runs passes over their checkpointed part.

mod pass;
mod set;
mod task;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;

use tokio::sync::Mutex;

use super::Tuning;
use super::history::History;
use super::patience::patiently;
use super::rewrite::Rewriter;
use super::scheduler::{Scheduler, shard};
use super::sets::{Lane, policy, with_records};
use crate::io::metastore::{Compacted, Store};
use crate::pure::compaction::{self, Revisit};
use crate::pure::config::Compaction;
use crate::pure::ids::{Offset, PartitionId, TopicId};
use crate::pure::limits::{COMPACTION_LANES, MERGE_EXTENTS, PARTITIONS_PER_SET, UPKEEP_SHARDS};
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::Cluster;
use crate::services::journal::Journal;
use crate::services::read::Aborts;

const JOB: &str = "compaction";

/// A partition that may need a pass, and how far it has been compacted.
type Candidate = (PartitionId, Compacted);

pub struct Compactor<'a> {
    pub scheduler: &'a Scheduler,
    pub journal: &'a Journal,
    pub store: &'a Store,
    pub cluster: &'a Cluster,
    pub aborts: &'a Aborts,
    pub rewriter: &'a Rewriter<'a>,
    pub tuning: &'a Tuning,
    pub metrics: &'a Metrics,
    /// Held for one large partition or one set of small ones at a time, since there is memory for no more.
    pub memory: Mutex<()>,
    /// The intervals whose last round found partitions that may need a pass.
    pub busy: parking_lot::Mutex<BTreeSet<Duration>>,
}

impl Compactor<'_> {
    /// Each interval has its own loop and its own turns. So a topic that wants to be compacted soon waits for at most
    /// one partition or set of each other loop, and not for their whole rounds.
    pub async fn keep_compacting(&self) -> Infallible {
        let [shortest, middle, longest] = compaction::INTERVALS;
        // The longest interval keeps the shards that agents of an earlier release use.
        let usual = || async move {
            self.round(longest, 0).await?;
            // Having nothing to do counts as a success, which must not hide the failures of another loop.
            if self.busy.lock().iter().any(|interval| *interval != longest) {
                self.scheduler.fall_short(JOB);
            }
            anyhow::Ok(())
        };
        tokio::select! {
            never = Box::pin(self.scheduler.shared(self.scheduler.rhythm(longest).0, JOB, usual)) => never,
            never = Box::pin(self.repeat(middle, UPKEEP_SHARDS)) => never,
            never = Box::pin(self.repeat(shortest, 2 * UPKEEP_SHARDS)) => never,
        }
    }

    async fn repeat(&self, interval: Duration, first_shard: u64) -> Infallible {
        loop {
            tokio::time::sleep(self.scheduler.rhythm(interval).0).await;
            if let Err(error) = self.round(interval, first_shard).await {
                self.scheduler.failed(JOB, error);
            }
        }
    }

    /// Goes through the topics that have this interval.
    async fn round(&self, interval: Duration, first_shard: u64) -> anyhow::Result<()> {
        let history = History::of(self.journal);
        let mut shards: BTreeMap<u64, Vec<Candidate>> = BTreeMap::new();
        for candidate in self.candidates(interval).await? {
            // Small partitions stay with their neighbours, with which they share requests and segments.
            let (id, is_small) = (candidate.0, self.size(candidate.0) <= self.tuning.small_partition());
            let shard = if is_small { Lane::number_of(id, COMPACTION_LANES) as u64 } else { shard(id) };
            shards.entry(first_shard + shard).or_default().push(candidate);
        }
        if shards.is_empty() {
            self.busy.lock().remove(&interval);
        } else {
            self.busy.lock().insert(interval);
        }
        for (shard, candidates) in shards {
            let work = async {
                self.compact(candidates, history).await;
                Ok(())
            };
            self.scheduler.take_turn((JOB, shard), self.scheduler.rhythm(interval).1, Box::pin(work)).await;
        }
        Ok(())
    }

    /// The partitions that may need a pass, among those of the topics with this interval, in order.
    async fn candidates(&self, interval: Duration) -> anyhow::Result<Vec<Candidate>> {
        let (all, mut topics) = (Vec::from_iter(self.journal.ledger().topics().map(|topic| topic.id)), BTreeSet::new());
        for topic in all {
            if self.compaction_rules(topic).is_some_and(|rules| compaction::interval(&rules) == interval) {
                topics.insert(topic);
            }
            tokio::task::coop::consume_budget().await;
        }
        if topics.is_empty() {
            return Ok(Vec::new());
        }
        let noted = BTreeMap::from_iter(self.store.compacted(&Vec::from_iter(topics.iter().copied())).await?);
        let partitions = with_records(self.journal, |id| topics.contains(&id.topic)).await;
        let candidate = |id: PartitionId| {
            let compacted = noted.get(&id).copied().unwrap_or_default();
            may_need_pass(compacted, self.compactable(id)?.end).then_some((id, compacted))
        };
        Ok(partitions.into_iter().filter_map(candidate).collect())
    }

    async fn compact(&self, candidates: Vec<Candidate>, history: History<'_>) {
        let mut rest = &candidates[..];
        while let Some(&(id, compacted)) = rest.first() {
            let _memory = self.memory.lock().await;
            let small = self.leading_set(rest);
            let outcome = match small {
                0 => self.compact_large(id, compacted, history).await,
                _ => self.compact_set(rest[..small].to_vec(), history).await,
            };
            if let Err(error) = outcome {
                let place = if small > 1 { "partitions from" } else { "partition" };
                self.scheduler.failed(JOB, error.context(format!("in {place} {id}")));
            }
            rest = &rest[small.max(1)..];
        }
    }

    /// How many of the first candidates are small, and fit in memory together.
    fn leading_set(&self, candidates: &[Candidate]) -> usize {
        let mut total = 0;
        let sizes = candidates.iter().take(PARTITIONS_PER_SET).map(|(id, _)| self.size(*id));
        let fitting = sizes.take_while(|size| {
            total += size;
            *size <= self.tuning.small_partition() && total <= self.tuning.compaction_set()
        });
        fitting.count()
    }

    async fn compact_large(&self, id: PartitionId, compacted: Compacted, history: History<'_>) -> anyhow::Result<()> {
        let task = self.task(id, compacted, &self.rewriter.rows_from(id, compacted.until, MERGE_EXTENTS).await?);
        match task {
            Some(task) => self.run_passes(task, history).await,
            None => Ok(()),
        }
    }

    async fn note_progress(&self, partitions: &[Candidate], history: History<'_>) -> anyhow::Result<()> {
        patiently(|| async { Ok(self.store.set_compacted(partitions, history.checked_position()?).await?) }).await
    }

    fn size(&self, id: PartitionId) -> usize {
        self.journal.ledger().partition(id).map_or(0, |partition| partition.bytes as usize)
    }

    /// The offsets that compaction may look at and change, if there are any.
    fn compactable(&self, id: PartitionId) -> Option<Range<Offset>> {
        let ledger = self.journal.ledger();
        let partition = ledger.partition(id)?;
        Some(partition.log_start_offset..partition.last_stable_offset()).filter(|offsets| !offsets.is_empty())
    }

    /// Asked again before every swap, so that a changed policy or the topic's deletion stops a pass.
    fn compaction_rules(&self, topic: TopicId) -> Option<Compaction> {
        let is_live = self.journal.ledger().topic(topic).is_some();
        policy(self.journal, topic).filter(|_| is_live)?.compaction
    }
}

/// What can be told without reading the partition's index. `end` is its last stable offset.
fn may_need_pass(compacted: Compacted, end: Offset) -> bool {
    end > compacted.until || compacted.revisit.has_come(clock::wall()) || compacted.revisit == Revisit::Unchecked
}
