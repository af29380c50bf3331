//! Reads ahead at the tail: downloads what other agents commit as soon as it is known, for the partitions that have a
//! consumer here.
//!
//! A consumer has one fetch in flight. If each waited for its own downloads, it could read no more than one fetch's
//! worth for each trip to the bucket. And all partitions of an object are asked for together, in few requests.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use super::Tiers;
use super::downloads::{Purpose, is_tail};
use super::plan::Planned;
use crate::io::cache::{LogId, Placed};
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::limits::{MAX_EXTENTS_PER_READ, MAX_FOLLOWED_PARTITIONS, MIN_TAIL_AHEAD_BYTES, TAIL_FOLLOWED_FOR};
use crate::services::journal::{Journal, Watch};

pub struct Tail {
    journal: Journal,
    tiers: Arc<Tiers>,
    /// It is locked before the ledger.
    followed: Mutex<Followed>,
}

struct Followed {
    watch: Watch,
    partitions: HashMap<PartitionId, Position>,
}

struct Position {
    /// Where the foremost consumer is, and when one last read.
    read: (Offset, Instant),
    /// Extents before this offset are not started again, even if they failed or have been evicted.
    started: Offset,
}

impl Tail {
    pub fn new(journal: Journal, tiers: Arc<Tiers>) -> Tail {
        let followed = Followed { watch: journal.watch(), partitions: HashMap::new() };
        Tail { journal, tiers, followed: Mutex::new(followed) }
    }

    pub async fn follow(&self) -> Infallible {
        loop {
            let sweep_at = Instant::now() + TAIL_FOLLOWED_FOR;
            while Instant::now() < sweep_at {
                let moved = self.followed.lock().watch.moved();
                _ = timeout_at(sweep_at, moved).await;
                self.catch_up();
            }
            self.sweep();
        }
    }

    fn sweep(&self) {
        let Followed { watch, partitions } = &mut *self.followed.lock();
        let unread = partitions.extract_if(|_, position| position.read.1.elapsed() > TAIL_FOLLOWED_FOR);
        unread.for_each(|(partition, _)| watch.remove(partition));
    }

    /// Starts on what has been committed. A fetch that the same commit woke calls this first, or it would ask for its
    /// own partitions in a request of their own.
    pub fn catch_up(&self) {
        let mut followed = self.followed.lock();
        let moved = followed.watch.take_moved();
        self.start(&mut followed, moved.into_iter().collect());
    }

    /// Takes each plan of a fetch with the offset that its consumer has reached. A partition is followed from the time
    /// that its tail had to be downloaded, and for as long as it is read there.
    pub fn note_reads<'a>(&self, reads: impl Iterator<Item = (&'a [Planned], Offset)>) {
        let (mut followed, now, mut advanced) = (self.followed.lock(), Instant::now(), Vec::new());
        for (plan, offset) in reads {
            let Some(last) = plan.iter().rfind(|planned| is_tail(&planned.placed.extent)) else { continue };
            let partition = last.placed.log.partition;
            let may_begin =
                plan.iter().any(|it| it.load.is_some()) && followed.partitions.len() < MAX_FOLLOWED_PARTITIONS;
            if let Some(position) = followed.partitions.get_mut(&partition) {
                position.read = (offset.max(position.read.0), now);
            } else if may_begin {
                followed.watch.add(partition);
                followed.partitions.insert(partition, Position { read: (offset, now), started: offset });
            } else {
                continue;
            }
            advanced.push(partition);
        }
        self.start(&mut followed, advanced);
    }

    fn start(&self, followed: &mut Followed, partitions: Vec<PartitionId>) {
        if partitions.is_empty() {
            return;
        }
        let caches = &self.tiers.caches;
        let ahead = (caches.memory.capacity() / 2 / followed.partitions.len().max(1)).max(MIN_TAIL_AHEAD_BYTES);
        let mut wanted = Vec::new();
        {
            let (ledger, reloads) = (self.journal.ledger(), self.journal.reloads());
            for id in partitions {
                let Some((position, partition)) = followed.partitions.get_mut(&id).zip(ledger.partition(id)) else {
                    continue;
                };
                let mut bytes = 0;
                for extent in partition.recent_extents(position.read.0).take(MAX_EXTENTS_PER_READ) {
                    if bytes >= ahead {
                        break;
                    }
                    bytes += extent.len();
                    if extent.end_offset > position.started && is_tail(extent) {
                        position.started = extent.end_offset;
                        wanted.push(Placed { log: LogId { partition: id, reloads }, extent: *extent });
                    }
                }
            }
        }
        wanted.retain(|placed| !caches.memory.contains(&placed.extent) && !caches.disk.contains(placed));
        self.tiers.downloads.start(&wanted, Purpose::Ahead);
    }
}
