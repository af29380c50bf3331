//! Group offsets that a transaction commits. They wait in their group, and count only once it has committed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Sender, TransactionRefusal};
use crate::pure::format::Unreadable;
use crate::pure::ids::{PartitionId, ProducerId, TransactionResult};
use crate::pure::ledger::command::Apply;
use crate::pure::ledger::{Claim, CommittedOffset, GroupId, GroupRefusal, Ledger, OffsetAndMetadata, RowKey};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PendingOffset {
    producer: ProducerId,
    value: OffsetAndMetadata,
    /// An offset that was sent later counts already, so this one never will.
    is_superseded: bool,
}

/// Adds offsets to the sender's transaction. It comes from the group's owner, who has checked the consumer behind it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StageOffsets {
    pub claim: Claim,
    pub sender: Sender,
    pub offsets: BTreeMap<PartitionId, OffsetAndMetadata>,
}

impl Apply for StageOffsets {
    type Outcome = Result<Result<(), TransactionRefusal>, GroupRefusal>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let StageOffsets { claim, sender, offsets } = self;
        let producer = sender.producer.id;
        if let Err(refusal) = ledger.check_group_joins(&sender, &claim.group) {
            return Ok(Err(refusal));
        }
        let group = ledger.claimed(&claim)?;
        let waiting = offsets.keys().filter_map(|partition| group.pending.get(partition)).flatten();
        let freed = bytes(waiting.filter(|pending| pending.producer == producer));
        ledger.resize_groups(freed, offsets.values().map(OffsetAndMetadata::bytes).sum())?;

        ledger.add_to_transaction(&sender.id, [], Some(claim.group.clone()));
        for (partition, value) in offsets {
            let waiting = ledger.claimed(&claim)?.pending.entry(partition).or_default();
            waiting.retain(|pending| pending.producer != producer);
            waiting.push(PendingOffset { producer, value, is_superseded: false });
            ledger.touch(RowKey::PendingOffsets(claim.group.clone(), partition));
        }
        Ok(Ok(()))
    }
}

impl Ledger {
    /// Publishes or drops a producer's pending offsets. Publishing never needs more room than they held.
    pub(super) fn settle_offsets(&mut self, id: &GroupId, producer: ProducerId, result: TransactionResult) {
        let Some(group) = self.groups.get(id) else { return };
        let place = |waiting: &[PendingOffset]| waiting.iter().position(|pending| pending.producer == producer);
        let places = group.pending.iter().filter_map(|(partition, waiting)| Some((*partition, place(waiting)?)));
        for (partition, place) in places.collect::<Vec<_>>() {
            let (committed_at, exists) = (self.time(), self.partition(partition).is_some());
            let Some(group) = self.groups.get_mut(id) else { return };
            let Some(waiting) = group.pending.get_mut(&partition) else { continue };
            let PendingOffset { value, is_superseded, .. } = waiting.remove(place);
            let is_published = result == TransactionResult::Commit && exists && !is_superseded;
            waiting.iter_mut().take(place).for_each(|earlier| earlier.is_superseded |= is_published);
            if waiting.is_empty() {
                group.pending.remove(&partition);
            }
            let dropped = if is_published {
                let offset = CommittedOffset { value, committed_at, retention: None };
                group.offsets.insert(partition, offset).map(|replaced| replaced.value)
            } else {
                Some(value)
            };
            self.group_bytes = self.group_bytes.saturating_sub(dropped.as_ref().map_or(0, OffsetAndMetadata::bytes));
            self.touch(RowKey::PendingOffsets(id.clone(), partition));
            self.touch(RowKey::GroupOffset(id.clone(), partition));
        }
    }

    /// Notes that a partition's offset was committed or deleted outside any transaction.
    pub(in crate::pure::ledger) fn supersede_pending(&mut self, id: &GroupId, partition: PartitionId) {
        if let Some(waiting) = self.groups.get_mut(id).and_then(|group| group.pending.get_mut(&partition)) {
            waiting.iter_mut().for_each(|pending| pending.is_superseded = true);
            self.touch(RowKey::PendingOffsets(id.clone(), partition));
        }
    }

    pub(in crate::pure::ledger) fn drop_pending(&mut self, id: &GroupId) {
        let pending = self.groups.get_mut(id).map(|group| std::mem::take(&mut group.pending));
        for (partition, waiting) in pending.unwrap_or_default() {
            self.group_bytes = self.group_bytes.saturating_sub(bytes(&waiting));
            self.touch(RowKey::PendingOffsets(id.clone(), partition));
        }
    }

    pub(in crate::pure::ledger) fn load_pending(
        &mut self,
        id: &str,
        partition: PartitionId,
        waiting: Vec<PendingOffset>,
    ) -> Result<(), Unreadable> {
        self.group_bytes += bytes(&waiting);
        self.groups.get_mut(id).ok_or(Unreadable::Malformed)?.pending.insert(partition, waiting);
        Ok(())
    }
}

fn bytes<'a>(pending: impl IntoIterator<Item = &'a PendingOffset>) -> usize {
    pending.into_iter().map(|pending| pending.value.bytes()).sum()
}
