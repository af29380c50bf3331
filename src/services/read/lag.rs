//! How far consumer groups are behind, in records and in time.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use moka::sync::Cache;
use tokio::time::timeout;

use super::{ReadError, Reader};
use crate::io::cache::Placed;
use crate::pure::group::{Catalog, held_partitions};
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::ledger::{Extent, Ledger, Source, StoredGroup};
use crate::pure::limits::{KIB, LAG_AGES, LAG_INDEX_LOOKUPS, LAG_LOOKUPS, LAG_SEARCH};
use crate::pure::record;
use crate::runtime::budget::Budget;
use crate::runtime::clock;

/// A group's lag in one partition.
pub struct Lag {
    pub partition: PartitionId,
    /// `None` if a member holds the partition and the group has no offset there. All its records then count as unread.
    pub committed: Option<Offset>,
    /// From the first offset that it can still read to the partition's end.
    pub unread: Range<Offset>,
    pub stable_end: Offset,
    /// How many of the unread offsets are in no hole, and not finished by a share group.
    pub records: u64,
    /// Of the oldest unread batch, once [`Reader::find_ages`] has found it.
    pub age: Option<Duration>,
}

impl Lag {
    /// In each partition where the group has a committed offset or a start offset, or which a member holds. They are
    /// sorted by topic id and index.
    pub fn of(group: StoredGroup<'_>, ledger: &Ledger, catalog: &Catalog) -> Vec<Lag> {
        let held = held_partitions(&group.head, group.members().map(|(_, member)| member), catalog);
        let uncommitted = held.into_iter().filter(|id| group.offset(*id).is_none()).map(|id| (id, None));
        let positions = group.positions().map(|(id, offset)| (id, Some(offset))).chain(uncommitted);
        let mut lags = Vec::from_iter(positions.filter_map(|(id, committed)| {
            let partition = ledger.partition(id)?;
            let first = committed.unwrap_or(0).max(partition.log_start_offset);
            let unread = first.min(partition.high_watermark)..partition.high_watermark;
            let records = match group.share_partition(id) {
                Some(row) => ledger.share_lag(id, row),
                None => ledger.count_records(id, unread.clone()),
            };
            let (stable_end, age) = (partition.last_stable_offset(), (records == 0).then_some(Duration::ZERO));
            Some(Lag { partition: id, committed, unread, stable_end, records, age })
        }));
        lags.sort_by_key(|lag| lag.partition);
        lags
    }

    fn position(&self) -> Position {
        (self.partition, self.unread.start)
    }

    /// The sum of the records, and the largest age in seconds if all are known.
    pub fn total(lags: &[Lag]) -> (u64, Option<f64>) {
        let age = lags.iter().try_fold(Duration::ZERO, |oldest, lag| Some(oldest.max(lag.age?)));
        (lags.iter().map(|lag| lag.records).fold(0, u64::saturating_add), age.map(|age| age.as_secs_f64()))
    }
}

type Position = (PartitionId, Offset);

pub(super) struct Ages {
    /// The time of the first batch at or after an offset.
    known: Cache<Position, Timestamp>,
    lookups: Budget,
    loads: Budget,
}

impl Default for Ages {
    fn default() -> Ages {
        Ages { known: Cache::new(LAG_AGES), lookups: Budget::new(LAG_INDEX_LOOKUPS), loads: Budget::new(LAG_LOOKUPS) }
    }
}

/// The time of the oldest unread batch.
enum Oldest {
    /// `None` if only markers are unread.
    Known(Option<Timestamp>),
    /// It is in a segment's extent whose newest batch has this time.
    NoLaterThan(Timestamp),
}

impl Reader {
    /// Fills in as many ages as it finds in time. Groups that are at the same offset share one look-up.
    pub async fn find_ages(&self, mut lags: Vec<&mut Lag>) {
        lags.retain(|lag| lag.age.is_none());
        let ends = HashMap::from_iter(lags.iter().map(|lag| (lag.position(), lag.unread.end)));
        let mut times = HashMap::new();
        _ = timeout(LAG_SEARCH, self.find_times(ends, &mut times).boxed()).await;
        let now = clock::wall();
        for lag in lags {
            lag.age = times.get(&lag.position()).map(|time| time.map_or(Duration::ZERO, |time| now.since(time)));
        }
    }

    /// First asks the index about all positions, so many at once that they share queries. Then reads the segments that
    /// it must, oldest first, so that the worst lags are known even if time runs out.
    async fn find_times(&self, ends: HashMap<Position, Offset>, times: &mut HashMap<Position, Option<Timestamp>>) {
        let look = |position: Position, end: Offset, may_load: bool| async move {
            (position, end, self.oldest(position, end, may_load).await)
        };
        let mut in_segments = Vec::new();
        let mut lookups =
            stream::iter(ends).map(|(position, end)| look(position, end, false)).buffer_unordered(LAG_INDEX_LOOKUPS);
        while let Some((position, end, oldest)) = lookups.next().await {
            match oldest {
                Ok(Oldest::Known(time)) => _ = times.insert(position, time),
                Ok(Oldest::NoLaterThan(time)) => in_segments.push((time, position, end)),
                Err(_) => {}
            }
        }
        in_segments.sort_unstable();
        let mut loads =
            stream::iter(in_segments).map(|(_, position, end)| look(position, end, true)).buffer_unordered(LAG_LOOKUPS);
        while let Some((position, _, oldest)) = loads.next().await {
            if let Ok(Oldest::Known(time)) = oldest {
                times.insert(position, time);
            }
        }
    }

    /// Markers do not count: many consumers never commit past the last one, and would seem to fall behind for ever.
    async fn oldest(&self, position: Position, end: Offset, may_load: bool) -> Result<Oldest, ReadError> {
        let (partition, mut offsets) = (position.0, position.1..end);
        let turns = if may_load { &self.ages.loads } else { &self.ages.lookups };
        while !offsets.is_empty() {
            tokio::task::coop::consume_budget().await;
            if let Some(time) = self.ages.known.get(&position) {
                return Ok(Oldest::Known(Some(time)));
            }
            let _turn = turns.reserve(1).await;
            for extent in self.index.extents(partition, offsets.clone(), KIB, &mut None).await? {
                let time = match extent.source {
                    Source::Marker(_) => None,
                    // These batches arrived together, so the index is enough. Those of a segment may be days apart.
                    Source::Ingest { .. } | Source::Inline { .. } => Some(extent.time()),
                    Source::Segment { .. } if may_load => {
                        self.first_time(Placed { log: self.log(partition), extent }, offsets.start).boxed().await?
                    }
                    Source::Segment { .. } => return Ok(Oldest::NoLaterThan(extent.time())),
                };
                if let Some(time) = time {
                    self.ages.known.insert(position, time);
                    return Ok(Oldest::Known(Some(time)));
                }
                offsets.start = extent.end_offset;
            }
        }
        Ok(Oldest::Known(None))
    }

    async fn first_time(&self, placed: Placed, from: Offset) -> Result<Option<Timestamp>, ReadError> {
        let extent = placed.extent;
        let (run, _room) = self.load(placed).await?;
        let mut unread = record::batches(&run)
            .flatten()
            .filter(|batch| !batch.is_control() && batch.offsets().is_ok_and(|offsets| offsets.end > from));
        Ok(unread.next().map(|batch| Extent { max_timestamp: batch.max_timestamp(), ..extent }.time()))
    }
}
