//! Finding records by their timestamps.

use std::ops::Range;

use bytes::Bytes;

use super::{ReadError, Reader};
use crate::io::cache::{LogId, Placed, Ready};
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::record::{self, Stamped};
use crate::runtime::budget::Reservation;

impl Reader {
    /// The first record among `offsets` whose timestamp is at least `time`.
    pub async fn first_at_or_after(
        &self,
        partition: PartitionId,
        mut offsets: Range<Offset>,
        time: Timestamp,
    ) -> Result<Option<Stamped>, ReadError> {
        let (log, mut may_refresh) = (self.log(partition), true);
        while let Some(extent) = self.index.first_reaching(partition, offsets.clone(), time).await? {
            match self.search(Placed { log, extent }, offsets.start, time).await {
                Ok(None) => offsets.start = extent.end_offset,
                // The records may have been spilled or merged since their place was looked up.
                Err(ReadError::Missing { .. }) if may_refresh => {
                    may_refresh = false;
                    self.index.refresh(&[partition]).await;
                }
                found => return found,
            }
        }
        Ok(None)
    }

    /// The first record among `offsets` with the largest timestamp.
    pub async fn with_max_timestamp(
        &self,
        partition: PartitionId,
        offsets: Range<Offset>,
    ) -> Result<Option<Stamped>, ReadError> {
        let log = self.log(partition);
        let Some(time) = self.index.max_timestamp(partition, offsets.clone()).await? else { return Ok(None) };
        if let Some(found) = self.first_at_or_after(partition, offsets.clone(), time).await? {
            return Ok(Some(found));
        }
        // That timestamp was on a deleted record of the first extent. What is left of that extent is bisected.
        let Some(first) = self.index.first_reaching(partition, offsets.clone(), time).await? else { return Ok(None) };
        let (mut best, mut too_late) = (None::<Stamped>, time.0);
        let mut reached = -1;
        while reached + 1 < too_late {
            let middle = reached.midpoint(too_late).max(reached + 1);
            match self.search(Placed { log, extent: first }, offsets.start, Timestamp(middle)).await? {
                Some(found) => (reached, best) = (found.timestamp.0, Some(found)),
                None => too_late = middle,
            }
        }
        match self.index.max_timestamp(partition, first.end_offset..offsets.end).await? {
            Some(later) if later.0 > reached => {
                self.first_at_or_after(partition, first.end_offset..offsets.end, later).await
            }
            _ => Ok(best),
        }
    }

    pub(super) async fn load(&self, placed: Placed) -> Result<(Bytes, Reservation), ReadError> {
        if self.journal.reloads() != placed.log.reloads {
            return Err(ReadError::Gone);
        }
        let (planned, len) = (self.tiers.planned(placed), placed.extent.len());
        let (_, room) = self.responses.reserve(len, len, planned.is_replay).await;
        let mut plans = [Ok(vec![planned])];
        self.tiers.load(&mut plans, usize::MAX).await;
        let [plan] = plans;
        let parts = plan?.pop().and_then(|planned| planned.found).ok_or(ReadError::Gone)??;
        Ok((Ready::join(parts).await.or(Err(ReadError::Gone))?, room))
    }

    /// Call it before looking up the extents that are to be labelled with it.
    pub(super) fn log(&self, partition: PartitionId) -> LogId {
        LogId { partition, reloads: self.journal.reloads() }
    }

    async fn search(&self, placed: Placed, from: Offset, time: Timestamp) -> Result<Option<Stamped>, ReadError> {
        let (batches, _room) = self.load(placed).await?;
        let search = tokio::task::spawn_blocking(move || record::first_at_or_after(&batches, time, from));
        search.await.map_err(|_| ReadError::Gone)?.map_err(|_| ReadError::damaged(&placed.extent))
    }
}
