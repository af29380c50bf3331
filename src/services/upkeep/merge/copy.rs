//! Streams extents into segments. While one window is written, another task downloads the next.

use std::collections::BTreeSet;

use tokio_util::task::AbortOnDropHandle;

use super::Merger;
use super::plan::Move;
use crate::pure::ledger::{Source, Stage};
use crate::pure::limits::SEGMENT_BYTES;
use crate::pure::object::Contents;
use crate::runtime::clock;
use crate::services::upkeep::rewrite::{SegmentWriter, is_time_to_swap};
use crate::services::upkeep::window::{self, Window};

#[derive(Default)]
pub struct Copied {
    /// Each with the stage for its rows.
    pub segments: Vec<(Contents, Option<Stage>)>,
    /// These were left out.
    pub unreadable: Vec<Source>,
    /// Whether there was time for all.
    pub is_all: bool,
}

#[derive(Default)]
struct Output<'a> {
    copied: Copied,
    errors: BTreeSet<String>,
    /// The segment that is being written, and the last move that went into it.
    open: Option<(SegmentWriter<'a>, Move)>,
}

impl<'a> Merger<'a> {
    pub(super) async fn copy(&self, job: &'static str, moves: &[Move]) -> anyhow::Result<Copied> {
        let mut output = Output::default();
        let (mut now, mut rest) = self.split(moves);
        let mut window = self.download(job, now).await?;
        let began = clock::now();
        while !now.is_empty() {
            let next;
            (next, rest) = if is_time_to_swap(began) { rest.split_at(0) } else { self.split(rest) };
            let downloading = self.download(job, next);
            // A new task waits for the thread that spawned it, even if another is idle.
            tokio::task::yield_now().await;
            self.write(now, window, &mut output).await?;
            window = downloading.await?;
            now = next;
        }
        output.finish_segment().await?;
        output.errors.into_iter().for_each(|error| self.scheduler.failed(job, anyhow::Error::msg(error)));
        Ok(Copied { is_all: rest.is_empty(), ..output.copied })
    }

    /// The moves of the first window, and the others.
    fn split<'m>(&self, moves: &'m [Move]) -> (&'m [Move], &'m [Move]) {
        moves.split_at(window::fitting(moves.iter().map(|it| &it.extent), self.tuning.merge_window()))
    }

    fn download(&self, job: &'static str, moves: &[Move]) -> AbortOnDropHandle<Window> {
        let extents = Vec::from_iter(moves.iter().map(|it| (it.partition, it.extent)));
        self.rewriter.copy_or_download(job, &extents)
    }

    async fn write(&self, moves: &[Move], window: Window, output: &mut Output<'a>) -> anyhow::Result<()> {
        for next in moves {
            let Move { to, partition, extent } = *next;
            let batches = match window.ready(&extent) {
                Ok(batches) => batches,
                Err(error) => {
                    output.copied.unreadable.push(extent.source);
                    output.errors.insert(error.to_string());
                    continue;
                }
            };
            if output.open.as_ref().is_some_and(|(writer, last)| ends_before(writer.bytes(), last, next)) {
                output.finish_segment().await?;
            }

            let (writer, last) = output
                .open
                .get_or_insert_with(|| (self.rewriter.begin_segment(self.tuning.merge_part(), to.grain), *next));
            *last = *next;
            writer.push(partition, extent.base_offset..extent.end_offset, extent.max_timestamp, batches).await?;
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }
}

impl Output<'_> {
    async fn finish_segment(&mut self) -> anyhow::Result<()> {
        if let Some((writer, last)) = self.open.take() {
            self.copied.segments.push((writer.finish().await?, last.to.stage));
        }
        Ok(())
    }
}

/// A full segment ends with a partition, unless that would take twice as much.
fn ends_before(bytes: usize, last: &Move, next: &Move) -> bool {
    last.to != next.to || bytes >= if last.partition == next.partition { 2 * SEGMENT_BYTES } else { SEGMENT_BYTES }
}
