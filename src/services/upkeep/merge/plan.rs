//! What to merge next, and where it goes. Pure.
//!
//! Time is cut into periods, and the rows of one period and level are merged together. Ingest objects (level 0) are
//! sorted in memory, so that each is downloaded once. If a period's do not fit, its pieces (level 1) are joined in a
//! second pass, which streams because they are sorted alike. From level 2, each period is eight times the one before.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use crate::pure::config::Cleanup;
use crate::pure::ids::{PartitionId, Timestamp, TopicId, millis};
use crate::pure::ledger::{Extent, IndexRow, Source, Stage};
use crate::pure::limits::{MERGE_FAN_IN, MERGE_LEVELS, SEGMENT_BYTES, SETTLED_RUN_BYTES};
use crate::pure::object::ObjectId;

/// The end of the period that `time` falls in.
pub fn period_end(time: Timestamp, period: Duration) -> Timestamp {
    let period = millis(period).max(1);
    Timestamp(time.0.saturating_add(period - 1) / period * period)
}

/// Extents with different destinations do not share a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Destination {
    /// Equal for topics whose records live about as long, so that a segment tends to die all at once.
    pub grain: Option<Duration>,
    is_limited_in_size: bool,
    is_compacted: bool,
    pub stage: Option<Stage>,
}

impl Destination {
    fn new(policy: &Cleanup, stage: Option<Stage>) -> Destination {
        let (is_limited_in_size, is_compacted) = (policy.max_bytes.is_some(), policy.compaction.is_some());
        Destination { grain: policy.grain(), is_limited_in_size, is_compacted, stage }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub to: Destination,
    pub partition: PartitionId,
    pub extent: Extent,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// In the order of writing.
    Copy(Vec<Move>),
    /// No two rows would be joined, so they go to their next stage as they are.
    Promote(Vec<IndexRow>),
    Done,
}

/// Goes through the rows of one stage, or those that are left in one segment.
pub struct Planner {
    /// `None` if the rows are only to be moved out of their segment.
    stage: Option<Stage>,
    first_period: Duration,
    window_bytes: usize,
    /// The period's ingest objects did not fit in one window.
    is_split: bool,
    /// Could not be read, and stay where they are.
    pub unreadable: HashSet<Source>,
}

type Chosen<'a> = (&'a IndexRow, &'a Extent);

impl Planner {
    pub fn new(stage: Option<Stage>, first_period: Duration, window_bytes: usize) -> Planner {
        Planner { stage, first_period, window_bytes, is_split: false, unreadable: HashSet::new() }
    }

    /// `rows` are in order. Those of topics without a policy were deleted, and are left to expiry.
    pub fn next(&mut self, rows: &[IndexRow], policies: &BTreeMap<TopicId, Cleanup>) -> Step {
        let rows: Vec<_> = rows.iter().filter(|row| policies.contains_key(&row.partition.topic)).collect();
        let extents = rows.iter().flat_map(|&row| row.extents.iter().map(move |extent| (row, extent)));
        let readable: Vec<_> = extents.filter(|(_, extent)| !self.unreadable.contains(&extent.source)).collect();
        let follows = |pair: &[&IndexRow]| {
            (pair[0].partition, pair[0].end_offset()) == (pair[1].partition, pair[1].extents[0].base_offset)
        };
        let chosen = match self.stage {
            _ if readable.is_empty() => return Step::Done,
            Some(Stage { level: 0, .. }) => self.oldest_objects(readable),
            Some(stage) if !rows.windows(2).any(follows) => {
                let next = |row: &IndexRow| self.after(stage, row.bytes() as usize, &policies[&row.partition.topic]);
                return Step::Promote(rows.iter().map(|&row| IndexRow { stage: next(row), ..row.clone() }).collect());
            }
            _ => first_partitions(readable),
        };
        let mut moves = Vec::with_capacity(chosen.len());
        for run in chosen.chunk_by(|(a, _), (b, _)| a.partition == b.partition) {
            let (policy, bytes) = (&policies[&run[0].0.partition.topic], run.iter().map(|(_, it)| it.len()).sum());
            moves.extend(run.iter().map(|&(row, extent)| {
                let stage = self.stage.map_or(row.stage, |stage| self.after(stage, bytes, policy));
                Move { to: Destination::new(policy, stage), partition: row.partition, extent: *extent }
            }));
        }
        moves.sort_by_key(|it| it.to);
        Step::Copy(moves)
    }

    /// All extents of as many of the oldest objects as fit in a window.
    fn oldest_objects<'a>(&mut self, mut extents: Vec<Chosen<'a>>) -> Vec<Chosen<'a>> {
        let mut sizes: BTreeMap<ObjectId, usize> = BTreeMap::new();
        for (object, extent) in extents.iter().filter_map(|(_, extent)| Some((extent.object()?, extent))) {
            *sizes.entry(object).or_default() += extent.len();
        }
        let (mut oldest, mut total) = (BTreeSet::new(), 0);
        for (object, size) in &sizes {
            total += size;
            if total > self.window_bytes && !oldest.is_empty() {
                self.is_split = true;
                break;
            }
            oldest.insert(*object);
        }
        // An extent without an object goes with the one before it.
        let mut is_chosen = true;
        extents.retain(|(_, extent)| {
            is_chosen = extent.object().map_or(is_chosen, |object| oldest.contains(&object));
            is_chosen
        });
        extents
    }

    /// The stage that follows for a partition's run of so many bytes.
    fn after(&self, stage: Stage, bytes: usize, policy: &Cleanup) -> Option<Stage> {
        if bytes >= SETTLED_RUN_BYTES {
            return None;
        }
        if stage.level == 0 && self.is_split {
            return Some(Stage { level: 1, ..stage });
        }
        let level = stage.level.max(1) + 1;
        let period = self.first_period.saturating_mul(MERGE_FAN_IN.saturating_pow(level.unsigned_abs() as u32 - 1));
        // Retention and compaction judge an extent by its newest record. Merging over a long period would thus make
        // the oldest records overstay their topic's limits.
        let patience = policy.max_age.into_iter().chain(policy.compaction.map(|rules| rules.max_lag)).min();
        let is_worth_it = level <= MERGE_LEVELS && patience.is_none_or(|patience| period <= patience / MERGE_FAN_IN);
        is_worth_it.then(|| Stage { due: period_end(stage.due, period), level })
    }
}

/// About a segment's worth, ending with a partition unless that would take twice as much.
fn first_partitions(mut extents: Vec<Chosen<'_>>) -> Vec<Chosen<'_>> {
    let (mut total, mut current) = (0, None);
    let is_beyond = |(row, extent): &Chosen<'_>| {
        let is_same = current.replace(row.partition) == Some(row.partition);
        let is_beyond = total >= if is_same { 2 * SEGMENT_BYTES } else { SEGMENT_BYTES };
        total += extent.len();
        is_beyond
    };
    extents.truncate(extents.iter().position(is_beyond).unwrap_or(usize::MAX));
    extents
}
