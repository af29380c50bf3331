//! The read path: from offsets to extents, and from extents to bytes that are ready to send.

mod aborts;
mod ahead;
mod cut;
mod demand;
mod download;
mod downloads;
mod index;
mod inline;
pub mod lag;
mod plan;
mod responses;
mod search;
mod sets;
pub mod spans;
mod tail;
mod tiers;
mod zone;

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use futures::future::join_all;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::io::cache::Piece;
use crate::io::metastore::StoreError;
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{Aborted, Extent};
use crate::pure::limits::{MAX_READ_AHEADS, PROMPT_FETCH_BYTES};
use crate::pure::object::ObjectId;
use crate::runtime::budget::{Budget, Reservation};
use crate::services::journal::Journal;
use cut::cut_all;
use plan::{Plan, Planned};
use responses::Responses;
use tail::Tail;

pub use aborts::Aborts;
pub use download::{check, get};
pub use downloads::Downloads;
pub use index::Index;
pub use inline::InlineReader;
pub use tiers::Tiers;
pub use zone::ZoneCache;

/// All of these are worth a retry.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the partition went away while it was being read")]
    Gone,
    #[error("cannot read the index: {0}")]
    Index(String),
    #[error("cannot read inline batches from the database: {0}")]
    Inline(String),
    #[error("the index of {partition} lacks offset {offset}")]
    Unindexed { partition: PartitionId, offset: Offset },
    #[error("cannot download {key}: {cause}")]
    Bucket { key: String, cause: String },
    #[error("the object {key} is missing")]
    Missing { key: String },
    #[error("the object {key} is damaged")]
    Damaged { key: String },
}

impl ReadError {
    pub fn damaged(extent: &Extent) -> ReadError {
        ReadError::Damaged { key: extent.object().map(ObjectId::key).unwrap_or_default() }
    }
}

impl From<StoreError> for ReadError {
    fn from(error: StoreError) -> ReadError {
        ReadError::Index(error.to_string())
    }
}

/// What is asked of one partition.
#[derive(Clone, Debug)]
pub struct Want {
    pub partition: PartitionId,
    /// From the first offset wanted to the partition's end, or its last stable offset. Not empty.
    pub offsets: Range<Offset>,
    pub max_bytes: usize,
    pub with_aborted: bool,
}

/// Whole batches without a gap, from the one that holds the offset wanted. There may be none.
#[derive(Default)]
pub struct Records {
    pub pieces: Vec<Piece>,
    /// The transactions among them that were aborted, if that was asked.
    pub aborted: Vec<Aborted>,
    /// Where the batch before them ends. No record lies between that and the first of them.
    pub after: Offset,
    pub next_offset: Offset,
}

/// What a read's caller can do with the records.
#[derive(Clone, Copy)]
pub struct Delivery {
    /// Whether it sends files by `sendfile`, so that they need no memory.
    pub takes_files: bool,
    /// With so many bytes at hand, it would rather not wait for more.
    pub enough: usize,
    /// Whether it wants a batch that goes on beyond the end of its offsets.
    pub takes_overlap: bool,
}

type Read = (Vec<Result<Records, ReadError>>, Reservation);

pub struct Reader {
    journal: Journal,
    index: Index,
    aborts: Aborts,
    tiers: Arc<Tiers>,
    tail: Tail,
    responses: Responses,
    read_aheads: Arc<Semaphore>,
    ages: lag::Ages,
}

impl Reader {
    pub fn new(journal: Journal, index: Index, aborts: Aborts, tiers: Tiers, responses: Budget) -> Reader {
        let tiers = Arc::new(tiers);
        Reader {
            tail: Tail::new(journal.clone(), tiers.clone()),
            journal,
            index,
            aborts,
            tiers,
            responses: Responses::new(responses),
            read_aheads: Arc::new(Semaphore::new(MAX_READ_AHEADS)),
            ages: lag::Ages::default(),
        }
    }

    /// Reads ahead for the consumers at the tail.
    pub async fn follow_tail(&self) -> Infallible {
        self.tail.follow().await
    }

    /// Reads as `read_for` does, for a caller that brings all the records into memory.
    pub async fn read(self: &Arc<Self>, wants: &[Want], max_bytes: usize) -> Read {
        self.read_for(wants, max_bytes, Delivery { takes_files: false, enough: usize::MAX, takes_overlap: false }).await
    }

