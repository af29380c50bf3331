//! Compacts many small partitions at once. They are downloaded whole and once, in requests that they share, and what
//! is left of them goes into shared segments in one swap.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::{Context, bail};
use tokio::task::spawn_blocking;

use super::task::{Task, extents};
use super::{Candidate, Compactor, JOB};
use crate::io::metastore::Compacted;
use crate::pure::compaction;
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::ledger::{Aborted, Extent, IndexRow, Stage};
use crate::pure::limits::SWAP_ATTEMPTS;
use crate::pure::object::Contents;
use crate::services::read::ReadError;
use crate::services::upkeep::history::History;
use crate::services::upkeep::replace::replace;
use crate::services::upkeep::sets::{by_partition, policies};
use crate::services::upkeep::window::Window;

/// All that a pass over one partition needs, beside its bytes.
struct Log {
    task: Task,
    extents: Vec<Extent>,
    aborted: Vec<Aborted>,
}

enum Outcome {
    /// Nothing is old enough yet.
    Idle,
    /// Its keys need more memory than a set leaves them.
    TooManyKeys,
    Done(Done),
}

struct Done {
    task: Task,
    compacted: Compacted,
    is_cleaned: bool,
    /// What is left, with the offsets that it covers and its largest timestamp. Empty if nothing changed.
    runs: Vec<(Range<Offset>, Timestamp, Vec<u8>)>,
}

impl Compactor<'_> {
    pub(super) async fn compact_set(&self, mut set: Vec<Candidate>, history: History<'_>) -> anyhow::Result<()> {
        for _ in 0..SWAP_ATTEMPTS {
            let whole = Vec::from_iter(set.iter().map(|(id, _)| (*id, 0..Offset::MAX)));
            let rows = self.rewriter.rows(&whole).await?;
            let (done, crowded) = self.clean_all(self.logs(&set, &rows).await).await?;
            let outdated = self.swap_in(done, &rows, history).await?;
            for task in crowded {
                self.run_passes(task, history).await?;
            }
            set.retain(|(id, _)| outdated.contains(id));
            if set.is_empty() {
                return Ok(());
            }
        }
        bail!("another job kept changing the same rows")
    }

    /// What a pass needs for each partition of the set that is due for one.
    async fn logs(&self, set: &[Candidate], rows: &[IndexRow]) -> Vec<Log> {
        let (rows, mut logs) = (by_partition(rows), Vec::new());
        for &(id, compacted) in set {
            let Some(&rows) = rows.get(&id) else { continue };
            let Some(task) = self.task(id, compacted, rows) else { continue };
            let mut extents = extents(rows, task.log_start);
            extents.retain(|extent| extent.base_offset < task.end);
            if extents.is_empty() {
                continue;
            }
            match self.aborted_among(id, &extents).await {
                Ok(aborted) => logs.push(Log { task, extents, aborted }),
                // Its start has moved, or its topic is gone. The next round sees what is left.
                Err(ReadError::Gone) => {}
                Err(error) => {
                    self.scheduler.failed(JOB, anyhow::Error::new(error).context(format!("in partition {id}")))
                }
            }
        }
        logs
    }

    /// Also gives the tasks that have too many keys. A partition that cannot be read is reported, and left out.
    async fn clean_all(&self, logs: Vec<Log>) -> anyhow::Result<(Vec<Done>, Vec<Task>)> {
        let (mut done, mut crowded, mut errors) = (Vec::new(), Vec::new(), BTreeMap::new());
        if logs.is_empty() {
            return Ok((done, crowded));
        }
        let wanted = Vec::from_iter(logs.iter().flat_map(|log| &log.extents).copied());
        let window = self.rewriter.download(JOB, &wanted).await;
        let (max_keys, now) = (compaction::keys_in(self.tuning.small_partition_keys()), self.cluster.now()?);
        let work = move || Vec::from_iter(logs.iter().map(|log| (log.task, clean(log, &window, max_keys, now))));
        for (task, outcome) in spawn_blocking(work).await? {
            match outcome {
                Ok(Outcome::Idle) => {}
                Ok(Outcome::TooManyKeys) => crowded.push(task),
                Ok(Outcome::Done(one)) => done.push(one),
                // One object that cannot be read may hold all of them, so each cause is reported once.
                Err(error) => _ = errors.entry(error.to_string()).or_insert((task.id, error)),
            }
        }
        for (id, error) in errors.into_values() {
            self.scheduler.failed(JOB, error.context(format!("in partition {id}")));
        }
        Ok((done, crowded))
    }

    /// Gives the partitions whose rows or configs have changed meanwhile, for which nothing was stored.
    async fn swap_in(
        &self,
        mut done: Vec<Done>,
        rows: &[IndexRow],
        history: History<'_>,
    ) -> anyhow::Result<BTreeSet<PartitionId>> {
        let mut change = replace(rows, &self.write(&mut done).await?);
        self.journal.barrier().await?;
        let altered = done.iter().filter(|it| self.compaction_rules(it.task.id.topic) != Some(it.task.rules));
        let mut outdated = BTreeSet::from_iter(altered.map(|it| it.task.id));
        change.leave_out(&outdated);
        outdated.extend(self.rewriter.swap(JOB, change, history).await?);

        done.retain(|it| !outdated.contains(&it.task.id));
        if !done.is_empty() {
            let progress = Vec::from_iter(done.iter().map(|it| (it.task.id, it.compacted)));
            self.note_progress(&progress, history).await?;
            self.metrics.compaction_passes.inc_by(done.iter().filter(|it| it.is_cleaned).count() as u64);
        }
        Ok(outdated)
    }

    /// Takes the runs out of `done`. As in merging, topics share a segment only if their records live about as long.
    async fn write(&self, done: &mut [Done]) -> anyhow::Result<Vec<(Contents, Option<Stage>)>> {
        let policies = policies(self.journal, done.iter().map(|it| it.task.id));
        let mut by_grain: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for Done { task, runs, .. } in done.iter_mut().filter(|it| !it.runs.is_empty()) {
            let grain = policies.get(&task.id.topic).and_then(|policy| policy.grain());
            by_grain.entry(grain).or_default().push((task.id, std::mem::take(runs)));
        }
        let mut segments = Vec::new();
        for (grain, partitions) in by_grain {
            let mut writer = self.rewriter.begin_segment(self.tuning.compaction_part(), grain);
            for (id, runs) in partitions {
                for (offsets, max_timestamp, batches) in runs {
                    writer.push(id, offsets, max_timestamp, &batches[..]).await?;
                }
            }
            segments.push((writer.finish().await?, None));
        }
        Ok(segments)
    }
}

