//! The memory tier: the newest extents of all partitions.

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
    /// This agent's objects while they are being committed. A commit wakes fetches before the writer hears of it,
    /// so whoever comes first fills an extent from here.
    staged: Mutex<HashMap<ObjectId, Arc<Mutex<Scattered>>>>,
}

/// Keeps an object staged.
pub struct Staged {
    tier: Arc<MemoryTier>,
    object: ObjectId,
}

/// A cache of `capacity` bytes. Logs are read in order, so the oldest entry is the least useful even if just read.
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

    pub fn stage(self: &Arc<Self>, object: ObjectId, bytes: Scattered) -> Staged {
        self.staged.lock().insert(object, Arc::new(Mutex::new(bytes)));
        Staged { tier: self.clone(), object }
    }

    pub fn contains(&self, extent: &Extent) -> bool {
        self.extents.contains(&ExtentKey::from(extent))
    }

    pub fn get(&self, extent: &Extent) -> Option<Ready<Bytes>> {
        if let Source::Marker(marker) = extent.source {
            return Ready::fill(record::marker_batch(marker, extent.max_timestamp), extent);
        }
        // Staging ends only after the filling, so it is looked at first.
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
