//! The state of share groups in their partitions. The group's owner decides it, and the ledger only keeps it.

use std::ops::Range;

use super::groups::partitions_of;
use super::table::{ROW_BYTES, Row};
use super::{GroupId, Ledger, RecordState, SaveSharePartitions, SharePartitionRow};
use crate::pure::format::Apply;
use crate::pure::ids::{Offset, PartitionId};

const RUN_BYTES: usize = 16;

impl Row for SharePartitionRow {
    type Key = (GroupId, PartitionId);

    fn bytes(&self, _: &Self::Key) -> usize {
        self.size()
    }
}

impl SharePartitionRow {
    fn size(&self) -> usize {
        ROW_BYTES + RUN_BYTES * self.runs.len()
    }

    /// Each run's offsets and state.
    pub fn ranges(&self) -> impl Iterator<Item = (Range<Offset>, RecordState)> {
        self.runs.iter().scan(self.start, |next, (len, state)| {
            let start = std::mem::replace(next, next.saturating_add_unsigned(*len));
            Some((start..*next, *state))
        })
    }

    pub fn owes_dead_letters(&self) -> bool {
        self.runs.iter().any(|(_, state)| matches!(state, RecordState::Archiving { .. }))
    }
}

impl Ledger {
    /// How many records of a partition a share group has not finished with.
    pub fn share_lag(&self, id: PartitionId, row: &SharePartitionRow) -> u64 {
        let Some(partition) = self.partition(id) else { return 0 };
        let count = |offsets: Range<Offset>| {
            let start = offsets.start.max(partition.log_start_offset);
            self.count_records(id, start..offsets.end.min(partition.high_watermark))
        };
        let finished = row.ranges().filter(|(_, state)| *state == RecordState::Finished);
        finished.map(|(offsets, _)| count(offsets)).fold(count(row.start..Offset::MAX), u64::saturating_sub)
    }

    pub(super) fn kept_share_partitions<'a>(
        &'a self,
        group: &GroupId,
    ) -> impl Iterator<Item = (PartitionId, &'a SharePartitionRow)> + use<'a> {
        let rows = self.tables.share_partitions.range(partitions_of(group));
        rows.map(|((_, partition), row)| (*partition, row)).filter(|(id, _)| self.keeps_partition(*id))
    }
}

impl Apply<Ledger> for SaveSharePartitions {
    fn apply(mut self, ledger: &mut Ledger) -> Self::Outcome {
        let group = ledger.claimed(&self.claim)?;
        self.partitions.retain(|id, _| ledger.keeps_partition(*id));
        let freed = self.partitions.keys().filter_map(|id| group.share_partition(*id)).map(SharePartitionRow::size);
        ledger.check_group_room(freed.sum(), self.partitions.values().flatten().map(SharePartitionRow::size).sum())?;

        let id = group.id.clone();
        for (partition, row) in self.partitions {
            match row {
                Some(row) => ledger.tables.share_partitions.insert((id.clone(), partition), row),
                None => ledger.tables.share_partitions.remove(&(id.clone(), partition)),
            };
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;
    use crate::pure::ids::Incarnation;
    use crate::pure::ledger::testing::Harness;
    use crate::pure::ledger::*;

    fn claim(harness: &mut Harness) -> Claim {
        let owner = Incarnation(Uuid::max());
        harness.run(ClaimGroup { group: "g".into(), owner, from: None, may_create: true }).unwrap();
        Claim { group: "g".into(), owner, revision: harness.ledger.position().number }
    }

    fn save(claim: &Claim, id: PartitionId, runs: Vec<(u64, RecordState)>) -> SaveSharePartitions {
        SaveSharePartitions {
            claim: claim.clone(),
            partitions: [(id, Some(SharePartitionRow { start: 2, runs }))].into(),
        }
    }

    #[test]
    fn state_is_fenced_and_bounded_and_goes_with_its_topic_or_group() {
        let mut harness = Harness::newest();
        let [kept, deleted] = ["kept", "deleted"].map(|name| harness.create_topic(name, 1));
        let claim = claim(&mut harness);
        let empty = harness.ledger.group_bytes();
        let stale = Claim { owner: Incarnation(Uuid::nil()), ..claim.clone() };
        assert_eq!(harness.run(save(&stale, kept, vec![])), Err(GroupRefusal::Fenced));
        for id in [kept, deleted] {
            harness.run(save(&claim, id, vec![])).unwrap();
        }
        harness.run(SetLimit { limit: Limit::GroupBytes, value: 1000 }).unwrap();
        assert_eq!(harness.run(save(&claim, kept, vec![(1, RecordState::Finished); 99])), Err(GroupRefusal::NoRoom));
        harness.restart();
        assert_eq!(harness.ledger.group_bytes(), empty + 2 * ROW_BYTES);

        harness.run(DeleteTopicV2 { id: deleted.topic, purge: false }).unwrap();
        assert_eq!(harness.ledger.group_bytes(), empty + ROW_BYTES);
        assert_eq!(harness.run(DeleteGroup { claim: claim.clone(), with_offsets: false }), Err(GroupRefusal::Fenced));
        harness.run(DeleteGroup { claim, with_offsets: true }).unwrap();
        harness.restart();
        assert_eq!(harness.ledger.group_bytes(), 0);
    }

    #[test]
    fn lag_leaves_out_finished_records_and_holes() {
        let mut harness = Harness::newest();
        let id = harness.create_topic("t", 1);
        harness.commit(id, &[(10, None)]);
        harness.run(JumpV2 { lost_until: harness.now, reached: vec![], gap: 1 << 50 });
        harness.commit(id, &[(5, None)]);
        let lag = |runs| harness.ledger.share_lag(id, &SharePartitionRow { start: 2, runs });
        let waiting = (1, RecordState::Available { deliveries: 1 });
        assert_eq!(lag(vec![]), 13);
        assert_eq!(lag(vec![waiting, (3, RecordState::Finished)]), 10);
        assert_eq!(lag(vec![waiting, (7 + (1 << 50) + 1, RecordState::Finished)]), 5);
    }
}
