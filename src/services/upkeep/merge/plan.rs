//! What to merge next, and where it goes. Pure.
//!
//! Time is cut into periods, and the rows of one period and level are merged together. Level 0 is the ingest objects.
//! All objects are sorted alike, so a merge streams through many at once, a few partitions at a time. From level 2, each
//! period is eight times the one before. Only the first release writes rows at level 1.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use crate::io::metastore::{Selected, Stretch};
use crate::pure::config::Cleanup;
use crate::pure::ids::{PartitionId, Timestamp, TopicId, millis};
use crate::pure::ledger::{Extent, IndexRow, Source, Stage};
use crate::pure::limits::{
    MERGE_FAN_IN, MERGE_LEVELS, MERGE_PIECE_BYTES, MERGE_PIECE_ROW_BYTES, MERGE_REQUEST_BYTES, MERGE_RUN_BYTES,
    MIN_MERGE_REQUEST_BYTES, SETTLED_RUN_BYTES,
};
use crate::pure::object::ObjectId;

/// The end of the period that `time` falls in.
pub fn period_end(time: Timestamp, period: Duration) -> Timestamp {
    let period = millis(period).max(1);
    Timestamp(time.0.saturating_add(period - 1) / period * period)
}

/// Cuts a selection into ranges of partitions, which different agents can merge at once. Where a piece ends does not
/// depend on the pieces after it, nor on whether those before it are done. So agents that look at different times find
/// the same pieces.
pub fn pieces(selected: Vec<Selected>) -> Vec<Vec<Stretch>> {
    let (mut pieces, mut piece, mut bytes, mut row_bytes) = (Vec::new(), Vec::new(), 0, 0);
    for share in selected {
        piece.push(share.stretch);
        (bytes, row_bytes) = (bytes + share.bytes, row_bytes + share.row_bytes);
        if bytes >= MERGE_PIECE_BYTES || row_bytes >= MERGE_PIECE_ROW_BYTES {
            pieces.push(std::mem::take(&mut piece));
            (bytes, row_bytes) = (0, 0);
        }
    }
    pieces.extend((!piece.is_empty()).then_some(piece));
    pieces
}

/// Extents with different destinations do not share a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Destination {
    /// Which group of objects the extents come from. See `Planner::groups`.
    group: usize,
    /// Equal for topics whose records live about as long, so that a segment tends to die all at once.
    pub grain: Option<Duration>,
    is_limited_in_size: bool,
    is_compacted: bool,
    pub stage: Option<Stage>,
}

impl Destination {
    fn new(group: usize, policy: &Cleanup, stage: Option<Stage>) -> Destination {
        let (is_limited_in_size, is_compacted) = (policy.max_bytes.is_some(), policy.compaction.is_some());
        Destination { group, grain: policy.grain(), is_limited_in_size, is_compacted, stage }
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

/// Goes through the rows of one stage, or those that are left in the objects to be purged.
pub struct Planner {
    /// `None` if the rows are only to be moved out of their objects.
    stage: Option<Stage>,
    first_period: Duration,
    window_bytes: usize,
    /// Could not be read, and stay where they are.
    pub unreadable: HashSet<Source>,
    /// Objects that share rows with those to be purged, and hold no waste themselves.
    pub spared: BTreeSet<ObjectId>,
}

/// An extent, with its row and the object that it goes with.
type Chosen<'a> = (&'a IndexRow, &'a Extent, Option<ObjectId>);

impl Planner {
    pub fn new(stage: Option<Stage>, first_period: Duration, window_bytes: usize) -> Planner {
        Planner { stage, first_period, window_bytes, unreadable: HashSet::new(), spared: BTreeSet::new() }
    }

    /// Plans for all of `rows`, which are in order. Those of topics without a policy were purged, and are left to
    /// expiry.
    pub fn plan(&self, rows: &[IndexRow], policies: &BTreeMap<TopicId, Cleanup>) -> Step {
        let rows: Vec<_> = rows.iter().filter(|row| policies.contains_key(&row.partition.topic)).collect();
        let mut chosen: Vec<Chosen<'_>> = Vec::new();
        for &row in &rows {
            chosen.extend(row.extents_with_objects().map(|(extent, object)| (row, extent, object)));
        }
        chosen.retain(|(_, extent, object)| {
            !self.unreadable.contains(&extent.source) && object.is_none_or(|object| !self.spared.contains(&object))
        });
        let follows = |pair: &[&IndexRow]| {
            (pair[0].partition, pair[0].end_offset()) == (pair[1].partition, pair[1].extents[0].base_offset)
        };
        let groups = match self.stage {
            _ if chosen.is_empty() => return Step::Done,
            Some(Stage { level: 0, .. }) => self.groups(&chosen),
            Some(stage) if !rows.windows(2).any(follows) => {
                let next = |row: &IndexRow| self.after(stage, row.bytes() as usize, &policies[&row.partition.topic]);
                return Step::Promote(rows.iter().map(|&row| IndexRow { stage: next(row), ..row.clone() }).collect());
            }
            _ => BTreeMap::new(),
        };

        // Objects of different agents are not committed in the order of their creation. An extent never goes with an
        // earlier group than the one before it, so that a partition has one run for each group.
        let (mut grouped, mut last) = (Vec::with_capacity(chosen.len()), None);
        for (row, extent, object) in chosen {
            let own = (row.partition, object.and_then(|object| groups.get(&object).copied()).unwrap_or(0));
            last = last.max(Some(own));
            grouped.push((last.unwrap_or(own), row, extent));
        }
        let mut moves = Vec::with_capacity(grouped.len());
        for run in grouped.chunk_by(|a, b| a.0 == b.0) {
            let ((partition, group), bytes) = (run[0].0, run.iter().map(|(_, _, extent)| extent.len()).sum());
            let policy = &policies[&partition.topic];
            moves.extend(run.iter().map(|&(_, row, extent)| {
                let stage = self.stage.map_or(row.stage, |stage| self.after(stage, bytes, policy));
                Move { to: Destination::new(group, policy, stage), partition, extent: *extent }
            }));
        }
        moves.sort_by_key(|it| it.to);
        Step::Copy(moves)
    }

    /// Numbers the objects by the group that they are merged in, the oldest first. Every window takes a request for each
    /// object of its group. So more groups make for fewer and larger requests, but for shorter runs.
    fn groups(&self, chosen: &[Chosen<'_>]) -> BTreeMap<ObjectId, usize> {
        let objects = BTreeSet::from_iter(chosen.iter().filter_map(|(_, _, object)| *object));
        let bytes: usize = chosen.iter().map(|(_, extent, _)| extent.len()).sum();
        let partitions = chosen.chunk_by(|a, b| a.0.partition == b.0.partition).count();
        let most_objects = |request_bytes: usize| (self.window_bytes / request_bytes).max(1);
        let count = (objects.len() / most_objects(MERGE_REQUEST_BYTES))
            .min(bytes / (partitions * MERGE_RUN_BYTES))
            .max(objects.len().div_ceil(most_objects(MIN_MERGE_REQUEST_BYTES)))
            .min(bytes.div_ceil(self.window_bytes));
        objects.iter().enumerate().map(|(place, object)| (*object, place * count / objects.len())).collect()
    }

    /// The stage that follows for a partition's run of so many bytes.
    fn after(&self, stage: Stage, bytes: usize, policy: &Cleanup) -> Option<Stage> {
        if bytes >= SETTLED_RUN_BYTES {
            return None;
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
