//! Ending a transaction. One command writes all its markers and publishes or drops all its offsets, so a crash cannot
//! leave a transaction half ended, or hanging.

use super::{Aborted, check_arrived_after};
use crate::pure::format::Apply;
use crate::pure::ids::{Marker, Offset, PartitionId, ProducerEpoch, Timestamp, TransactionResult, TransactionVersion};
use crate::pure::ledger::{
    AbortOverdue, AbortOverdueV2, AbortTransaction, EndTransaction, Ledger, TransactionMetadata, TransactionRefusal,
    TransactionalId,
};

impl Apply<Ledger> for EndTransaction {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let EndTransaction { sender, result } = self;
        let metadata = ledger.transaction_metadata(&sender.id).ok_or(TransactionRefusal::UnknownProducer)?;
        if ledger.is_overdue(metadata.producer.id) {
            ledger.abort_and_fence(&sender.id);
        }
        let metadata = ledger.transaction_metadata(&sender.id).ok_or(TransactionRefusal::UnknownProducer)?;
        let repeated = match metadata.result {
            Some(reached) if reached == result => Ok(metadata.producer),
            _ => Err(TransactionRefusal::Contradiction),
        };
        let bumps_epoch = sender.version == TransactionVersion::V2;
        if bumps_epoch && metadata.result.is_some() && metadata.previous_producer == Some(sender.producer) {
            return repeated;
        }
        ledger.held_by(&sender)?;
        // Under transaction version 2, a write opens the transaction. After a failed write the producer cannot know
        // whether one is open, so it is allowed to abort when none is.
        let may_be_empty = bumps_epoch && result == TransactionResult::Abort;
        if ledger.open_transaction(sender.producer.id).is_none() && !may_be_empty {
            return if bumps_epoch { Err(TransactionRefusal::Contradiction) } else { repeated };
        }
        // Under transaction version 1, a delayed retry of the previous EndTxn must not end this transaction. Such a
        // retry reached its agent before this transaction was opened, which is what gives it away.
        if let Some(open) = ledger.open_transaction(sender.producer.id) {
            check_arrived_after(open.opened, sender.version)?;
        }
        ledger.end_transaction(&sender.id, result, bumps_epoch);
        ledger
            .transaction_metadata(&sender.id)
            .map(|metadata| metadata.producer)
            .ok_or(TransactionRefusal::UnknownProducer)
    }
}

impl Apply<Ledger> for AbortTransaction {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let is_open = ledger.is_transaction_open(&self.id, self.opened);
        if is_open {
            ledger.abort_and_fence(&self.id);
        }
        is_open
    }
}

impl Apply<Ledger> for AbortOverdue {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        AbortOverdueV2 { ids: ledger.overdue_transactions(ledger.time()).cloned().collect() }.apply(ledger)
    }
}

impl Apply<Ledger> for AbortOverdueV2 {
    fn apply(mut self, ledger: &mut Ledger) -> Self::Outcome {
        self.ids.retain(|id| {
            let is_overdue = ledger.transaction_metadata(id).is_some_and(|it| ledger.is_overdue(it.producer.id));
            if is_overdue {
                ledger.abort_and_fence(id);
            }
            is_overdue
        });
        self.ids
    }
}

impl Ledger {
    pub fn overdue_transactions(&self, now: Timestamp) -> impl Iterator<Item = &TransactionalId> {
        let overdue = self.tables.transactions.iter().filter(move |(_, open)| open.deadline < now);
        overdue.filter_map(|(producer, _)| self.transactional_id(*producer))
    }

    pub(super) fn end_transaction(&mut self, id: &TransactionalId, result: TransactionResult, bumps_epoch: bool) {
        let Some(&TransactionMetadata { producer: current, .. }) = self.transaction_metadata(id) else { return };
        if let Some(open) = self.tables.transactions.remove(&current.id) {
            let producer = ProducerEpoch { epoch: current.epoch.saturating_add(bumps_epoch.into()), ..current };
            for (partition, first_offset) in open.partitions {
                self.place_marker(partition, Marker { producer, result }, first_offset);
            }
            open.groups.iter().for_each(|group| self.settle_offsets(group, current.id, result));
        }
        let entry = self.position().number;
        self.use_metadata(id, |metadata| {
            metadata.result = Some(result);
            metadata.last_end = entry;
        });
        if bumps_epoch {
            self.next_epoch(id);
        }
    }

    /// Appends the transaction's marker to a partition, unless the partition has been purged. A retained one needs it,
    /// or its last stable offset would be stuck once it is undeleted. A copy gets none: the transaction has no records
    /// there, and the next offset belongs to the source.
    fn place_marker(&mut self, id: PartitionId, marker: Marker, first_offset: Option<Offset>) {
        if !self.keeps_partition(id) || self.is_copy(id.topic) {
            return;
        }
        let (entry, marker_offset) = (self.position().number, self.append_marker(id, marker, 1));
        let Some(first_offset) = first_offset else { return };
        self.tables.partitions.update(&id, |partition| {
            partition.unstable.remove(&first_offset);
            if marker.result == TransactionResult::Abort {
                let (producer, stable_after) = (marker.producer.id, partition.first_unstable());
                partition.aborts.note(entry, Aborted { producer, first_offset, marker_offset, stable_after });
            }
        });
    }
}