    /// Reads for each want in order, until `max_bytes` or the free memory are spent. The first batch found is whole
    /// whatever the limits, so that a consumer always gets on. The reservation stands for the memory of the records.
    pub async fn read_for(self: &Arc<Self>, wants: &[Want], max_bytes: usize, delivery: Delivery) -> Read {
        if wants.is_empty() {
            return Default::default();
        }
        let (mut results, mut reservation) = self.attempt(wants, max_bytes, delivery).await;
        let missed = wants.iter().zip(&results).filter(|(_, result)| matches!(result, Err(ReadError::Missing { .. })));
        let missed: Vec<_> = missed.map(|(want, _)| want.partition).collect();
        if !missed.is_empty() {
            // Upkeep may have moved the records since their place was looked up.
            drop((results, reservation));
            self.index.refresh(&missed).await;
            (results, reservation) = self.attempt(wants, max_bytes, delivery).await;
        }
        if let Some(Err(error)) = results.iter().find(|result| result.is_err()) {
            self.tiers.metrics.read_errors.inc();
            tracing::warn!(%error, "a read failed; its consumer will retry");
        }
        (results, reservation)
    }

    /// Sets the gauges of what the caches in memory hold.
    pub fn measure(&self) {
        self.tiers.measure();
    }

    async fn attempt(self: &Arc<Self>, wants: &[Want], max_bytes: usize, delivery: Delivery) -> Read {
        let stages = &self.tiers.metrics.read_stage_seconds;
        let mut plans = stages.time("index", self.plan(wants, max_bytes, self.responses.largest())).await;
        self.tail.catch_up();
        let began = Instant::now();
        if delivery.takes_files {
            self.tiers.find_files(&mut plans).await;
        }
        let finding_files = began.elapsed();

        let (least, most, is_replay) = plan::needs(&plans);
        let (memory, reservation) = stages.time("reserve", self.responses.reserve(least, most, is_replay)).await;
        plan::fit(&mut plans, memory);
        let began = Instant::now();
        self.tiers.load(&mut plans, delivery.enough.max(PROMPT_FETCH_BYTES)).await;
        stages.observe("load", finding_files + began.elapsed());

        let mut results = cut_all(wants, &plans, max_bytes, delivery);
        self.read_ahead(wants, &plans, &results);
        drop(plans);
        self.add_aborted(wants, &mut results).await;
        (results, reservation)
    }

    async fn add_aborted(&self, wants: &[Want], results: &mut [Result<Records, ReadError>]) {
        let mut lookups = Vec::new();
        for (want, result) in wants.iter().zip(results) {
            let Ok(records) = result else { continue };
            if want.with_aborted && !records.pieces.is_empty() {
                let (offsets, mut records) = (want.offsets.start..records.next_offset, std::mem::take(records));
                lookups.push(async move {
                    *result = self.aborts.overlapping(want.partition, offsets).await.map(|aborted| {
                        records.aborted = aborted;
                        records
                    });
                });
            }
        }
        join_all(lookups).await;
    }

    /// Starts downloading what the consumer will ask for next.
    fn read_ahead(self: &Arc<Self>, wants: &[Want], plans: &[Plan], results: &[Result<Records, ReadError>]) {
        let mut reads: Vec<(&Want, &[Planned], Offset)> = Vec::with_capacity(wants.len());
        for ((want, plan), result) in wants.iter().zip(plans).zip(results) {
            if let (Ok(plan), Ok(records)) = (plan, result) {
                reads.push((want, plan, records.next_offset));
            }
        }
        self.tail.note_reads(reads.iter().map(|(_, plan, next)| (*plan, *next)));
        if !plan::extents(plans).any(|planned| planned.is_replay) {
            return;
        }
        self.tiers.ahead.pass(reads.iter().map(|(want, _, next)| (want.partition, want.offsets.start..*next)));

        reads.retain(|(want, _, next)| *next < want.offsets.end);
        // Partitions that got nothing this time come first in the next fetch.
        reads.sort_by_key(|(_, plan, _)| !plan.is_empty());
        let window = self.tiers.ahead.window();
        let following = |&(want, _, next): &(&Want, &[Planned], Offset)| Want {
            offsets: next..want.offsets.end,
            max_bytes: (window / reads.len()).max(want.max_bytes),
            ..want.clone()
        };
        let wants = Vec::from_iter(reads.iter().map(following));
        if !wants.is_empty()
            && let Ok(turn) = self.read_aheads.clone().try_acquire_owned()
        {
            let reader = self.clone();
            tokio::spawn(async move {
                let plans = reader.plan(&wants, window, window).await;
                reader.tiers.ahead.top_up(plans.into_iter().flatten().collect());
                drop(turn);
            });
        }
    }
}
