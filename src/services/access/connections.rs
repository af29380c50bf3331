//! Counts the open connections of each address or user.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

pub struct ConnectionLimit<K> {
    limit: usize,
    taken: Arc<Mutex<HashMap<K, usize>>>,
}

/// Held for as long as a connection is open.
pub struct ConnectionSlot<K: Eq + Hash> {
    holder: K,
    taken: Arc<Mutex<HashMap<K, usize>>>,
}

impl<K: Clone + Eq + Hash> ConnectionLimit<K> {
    /// `limit` is at least one.
    pub(super) fn new(limit: usize) -> ConnectionLimit<K> {
        ConnectionLimit { limit, taken: Arc::default() }
    }

    pub fn take(&self, holder: K) -> Option<ConnectionSlot<K>> {
        let mut taken = self.taken.lock();
        let count = taken.entry(holder.clone()).or_default();
        (*count < self.limit).then(|| {
            *count += 1;
            ConnectionSlot { holder, taken: self.taken.clone() }
        })
    }
}

impl<K: Eq + Hash> Drop for ConnectionSlot<K> {
    fn drop(&mut self) {
        let mut taken = self.taken.lock();
        match taken.get_mut(&self.holder) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = taken.remove(&self.holder),
        }
    }
}
