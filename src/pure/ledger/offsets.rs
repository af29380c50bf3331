//! The offsets that groups have committed.

use super::table::{ROW_BYTES, Row};
use super::{CommitOffsets, CommittedOffset, DeleteOffsets, GroupId, Ledger, OffsetAndMetadata};
use crate::pure::format::Apply;
use crate::pure::ids::PartitionId;

impl Row for CommittedOffset {
    type Key = (GroupId, PartitionId);

    fn bytes(&self, _: &Self::Key) -> usize {
        self.value.bytes()
    }
}

impl OffsetAndMetadata {
    pub(super) fn bytes(&self) -> usize {
        ROW_BYTES + self.metadata.len()
    }
}

impl Apply<Ledger> for CommitOffsets {
    fn apply(mut self, ledger: &mut Ledger) -> Self::Outcome {
        self.offsets.retain(|partition, _| ledger.keeps_partition(*partition));
        let group = ledger.claimed(&self.claim)?;
        let replaced = self.offsets.keys().filter_map(|partition| group.offset(*partition));
        let freed = replaced.map(|old| old.value.bytes()).sum();
        ledger.check_group_room(freed, self.offsets.values().map(OffsetAndMetadata::bytes).sum())?;

        let id = group.id.clone();
        for (partition, value) in self.offsets {
            let offset = CommittedOffset { value, committed_at: ledger.time(), retention: self.retention };
            ledger.tables.offsets.insert((id.clone(), partition), offset);
            ledger.supersede_pending(&id, partition);
        }
        Ok(())
    }
}

impl Apply<Ledger> for DeleteOffsets {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let id = ledger.claimed(&self.claim)?.id.clone();
        let is_old = |offset: &CommittedOffset| self.committed_by.is_none_or(|time| offset.committed_at <= time);
        for &partition in &self.partitions {
            if self.committed_by.is_none() {
                ledger.supersede_pending(&id, partition);
            }
            let key = (id.clone(), partition);
            if ledger.tables.offsets.get(&key).is_some_and(is_old) {
                ledger.tables.offsets.remove(&key);
            }
        }
        Ok(())
    }
}
