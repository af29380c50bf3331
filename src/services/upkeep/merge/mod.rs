//! Merges ingest objects into segments and small segments into larger ones, and purges segments of dead bytes.

mod plan;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::ensure;

use super::announce::announce;
use super::history::History;
use super::replace::replace;
use super::rewrite::{Rewriter, SegmentWriter, is_time_to_swap};
use super::scheduler::{Scheduler, shard};
use super::{Tuning, policy, window};
use crate::io::metastore::{FIRST_ROW, Selection, Store, Use};
use crate::pure::ledger::{IndexChange, IndexRow, Stage};
use crate::pure::limits::MERGE_EXTENTS;
use crate::pure::object::{Contents, ObjectKind};
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::journal::Journal;
use plan::{Destination, Move, Planner, Step};

pub use plan::period_end;

pub const INTERVAL: Duration = Duration::from_secs(10);

pub struct Merger<'a> {
    pub scheduler: &'a Scheduler,
    pub journal: &'a Journal,
    pub store: &'a Store,
    pub rewriter: &'a Rewriter<'a>,
    pub tuning: &'a Tuning,
    pub metrics: &'a Metrics,
}

impl Merger<'_> {
    pub async fn run(&self) -> anyhow::Result<()> {
        let stages = self.store.due_stages(self.tuning.merge_after).await?;
        let ripe = |stage: &Stage| stage.due + self.tuning.merge_after * stage.level.max(1).unsigned_abs().into();
        let lag = stages.iter().map(|stage| clock::now().since(ripe(stage))).max();
        self.metrics.merge_lag_seconds.set(lag.unwrap_or_default().as_secs() as i64);
        for stage in stages {
            self.scheduler
                .take_turn(
                    ("merge", shard(stage.due)),
                    Duration::ZERO,
                    self.rewrite("merge", Selection::Stage(stage), Some(stage)),
                )
                .await;
        }
        self.purge().await
    }

    /// Moves what is still used out of segments that also hold what is not, so that they can be deleted.
    async fn purge(&self) -> anyhow::Result<()> {
        let mut after = None;
        loop {
            let objects = self.store.objects(Use::PartlyUsed, self.tuning.purge_after, after).await?;
            let Some(last) = objects.last() else { return Ok(()) };
            after = Some(*last);
            for segment in objects.into_iter().filter(|object| object.kind == ObjectKind::Segment) {
                self.scheduler
                    .take_turn(
                        ("purge", shard(segment)),
                        Duration::ZERO,
                        self.rewrite("purge", Selection::Segment(segment), None),
                    )
                    .await;
            }
        }
    }

    /// Rewrites all rows of the selection. The loop ends because each step either moves rows out of the selection or
    /// notes extents as unreadable, which are not tried again.
    async fn rewrite(&self, job: &'static str, selection: Selection, stage: Option<Stage>) -> anyhow::Result<()> {
        let history = History::of(self.journal);
        let mut planner = Planner::new(stage, self.tuning.merge_after, self.tuning.merge_window());
        let mut after = FIRST_ROW;
        loop {
            let rows = self.rewriter.rows(selection, after, MERGE_EXTENTS).await?;
            let Some(last) = rows.last() else { return Ok(()) };
            let topics: BTreeSet<_> = rows.iter().map(|row| row.partition.topic).collect();
            let policies: BTreeMap<_, _> =
                topics.into_iter().filter_map(|id| Some((id, policy(self.journal, id)?))).collect();
            let change = match planner.next(&rows, &policies) {
                Step::Copy(moves) => replace(&rows, &self.copy(job, &moves, &mut planner).await?),
                Step::Promote(added) => {
                    let removed = added.iter().map(|row| IndexRow { stage, ..row.clone() }).collect();
                    IndexChange { removed, added, segments: Vec::new() }
                }
                Step::Done => {
                    after = (last.partition, last.end_offset());
                    continue;
                }
            };
            let partitions = change.shed().len();
            let left_out = self.rewriter.swap(job, change, history).await?;
            announce(self.journal, self.store).await?;
            ensure!(partitions == 0 || left_out.len() < partitions, "another job changed the same rows first");
        }
    }

    /// Writes as many of `moves` as there is time for, leaving out those that cannot be read.
    async fn copy(
        &self,
        job: &'static str,
        mut moves: &[Move],
        planner: &mut Planner,
    ) -> anyhow::Result<Vec<(Contents, Option<Stage>)>> {
        let (mut segments, mut errors, mut began) = (Vec::new(), BTreeSet::new(), None);
        let mut open: Option<(SegmentWriter<'_>, Destination)> = None;
        while !moves.is_empty() && !began.is_some_and(is_time_to_swap) {
            let now;
            (now, moves) =
                moves.split_at(window::fitting(moves.iter().map(|it| &it.extent), self.tuning.merge_window()));
            let window = self.rewriter.download(job, &now.iter().map(|it| it.extent).collect::<Vec<_>>()).await;
            began.get_or_insert_with(clock::now);
            for Move { to, partition, extent } in now {
                let batches = match window.ready(extent) {
                    Ok(batches) => batches,
                    Err(error) => {
                        planner.unreadable.insert(extent.source);
                        errors.insert(error.to_string());
                        continue;
                    }
                };
                if let Some((writer, full)) = open.take_if(|(_, current)| current != to) {
                    segments.push((writer.finish().await?, full.stage));
                }
                let (writer, _) =
                    open.get_or_insert_with(|| (self.rewriter.begin_segment(self.tuning.merge_part(), to.grain), *to));
                writer.push(*partition, extent.base_offset..extent.end_offset, extent.max_timestamp, &batches).await?;
                tokio::task::coop::consume_budget().await;
            }
        }
        errors.into_iter().for_each(|error| self.scheduler.failed(job, anyhow::Error::msg(error)));
        if let Some((writer, last)) = open {
            segments.push((writer.finish().await?, last.stage));
        }
        Ok(segments)
    }
}
