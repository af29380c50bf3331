//! The read path: from offsets to extents, and from extents to bytes that are ready to send.

mod aborts;
mod download;
mod index;
mod inline;
pub mod lag;
mod search;
pub mod spans;
mod tiers;
mod zone;

use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, stream};
use tokio::sync::Semaphore;

use crate::io::cache::{Piece, Ready};
use crate::io::metastore::StoreError;
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::{Aborted, Extent};
use crate::pure::limits::{MAX_READ_AHEADS, PARALLEL_DOWNLOADS, READ_AHEAD_BYTES};
use crate::pure::object::ObjectId;
use crate::runtime::budget::{Budget, Reservation};

pub use aborts::Aborts;
pub use download::{check, get};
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
    next_offset: Offset,
}

pub struct Reader {
    index: Index,
    aborts: Aborts,
    tiers: Arc<Tiers>,
    responses: Budget,
    read_aheads: Arc<Semaphore>,
    ages: lag::Ages,
}

type Plan = Result<Vec<Extent>, ReadError>;

impl Reader {
    pub fn new(index: Index, aborts: Aborts, tiers: Tiers, responses: Budget) -> Reader {
        Reader {
            index,
            aborts,
            tiers: Arc::new(tiers),
            responses,
            read_aheads: Arc::new(Semaphore::new(MAX_READ_AHEADS)),
            ages: lag::Ages::default(),
        }
    }

    /// Reads for each want in order, until `max_bytes` are spent. The first batch found is whole whatever the limits,
    /// so that a consumer always gets on. The reservation stands for the memory that the records hold.
    pub async fn read(
        self: &Arc<Self>,
        wants: &[Want],
        max_bytes: usize,
    ) -> (Vec<Result<Records, ReadError>>, Reservation) {
        if wants.is_empty() {
            return Default::default();
        }
        let (mut results, mut reservation) = self.attempt(wants, max_bytes).await;
        let missed = wants.iter().zip(&results).filter(|(_, result)| matches!(result, Err(ReadError::Missing { .. })));
        let missed: Vec<_> = missed.map(|(want, _)| want.partition).collect();
        if !missed.is_empty() {
            // Upkeep may have moved the records since their place was looked up.
            drop((results, reservation));
            self.index.refresh(&missed).await;
            (results, reservation) = self.attempt(wants, max_bytes).await;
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

    async fn attempt(
        self: &Arc<Self>,
        wants: &[Want],
        max_bytes: usize,
    ) -> (Vec<Result<Records, ReadError>>, Reservation) {
        let stages = &self.tiers.metrics.read_stage_seconds;
        let plans = stages.time("index", self.plan(wants, max_bytes, self.responses.capacity() / 2)).await;
        let extents: Vec<Extent> = plans.iter().flatten().flatten().copied().collect();
        let reservation = stages.time("reserve", self.responses.reserve(size(&extents))).await;
        let mut loaded = stages.time("load", self.tiers.load(&extents)).await.into_iter();
        self.read_ahead(wants, &plans);

        let (mut bytes_left, mut nothing_yet) = (max_bytes, true);
        let cut_for = |(want, plan): (&Want, Plan)| {
            let extents: Vec<_> = loaded.by_ref().take(plan?.len()).collect();
            let records = cut(extents, want.offsets.clone(), want.max_bytes.min(bytes_left), nothing_yet)?;
            bytes_left = bytes_left.saturating_sub(records.pieces.iter().map(Piece::len).sum());
            nothing_yet &= records.pieces.is_empty();
            Ok(records)
        };
        let finishing: Vec<_> = wants
            .iter()
            .zip(plans)
            .map(cut_for)
            .zip(wants)
            .map(|(records, want)| self.add_aborted(records, want))
            .collect();
        (stream::iter(finishing).buffered(PARALLEL_DOWNLOADS).collect().await, reservation)
    }

    async fn add_aborted(&self, records: Result<Records, ReadError>, want: &Want) -> Result<Records, ReadError> {
        let mut records = records?;
        if want.with_aborted && !records.pieces.is_empty() {
            records.aborted = self.aborts.overlapping(want.partition, want.offsets.start..records.next_offset).await?;
        }
        Ok(records)
    }

    /// Chooses extents for about `max_bytes` of records. They are loaded whole, so `room` bounds their own size.
    async fn plan(&self, wants: &[Want], mut max_bytes: usize, mut room: usize) -> Vec<Plan> {
        let mut plans: Vec<Plan> = Vec::with_capacity(wants.len());
        let (mut nothing_yet, mut outage) = (true, None);
        for want in wants {
            let bytes = want.max_bytes.min(max_bytes).min(room);
            if bytes == 0 && !nothing_yet {
                plans.push(Ok(Vec::new()));
                continue;
            }
            let plan = self.index.extents(want.partition, want.offsets.clone(), bytes, &mut outage).await;
            if let Ok(extents) = &plan {
                let records: usize = extents.iter().map(|extent| extent.bytes_from(want.offsets.start)).sum();
                max_bytes -= records.min(bytes);
                room = room.saturating_sub(size(extents));
                nothing_yet = false;
            }
            plans.push(plan);
        }
        plans
    }

    /// Starts downloading what follows the parts of `plans` that are replays.
    fn read_ahead(self: &Arc<Self>, wants: &[Want], plans: &[Plan]) {
        let following = |(want, plan): (&Want, &Plan)| {
            let last = plan
                .as_ref()
                .ok()?
                .last()
                .filter(|last| last.end_offset < want.offsets.end && self.tiers.is_replay(last))?;
            Some(Want {
                partition: want.partition,
                offsets: last.end_offset..want.offsets.end,
                max_bytes: READ_AHEAD_BYTES,
                with_aborted: false,
            })
        };
        let mut wants: Vec<_> = wants.iter().zip(plans).filter_map(following).collect();
        if !wants.is_empty()
            && let Ok(turn) = self.read_aheads.clone().try_acquire_owned()
        {
            let (reader, room) = (self.clone(), self.tiers.read_ahead_room());
            let share = READ_AHEAD_BYTES.min(room / wants.len());
            wants.iter_mut().for_each(|want| want.max_bytes = share);
            tokio::spawn(async move {
                let plans = reader.plan(&wants, room, room).await;
                reader.tiers.read_ahead(plans.into_iter().flatten().collect()).await;
                drop(turn);
            });
        }
    }
}

fn size(extents: &[Extent]) -> usize {
    extents.iter().map(Extent::len).sum()
}

/// Takes batches from consecutive extents. It stops at the first that it cannot have: consumers take a gap for
/// compaction, and would lose the records in it.
fn cut(
    extents: Vec<Result<Ready, ReadError>>,
    offsets: Range<Offset>,
    mut limit: usize,
    at_least_one: bool,
) -> Result<Records, ReadError> {
    let mut records = Records { next_offset: offsets.start, ..Records::default() };
    for extent in extents {
        let extent = match extent {
            Ok(extent) => extent,
            Err(error) if records.pieces.is_empty() => return Err(error),
            Err(_) => break,
        };
        let at_least_one = at_least_one && records.pieces.is_empty();
        let Some((piece, next_offset)) = extent.cut(records.next_offset..offsets.end, limit, at_least_one) else {
            break;
        };
        limit = limit.saturating_sub(piece.len());
        records.pieces.push(piece);
        records.next_offset = next_offset;
        if next_offset < extent.end_offset() {
            break;
        }
    }
    Ok(records)
}
