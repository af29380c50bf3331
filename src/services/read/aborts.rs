//! Finds the aborted transactions that overlap a read: the newest in the ledger, the rest in the checkpoint.
//!
//! Every transaction that began below the last stable offset has ended. So for a read that stops there, any later
//! ledger gives the same answer as the one that the last stable offset came from.

use std::ops::Range;
use std::sync::Arc;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use super::ReadError;
use super::sets::Sets;
use crate::io::metastore::{AbortedLookup, Store};
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::Aborted;
use crate::pure::limits::{ABORT_CACHE_BYTES, ABORTS_PER_LOOKUP, INDEX_STRETCHES};
use crate::services::journal::{Journal, Stale};

#[derive(Clone)]
pub struct Aborts {
    journal: Journal,
    lookups: Arc<Sets<AbortedLookup, Vec<Aborted>>>,
    /// By the ledger's count of reloads, and partition. Newest look-up first.
    pages: Cache<(u64, PartitionId), Arc<[Arc<Page>]>>,
}

/// All aborted transactions whose markers lie in a range.
struct Page {
    markers: Range<Offset>,
    aborted: Vec<Aborted>,
}

impl Aborts {
    pub fn new(journal: Journal, store: Store) -> Aborts {
        let weight = |_: &_, pages: &Arc<[Arc<Page>]>| {
            pages.iter().map(|page| 128 + size_of_val(&*page.aborted) as u32).sum::<u32>()
        };
        let pages = Cache::builder().max_capacity(ABORT_CACHE_BYTES).eviction_policy(EvictionPolicy::lru());
        let lookups = Sets::new(1, move |set: Vec<AbortedLookup>| {
            let store = store.clone();
            async move { store.aborted(&set, ABORTS_PER_LOOKUP as i64).await }
        });
        Aborts { journal, lookups, pages: pages.weigher(weight).build() }
    }

    /// Sorted by first offset. `offsets` must not reach past the last stable offset.
    pub async fn overlapping(&self, id: PartitionId, offsets: Range<Offset>) -> Result<Vec<Aborted>, ReadError> {
        let reloads = self.journal.reloads();
        let mut found = Vec::new();
        // Says whether later markers may still matter.
        let mut take = |aborted: &Aborted| {
            found.extend(aborted.overlaps(&offsets).then_some(*aborted));
            aborted.stable_after < offsets.end
        };
        let (mut next_marker, mut wants_more) = (offsets.start, true);
        loop {
            let stored = {
                let ledger = self.journal.ledger();
                // Upkeep deletes the rows that lie before the log start. If that has moved past the read, the look-up
                // may have missed some.
                let partition =
                    ledger.partition(id).filter(|it| it.log_start_offset <= offsets.start).ok_or(ReadError::Gone)?;
                if !wants_more || partition.aborts.last_marker < Some(next_marker) {
                    break;
                }
                if partition.recent_start() <= next_marker {
                    partition.aborts.recent(next_marker).all(&mut take);
                    break;
                }
                next_marker..partition.recent_start()
            };
            let page = self.page((reloads, id), stored).await?;
            wants_more = page.aborted.iter().filter(|aborted| aborted.marker_offset >= next_marker).all(&mut take);
            next_marker = page.markers.end;
        }
        found.sort_unstable_by_key(|aborted| aborted.first_offset);
        Ok(found)
    }

    /// A page that covers the start of `markers`, all of which are in the checkpoint.
    async fn page(&self, key: (u64, PartitionId), mut markers: Range<Offset>) -> Result<Arc<Page>, ReadError> {
        let cached = self.pages.get(&key).unwrap_or_default();
        if let Some(page) = cached.iter().find(|page| page.markers.contains(&markers.start)) {
            return Ok(page.clone());
        }
        if !self.journal.is_connected() {
            return Err(unreachable(Stale));
        }
        let aborted = self.lookups.ask((key.1, markers.clone())).await?;
        // The ledger must show any log start that the checkpoint has acted on.
        self.journal.barrier().await.map_err(unreachable)?;
        if let Some(last) = aborted.get(ABORTS_PER_LOOKUP - 1) {
            markers.end = last.marker_offset + 1;
        }
        let page = Arc::new(Page { markers, aborted });
        self.pages.insert(key, [&page].into_iter().chain(&*cached).take(INDEX_STRETCHES).cloned().collect());
        Ok(page)
    }
}

fn unreachable(stale: Stale) -> ReadError {
    ReadError::Index(stale.to_string())
}
