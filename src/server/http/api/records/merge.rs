//! Reads in the order of time, over all partitions and in either direction.
//!
//! Each partition keeps the order of its offsets, and the next record is always taken from the partition whose turn it
//! is by time. So the pages neither overlap nor leave a record out, even where timestamps are out of order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::mem::take;
use std::ops::Range;

use super::begin::Position;
use super::rounds::{Page, Rounds};
use super::scan::{Found, Passed, Room, Scanner, Visible};
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::limits::{API_FETCH_BYTES, API_FETCH_PARTITIONS, API_SHOWN_BYTES, EXTENT_BYTES};
use crate::pure::record::Damaged;
use crate::server::http::api::ApiError;
use crate::server::http::api::types::{Order, count_unsearched};
use crate::server::kafka::local::Fetched;

/// Gives the page, and the positions after it.
pub async fn read(
    rounds: &mut Rounds<'_>,
    order: Order,
    positions: Vec<Position>,
) -> Result<(Page, Vec<Position>), ApiError> {
    let mut merge = Merge::new(order, positions, rounds.asked.limit, rounds.asked.is_search());
    loop {
        let (places, ranges) = merge.next_ranges();
        if ranges.is_empty() || (merge.has_moved && rounds.are_over()) {
            merge.give_back();
            return Ok((merge.page, merge.sources.into_iter().map(|source| source.position).collect()));
        }
        let (fetched, held) = rounds.fetch(&ranges).await?;
        let scan = move |scanner: &mut Scanner| {
            for ((&place, (_, range)), fetched) in places.iter().zip(ranges).zip(fetched) {
                let is_scanned = merge.scan(scanner, place, range, &fetched)?;
                merge.has_moved |= is_scanned && place == places[0];
            }
            merge.fill_page();
            Ok(merge)
        };
        merge = rounds.scan(held, scan).await?;
        rounds.hold(merge.page.bytes + merge.waiting_bytes)?;
    }
}

struct Merge {
    order: Order,
    is_search: bool,
    sources: Vec<Source>,
    page: Page,
    /// The weight of the records that wait in the sources.
    waiting_bytes: usize,
    /// Whether a partition was scanned whose turn it was. A read goes on until then, or its caller might never get
    /// further.
    has_moved: bool,
}

/// One partition.
struct Source {
    /// Just before the first record that waits, and with its time. If none does, it is where the scan stopped.
    position: Position,
    /// What the last scan found and the page has not taken yet.
    waiting: Passed,
    /// How many offsets to fetch next. It doubles with each fetch, until one turns out too large.
    span: u64,
    may_grow: bool,
}

impl Merge {
    fn new(order: Order, positions: Vec<Position>, limit: usize, is_search: bool) -> Merge {
        let count = positions.iter().filter(|it| it.remaining(order) > 0).count().max(1);
        let source = |position: Position| {
            let bytes = (API_FETCH_BYTES / 2 / count).max(EXTENT_BYTES / 4) as u64;
            let fitting = bytes / position.bytes_per_offset.max(1);
            // One record beyond a partition's share tells whether its turn comes again.
            let span = if is_search { fitting } else { fitting.min((limit / count + 1) as u64) };
            Source { position, waiting: Passed::default(), span: span.max(1), may_grow: true }
        };
        let sources = positions.into_iter().map(source).collect();
        Merge { order, is_search, sources, page: Page::new(limit), waiting_bytes: 0, has_moved: false }
    }

    /// The lowest goes first. A partition whose time is not known yet may be the one, so it goes before all others.
    fn rank(&self, place: usize) -> (Option<i128>, i64) {
        let position = &self.sources[place].position;
        let sign: i64 = if self.order == Order::Oldest { 1 } else { -1 };
        (position.time.map(|Timestamp(time)| i128::from(time) * i128::from(sign)), i64::from(position.id.index) * sign)
    }

    fn unfinished(&self) -> impl Iterator<Item = usize> {
        (0..self.sources.len()).filter(|place| self.sources[*place].position.remaining(self.order) > 0)
    }

