//! Picks records out of one partition's fetched batches, forwards or backwards.

use std::collections::VecDeque;
use std::mem::take;
use std::ops::Range;
use std::time::Instant;

use super::filter::{Matcher, Verdict};
use super::show::frame;
use crate::pure::ids::{Offset, Timestamp};
use crate::pure::record::{self, Damaged, Field, Lent, Part, Shown, Unreadable};
use crate::server::http::api::types::{Unsearched, count_unsearched};
use crate::server::kafka::local::Fetched;

pub struct Found {
    pub partition: i32,
    pub offset: Offset,
    pub shown: Shown,
    /// About how many bytes it adds to an answer.
    pub weight: usize,
    /// The records that the scan passed between the last that it found and this one.
    pub unsearched: Vec<Unsearched>,
}

/// How much more may be found. The last record may take more bytes than are left.
#[derive(Clone, Copy)]
pub struct Room {
    pub records: usize,
    pub bytes: usize,
}

impl Room {
    pub fn is_spent(self) -> bool {
        self.records == 0 || self.bytes == 0
    }

    pub fn take(&mut self, found: &Found) {
        self.records = self.records.saturating_sub(1);
        self.bytes = self.bytes.saturating_sub(found.weight);
    }
}

/// What a scan came to.
#[derive(Default)]
pub struct Passed {
    /// In the direction of the scan.
    pub found: VecDeque<Found>,
    /// Those that it passed after the last that it found.
    pub unsearched: Vec<Unsearched>,
    /// Where it stopped, as in a cursor.
    pub offset: Offset,
    /// The timestamp of the last record that it passed, wanted or not.
    pub time: Option<Timestamp>,
}

/// A partition's batches without markers and aborted records.
pub struct Visible<'a> {
    partition: i32,
    batches: Vec<&'a [u8]>,
    /// The offsets from the first batch to the last, visible or not. `None` if nothing was fetched.
    pub offsets: Option<Range<Offset>>,
}

impl Visible<'_> {
    pub fn of(fetched: &Fetched) -> Result<Visible<'_>, Damaged> {
        let mut visible = Visible { partition: fetched.partition, batches: Vec::new(), offsets: None };
        let mut aborted = fetched.aborted.clone();
        for batch in fetched.runs.iter().flat_map(|run| record::batches(run)) {
            let batch = batch?;
            let offsets = batch.offsets()?;
            // An aborted transaction covers its producer's batches from its first offset up to that producer's next
            // marker.
            let void = batch
                .transactional_producer()
                .and_then(|producer| aborted.range((producer, Offset::MIN)..(producer, offsets.end)).next().copied());
            if batch.is_control() {
                void.inspect(|ended| _ = aborted.remove(ended));
            } else if void.is_none() {
                visible.batches.push(batch.bytes());
            }
            visible.offsets.get_or_insert(offsets.clone()).end = offsets.end;
        }
        Ok(visible)
    }
}

pub struct Scanner {
    /// `None` if every record is wanted.
    pub matcher: Option<Matcher>,
    pub clip: usize,
    pub decodes: bool,
    /// The bytes that it has scanned and decoded, and how many it may.
    pub work: usize,
    pub most_work: usize,
    pub deadline: Instant,
}

impl Scanner {
    /// It always takes at least one record, however large, so that the cursor moves on.
    pub fn is_spent(&self) -> bool {
        self.work > 0 && (self.work >= self.most_work || Instant::now() >= self.deadline)
    }

    pub fn forwards(&mut self, visible: &Visible<'_>, from: Offset, room: &mut Room) -> Result<Passed, Damaged> {
        let mut passed = Passed { offset: from, ..Passed::default() };
        for batch in visible.batches.iter().flat_map(|bytes| record::batches(bytes)) {
            let batch = batch?;
            let offsets = batch.offsets()?;
            passed.offset = passed.offset.max(offsets.start);
            if room.is_spent() || self.is_spent() {
                return Ok(passed);
            }
            let mut goes_on = true;
            batch.lend(|record| {
                if record.offset >= passed.offset {
                    (passed.offset, passed.time) = (record.offset.saturating_add(1), Some(record.timestamp));
                    if let Some(found) = self.look(visible.partition, record, &mut passed.unsearched)? {
                        room.take(&found);
                        passed.found.push_back(Found { unsearched: take(&mut passed.unsearched), ..found });
                    }
                    goes_on = !room.is_spent() && self.work < self.most_work;
                }
                Ok(goes_on)
            })?;
            if !goes_on && passed.offset < offsets.end {
                return Ok(passed);
            }
            passed.offset = passed.offset.max(offsets.end);
        }
        passed.offset = passed.offset.max(visible.offsets.as_ref().map_or(from, |offsets| offsets.end));
        Ok(passed)
    }

