//! Finds a partition's extents: the newest in the ledger, the rest in the checkpoint, through a cache.

use std::ops::Range;
use std::sync::Arc;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use tokio::time::Instant;

use super::ReadError;
use super::sets::Sets;
use crate::io::metastore::{IndexLookup, Store};
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::ledger::{Extent, IndexRow, Revision};
use crate::pure::limits::{
    DATABASE_CONNECTIONS, INDEX_ROWS_PER_LOOKUP, INDEX_ROWS_PER_SET, INDEX_STRETCHES, MAX_EXTENTS_PER_READ,
};
use crate::services::journal::Journal;

const ANY_TIME: Timestamp = Timestamp(i64::MIN);

/// Consecutive extents, as one look-up found them.
type Stretch = Arc<[Extent]>;

type PackedRows = Vec<Vec<u8>>;

/// The cache's key. It includes the ledger's count of reloads and the partition's revision, so that cached extents are
/// no longer found once either changes.
type StretchKey = (PartitionId, u64, Revision);

pub struct Index {
    journal: Journal,
    store: Store,
    /// Each comes with the number of rows that it wants.
    lookups: Arc<Sets<(IndexLookup, usize), PackedRows>>,
    /// Newest look-up first.
    stretches: Cache<StretchKey, Arc<[Stretch]>>,
}

/// Consecutive extents, gathered up to a size.
struct Walk {
    extents: Vec<Extent>,
    rest: Range<Offset>,
    bytes_wanted: usize,
}

impl Walk {
    fn is_done(&self) -> bool {
        self.rest.is_empty()
            || self.extents.len() == MAX_EXTENTS_PER_READ
            || (self.bytes_wanted == 0 && !self.extents.is_empty())
    }

    /// Takes extents while they follow on, and says whether it took any.
    fn take<'a>(&mut self, extents: impl Iterator<Item = &'a Extent>) -> bool {
        let before = self.extents.len();
        for extent in extents {
            if self.is_done() || !(extent.base_offset..extent.end_offset).contains(&self.rest.start) {
                break;
            }
            self.bytes_wanted = self.bytes_wanted.saturating_sub(extent.bytes_from(self.rest.start));
            self.rest.start = extent.end_offset;
            self.extents.push(*extent);
        }
        self.extents.len() > before
    }
}

impl Index {
    pub fn new(journal: Journal, store: Store, memory: usize) -> Index {
        let weight = |_: &_, stretches: &Arc<[Stretch]>| {
            let bytes: usize = stretches.iter().map(|stretch| 128 + size_of_val(&**stretch)).sum();
            u32::try_from(bytes).unwrap_or(u32::MAX)
        };
        let stretches =
            Cache::builder().max_capacity(memory as u64).eviction_policy(EvictionPolicy::lru()).weigher(weight);
        let queried = store.clone();
        // The other connections are left to aborted transactions and to inline batches, for which the tail waits.
        let lookups = Sets::new(DATABASE_CONNECTIONS as usize / 2, move |set: Vec<(IndexLookup, usize)>| {
            let (store, (set, rows)): (_, (Vec<_>, Vec<_>)) = (queried.clone(), set.into_iter().unzip());
            let limit = rows.into_iter().max().unwrap_or(0).min(INDEX_ROWS_PER_SET / set.len());
            async move { store.index_rows(&set, limit as i64).await }
        });
        Index { journal, store, lookups, stretches: stretches.build() }
    }

    /// Extents that cover `offsets` from their start without a gap: at least one, and about `bytes` of records if one
    /// query finds that many. `outage` carries a failure of the database from call to call, so that one read waits for
    /// it only once.
    pub async fn extents(
        &self,
        partition: PartitionId,
        offsets: Range<Offset>,
        bytes: usize,
        outage: &mut Option<ReadError>,
    ) -> Result<Vec<Extent>, ReadError> {
        let mut walk = Walk { extents: Vec::new(), rest: offsets, bytes_wanted: bytes };
        let mut has_asked = false;
        while !walk.is_done() {
            let offset = walk.rest.start;
            if walk.take(self.journal.ledger().kept_partition(partition).ok_or(ReadError::Gone)?.recent_extents(offset))
            {
                continue;
            }
            let key = self.key(partition);
            let stretch = match self.cached(&key, offset) {
                Some(stretch) => stretch,
                None if std::mem::replace(&mut has_asked, true) => break,
                None => match self.stored(key, offset, outage).await {
                    Ok(stretch) => stretch,
                    Err(_) if !walk.extents.is_empty() => break,
                    Err(error) => return Err(error),
                },
            };
            if !walk.take(stretch[stretch.partition_point(|extent| extent.end_offset <= offset)..].iter()) {
                return Err(ReadError::Unindexed { partition, offset });
            }
        }
        Ok(walk.extents)
    }