/// A whole pass, in the steps that `run_passes` takes for a large partition.
fn clean(
    Log { task, extents, aborted }: &Log,
    window: &Window,
    max_keys: usize,
    now: Timestamp,
) -> anyhow::Result<Outcome> {
    let read = |extent: &Extent| window.ready(extent).map(|batches| (*extent, batches));
    let mut batches = extents.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let mut pass = task.begin_pass(max_keys, now);
    pass.expect(aborted);
    for (extent, run) in &batches {
        if pass.unsurveyed().is_some_and(|offset| offset < extent.end_offset) {
            pass.survey(run).with_context(|| ReadError::damaged(extent))?;
        }
    }
    let has_work = task.has_work(&pass, now);
    if pass.is_full() {
        return Ok(Outcome::TooManyKeys);
    }
    if !has_work && !task.may_end_in_gap {
        return Ok(Outcome::Idle);
    }
    batches.retain(|(extent, _)| extent.base_offset < pass.end());
    for (extent, run) in batches.iter().rev() {
        if pass.lacks_last_record() {
            pass.look_back(run).with_context(|| ReadError::damaged(extent))?;
        }
    }

    let (is_cleaned, mut runs, mut is_changed) = (has_work || pass.ends_in_gap(), Vec::new(), false);
    if is_cleaned && let Some((first, _)) = batches.first() {
        let mut reached = first.base_offset;
        for (place, (extent, run)) in batches.iter().enumerate() {
            let cleaned = pass.clean(run, place + 1 == batches.len()).with_context(|| ReadError::damaged(extent))?;
            is_changed |= cleaned.is_changed;
            if let Some((end, max_timestamp)) = cleaned.end {
                runs.push((reached..end, max_timestamp, cleaned.batches));
                reached = end;
            }
        }
    }
    runs.retain(|_| is_changed);
    let compacted = Compacted { until: pass.end(), revisit: pass.revisit() };
    Ok(Outcome::Done(Done { task: *task, compacted, is_cleaned, runs }))
}
