//! Decides which partitions to compact, and runs passes over their checkpointed part.

mod pass;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::ops::Range;
use std::time::Duration;

use tokio::sync::Mutex;

use super::history::History;
use super::rewrite::Rewriter;
use super::scheduler::{Scheduler, shard};
use super::{Tuning, policy};
use crate::io::metastore::{Compacted, Selection, Store};
use crate::pure::compaction::{self, Pass, Revisit};
use crate::pure::config::Compaction;
use crate::pure::ids::{Offset, PartitionId, TopicId};
use crate::pure::ledger::{Extent, Partition, Topic};
use crate::pure::limits::{MERGE_EXTENTS, UPKEEP_SHARDS};
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::Cluster;
use crate::services::journal::Journal;
use crate::services::read::Aborts;
use pass::extents;

const JOB: &str = "compaction";

pub struct Compactor<'a> {
    pub scheduler: &'a Scheduler,
    pub journal: &'a Journal,
    pub store: &'a Store,
    pub cluster: &'a Cluster,
    pub aborts: &'a Aborts,
    pub rewriter: &'a Rewriter<'a>,
    pub tuning: &'a Tuning,
    pub metrics: &'a Metrics,
    /// Held for one partition at a time, since there is memory for only one pass.
    pub memory: Mutex<()>,
    /// The intervals whose last round found partitions that may need a pass.
    pub busy: parking_lot::Mutex<BTreeSet<Duration>>,
}

impl Compactor<'_> {
    /// Each interval has its own loop and its own turns. So a topic that wants to be compacted soon waits for at most
    /// one partition of each other loop, and not for their whole rounds.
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
        let mut shards: BTreeMap<u64, Vec<(PartitionId, Compacted)>> = BTreeMap::new();
        let topics: Vec<_> = self.journal.ledger().topics().map(|topic| topic.id).collect();
        for topic in topics {
            if self.compaction_rules(topic).is_none_or(|rules| compaction::interval(&rules) != interval) {
                tokio::task::coop::consume_budget().await;
                continue;
            }
            let noted: BTreeMap<_, _> = self.store.compacted(topic).await?.into_iter().collect();
            let partitions = self.journal.ledger().topic(topic).map(Topic::partition_ids);
            for id in partitions.into_iter().flatten() {
                let compacted = noted.get(&id.index).copied().unwrap_or_default();
                if self.compactable(id).is_some_and(|offsets| may_need_pass(compacted, offsets.end)) {
                    shards.entry(first_shard + shard(id)).or_default().push((id, compacted));
                }
            }
        }
        if shards.is_empty() {
            self.busy.lock().remove(&interval);
        } else {
            self.busy.lock().insert(interval);
        }
        for (shard, partitions) in shards {
            let work = async {
                for (id, compacted) in partitions {
                    let _memory = self.memory.lock().await;
                    if let Err(error) = self.compact_partition(id, compacted, history).await {
                        self.scheduler.failed(JOB, error.context(format!("in partition {id}")));
                    }
                }
                Ok(())
            };
            self.scheduler.take_turn((JOB, shard), self.scheduler.rhythm(interval).1, work).await;
        }
        Ok(())
    }

    /// The offsets that compaction may look at and change, if there are any.
    fn compactable(&self, id: PartitionId) -> Option<Range<Offset>> {
        let ledger = self.journal.ledger();
        let partition = ledger.partition(id)?;
        Some(partition.log_start_offset..partition.last_stable_offset()).filter(|offsets| !offsets.is_empty())
    }

    /// Asked again before every swap, so that a changed policy stops a pass.
    fn compaction_rules(&self, topic: TopicId) -> Option<Compaction> {
        policy(self.journal, topic)?.compaction
    }

    async fn compact_partition(
        &self,
        id: PartitionId,
        mut compacted: Compacted,
        history: History<'_>,
    ) -> anyhow::Result<()> {
        let dirty = extents(
            &self.rewriter.rows(Selection::Partition, (id, compacted.until), MERGE_EXTENTS).await?,
            compacted.until,
        );
        let (Some(rules), Some(offsets)) = (self.compaction_rules(id.topic), self.compactable(id)) else {
            return Ok(());
        };
        let end = dirty.last().map_or(compacted.until, |last| last.end_offset).min(offsets.end);
        let unstored = |partition: &Partition| partition.recent_extents(end).map(Extent::len).sum::<usize>();
        let stored = self.journal.ledger().partition(id).map_or(0, |it| it.bytes.saturating_sub(unstored(it) as u64));
        let clean_bytes = stored.saturating_sub(dirty.iter().map(|extent| extent.len() as u64).sum());
        let frees_tombstone = compacted.revisit == Revisit::AfterNextWrite && !dirty.is_empty();
        let is_due = compaction::is_due(&rules, &dirty, clean_bytes, clock::wall()) || frees_tombstone;
        let may_end_in_gap = compacted.revisit == Revisit::Unchecked && compacted.until == offsets.end;
        if !is_due && !compacted.revisit.has_come(clock::wall()) && !may_end_in_gap {
            return Ok(());
        }
        drop(dirty);

        let max_keys = compaction::keys_in(self.tuning.compaction_keys());
        loop {
            let (begin, now) = (compacted.until.max(offsets.start), self.cluster.now()?);
            let mut pass = self.survey(id, Pass::new(rules, begin..end, max_keys, now, rand::random())).await?;
            let has_work = pass.end() > begin || compacted.revisit.has_come(now);
            if !has_work && !may_end_in_gap {
                return Ok(());
            }
            pass = self.look_back(id, offsets.start, pass).await?;
            let must_clean = has_work || pass.ends_in_gap();
            if must_clean {
                pass = self.clean(id, offsets.start, pass, rules, history).await?;
            }
            compacted = Compacted { until: pass.end(), revisit: pass.revisit() };
            self.store.set_compacted(id, compacted, history.checked_position()?).await?;
            self.metrics.compaction_passes.inc_by(must_clean.into());
            if !pass.is_full() {
                return Ok(());
            }
        }
    }
}

/// What can be told without reading the partition's index. `end` is its last stable offset.
fn may_need_pass(compacted: Compacted, end: Offset) -> bool {
    end > compacted.until || compacted.revisit.has_come(clock::wall()) || compacted.revisit == Revisit::Unchecked
}
