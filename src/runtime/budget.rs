//! The memory budget, and how it is shared out.
//!
//! Each use has a share of its own. So writes that wait for the bucket cannot stop reads, and consumers that do not
//! read cannot stop writes.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::pure::limits::{LOGIN_MEMORY, SEARCH_TURNS};

/// The shares of `--memory`. Whoever needs two takes them in the order listed, so waiting cannot deadlock.
pub struct Memory {
    /// Produce requests, from the socket until their commit.
    pub writes: Intake,
    /// The copies of batches whose topic names another codec, until their commit.
    pub recompressed: Budget,
    /// Counts requests that are being decompressed, not bytes. Each may need a large buffer, and running more of them
    /// than there are cores would be no faster.
    pub decompressions: Budget,
    /// Other large requests, until they are answered.
    pub requests: Intake,
    /// Large answers without records, until they are sent. In the order of taking, it comes after `requests.frames` and
    /// before `requests.decoded`.
    pub answers: Budget,
    /// The requests that are served before a login.
    pub logins: Intake,
    pub fetch_sessions: Budget,
    /// Counts the searches for records that are fetching or scanning, not bytes.
    pub searches: Budget,
    /// Records on their way to consumers.
    pub responses: Budget,
    pub peer_transfers: Budget,
    pub tail_downloads: Budget,
    pub replay_downloads: Budget,
    /// Replayed records that no consumer has asked for yet.
    pub read_ahead: Budget,
    /// What waits for the cache disk.
    pub hot_writes: Budget,
    pub replay_writes: Budget,
    pub tail_cache: usize,
    pub chunk_cache: usize,
    pub replay_cache: usize,
    pub index_cache: usize,
    /// The indexes of the cache disk.
    pub hot_index: usize,
    pub replay_index: usize,
}

pub struct Intake {
    pub frames: Budget,
    /// What the frames decode to.
    pub decoded: Budget,
    /// A large frame reserves memory as its bytes arrive. Several half-read frames could therefore fill `frames`, and
    /// each would wait for the others for ever. So one frame at a time may finish beyond the budget.
    pub overdraft: Budget,
}

impl Intake {
    fn new(frames: usize, decoded: usize) -> Intake {
        Intake { frames: Budget::new(frames), decoded: Budget::new(decoded), overdraft: Budget::new(1) }
    }
}

impl Memory {
    pub fn share_out(total: usize, cores: usize) -> Memory {
        let percent = |share: usize| total / 100 * share;
        Memory {
            writes: Intake::new(percent(22), percent(3)),
            recompressed: Budget::new(percent(3)),
            decompressions: Budget::new(cores),
            requests: Intake::new(percent(3), percent(4)),
            answers: Budget::new(percent(3)),
            logins: Intake::new(LOGIN_MEMORY, LOGIN_MEMORY),
            fetch_sessions: Budget::new(percent(4)),
            searches: Budget::new(SEARCH_TURNS),
            responses: Budget::new(percent(12)),
            peer_transfers: Budget::new(percent(3)),
            tail_downloads: Budget::new(percent(4)),
            replay_downloads: Budget::new(percent(4)),
            read_ahead: Budget::new(percent(7)),
            hot_writes: Budget::new(percent(1)),
            replay_writes: Budget::new(percent(2)),
            tail_cache: percent(10),
            chunk_cache: percent(5),
            replay_cache: percent(3),
            index_cache: percent(2),
            hot_index: percent(4),
            replay_index: percent(1),
        }
    }
}

/// A number of bytes, lent out first come, first served.
#[derive(Clone)]
pub struct Budget {
    free: Arc<Semaphore>,
    capacity: usize,
}

/// Bytes of a budget, given back on drop.
#[derive(Default)]
pub struct Reservation(Vec<OwnedSemaphorePermit>);

impl Reservation {
    pub fn absorb(&mut self, more: Reservation) {
        self.0.extend(more.0);
    }
}

impl Budget {
    pub fn new(capacity: usize) -> Budget {
        Budget { free: Arc::new(Semaphore::new(capacity)), capacity }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// It is 0 while anybody waits.
    pub fn available(&self) -> usize {
        self.free.available_permits()
    }

    pub fn used(&self) -> usize {
        self.capacity - self.available()
    }

    /// Waits for room. Something larger than the whole budget waits until it can have all of it.
    pub async fn reserve(&self, bytes: usize) -> Reservation {
        let permits = u32::try_from(bytes.min(self.capacity)).unwrap_or(u32::MAX);
        Reservation(Vec::from_iter(self.free.clone().acquire_many_owned(permits).await))
    }

    pub fn try_reserve(&self, bytes: usize) -> Option<Reservation> {
        let permit = self.free.clone().try_acquire_many_owned(u32::try_from(bytes).ok()?).ok()?;
        Some(Reservation(vec![permit]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_add_up_to_the_whole() {
        // Every field is named, so that a new share cannot be left out.
        let Memory {
            writes,
            recompressed,
            decompressions: _,
            requests,
            answers,
            logins: _,
            fetch_sessions,
            searches: _,
            responses,
            peer_transfers,
            tail_downloads,
            replay_downloads,
            read_ahead,
            hot_writes,
            replay_writes,
            tail_cache,
            chunk_cache,
            replay_cache,
            index_cache,
            hot_index,
            replay_index,
        } = Memory::share_out(100, 1);
        let incoming = [writes.frames, writes.decoded, recompressed, requests.frames, requests.decoded, answers];
        let outgoing = [fetch_sessions, responses, peer_transfers, tail_downloads, replay_downloads, read_ahead];
        let budgets = incoming.into_iter().chain(outgoing).chain([hot_writes, replay_writes]).map(|it| it.capacity());
        let caches = [tail_cache, chunk_cache, replay_cache, index_cache, hot_index, replay_index];
        assert_eq!(budgets.chain(caches).sum::<usize>(), 100);
    }
}