    /// What to fetch, for the sources at which places, the most urgent first. It is empty once the page is complete.
    fn next_ranges(&mut self) -> (Vec<usize>, Vec<(PartitionId, Range<Offset>)>) {
        if self.page.room.is_spent() {
            return Default::default();
        }
        if self.waiting_bytes >= API_SHOWN_BYTES {
            self.give_back();
        }
        let mut places =
            Vec::from_iter(self.unfinished().filter(|place| self.sources[*place].waiting.found.is_empty()));
        places.sort_by_key(|place| self.rank(*place));
        let unknown = places.partition_point(|place| self.sources[*place].position.time.is_none());
        let useful = if self.is_search { API_FETCH_PARTITIONS } else { unknown.max(self.page.room.records) };
        places.truncate(useful.min(API_FETCH_PARTITIONS));
        let range = |place: &usize| {
            let Source { position, span, .. } = &self.sources[*place];
            let Range { start, end } = position.ahead(self.order);
            let range = match self.order {
                Order::Oldest => start..start.saturating_add_unsigned(*span).min(end),
                Order::Newest => end.saturating_sub_unsigned(*span).max(start)..end,
            };
            (position.id, range)
        };
        let ranges = places.iter().map(range).collect();
        (places, ranges)
    }

    /// Says whether it could use what was fetched.
    fn scan(
        &mut self,
        scanner: &mut Scanner,
        place: usize,
        mut range: Range<Offset>,
        fetched: &Fetched,
    ) -> Result<bool, Damaged> {
        if scanner.is_spent() || self.waiting_bytes >= 2 * API_SHOWN_BYTES {
            return Ok(false);
        }
        let (source, visible) = (&mut self.sources[place], Visible::of(fetched)?);
        let Some(offsets) = visible.offsets.clone() else { return Ok(false) };
        let records = self.page.room.records.min(source.span.try_into().unwrap_or(usize::MAX));
        let mut room = Room { records, ..self.page.room };
        source.waiting = match self.order {
            Order::Oldest => scanner.forwards(&visible, range.start, &mut room)?,
            // The fetch ended before the records that come first, so fewer are asked for next time.
            Order::Newest if offsets.end < range.end => {
                source.span = (range.end.abs_diff(range.start) / 2).min(offsets.end.abs_diff(range.start)).max(1);
                source.may_grow = false;
                return Ok(false);
            }
            Order::Newest => {
                // Compaction and a restore leave gaps, which can be far too wide to cross a span at a time.
                if offsets.start >= range.start {
                    range.start = range.start.min(fetched.after).max(source.position.log.start);
                }
                scanner.backwards(&visible, range, &mut room)?
            }
        };
        let is_affordable = source.span.saturating_mul(source.position.bytes_per_offset) <= API_FETCH_BYTES as u64 / 4;
        if source.may_grow && is_affordable {
            source.span = source.span.saturating_mul(2);
        }
        self.waiting_bytes += source.waiting.found.iter().map(|found| found.weight).sum::<usize>();
        self.advance(place);
        Ok(true)
    }

    /// Moves a source up to the first record that waits. The records that could not be searched are counted only as
    /// its position passes them, since the next read scans again whatever lies beyond.
    fn advance(&mut self, place: usize) {
        let Source { position, waiting, .. } = &mut self.sources[place];
        let (offset, time, unsearched) = match waiting.found.front_mut() {
            Some(Found { offset, shown, unsearched, .. }) => {
                (*offset + Offset::from(self.order == Order::Newest), Some(shown.timestamp), unsearched)
            }
            None => (waiting.offset, waiting.time, &mut waiting.unsearched),
        };
        (position.offset, position.time) = (offset, time.or(position.time));
        count_unsearched(&mut self.page.unsearched, take(unsearched));
    }

    /// Takes records until the page is full, or it is the turn of a partition that has to be fetched.
    fn fill_page(&mut self) {
        let mut turns = BinaryHeap::from_iter(self.unfinished().map(|place| Reverse((self.rank(place), place))));
        while !self.page.room.is_spent()
            && let Some(Reverse((_, place))) = turns.pop()
            && let Some(found) = self.sources[place].waiting.found.pop_front()
        {
            self.waiting_bytes -= found.weight;
            self.page.add(found);
            self.advance(place);
            if self.sources[place].position.remaining(self.order) > 0 {
                turns.push(Reverse((self.rank(place), place)));
            }
        }
    }

    /// Lets go of the records that wait. They lie beyond their positions, so they are found again.
    fn give_back(&mut self) {
        self.sources.iter_mut().for_each(|source| source.waiting.found = VecDeque::new());
        self.waiting_bytes = 0;
    }
}
