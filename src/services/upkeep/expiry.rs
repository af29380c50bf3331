//! Drops the index of what lies before a partition's start, and of deleted topics. That frees their objects.
//!
//! It goes by the log starts in the checkpoint, which may be behind the ledger's. Otherwise a snapshot could hold a log
//! start together with an index that lacks the records after it.

use std::time::Duration;

use super::announce::announce;
use super::history::History;
use super::rewrite::Rewriter;
use super::scheduler::Scheduler;
use crate::io::metastore::{Selection, Store};
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{Extent, IndexChange, IndexRow, Source};
use crate::pure::limits::RETENTION_ROWS_PER_QUERY;
use crate::pure::object::ByteRange;
use crate::pure::record;
use crate::services::journal::Journal;
use crate::services::read::ReadError;

pub const INTERVAL: Duration = Duration::from_secs(60);

pub struct Expiry<'a> {
    pub scheduler: &'a Scheduler,
    pub journal: &'a Journal,
    pub store: &'a Store,
    pub rewriter: &'a Rewriter<'a>,
}

impl Expiry<'_> {
    pub async fn run(&self) -> anyhow::Result<()> {
        let history = History::of(self.journal);
        let cutoffs = self.store.cutoffs().await?;
        if cutoffs.is_empty() {
            return Ok(());
        }
        self.journal.barrier().await?;
        for (partition, cutoff) in cutoffs {
            match self.cut_off(partition, cutoff, history).await {
                Err(error) if !self.journal.is_connected() => return Err(error),
                Err(error) => self.scheduler.failed("expiry", error.context(format!("in partition {partition}"))),
                Ok(()) => {}
            }
        }
        announce(self.journal, self.store).await
    }

    async fn cut_off(&self, partition: PartitionId, cutoff: Offset, history: History<'_>) -> anyhow::Result<()> {
        loop {
            let mut removed = self.store.rows(Selection::Partition, (partition, 0), RETENTION_ROWS_PER_QUERY).await?;
            removed.retain(|row| row.extents[0].base_offset < cutoff);
            let Some(last) = removed.last() else { break };
            let is_final = last.end_offset() >= cutoff;
            let mut rest: Vec<_> = last.extents.iter().filter(|extent| extent.end_offset > cutoff).copied().collect();
            let mut trimmed = Ok(());
            if let Some(first) = rest.first_mut().filter(|first| first.base_offset < cutoff) {
                trimmed = self.trim(*first, cutoff).await.map(|extent| *first = extent);
            }
            let added = Vec::from_iter((!rest.is_empty()).then_some(IndexRow { extents: rest, ..*last }));
            let change = IndexChange { removed, added, segments: Vec::new() };
            if change.added != change.removed && !self.rewriter.swap("expiry", change, history).await?.is_empty() {
                return Ok(());
            }
            trimmed?;
            if is_final {
                break;
            }
        }
        Ok(self.store.clear_cutoff(partition, cutoff).await?)
    }

    /// The extent without its batches that end by `cutoff`.
    async fn trim(&self, extent: Extent, cutoff: Offset) -> Result<Extent, ReadError> {
        let batches = self.rewriter.download("expiry", &[extent]).await.ready(&extent)?;
        let ends = record::read_offsets(&batches, extent.base_offset).map_err(|_| ReadError::damaged(&extent))?;
        let Some(dropped) = ends.iter().take_while(|end| end.next_offset <= cutoff).last() else { return Ok(extent) };
        let range = ByteRange::between(extent.range().start + dropped.byte, extent.range().end());
        let source = match extent.source {
            Source::Ingest { object, object_len, .. } => Source::Ingest { object, object_len, range },
            Source::Segment { object, .. } => {
                Source::Segment { object, range, crc: crc_fast::crc32_iscsi(&batches[dropped.byte as usize..]) }
            }
            Source::Marker(_) | Source::Inline { .. } => return Ok(extent),
        };
        Ok(Extent { source, base_offset: dropped.next_offset, ..extent })
    }
}
