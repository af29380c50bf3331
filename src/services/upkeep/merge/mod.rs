//! Merges ingest objects into segments and small segments into larger ones, and purges objects of dead bytes.

mod copy;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::bail;

use super::Tuning;
use super::history::History;
use super::replace::replace;
use super::rewrite::Rewriter;
use super::scheduler::{Scheduler, shard};
use super::sets::policies;
use crate::io::metastore::{Selection, Store, Stretch, Use};
use crate::pure::ledger::{Extent, IndexChange, IndexRow, Stage};
use crate::pure::limits::SWAP_ATTEMPTS;
use crate::pure::object::ObjectId;
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::journal::Journal;
use plan::{Planner, Step, pieces};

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
            self.share("merge", Selection::Stage(stage)).await?;
        }
        self.purge().await
    }

    /// Moves what is still used out of segments and adopted objects that also hold what is not, so that they can be
    /// deleted. Other ingest objects have no rows under their tag, and are left to merging.
    async fn purge(&self) -> anyhow::Result<()> {
        let (mut after, mut seen) = (None, BTreeSet::new());
        loop {
            let objects = self.store.objects(Use::PartlyUsed, self.tuning.purge_after, after).await?;
            let Some(last) = objects.last() else { return Ok(()) };
            after = Some(*last);
            for tag in Vec::from_iter(objects.into_iter().map(ObjectId::tag)) {
                if seen.insert(tag) {
                    self.share("purge", Selection::Tag(tag)).await?;
                }
            }
        }
    }

    /// Rewrites those pieces of a selection that no other agent is working on.
    async fn share(&self, job: &'static str, selection: Selection) -> anyhow::Result<()> {
        for piece in pieces(self.store.selected(selection).await?) {
            let turn = (job, shard((selection, piece[0].0)));
            self.scheduler.take_turn(turn, Duration::ZERO, Box::pin(self.rewrite(job, selection, &piece))).await;
        }
        Ok(())
    }

    /// Usually takes one swap. It takes more if time runs out, or another job changes some of the rows meanwhile.
    async fn rewrite(&self, job: &'static str, selection: Selection, piece: &[Stretch]) -> anyhow::Result<()> {
        let history = History::of(self.journal);
        let stage = if let Selection::Stage(stage) = selection { Some(stage) } else { None };
        let mut planner = Planner::new(stage, self.tuning.merge_after, self.tuning.merge_window());
        let mut conflicts = 0;
        while conflicts < SWAP_ATTEMPTS {
            let rows = self.store.selected_rows(selection, piece[0].0..=piece[piece.len() - 1].0).await?;
            // The ledger must know every topic and transaction in them.
            self.journal.barrier().await?;
            if stage.is_none() {
                planner.spared = self.without_waste(&rows).await?;
            }
            let policies = policies(self.journal, piece.iter().map(|(id, _)| *id));
            let (change, is_all) = match planner.plan(&rows, &policies) {
                Step::Copy(moves) => {
                    let copied = self.copy(job, &moves).await?;
                    planner.unreadable.extend(copied.unreadable);
                    (replace(&rows, &copied.segments), copied.is_all)
                }
                Step::Promote(added) => {
                    let removed = added.iter().map(|row| IndexRow { stage, ..row.clone() }).collect();
                    (IndexChange { removed, added, segments: Vec::new() }, true)
                }
                Step::Done => return Ok(()),
            };
            match self.rewriter.swap(job, change, history).await?.is_empty() {
                true if is_all => return Ok(()),
                true => {}
                false => conflicts += 1,
            }
        }
        bail!("another job kept changing the same rows")
    }

    async fn without_waste(&self, rows: &[IndexRow]) -> anyhow::Result<BTreeSet<ObjectId>> {
        let mut objects = BTreeSet::from_iter(rows.iter().flat_map(|row| &row.extents).filter_map(Extent::object));
        for wasteful in self.store.partly_used(&Vec::from_iter(objects.iter().copied())).await? {
            objects.remove(&wasteful);
        }
        Ok(objects)
    }
}