    /// Goes down from the end of `offsets`, all of which were fetched. A batch can be read only forwards, so each is
    /// scanned whole, and the last of its wanted records are kept.
    pub fn backwards(
        &mut self,
        visible: &Visible<'_>,
        offsets: Range<Offset>,
        room: &mut Room,
    ) -> Result<Passed, Damaged> {
        let mut passed = Passed { offset: offsets.end, ..Passed::default() };
        for batch in visible.batches.iter().rev().flat_map(|bytes| record::batches(bytes)) {
            let batch = batch?;
            let own = batch.offsets()?;
            let wanted = own.start.max(offsets.start)..own.end.min(passed.offset);
            if wanted.is_empty() {
                continue;
            }
            passed.offset = wanted.end;
            if room.is_spent() || self.is_spent() {
                return Ok(passed);
            }
            // The part of the batch that is kept, with its records in their own order.
            let (mut kept, mut bytes) = (Passed { offset: wanted.start, ..Passed::default() }, 0);
            batch.lend(|record| {
                let offset = record.offset;
                if wanted.contains(&offset) {
                    kept.time.get_or_insert(record.timestamp);
                    let unsearched = kept.found.back_mut().map_or(&mut kept.unsearched, |last| &mut last.unsearched);
                    if let Some(found) = self.look(visible.partition, record, unsearched)? {
                        bytes += found.weight;
                        kept.found.push_back(found);
                        drop_first(&mut kept, &mut bytes, *room);
                    }
                }
                Ok(offset < wanted.end)
            })?;
            for mut found in kept.found.into_iter().rev() {
                count_unsearched(&mut found.unsearched, take(&mut passed.unsearched));
                room.take(&found);
                passed.found.push_back(found);
            }
            count_unsearched(&mut passed.unsearched, kept.unsearched);
            (passed.offset, passed.time) = (kept.offset, kept.time.or(passed.time));
            if kept.offset > wanted.start {
                return Ok(passed);
            }
        }
        passed.offset = offsets.start;
        Ok(passed)
    }

    /// Copies the record if it is wanted, and counts it if that cannot be told.
    fn look(
        &mut self,
        partition: i32,
        mut record: Lent<'_, '_, '_>,
        unsearched: &mut Vec<Unsearched>,
    ) -> Result<Option<Found>, Unreadable> {
        let offset = record.offset;
        self.work += record.size + size_of::<Offset>();
        if let Some(matcher) = &mut self.matcher {
            let verdict = matcher.judge(&record.contents()?);
            self.work += matcher.take_work();
            match verdict {
                Verdict::Match => {}
                Verdict::NoMatch => return Ok(None),
                Verdict::Unsearched(reason) => {
                    count_unsearched(unsearched, [Unsearched { reason: reason.into(), records: 1, partition, offset }]);
                    return Ok(None);
                }
            }
        }
        let shown = record.show(self.clip)?;
        Ok(Some(Found { partition, offset, weight: weight(&shown, self.decodes), shown, unsearched: Vec::new() }))
    }
}

/// Gives up the first records of a batch that is scanned backwards, as far as the later ones use up the room.
fn drop_first(kept: &mut Passed, bytes: &mut usize, room: Room) {
    while let Some(first) = kept.found.front()
        && (kept.found.len() > room.records || *bytes - first.weight >= room.bytes)
        && let Some(Found { offset, shown, weight, unsearched, .. }) = kept.found.pop_front()
    {
        *bytes -= weight;
        (kept.offset, kept.time, kept.unsearched) = (offset + 1, Some(shown.timestamp), unsearched);
    }
}

fn weight(shown: &Shown, decodes: bool) -> usize {
    /// About what JSON adds to a field, and what decoding multiplies it by.
    const OVERHEAD: usize = 32;
    const GROWTH: usize = 8;
    let decoded = [Part::Key, Part::Value].into_iter().filter(|part| decodes && frame(shown, *part).is_some());
    let decoded_bytes: usize = decoded.filter_map(|part| shown.part(part)).map(|(field, _)| field.start.len()).sum();
    let headers = shown.headers.iter().flat_map(|(name, value)| value.iter().chain([name]));
    let fields = shown.key.iter().chain(&shown.value).chain(headers);
    (GROWTH - 1) * decoded_bytes + fields.map(|Field { start, .. }| OVERHEAD + start.len()).sum::<usize>()
}
