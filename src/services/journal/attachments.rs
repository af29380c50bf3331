//! The bytes of attached batches: those that this agent has in memory, and the database's copy of all of them.

use std::sync::atomic::Ordering;

use anyhow::Context;
use bytes::Bytes;
use foyer::Cache;
use futures::future::try_join_all;

use super::Journal;
use crate::io::bucket::Bucket;
use crate::io::cache;
use crate::io::metastore::StoreError;
use crate::pure::ledger::{Attached, Spill};
use crate::pure::limits::{ATTACHED_CACHE_BYTES, ATTACHED_READ_BYTES, PARALLEL_SPILLS};
use crate::pure::object::ByteRange;

/// The batches that this agent wrote or read last.
///
/// The key is the entry's random stamp and not its number. A writer learns the number only from the database's reply,
/// and by then other agents may already be asking for the batches.
pub struct AttachedCache(Cache<(i64, ByteRange), Bytes>);

impl Default for AttachedCache {
    fn default() -> AttachedCache {
        AttachedCache(cache::in_order(ATTACHED_CACHE_BYTES, |batch: &Bytes| batch.len() + cache::ENTRY_OVERHEAD))
    }
}

impl AttachedCache {
    pub fn get(&self, batch: &Attached) -> Option<Bytes> {
        self.0.get(&(batch.entry.stamp, batch.range)).map(|cached| cached.value().clone())
    }

    pub fn insert(&self, stamp: i64, range: ByteRange, bytes: Bytes) {
        self.0.insert((stamp, range), bytes);
    }
}

/// Cuts a list of batches into the sets that one query or call asks for. Only a set of one batch is over the limit.
pub fn attached_sets(batches: &[Attached]) -> impl Iterator<Item = &[Attached]> {
    let mut rest = batches;
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fits = |batch: &&Attached| {
            bytes += batch.range.len as usize + cache::ENTRY_OVERHEAD;
            bytes <= ATTACHED_READ_BYTES
        };
        let count = rest.iter().take_while(fits).count().max(1);
        rest.split_off(..count)
    })
}

impl Journal {
    pub fn attached_cache(&self) -> &AttachedCache {
        &self.shared.attached
    }

    /// Reads batches from the database. One is `None` if its entry has been trimmed, and so is spilled by now. After
    /// the next barrier, the ledger no longer refers to it.
    pub async fn read_attached(&self, batches: &[Attached]) -> Result<Vec<Option<Bytes>>, StoreError> {
        let mut found = Vec::with_capacity(batches.len());
        for set in attached_sets(batches) {
            found.extend(self.store.attached(set).await?);
        }
        for (batch, bytes) in batches.iter().zip(&mut found) {
            bytes.take_if(|bytes| bytes.len() != batch.range.len as usize);
            if bytes.is_none() {
                self.shared.trimmed.fetch_max(batch.entry.number, Ordering::Relaxed);
            }
        }
        Ok(found)
    }

    /// Uploads a checkpoint's spilled objects. Only a few of them are in memory at a time.
    pub async fn spill(&self, spills: &[Spill], bucket: &Bucket) -> anyhow::Result<()> {
        for some in spills.chunks(PARALLEL_SPILLS) {
            try_join_all(some.iter().map(|spill| self.upload(spill, bucket))).await?;
        }
        Ok(())
    }

    async fn upload(&self, spill: &Spill, bucket: &Bucket) -> anyhow::Result<()> {
        let attached = self.read_attached(&spill.attached()).await?;
        let object = spill.fill(attached).context("the journal no longer holds the inline batches to spill")?;
        bucket.put(spill.id, &object.bytes).await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::ids::Incarnation;

    #[test]
    fn sets_are_bounded_and_leave_nothing_out() {
        let batch = |len: usize| Attached {
            entry: Default::default(),
            range: ByteRange { start: 0, len: len as u32 },
            writer: Incarnation(uuid::Uuid::nil()),
        };
        let batches = [3, 3, 3, 20, 1].map(|eighths| batch(eighths * ATTACHED_READ_BYTES / 8));
        assert_eq!(Vec::from_iter(attached_sets(&batches).map(<[_]>::len)), [2, 1, 1, 1]);
        assert_eq!(attached_sets(&[]).count(), 0);
    }
}
