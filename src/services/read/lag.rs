//! How far consumer groups are behind, in records and in time.

use std::ops::Range;
use std::time::Duration;

use futures::{StreamExt, stream};
use moka::sync::Cache;
use tokio::time::sleep;

use super::{ReadError, Reader};
use crate::io::cache::Placed;
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::ledger::{Extent, Ledger, Source, StoredGroup};
use crate::pure::limits::{KIB, LAG_AGES, LAG_LOOKUPS, LAG_SEARCH};
use crate::pure::record;
use crate::runtime::budget::Budget;
use crate::runtime::clock;

/// A group's lag in one partition.
pub struct Lag {
    pub partition: PartitionId,
    pub committed: Offset,
    /// From the first offset that it can still read to the partition's end.
    pub unread: Range<Offset>,
    /// How many of those offsets are in no hole, and not finished by a share group.
    pub records: u64,
    /// Of the oldest unread batch, once [`Reader::find_ages`] has found it.
    pub age: Option<Duration>,
}

impl Lag {
    /// In each partition where the group has a committed offset or a start offset, by topic id and index.
    pub fn of<'a>(group: StoredGroup<'a>, ledger: &'a Ledger) -> impl Iterator<Item = Lag> + 'a {
        group.positions().filter_map(move |(id, committed)| {
            let partition = ledger.partition(id)?;
            let unread =
                committed.max(partition.log_start_offset).min(partition.high_watermark)..partition.high_watermark;
            let records = match group.share_partition(id) {
                Some(row) => ledger.share_lag(id, row),
                None => ledger.count_records(id, unread.clone()),
            };
            Some(Lag { partition: id, committed, unread, records, age: (records == 0).then_some(Duration::ZERO) })
        })
    }

    /// The sum of the records, and the largest age in seconds if all are known.
    pub fn total(lags: &[Lag]) -> (u64, Option<f64>) {
        let age = lags.iter().try_fold(Duration::ZERO, |oldest, lag| Some(oldest.max(lag.age?)));
        (lags.iter().map(|lag| lag.records).fold(0, u64::saturating_add), age.map(|age| age.as_secs_f64()))
    }
}

pub(super) struct Ages {
    /// The time of the first batch at or after an offset.
    known: Cache<(PartitionId, Offset), Timestamp>,
    turns: Budget,
}

impl Default for Ages {
    fn default() -> Ages {
        Ages { known: Cache::new(LAG_AGES), turns: Budget::new(LAG_LOOKUPS) }
    }
}

impl Reader {
    /// Fills in as many ages as it finds in time.
    pub async fn find_ages(&self, lags: Vec<&mut Lag>) {
        let lookups = stream::iter(lags).for_each_concurrent(LAG_LOOKUPS, |lag| async move {
            if lag.age.is_none()
                && let Ok(oldest) = self.oldest(lag.partition, lag.unread.clone()).await
            {
                lag.age = Some(oldest.map_or(Duration::ZERO, |oldest| clock::wall().since(oldest)));
            }
        });
        tokio::select! {
            () = lookups => {}
            () = sleep(LAG_SEARCH) => {}
        }
    }

    /// Markers do not count: many consumers never commit past the last one, and would seem to fall behind for ever.
    async fn oldest(&self, partition: PartitionId, mut offsets: Range<Offset>) -> Result<Option<Timestamp>, ReadError> {
        let (key, log) = ((partition, offsets.start), self.log(partition));
        while !offsets.is_empty() {
            tokio::task::coop::consume_budget().await;
            if let Some(time) = self.ages.known.get(&key) {
                return Ok(Some(time));
            }
            let _turn = self.ages.turns.reserve(1).await;
            for extent in self.index.extents(partition, offsets.clone(), KIB, &mut None).await? {
                if let Some(time) = self.first_time(Placed { log, extent }, offsets.start).await? {
                    self.ages.known.insert(key, time);
                    return Ok(Some(time));
                }
                offsets.start = extent.end_offset;
            }
        }
        Ok(None)
    }

    /// The batches of an ingest extent arrived together, so the index is enough. Those of a segment may be days apart.
    async fn first_time(&self, placed: Placed, from: Offset) -> Result<Option<Timestamp>, ReadError> {
        let extent = placed.extent;
        match extent.source {
            Source::Marker(_) => Ok(None),
            Source::Ingest { .. } | Source::Inline { .. } => Ok(Some(extent.time())),
            Source::Segment { .. } => {
                let (run, _room) = self.load(placed).await?;
                let mut unread = record::batches(&run)
                    .flatten()
                    .filter(|batch| !batch.is_control() && batch.offsets().is_ok_and(|offsets| offsets.end > from));
                Ok(unread.next().map(|batch| Extent { max_timestamp: batch.max_timestamp(), ..extent }.time()))
            }
        }
    }
}
