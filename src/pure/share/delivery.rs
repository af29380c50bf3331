//! Matches the offsets that a fetch acquired in one partition with the batches that the log has there.
//!
//! The group's owner hands out offsets without reading any record. So it knows neither where batches end, nor which
//! offsets hold nothing to deliver, nor how many bytes they take. What the reading agent finds goes back to it as an
//! [`Amendment`].

use std::ops::Range;

use super::runs::count;
use super::{Acquired, Amendment};
use crate::pure::ids::Offset;

/// How much of a batch a member gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Nothing,
    /// At most half of its offsets.
    Little,
    Much,
}

#[derive(Clone, Debug)]
pub struct Delivery {
    /// What the owner granted, in order.
    granted: Vec<Acquired>,
    /// The batches seen so far end here.
    reached: Offset,
    /// The parts of `granted` that lie in batches with records.
    pub acquired: Vec<Acquired>,
    gaps: Vec<Range<Offset>>,
}

impl Delivery {
    pub fn new(granted: Vec<Acquired>) -> Delivery {
        let reached = granted.first().map_or(0, |first| first.offsets.start);
        Delivery { granted, reached, acquired: Vec::new(), gaps: Vec::new() }
    }

    /// From the first offset that was granted to the last.
    pub fn span(&self) -> Range<Offset> {
        let start = self.granted.first().map_or(0, |first| first.offsets.start);
        start..self.granted.last().map_or(0, |last| last.offsets.end)
    }

    /// Whether no further batch is needed.
    pub fn is_complete(&self) -> bool {
        self.reached >= self.span().end
    }

    /// Takes the log's next batch. One without `has_records` is a marker, is aborted, or was emptied by compaction.
    pub fn see(&mut self, batch: Range<Offset>, has_records: bool) {
        let gap = self.reached..if has_records { batch.start } else { batch.end };
        match self.gaps.last_mut() {
            _ if gap.is_empty() => {}
            Some(last) if last.end == gap.start => last.end = gap.end,
            _ => self.gaps.push(gap),
        }
        self.reached = self.reached.max(batch.end);
        if has_records {
            for part in Vec::from_iter(within(&self.granted, batch)) {
                self.add(part);
            }
        }
    }

    /// Adds records that follow all those acquired so far.
    pub fn add(&mut self, more: Acquired) {
        match self.acquired.last_mut() {
            Some(last) if last.offsets.end == more.offsets.start && last.deliveries == more.deliveries => {
                last.offsets.end = more.offsets.end;
            }
            _ => self.acquired.push(more),
        }
    }

    /// What to tell the owner, if anything. With `finishes_batches`, it asks for the rest of the last batch too.
    pub fn amendment(&self, finishes_batches: bool) -> Option<Amendment> {
        let unsent = within(&self.granted, self.reached..Offset::MAX).map(|it| it.offsets).collect();
        let end = self.span().end;
        let ends_in_batch = self.acquired.last().is_some_and(|last| last.offsets.end == end) && end < self.reached;
        let rest = (finishes_batches && ends_in_batch).then_some(end..self.reached);
        Some(Amendment { unsent, gaps: self.gaps.clone(), rest }).filter(|it| *it != Amendment::default())
    }

    pub fn wanted(&self, batch: Range<Offset>) -> Wanted {
        match within(&self.acquired, batch.clone()).map(|it| count(&it.offsets)).sum::<u64>() {
            0 => Wanted::Nothing,
            some if some <= count(&batch) / 2 => Wanted::Little,
            _ => Wanted::Much,
        }
    }

    pub fn has(&self, offset: Offset) -> bool {
        within(&self.acquired, offset..offset.saturating_add(1)).next().is_some()
    }

    pub fn records(&self) -> u64 {
        self.acquired.iter().map(|it| count(&it.offsets)).sum()
    }
}

/// The parts of `ranges`, which are in order, that lie within `bounds`.
fn within(ranges: &[Acquired], bounds: Range<Offset>) -> impl Iterator<Item = Acquired> {
    let first = ranges.partition_point(|it| it.offsets.end <= bounds.start);
    ranges[first..].iter().take_while(move |it| it.offsets.start < bounds.end).map(move |it| Acquired {
        offsets: it.offsets.start.max(bounds.start)..it.offsets.end.min(bounds.end),
        deliveries: it.deliveries,
    })
}
