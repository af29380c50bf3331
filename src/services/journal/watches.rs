//! Wakes the fetches that wait on a partition, and only those.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::pure::ids::PartitionId;

#[derive(Default)]
pub(super) struct Watches(Mutex<HashMap<PartitionId, Vec<Arc<Watcher>>>>);

#[derive(Default)]
struct Watcher {
    moved: Mutex<HashSet<PartitionId>>,
    wake: Notify,
}

impl Watches {
    pub fn wake(&self, moved: impl IntoIterator<Item = PartitionId>) {
        let watches = self.0.lock();
        for partition in moved {
            for watcher in watches.get(&partition).into_iter().flatten() {
                watcher.moved.lock().insert(partition);
                watcher.wake.notify_one();
            }
        }
    }

    pub fn wake_if(&self, has_moved: impl Fn(&PartitionId) -> bool) {
        let watched: Vec<_> = self.0.lock().keys().copied().filter(has_moved).collect();
        self.wake(watched);
    }
}

/// A set of partitions, and which of them have moved. To miss nothing, add a partition while holding the ledger.
pub struct Watch {
    watches: Arc<Watches>,
    watcher: Arc<Watcher>,
    partitions: HashSet<PartitionId>,
}

impl Watch {
    pub(super) fn new(watches: Arc<Watches>) -> Watch {
        Watch { watches, watcher: Arc::default(), partitions: HashSet::new() }
    }

    pub fn add(&mut self, partition: PartitionId) {
        if self.partitions.insert(partition) {
            self.watches.0.lock().entry(partition).or_default().push(self.watcher.clone());
        }
    }

    pub fn remove(&mut self, partition: PartitionId) {
        self.partitions.remove(&partition);
        let mut watches = self.watches.0.lock();
        if let Some(watchers) = watches.get_mut(&partition) {
            watchers.retain(|watcher| !Arc::ptr_eq(watcher, &self.watcher));
            if watchers.is_empty() {
                watches.remove(&partition);
            }
        }
    }

    /// The partitions that have moved since the last call.
    pub fn take_moved(&self) -> HashSet<PartitionId> {
        std::mem::take(&mut self.watcher.moved.lock())
    }

    /// Waits until `take_moved` has something to give.
    pub fn moved(&self) -> impl Future<Output = ()> + use<> {
        let watcher = self.watcher.clone();
        async move {
            while watcher.moved.lock().is_empty() {
                watcher.wake.notified().await;
            }
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        for partition in std::mem::take(&mut self.partitions) {
            self.remove(partition);
        }
    }
}