    /// The first extent that overlaps `offsets` and reaches `time`.
    pub async fn first_reaching(
        &self,
        partition: PartitionId,
        offsets: Range<Offset>,
        time: Timestamp,
    ) -> Result<Option<Extent>, ReadError> {
        let fits = |extent: &Extent| overlaps(extent, &offsets) && extent.max_timestamp >= time;
        let (is_all_recent, recent) =
            self.recent(partition, offsets.start, |mut extents| extents.find(|extent| fits(extent)).copied())?;
        if is_all_recent {
            return Ok(recent);
        }
        // The first row may reach the time only with extents that lie before the offsets; the second cannot.
        let stored = unpack(partition, self.rows(partition, offsets.start, time, 2).await?)?;
        Ok(stored.into_iter().find(fits).or(recent))
    }

    /// The largest timestamp of any extent that overlaps `offsets`.
    pub async fn max_timestamp(
        &self,
        partition: PartitionId,
        offsets: Range<Offset>,
    ) -> Result<Option<Timestamp>, ReadError> {
        let largest = |extents: &mut dyn Iterator<Item = &Extent>| {
            extents.filter(|extent| overlaps(extent, &offsets)).map(|extent| extent.max_timestamp).max()
        };
        let (is_all_recent, recent) = self.recent(partition, offsets.start, |mut extents| largest(&mut extents))?;
        if is_all_recent {
            return Ok(recent);
        }
        // The first row's own maximum may belong to an extent that lies before the offsets.
        let mut stored = unpack(partition, self.rows(partition, offsets.start, ANY_TIME, 1).await?)?;
        let after_first = stored.last().map_or(offsets.start, |extent| extent.end_offset);
        stored.extend(unpack(partition, self.store.latest_index_row(partition, after_first).await?)?);
        Ok(largest(&mut stored.iter()).max(recent))
    }

    /// Makes the next look-ups for `partitions` as new as the database, if that can be reached.
    pub async fn refresh(&self, partitions: &[PartitionId]) {
        _ = self.journal.try_catch_up_to(Instant::now()).await;
        partitions.iter().for_each(|partition| self.stretches.invalidate(&self.key(*partition)));
    }

    fn key(&self, partition: PartitionId) -> StretchKey {
        let revision = self.journal.ledger().kept_partition(partition).map(|found| found.revision);
        (partition, self.journal.reloads(), revision.unwrap_or_default())
    }

    /// Looks at the extents in memory from `offset`, and says whether they are all there is from there.
    fn recent<T>(
        &self,
        partition: PartitionId,
        offset: Offset,
        look: impl FnOnce(Box<dyn Iterator<Item = &Extent> + '_>) -> T,
    ) -> Result<(bool, T), ReadError> {
        let ledger = self.journal.ledger();
        let partition = ledger.kept_partition(partition).ok_or(ReadError::Gone)?;
        Ok((partition.recent_start() <= offset, look(Box::new(partition.recent_extents(offset)))))
    }

    fn cached(&self, key: &StretchKey, offset: Offset) -> Option<Stretch> {
        let covers = |stretch: &&Stretch| {
            stretch.first().zip(stretch.last()).is_some_and(|(a, z)| (a.base_offset..z.end_offset).contains(&offset))
        };
        self.stretches.get(key)?.iter().find(covers).cloned()
    }

    /// The checkpoint's extents around `offset`.
    async fn stored(
        &self,
        key: StretchKey,
        offset: Offset,
        outage: &mut Option<ReadError>,
    ) -> Result<Stretch, ReadError> {
        if let Some(error) = outage {
            return Err(error.clone());
        }
        let rows = self.rows(key.0, offset, ANY_TIME, INDEX_ROWS_PER_LOOKUP).await;
        let stretch = Stretch::from(unpack(key.0, rows.inspect_err(|error| *outage = Some(error.clone()))?)?);
        let cached = self.stretches.get(&key).unwrap_or_default();
        self.stretches.insert(key, [&stretch].into_iter().chain(&*cached).take(INDEX_STRETCHES).cloned().collect());
        Ok(stretch)
    }

    /// The first rows that end after `offset` and reach `time`. The set that this joins may get more than `wanted`, or
    /// fewer, but at least two if there are so many.
    async fn rows(
        &self,
        partition: PartitionId,
        offset: Offset,
        time: Timestamp,
        wanted: usize,
    ) -> Result<PackedRows, ReadError> {
        const { assert!(INDEX_ROWS_PER_SET >= 2 * crate::pure::limits::MAX_LOOKUP_SET) };
        self.lookups.ask((IndexLookup { partition, offset, time }, wanted)).await
    }
}

fn overlaps(extent: &Extent, offsets: &Range<Offset>) -> bool {
    extent.end_offset > offsets.start && extent.base_offset < offsets.end
}

fn unpack(partition: PartitionId, rows: impl IntoIterator<Item = Vec<u8>>) -> Result<Vec<Extent>, ReadError> {
    let rows: Result<Vec<_>, _> = rows.into_iter().map(|row| IndexRow::unpack(&row)).collect();
    Ok(rows.map_err(|why| ReadError::Index(format!("a row of {partition} is unreadable: {why}")))?.concat())
}
