//! The offsets that groups have committed.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::command::Apply;
use super::groups::ROW_BYTES;
use super::{Claim, GroupId, GroupRefusal, Ledger, RowKey};
use crate::pure::format::Unreadable;
use crate::pure::ids::{Offset, PartitionId, Timestamp, TopicId};

/// Where a consumer says it is. All of it is given back as it came.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OffsetAndMetadata {
    pub offset: Offset,
    pub leader_epoch: Option<i32>,
    pub metadata: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommittedOffset {
    pub value: OffsetAndMetadata,
    pub committed_at: Timestamp,
    /// Old clients can choose this themselves.
    pub retention: Option<Duration>,
}

impl OffsetAndMetadata {
    pub(super) fn bytes(&self) -> usize {
        ROW_BYTES + self.metadata.len()
    }
}

impl Ledger {
    pub(super) fn remove_offset(&mut self, id: &GroupId, partition: PartitionId) {
        if let Some(removed) = self.groups.get_mut(id).and_then(|group| group.offsets.remove(&partition)) {
            self.group_bytes = self.group_bytes.saturating_sub(removed.value.bytes());
            self.touch(RowKey::GroupOffset(id.clone(), partition));
        }
    }

    pub(super) fn remove_offsets_in(&mut self, topic: TopicId) {
        let all = PartitionId { topic, index: 0 }..=PartitionId { topic, index: i32::MAX };
        let mut doomed = Vec::new();
        for (id, group) in &self.groups {
            doomed.extend(group.offsets.range(all.clone()).map(|(partition, _)| (id.clone(), *partition)));
        }
        doomed.into_iter().for_each(|(id, partition)| self.remove_offset(&id, partition));
    }

    pub(super) fn load_offset(&mut self, id: &str, of: PartitionId, offset: CommittedOffset) -> Result<(), Unreadable> {
        self.group_bytes += offset.value.bytes();
        self.groups.get_mut(id).ok_or(Unreadable::Malformed)?.offsets.insert(of, offset);
        Ok(())
    }
}

/// Offsets of a topic that has just been deleted are dropped, as they would have been a moment later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitOffsets {
    pub claim: Claim,
    pub offsets: BTreeMap<PartitionId, OffsetAndMetadata>,
    pub retention: Option<Duration>,
}

impl Apply for CommitOffsets {
    type Outcome = Result<(), GroupRefusal>;

    fn apply(mut self, ledger: &mut Ledger) -> Self::Outcome {
        self.offsets.retain(|partition, _| ledger.partition(*partition).is_some());
        let group = ledger.claimed(&self.claim)?;
        let replaced = self.offsets.keys().filter_map(|partition| group.offsets.get(partition));
        let freed = replaced.map(|old| old.value.bytes()).sum();
        ledger.resize_groups(freed, self.offsets.values().map(OffsetAndMetadata::bytes).sum())?;

        for (partition, value) in self.offsets {
            let offset = CommittedOffset { value, committed_at: ledger.time(), retention: self.retention };
            ledger.claimed(&self.claim)?.offsets.insert(partition, offset);
            ledger.supersede_pending(&self.claim.group, partition);
            ledger.touch(RowKey::GroupOffset(self.claim.group.clone(), partition));
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteOffsets {
    pub claim: Claim,
    pub partitions: Vec<PartitionId>,
    /// Spares what was committed after this time, and so after it was found expired.
    pub committed_by: Option<Timestamp>,
}

impl Apply for DeleteOffsets {
    type Outcome = Result<(), GroupRefusal>;

    fn apply(mut self, ledger: &mut Ledger) -> Self::Outcome {
        ledger.claimed(&self.claim)?;
        if self.committed_by.is_none() {
            self.partitions.iter().for_each(|partition| ledger.supersede_pending(&self.claim.group, *partition));
        }
        let group = ledger.claimed(&self.claim)?;
        let is_old = |offset: &CommittedOffset| self.committed_by.is_none_or(|time| offset.committed_at <= time);
        self.partitions.retain(|partition| group.offsets.get(partition).is_some_and(is_old));
        self.partitions.into_iter().for_each(|partition| ledger.remove_offset(&self.claim.group, partition));
        Ok(())
    }
}
