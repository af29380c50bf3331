//! Ending a transaction: all its markers are placed and all its offsets settled in one step, so none can hang.

use serde::{Deserialize, Serialize};

use super::{Aborted, Sender, TransactionMetadata, TransactionRefusal, TransactionalId, check_arrived_after};
use crate::pure::ids::{Marker, Offset, PartitionId, ProducerEpoch, Timestamp, TransactionResult, TransactionVersion};
use crate::pure::ledger::command::Apply;
use crate::pure::ledger::{Extent, Ledger, RowKey, Source};

/// Commits or aborts the sender's transaction. The outcome is who the sender is from now on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EndTransaction {
    pub sender: Sender,
    pub result: TransactionResult,
}

impl Apply for EndTransaction {
    type Outcome = Result<ProducerEpoch, TransactionRefusal>;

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
        // A producer that adds partitions by writing cannot know whether a failed write opened a transaction, so it may abort none.
        let may_be_empty = bumps_epoch && result == TransactionResult::Abort;
        if ledger.open_transaction(sender.producer.id).is_none() && !may_be_empty {
            return if bumps_epoch { Err(TransactionRefusal::Contradiction) } else { repeated };
        }
        // The retry of an end arrives after its own transaction has ended, but before the next has begun.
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

/// Aborts the transactions that have outlasted their timeouts, and fences their producers. The outcome names them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AbortOverdue;

impl Apply for AbortOverdue {
    type Outcome = Vec<TransactionalId>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let overdue: Vec<_> = ledger.overdue_transactions(ledger.time()).cloned().collect();
        overdue.iter().for_each(|id| ledger.abort_and_fence(id));
        overdue
    }
}

impl Ledger {
    pub fn overdue_transactions(&self, now: Timestamp) -> impl Iterator<Item = &TransactionalId> {
        let overdue = self.transactions.open.iter().filter(move |(_, open)| open.deadline < now);
        overdue.filter_map(|(producer, _)| self.transactional_id(*producer))
    }

    pub(super) fn end_transaction(&mut self, id: &TransactionalId, result: TransactionResult, bumps_epoch: bool) {
        let Some(&TransactionMetadata { producer: current, .. }) = self.transaction_metadata(id) else { return };
        if let Some(open) = self.transactions.open.remove(&current.id) {
            self.transactions.bytes = self.transactions.bytes.saturating_sub(open.bytes());
            self.touch(RowKey::Transaction(current.id));
            let producer = ProducerEpoch { epoch: current.epoch.saturating_add(bumps_epoch.into()), ..current };
            for (partition, first_offset) in open.partitions {
                self.place_marker(partition, Marker { producer, result }, first_offset);
            }
            open.groups.iter().for_each(|group| self.settle_offsets(group, current.id, result));
        }
        let entry = self.position().number;
        if let Some(metadata) = self.use_metadata(id) {
            (metadata.result, metadata.last_end) = (Some(result), entry);
        }
        if bumps_epoch {
            self.next_epoch(id);
        }
    }

    /// A partition that has been deleted needs none.
    fn place_marker(&mut self, id: PartitionId, marker: Marker, first_offset: Option<Offset>) {
        let (entry, now) = (self.position().number, self.time());
        let Some(partition) = self.partition_mut(id) else { return };
        let offset = partition.high_watermark;
        let (source, end_offset) = (Source::Marker(marker), offset.saturating_add(1));
        let extent = Extent { source, base_offset: offset, end_offset, max_timestamp: now };
        partition.high_watermark = end_offset;
        partition.bytes = partition.bytes.saturating_add(extent.len() as u64);
        if let Some(first_offset) = first_offset {
            partition.unstable.remove(&first_offset);
            if marker.result == TransactionResult::Abort {
                let (producer, stable_after) = (marker.producer.id, partition.first_unstable());
                partition.aborts.note(entry, Aborted { producer, first_offset, marker_offset: offset, stable_after });
            }
        }
        self.index(id, &[extent]);
    }
}
