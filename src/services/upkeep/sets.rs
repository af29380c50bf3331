//! Dividing the partitions among agents, and into sets that one statement takes.

use std::collections::{BTreeMap, BTreeSet};

use crate::pure::config::{Cleanup, TopicConfig};
use crate::pure::ids::{PartitionId, TopicId};
use crate::pure::ledger::{Found, IndexRow};
use crate::pure::limits::{LANE_BLOCK, MAX_LANES, PARTITIONS_PER_LANE, UPKEEP_ROWS_PER_QUERY};
use crate::services::journal::Journal;

/// A share of all partitions, on which one agent works at a time. Agents may briefly differ on the count of lanes. A
/// partition is then looked at twice, or in the next round.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    pub number: usize,
    count: usize,
}

impl Lane {
    pub fn all(journal: &Journal) -> impl Iterator<Item = Lane> + use<> {
        let count = Lane::count(journal);
        (0..count).map(move |number| Lane { number, count })
    }

    pub fn count(journal: &Journal) -> usize {
        journal.ledger().written_partitions().div_ceil(PARTITIONS_PER_LANE).clamp(1, MAX_LANES)
    }

    /// Partitions that are neighbours in objects are mostly in the same lane. Topic ids are random, so their first
    /// bytes spread evenly.
    pub fn number_of(id: PartitionId, count: usize) -> usize {
        let of_topic = usize::from(id.topic.0.as_bytes()[0]) * count / 256;
        (of_topic + (id.index / LANE_BLOCK).unsigned_abs() as usize) % count
    }

    pub fn holds(self, id: PartitionId) -> bool {
        Lane::number_of(id, self.count) == self.number
    }
}

/// The wanted partitions that hold records, in order. Applying entries is held up for only a page at a time.
pub async fn with_records(journal: &Journal, is_wanted: impl Fn(PartitionId) -> bool) -> Vec<PartitionId> {
    let (mut found, mut after) = (Vec::new(), None);
    loop {
        let Found { keys, next } = journal.ledger().partitions_with_records(after.as_ref());
        found.extend(keys.into_iter().filter(|id| is_wanted(*id)));
        after = next;
        if after.is_none() {
            return found;
        }
        tokio::task::yield_now().await;
    }
}

/// A topic's rules for retention and compaction. `None` if it has been purged.
///
/// A deleted topic that can be undeleted is merged by its rules, or it would keep the ingest objects that it shares with
/// others. Retention and compaction pass it over, since they start from live partitions.
pub fn policy(journal: &Journal, topic: TopicId) -> Option<Cleanup> {
    let ledger = journal.ledger();
    let config = TopicConfig::of(&ledger, topic);
    let cleanup = match ledger.retained_topic(topic) {
        Some(retained) => TopicConfig { topic: &retained.configs, ..config }.cleanup(),
        None => ledger.topic(topic).map(|_| config.cleanup())?,
    };
    // A copy's log starts where the source's does, so its own retention begins with its promotion.
    Some(if ledger.is_copy(topic) { Cleanup { max_age: None, max_bytes: None, ..cleanup } } else { cleanup })
}

/// The same for the topics of some partitions.
pub fn policies(journal: &Journal, partitions: impl IntoIterator<Item = PartitionId>) -> BTreeMap<TopicId, Cleanup> {
    let topics = BTreeSet::from_iter(partitions.into_iter().map(|id| id.topic));
    topics.into_iter().filter_map(|topic| Some((topic, policy(journal, topic)?))).collect()
}

/// How many rows each partition of a set may have in one answer. It grows as fewer partitions need more.
pub fn rows_each(partitions: usize) -> usize {
    UPKEEP_ROWS_PER_QUERY.div_ceil(partitions.max(1))
}

/// Each partition's rows, which must lie together.
pub fn by_partition(rows: &[IndexRow]) -> BTreeMap<PartitionId, &[IndexRow]> {
    rows.chunk_by(|a, b| a.partition == b.partition).map(|same| (same[0].partition, same)).collect()
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    #[test]
    fn lanes_share_out_one_wide_topic_and_many_narrow_ones_in_blocks() {
        let lane = |first_byte: u128, index| {
            Lane::number_of(PartitionId { topic: TopicId(Uuid::from_u128(first_byte << 120)), index }, 4)
        };
        assert_eq!([0, 255, 256, 1023, 1024].map(|index| lane(0, index)), [0, 0, 1, 3, 0]);
        assert_eq!([0, 63, 64, 255].map(|first_byte| lane(first_byte, 0)), [0, 0, 1, 3]);
    }
}
