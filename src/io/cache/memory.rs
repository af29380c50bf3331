//! The memory tier: the newest extents of all partitions, until shortly after the hot segments have them.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use foyer::{Cache, CacheBuilder, FifoConfig};
use parking_lot::Mutex;

use super::{ExtentKey, Ready};
use crate::pure::ledger::{Extent, Source};
use crate::pure::object::{ObjectId, Scattered};
use crate::pure::record;

pub struct MemoryTier {
    extents: Cache<ExtentKey, Ready<Bytes>>,
    /// This agent's own objects, while they are being committed. Applying the commit wakes waiting fetches before the
    /// writer has put the new extents into the cache. Such a fetch takes the bytes from here instead of downloading
    /// them.
    staged: Mutex<HashMap<ObjectId, Arc<Mutex<Scattered>>>>,
}

/// Keeps an object staged.
pub struct Staged {
    tier: Arc<MemoryTier>,
    object: ObjectId,
}

/// A FIFO cache of `capacity` bytes. It is not LRU because logs are read in order: the oldest entry is the least likely
/// to be needed again, even if it was just read.
pub fn in_order<K: foyer::Key, V: foyer::Value>(capacity: usize, weight: fn(&V) -> usize) -> Cache<K, V> {
    CacheBuilder::new(capacity)
        .with_shards(1)
        .with_eviction_config(FifoConfig::default())
        .with_weighter(move |_: &K, value: &V| weight(value))
        .build()
}

impl MemoryTier {
    pub fn new(capacity: usize) -> MemoryTier {
        MemoryTier { extents: in_order(capacity, Ready::weight), staged: Mutex::default() }
    }

    pub fn size(&self) -> usize {
        self.extents.usage()
    }

    pub fn capacity(&self) -> usize {
        self.extents.capacity()
    }

    pub fn stage(self: &Arc<Self>, object: ObjectId, bytes: Scattered) -> Staged {
        self.staged.lock().insert(object, Arc::new(Mutex::new(bytes)));
        Staged { tier: self.clone(), object }
    }

    pub fn contains(&self, extent: &Extent) -> bool {
        let is_staged = extent.object().is_some_and(|object| self.staged.lock().contains_key(&object));
        is_staged || self.extents.contains(&ExtentKey::from(extent))
    }

    pub fn get(&self, extent: &Extent) -> Option<Ready<Bytes>> {
        if let Source::Marker(marker) = extent.source {
            return Ready::fill(record::marker_batch(marker, extent.max_timestamp), extent);
        }
        // Look at `staged` before the cache. The writer fills the cache and then unstages the object, so in the other
        // order this could miss the cache just before the fill, and miss `staged` just after.
        let staged = extent.object().and_then(|object| self.staged.lock().get(&object).cloned());
        let staged = staged.as_ref().map(|bytes| bytes.lock());
        if let Some(entry) = self.extents.get(&ExtentKey::from(extent)) {
            return Some(entry.value().clone());
        }
        let ready = Ready::fill(staged.as_ref()?.gather(extent.range())?, extent)?;
        self.insert(extent, ready.clone());
        Some(ready)
    }

    pub fn insert(&self, extent: &Extent, ready: Ready<Bytes>) {
        self.extents.insert(extent.into(), ready);
    }

    pub(super) fn remove(&self, key: ExtentKey) {
        self.extents.remove(&key);
    }
}

impl Staged {
    /// Fills the tier with the extents that the object's commit made.
    pub fn committed(self, extents: &[Extent]) {
        extents.iter().for_each(|extent| drop(self.tier.get(extent)));
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.tier.staged.lock().remove(&self.object);
    }
}
