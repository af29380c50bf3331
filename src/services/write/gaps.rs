//! Tells a passing sequence gap from a real one.
//!
//! After a client is rerouted, batch 6 can reach one agent while batch 5 still waits in another. "Out of order" is
//! fatal to some clients, so it is said only of a gap that has outlasted the missing batch's deadline.

use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use crate::pure::ids::{PartitionId, ProducerId, Sequenced, Timestamp};
use crate::pure::limits::{COMMIT_DEADLINE, MAX_CLOCK_SKEW, MAX_WATCHED_GAPS};

/// When each gap, known by its producer, epoch and missing sequence, was first seen.
pub struct Gaps(Cache<(PartitionId, ProducerId, i16, i32), Timestamp>);

impl Default for Gaps {
    fn default() -> Gaps {
        Gaps(Cache::builder().max_capacity(MAX_WATCHED_GAPS).eviction_policy(EvictionPolicy::lru()).build())
    }
}

impl Gaps {
    pub fn may_yet_close(
        &self,
        partition: PartitionId,
        label: Option<Sequenced>,
        expected: i32,
        now: Timestamp,
    ) -> bool {
        label.is_some_and(|label| {
            let first_seen = self.0.get_with((partition, label.producer, label.epoch, expected), || now);
            now <= first_seen + COMMIT_DEADLINE + MAX_CLOCK_SKEW
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::ids::TopicId;

    #[test]
    fn a_gap_is_real_once_it_outlasts_the_deadline() {
        let gaps = Gaps::default();
        let partition = PartitionId { topic: TopicId(uuid::Uuid::nil()), index: 0 };
        let label = Some(Sequenced { producer: 1, epoch: 0, first_sequence: 9 });
        for (expected, seconds, passing) in [(5, 0, true), (5, 20, true), (5, 21, false), (6, 21, true)] {
            assert_eq!(gaps.may_yet_close(partition, label, expected, Timestamp(seconds * 1000)), passing);
        }
    }
}
