//! Decides whether to download a whole chunk or only the part of it that a reader wants. It does no I/O.
//!
//! If many readers each want a small part, one request for the whole is far cheaper. If one reader follows one
//! partition among hundreds, the whole is mostly waste. So parts are downloaded one by one until enough of them have
//! been wanted. A recent chunk is taken whole from the start while the chunks before it proved worth that.

use std::collections::{HashMap, VecDeque};

use tokio::time::Instant;

use crate::pure::format::v1::calls::Chunk;
use crate::pure::limits::{CHUNK_DEMAND_SETTLES, CHUNK_DEMANDS, CHUNK_PARTS};

/// So many more chunks must have been wasted than were worth it, before recent ones are no longer taken whole.
const MAX_DOUBT: u8 = 4;

#[derive(Default)]
pub struct Demand {
    chunks: HashMap<Chunk, Wanted>,
    /// The keys of `chunks`, oldest first.
    order: VecDeque<Chunk>,
    /// Recent chunks that have not yet been judged, with the time at which each was first wanted.
    unsettled: VecDeque<(Instant, Chunk)>,
    doubt: u8,
}

#[derive(Default)]
struct Wanted {
    /// The parts, and their size, since the chunk last paid for a download of the whole.
    parts: usize,
    bytes: u64,
    was_worth_it: bool,
    is_taken_whole: bool,
}

impl Demand {
    /// Notes that `bytes` of a chunk are wanted, and says whether a download for them should take all of it.
    pub fn note(&mut self, chunk: Chunk, bytes: u32, is_recent: bool, now: Instant) -> bool {
        self.settle(now);
        let is_new = !self.chunks.contains_key(&chunk);
        if is_new {
            if self.order.len() == CHUNK_DEMANDS {
                self.order.pop_front().and_then(|oldest| self.chunks.remove(&oldest));
            }
            self.order.push_back(chunk);
            self.unsettled.extend(is_recent.then_some((now, chunk)));
        }
        let wanted = self.chunks.entry(chunk).or_default();
        wanted.parts += 1;
        wanted.bytes += u64::from(bytes);
        let is_worth_it = bytes == chunk.1.len
            || wanted.parts >= CHUNK_PARTS
            || (wanted.parts > 1 && wanted.bytes * CHUNK_PARTS as u64 >= chunk.1.len.into());
        wanted.was_worth_it |= is_worth_it;
        wanted.is_taken_whole |= is_worth_it || (is_new && is_recent && self.doubt <= MAX_DOUBT / 2);
        wanted.is_taken_whole
    }

    /// The whole chunk has been loaded. If it is evicted, its readers must pay for another download by wanting it
    /// again, so a cache that is too small cannot make each small read cost a whole chunk.
    pub fn note_loaded(&mut self, chunk: Chunk) {
        if let Some(wanted) = self.chunks.get_mut(&chunk) {
            wanted.is_taken_whole = false;
            if wanted.was_worth_it {
                (wanted.parts, wanted.bytes) = (0, 0);
            }
        }
    }

    fn settle(&mut self, now: Instant) {
        while let Some((_, chunk)) = self.unsettled.pop_front_if(|(since, _)| now - *since >= CHUNK_DEMAND_SETTLES) {
            match self.chunks.get(&chunk).map(|wanted| wanted.was_worth_it) {
                Some(true) => self.doubt = self.doubt.saturating_sub(1),
                Some(false) => self.doubt = MAX_DOUBT.min(self.doubt + 1),
                None => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::ids::Timestamp;
    use crate::pure::object::{ByteRange, ObjectId};

    const PART: u32 = 1000;

    fn chunk(number: u32) -> Chunk {
        (ObjectId::ingest(0, Timestamp(number.into()), 0), ByteRange::between(0, 200 * PART))
    }

    /// The requests and bytes that it takes to serve so many readers a part each, if the chunk stays cached.
    fn cost(demand: &mut Demand, chunk: Chunk, readers: usize, is_recent: bool, now: Instant) -> (usize, u32) {
        let (mut requests, mut bytes, mut is_cached) = (0, 0, false);
        for _ in 0..readers {
            let is_whole = demand.note(chunk, PART, is_recent, now);
            if !is_cached {
                requests += 1;
                bytes += if is_whole { chunk.1.len } else { PART };
                is_cached = is_whole;
            }
        }
        (requests, bytes)
    }

    #[test]
    fn recent_chunks_are_taken_whole_only_while_many_read_them() {
        let (mut demand, start) = (Demand::default(), Instant::now());
        let mut numbers = 0..;
        let mut read = |readers| {
            let number = numbers.next().unwrap();
            cost(&mut demand, chunk(number), readers, true, start + CHUNK_DEMAND_SETTLES * number)
        };
        let (whole, part) = ((1, 200 * PART), (1, PART));
        assert_eq!([1; 6].map(&mut read), [whole, whole, whole, part, part, part]);
        let learning = (CHUNK_PARTS, (199 + CHUNK_PARTS as u32) * PART);
        assert_eq!([200; 4].map(&mut read), [learning, learning, whole, whole]);
    }

    #[test]
    fn an_old_chunk_is_taken_whole_once_for_every_few_readers_at_most() {
        let (mut demand, now) = (Demand::default(), Instant::now());
        assert_eq!(cost(&mut demand, chunk(0), 1, false, now), (1, PART));
        assert_eq!(cost(&mut demand, chunk(1), 200, false, now).0, CHUNK_PARTS);

        let evicted_at_once = (0..200).filter(|_| {
            let is_whole = demand.note(chunk(2), PART, false, now);
            is_whole.then(|| demand.note_loaded(chunk(2))).is_some()
        });
        assert_eq!(evicted_at_once.count(), 200 / CHUNK_PARTS);
    }
}
