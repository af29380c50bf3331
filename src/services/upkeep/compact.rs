//! Runs the passes of log compaction over the checkpointed part of partitions.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use tokio::task::spawn_blocking;

use super::announce::announce;
use super::history::History;
use super::replace::replace;
use super::rewrite::{Rewriter, is_time_to_swap};
use super::scheduler::{Scheduler, shard};
use super::window::{self, Window};
use super::{Tuning, policy};
use crate::io::metastore::{Compacted, Selection, Store};
use crate::pure::compaction::{self, Pass};
use crate::pure::config::Compaction;
use crate::pure::ids::{Offset, PartitionId, TopicId};
use crate::pure::ledger::{Aborted, Extent, IndexRow, Partition, Topic};
use crate::pure::limits::{COMPACTION_ATTEMPTS, COMPACTION_EXTENTS, MERGE_EXTENTS, SEGMENT_BYTES};
use crate::pure::record::Damaged;
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::Cluster;
use crate::services::journal::Journal;
use crate::services::read::{Aborts, ReadError};

/// Each pass that changes a partition costs a PUT, so this also bounds the bill for many small ones.
pub const INTERVAL: Duration = Duration::from_secs(300);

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
}

impl Compactor<'_> {
    pub async fn run(&self) -> anyhow::Result<()> {
        let history = History::of(self.journal);
        let mut shards: BTreeMap<u64, Vec<(PartitionId, Compacted)>> = BTreeMap::new();
        let topics: Vec<_> = self.journal.ledger().topics().map(|topic| topic.id).collect();
        for topic in topics.into_iter().filter(|topic| self.compaction_rules(*topic).is_some()) {
            let noted: BTreeMap<_, _> = self.store.compacted(topic).await?.into_iter().collect();
            let partitions = self.journal.ledger().topic(topic).map(Topic::partition_ids);
            for id in partitions.into_iter().flatten() {
                let compacted = noted.get(&id.index).copied().unwrap_or_default();
                if self
                    .compactable(id)
                    .is_some_and(|offsets| offsets.end > compacted.until || is_revisit_due(compacted))
                {
                    shards.entry(shard(id)).or_default().push((id, compacted));
                }
            }
        }
        for (shard, partitions) in shards {
            let work = async {
                for (id, compacted) in partitions {
                    if let Err(error) = self.compact_partition(id, compacted, history).await {
                        self.scheduler.failed(JOB, error.context(format!("in partition {id}")));
                    }
                }
                Ok(())
            };
            self.scheduler.take_turn((JOB, shard), self.scheduler.rhythm(INTERVAL).1, work).await;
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
        if !compaction::is_due(&rules, &dirty, clean_bytes, clock::wall()) && !is_revisit_due(compacted) {
            return Ok(());
        }
        drop(dirty);

        let max_keys = compaction::keys_in(self.tuning.compaction_keys());
        loop {
            let begin = compacted.until.max(offsets.start);
            let pass =
                self.survey(id, Pass::new(rules, begin..end, max_keys, self.cluster.now()?, rand::random())).await?;
            if pass.end() == begin && !is_revisit_due(compacted) {
                return Ok(());
            }
            let pass = self.clean(id, offsets.start, pass, rules, history).await?;
            compacted = Compacted { until: pass.end(), revisit: pass.revisit() };
            self.store.set_compacted(id, compacted, history.checked_position()?).await?;
            self.metrics.compaction_passes.inc();
            if !pass.is_full() {
                return Ok(());
            }
        }
    }

    async fn survey(&self, id: PartitionId, mut pass: Pass) -> anyhow::Result<Pass> {
        while let Some(offset) = pass.unsurveyed() {
            let page =
                extents(&self.rewriter.rows(Selection::Partition, (id, offset), COMPACTION_EXTENTS).await?, offset);
            ensure!(!page.is_empty(), "its records were deleted meanwhile");
            let mut rest = &page[..];
            while !rest.is_empty() && pass.unsurveyed().is_some() {
                let now;
                (now, rest) = rest.split_at(window::fitting(rest, self.tuning.compaction_window()));
                let window = self.rewriter.download(JOB, now).await;
                pass.expect(&self.aborted_among(id, now).await?);
                (pass, _) = work_through(pass, window, now.to_vec(), |pass, run, _| pass.survey(run)).await?;
            }
        }
        Ok(pass)
    }

    /// The aborted transactions that overlap `extents`. Those that end before the log start are no longer known, which
    /// does no harm, because nobody can read their records.
    async fn aborted_among(&self, id: PartitionId, extents: &[Extent]) -> Result<Vec<Aborted>, ReadError> {
        let (Some(stable), Some(first), Some(last)) = (self.compactable(id), extents.first(), extents.last()) else {
            return Err(ReadError::Gone);
        };
        self.aborts.overlapping(id, first.base_offset.max(stable.start)..last.end_offset.min(stable.end)).await
    }

    /// Cleans a segment's worth at a time, each in a swap of its own.
    async fn clean(
        &self,
        id: PartitionId,
        mut offset: Offset,
        mut pass: Pass,
        rules: Compaction,
        history: History<'_>,
    ) -> anyhow::Result<Pass> {
        let mut attempts = 0;
        while offset < pass.end() {
            let rows = self.rewriter.rows(Selection::Partition, (id, offset), COMPACTION_EXTENTS).await?;
            let mut part = extents(&rows, offset);
            part.retain(|extent| extent.base_offset < pass.end());
            part.truncate(window::fitting(&part, SEGMENT_BYTES));
            let Some(first) = part.first() else { break };

            let grain = policy(self.journal, id.topic).and_then(|policy| policy.grain());
            let (mut writer, began) = (self.rewriter.begin_segment(self.tuning.compaction_part(), grain), clock::now());
            let (mut rest, mut reached, mut is_changed) = (&part[..], first.base_offset, false);
            while !rest.is_empty() {
                let now;
                (now, rest) = rest.split_at(window::fitting(rest, self.tuning.compaction_window()));
                let window = self.rewriter.download(JOB, now).await;
                if is_time_to_swap(began) {
                    rest = &[];
                }
                let (ends_part, runs) = (rest.is_empty(), now.to_vec());
                let clean = move |pass: &mut Pass, run: &[u8], is_last| pass.clean(run, ends_part && is_last);
                pass.expect(&self.aborted_among(id, now).await?);
                let results;
                (pass, results) = work_through(pass, window, runs, clean).await?;
                for cleaned in results {
                    is_changed |= cleaned.is_changed;
                    if let Some((end, max_timestamp)) = cleaned.end {
                        writer.push(id, reached..end, max_timestamp, &cleaned.batches).await?;
                        reached = end;
                    }
                }
            }
            if is_changed {
                let change = replace(&rows, &[(writer.finish().await?, None)]);
                self.journal.barrier().await?;
                ensure!(self.compaction_rules(id.topic) == Some(rules), "its configs changed meanwhile");
                if !self.rewriter.swap(JOB, change, history).await?.is_empty() {
                    attempts += 1;
                    if attempts == COMPACTION_ATTEMPTS {
                        bail!("another job kept changing the same rows");
                    }
                    continue;
                }
                announce(self.journal, self.store).await?;
            }
            (offset, attempts) = (reached, 0);
        }
        Ok(pass)
    }
}

fn is_revisit_due(compacted: Compacted) -> bool {
    compacted.revisit.is_some_and(|time| time <= clock::wall())
}

/// Those of `rows` that end after `offset`.
fn extents(rows: &[IndexRow], offset: Offset) -> Vec<Extent> {
    rows.iter().flat_map(|row| &row.extents).filter(|extent| extent.end_offset > offset).copied().collect()
}

/// Gives `step` each extent's batches and whether it is the last, on a thread that may be kept busy.
async fn work_through<T: Send + 'static>(
    mut pass: Pass,
    window: Window,
    extents: Vec<Extent>,
    step: impl Fn(&mut Pass, &[u8], bool) -> Result<T, Damaged> + Send + 'static,
) -> anyhow::Result<(Pass, Vec<T>)> {
    let work = move || {
        let mut results = Vec::new();
        for extent in &extents {
            let result = step(&mut pass, &window.ready(extent)?, Some(extent) == extents.last());
            results.push(result.with_context(|| ReadError::damaged(extent))?);
        }
        Ok((pass, results))
    };
    spawn_blocking(work).await?
}
