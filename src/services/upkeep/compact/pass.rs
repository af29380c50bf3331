//! Streams a large partition's batches through a pass of compaction, and swaps in what is left of them.

use anyhow::{Context, bail, ensure};
use tokio::task::spawn_blocking;

use super::task::{Task, extents};
use super::{Compactor, JOB};
use crate::io::metastore::Compacted;
use crate::pure::compaction::{self, Pass};
use crate::pure::config::Compaction;
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{Aborted, Extent};
use crate::pure::limits::{COMPACTION_EXTENTS, SEGMENT_BYTES, SWAP_ATTEMPTS};
use crate::pure::record::Damaged;
use crate::runtime::clock;
use crate::services::read::ReadError;
use crate::services::upkeep::history::History;
use crate::services::upkeep::replace::replace;
use crate::services::upkeep::rewrite::is_time_to_swap;
use crate::services::upkeep::sets::policy;
use crate::services::upkeep::window::{self, Window};

impl Compactor<'_> {
    /// If the keys do not fit in memory, one pass follows another.
    pub(super) async fn run_passes(&self, mut task: Task, history: History<'_>) -> anyhow::Result<()> {
        let (id, max_keys) = (task.id, compaction::keys_in(self.tuning.compaction_keys()));
        loop {
            let now = self.cluster.now()?;
            let mut pass = self.survey(id, task.begin_pass(max_keys, now)).await?;
            let has_work = task.has_work(&pass, now);
            if !has_work && !task.may_end_in_gap {
                return Ok(());
            }
            pass = self.look_back(id, task.log_start, pass).await?;
            let must_clean = has_work || pass.ends_in_gap();
            if must_clean {
                pass = self.clean(id, task.log_start, pass, task.rules, history).await?;
            }
            task.compacted = Compacted { until: pass.end(), revisit: pass.revisit() };
            self.note_progress(&[(id, task.compacted)], history).await?;
            self.metrics.compaction_passes.inc_by(must_clean.into());
            if !pass.is_full() {
                return Ok(());
            }
        }
    }

    async fn survey(&self, id: PartitionId, mut pass: Pass) -> anyhow::Result<Pass> {
        while let Some(offset) = pass.unsurveyed() {
            let page = extents(&self.rewriter.rows_from(id, offset, COMPACTION_EXTENTS).await?, offset);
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

    /// Finds the partition's last record, if the survey saw none. It is nearly always in the last extent, so this
    /// reads one at first, and more each time.
    async fn look_back(&self, id: PartitionId, mut offset: Offset, mut pass: Pass) -> anyhow::Result<Pass> {
        let mut newest = Vec::new();
        while pass.lacks_last_record() && offset < pass.end() {
            let rows = self.rewriter.rows_from(id, offset, COMPACTION_EXTENTS).await?;
            let page = extents(&rows, offset);
            offset = page.last().map_or(pass.end(), |last| last.end_offset);
            newest.extend(page.into_iter().filter(|extent| extent.base_offset < pass.end()));
            newest.drain(..newest.len().saturating_sub(COMPACTION_EXTENTS));
        }
        let mut most = 1;
        while pass.lacks_last_record() && !newest.is_empty() {
            let count = window::fitting(newest.iter().rev().take(most), self.tuning.compaction_window());
            let mut now = newest.split_off(newest.len() - count);
            let window = self.rewriter.download(JOB, &now).await;
            pass.expect(&self.aborted_among(id, &now).await?);
            now.reverse();
            (pass, _) = work_through(pass, window, now, |pass, run, _| pass.look_back(run)).await?;
            most = count * 8;
        }
        Ok(pass)
    }

    /// The aborted transactions that overlap `extents`. Those that end before the log start are no longer known, which
    /// does no harm, because nobody can read their records.
    pub(super) async fn aborted_among(&self, id: PartitionId, extents: &[Extent]) -> Result<Vec<Aborted>, ReadError> {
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
            let rows = self.rewriter.rows_from(id, offset, COMPACTION_EXTENTS).await?;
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
                        writer.push(id, reached..end, max_timestamp, &cleaned.batches[..]).await?;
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
                    if attempts == SWAP_ATTEMPTS {
                        bail!("another job kept changing the same rows");
                    }
                    continue;
                }
            }
            (offset, attempts) = (reached, 0);
        }
        Ok(pass)
    }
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
