//! Group offsets that are committed in a transaction. They stay pending, and take effect only if the transaction
//! commits.

use crate::pure::format::Apply;
use crate::pure::format::v1::rows::{PendingOffset, PendingOffsets};
use crate::pure::ids::{PartitionId, ProducerId, TransactionResult};
use crate::pure::ledger::groups::partitions_of;
use crate::pure::ledger::table::Row;
use crate::pure::ledger::{CommittedOffset, GroupId, Ledger, OffsetAndMetadata, StageOffsets};

impl Row for PendingOffsets {
    type Key = (GroupId, PartitionId);

    fn bytes(&self, _: &Self::Key) -> usize {
        self.0.iter().map(|pending| pending.value.bytes()).sum()
    }
}

impl PendingOffsets {
    fn of(&self, producer: ProducerId) -> Option<&PendingOffset> {
        self.0.iter().find(|pending| pending.producer == producer)
    }

    /// Removes a producer's pending offset, and returns it if it becomes the group's committed offset. In that case all
    /// offsets that were sent before it are superseded, so that a slower transaction cannot move the group's offset
    /// back.
    fn settle(&mut self, producer: ProducerId, commits: bool) -> Option<OffsetAndMetadata> {
        let place = self.0.iter().position(|pending| pending.producer == producer)?;
        let pending = self.0.remove(place);
        let is_published = commits && !pending.is_superseded;
        self.0[..place].iter_mut().for_each(|earlier| earlier.is_superseded |= is_published);
        is_published.then_some(pending.value)
    }
}

impl Apply<Ledger> for StageOffsets {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let StageOffsets { claim, sender, offsets } = self;
        let producer = sender.producer.id;
        if let Err(refusal) = ledger.check_group_joins(&sender, &claim.group) {
            return Ok(Err(refusal));
        }
        let id = ledger.claimed(&claim)?.id.clone();
        let staged =
            |partition: &PartitionId| ledger.tables.pending_offsets.get(&(id.clone(), *partition))?.of(producer);
        let freed = offsets.keys().filter_map(staged).map(|old| old.value.bytes()).sum();
        ledger.check_group_room(freed, offsets.values().map(OffsetAndMetadata::bytes).sum())?;

        ledger.add_to_transaction(&sender.id, [], Some(id.clone()));
        for (partition, value) in offsets {
            ledger.tables.pending_offsets.upsert((id.clone(), partition), |PendingOffsets(waiting)| {
                waiting.retain(|pending| pending.producer != producer);
                waiting.push(PendingOffset { producer, value, is_superseded: false });
            });
        }
        Ok(Ok(()))
    }
}

impl Ledger {
    /// Publishes or drops a producer's pending offsets. It needs no check for room, because a committed offset counts
    /// as no more bytes than it did while it was pending.
    pub(super) fn settle_offsets(&mut self, id: &GroupId, producer: ProducerId, result: TransactionResult) {
        let pending = self.tables.pending_offsets.range(partitions_of(id));
        let own = pending.filter(|(_, waiting)| waiting.of(producer).is_some());
        for key in Vec::from_iter(own.map(|(key, _)| key.clone())) {
            let commits = result == TransactionResult::Commit && self.keeps_partition(key.1);
            let table = &mut self.tables.pending_offsets;
            let published = table.update(&key, |waiting| waiting.settle(producer, commits)).flatten();
            if table.get(&key).is_some_and(|waiting| waiting.0.is_empty()) {
                table.remove(&key);
            }
            if let Some(value) = published {
                self.tables
                    .offsets
                    .insert(key, CommittedOffset { value, committed_at: self.header.time, retention: None });
            }
        }
    }

    /// Called when an offset is committed or deleted outside any transaction. The offsets that are pending for the
    /// partition were sent earlier, and must not overwrite that change when their transactions commit.
    pub(in crate::pure::ledger) fn supersede_pending(&mut self, id: &GroupId, partition: PartitionId) {
        self.tables.pending_offsets.update(&(id.clone(), partition), |PendingOffsets(waiting)| {
            waiting.iter_mut().for_each(|pending| pending.is_superseded = true);
        });
    }
}
