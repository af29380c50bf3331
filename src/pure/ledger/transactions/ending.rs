//! Ending a transaction: all its markers are placed and all its offsets settled in one step, so none can hang.

use serde::{Deserialize, Serialize};

use super::{Aborted, Sender, TransactionRefusal, TransactionalId, Transactor, check_arrived_after};
use crate::pure::ids::{Marker, Offset, PartitionId, ProducerEpoch, Protocol, Timestamp, Verdict};
use crate::pure::ledger::command::Apply;
use crate::pure::ledger::{Extent, Ledger, RowKey, Source};

/// Commits or aborts the sender's transaction. The outcome is who the sender is from now on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EndTransaction {
    pub sender: Sender,
    pub verdict: Verdict,
}

impl Apply for EndTransaction {
    type Outcome = Result<ProducerEpoch, TransactionRefusal>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let EndTransaction { sender, verdict } = self;
        let transactor = ledger.transactor(&sender.id).ok_or(TransactionRefusal::UnknownProducer)?;
        if ledger.is_overdue(transactor.holder.id) {
            ledger.abort_and_fence(&sender.id);
        }
        let transactor = ledger.transactor(&sender.id).ok_or(TransactionRefusal::UnknownProducer)?;
        let repeated = match transactor.verdict {
            Some(reached) if reached == verdict => Ok(transactor.holder),
            _ => Err(TransactionRefusal::Contradiction),
        };
        let bumps_epoch = sender.protocol == Protocol::Implicit;
        if bumps_epoch && transactor.verdict.is_some() && transactor.formerly == Some(sender.producer) {
            return repeated;
        }
        ledger.held_by(&sender)?;
        // A producer that enrols by writing cannot know whether a failed write opened a transaction, so it may abort none.
        let may_be_empty = bumps_epoch && verdict == Verdict::Abort;
        if ledger.open_transaction(sender.producer.id).is_none() && !may_be_empty {
            return if bumps_epoch { Err(TransactionRefusal::Contradiction) } else { repeated };
        }
        // The retry of an end arrives after its own transaction has ended, but before the next has begun.
        if let Some(open) = ledger.open_transaction(sender.producer.id) {
            check_arrived_after(open.opened, sender.protocol)?;
        }
        ledger.end_transaction(&sender.id, verdict, bumps_epoch);
        ledger.transactor(&sender.id).map(|transactor| transactor.holder).ok_or(TransactionRefusal::UnknownProducer)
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

    pub(super) fn end_transaction(&mut self, id: &TransactionalId, verdict: Verdict, bumps_epoch: bool) {
        let Some(&Transactor { holder, .. }) = self.transactor(id) else { return };
        if let Some(open) = self.transactions.open.remove(&holder.id) {
            self.transactions.bytes = self.transactions.bytes.saturating_sub(open.bytes());
            self.touch(RowKey::Transaction(holder.id));
            let producer = ProducerEpoch { epoch: holder.epoch.saturating_add(bumps_epoch.into()), ..holder };
            for (partition, first_offset) in open.partitions {
                self.place_marker(partition, Marker { producer, verdict }, first_offset);
            }
            open.groups.iter().for_each(|group| self.settle_offsets(group, holder.id, verdict));
        }
        let entry = self.position().number;
        if let Some(transactor) = self.use_transactor(id) {
            (transactor.verdict, transactor.last_end) = (Some(verdict), entry);
        }
        if bumps_epoch {
            self.next_epoch(id);
        }
    }

    /// A partition that has been deleted needs none.
    fn place_marker(&mut self, id: PartitionId, marker: Marker, first_offset: Option<Offset>) {
        let (entry, now) = (self.position().number, self.time());
        let Some(partition) = self.partition_mut(id) else { return };
        let offset = partition.end;
        let (source, end_offset) = (Source::Marker(marker), offset.saturating_add(1));
        let extent = Extent { source, base_offset: offset, end_offset, max_timestamp: now };
        partition.end = end_offset;
        partition.bytes = partition.bytes.saturating_add(extent.len() as u64);
        if let Some(first_offset) = first_offset {
            partition.unstable.remove(&first_offset);
            if marker.verdict == Verdict::Abort {
                let (producer, stable_after) = (marker.producer.id, partition.first_unstable());
                partition.aborts.note(entry, Aborted { producer, first_offset, marker_offset: offset, stable_after });
            }
        }
        self.index(id, &[extent]);
    }
}
