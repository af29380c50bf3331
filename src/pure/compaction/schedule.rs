//! When a partition gets a pass, and how far that goes.

use std::time::Duration;

use crate::pure::config::Compaction;
use crate::pure::ids::Timestamp;
use crate::pure::ledger::Extent;
use crate::pure::limits::UNMERGED_EXTENTS;

/// How often a topic may be looked at. Each pass that changes a partition costs a PUT, so a topic gets the longest
/// interval unless its configs ask for less.
pub const INTERVALS: [Duration; 3] = [Duration::from_secs(5), Duration::from_secs(60), Duration::from_secs(300)];

/// The longest of `INTERVALS` that is within all the times that a topic's configs name, or else the shortest.
pub fn interval(rules: &Compaction) -> Duration {
    let wanted = rules.max_lag.min(rules.tombstone_life).min(rules.segment_time);
    INTERVALS.into_iter().rfind(|interval| *interval <= wanted).unwrap_or(INTERVALS[0])
}

/// Whether enough of a partition is dirty, or has been for long enough. `dirty` are the extents that no pass has covered.
pub fn is_due(rules: &Compaction, dirty: &[Extent], clean_bytes: u64, now: Timestamp) -> bool {
    let Some(oldest) = dirty.first() else { return false };
    // The first extent that is too young may begin with batches that are not.
    let old_enough = dirty.iter().take_while(|extent| !is_too_young(rules, extent.max_timestamp, now)).count();
    let bytes: usize = dirty.iter().take(old_enough + 1).map(Extent::len).sum();
    bytes as f64 >= rules.min_dirty_ratio * (clean_bytes + bytes as u64) as f64
        || now.since(oldest.time()) >= rules.max_lag
}

/// Whether a pass should stop before the `unmerged` end of the dirty part, where each extent costs a request of its
/// own. The next pass finds that end merged, and cheaper. It is left only if it is the smaller half of the dirty part,
/// and if waiting for the next pass breaks none of the topic's configs.
pub fn leaves_unmerged(rules: &Compaction, merged: &[Extent], unmerged: &[Extent], now: Timestamp) -> bool {
    let bytes = |extents: &[Extent]| extents.iter().map(Extent::len).sum::<usize>();
    let [.., longest] = INTERVALS;
    unmerged.len() > UNMERGED_EXTENTS
        && bytes(merged) >= bytes(unmerged)
        && interval(rules) == longest
        && now.since(unmerged[0].time()) + longest < rules.max_lag
}

pub(super) fn is_too_young(rules: &Compaction, time: Timestamp, now: Timestamp) -> bool {
    !rules.min_lag.is_zero() && time > now - rules.min_lag
}
