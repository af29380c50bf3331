//! Transactions. They have no coordinator: each step is one command, and ending one is a single step.

mod aborted;
mod ending;
mod identity;
mod joining;
mod offsets;
#[cfg(test)]
mod tests;

use super::table::{ROW_BYTES, Row};
use super::{Ledger, Sender, Transaction, TransactionMetadata, TransactionRefusal, TransactionalId};
use crate::pure::format::Unreadable;
use crate::pure::ids::{EntryNumber, Offset, PartitionId, ProducerId, TransactionVersion};

pub use aborted::{Aborted, Aborts};

impl Row for TransactionMetadata {
    type Key = TransactionalId;

    fn bytes(&self, id: &TransactionalId) -> usize {
        weigh(id)
    }
}

impl Row for Transaction {
    type Key = ProducerId;

    fn bytes(&self, _: &ProducerId) -> usize {
        ROW_BYTES * (1 + self.partitions.len()) + self.groups.iter().map(|group| weigh(group)).sum::<usize>()
    }
}

fn weigh(name: &str) -> usize {
    ROW_BYTES + name.len()
}

impl Ledger {
    pub fn transaction_metadata(&self, id: &str) -> Option<&TransactionMetadata> {
        self.tables.transaction_metadata.get(id)
    }

    pub fn transactional_ids(&self) -> impl Iterator<Item = (&TransactionalId, &TransactionMetadata)> {
        self.tables.transaction_metadata.iter()
    }

    pub fn transactional_id(&self, producer: ProducerId) -> Option<&TransactionalId> {
        self.transactional_ids.get(&producer)
    }

    pub fn open_transaction(&self, producer: ProducerId) -> Option<&Transaction> {
        self.tables.transactions.get(&producer)
    }

    /// Whether the id's transaction that began in entry `opened` is still open.
    pub fn is_transaction_open(&self, id: &str, opened: EntryNumber) -> bool {
        let open = self.transaction_metadata(id).and_then(|metadata| self.open_transaction(metadata.producer.id));
        open.is_some_and(|open| open.opened == opened)
    }

    /// The transactional ids that have an open transaction, in no useful order.
    pub fn ids_in_transaction(&self) -> impl Iterator<Item = &TransactionalId> {
        self.tables.transactions.iter().filter_map(|(producer, _)| self.transactional_id(*producer))
    }

    /// Where the producer's open transaction first wrote to a partition.
    pub fn transaction_start(&self, producer: ProducerId, partition: PartitionId) -> Option<Offset> {
        *self.open_transaction(producer)?.partitions.get(&partition)?
    }

    /// The transactional id's metadata, if the sender is its current producer. A producer whose transaction is past its
    /// deadline counts as fenced, even if upkeep has not aborted the transaction yet.
    fn held_by(&self, sender: &Sender) -> Result<&TransactionMetadata, TransactionRefusal> {
        let metadata =
            self.transaction_metadata(&sender.id).filter(|metadata| metadata.producer.id == sender.producer.id);
        let metadata = metadata.ok_or(TransactionRefusal::UnknownProducer)?;
        if metadata.producer != sender.producer || self.is_overdue(sender.producer.id) {
            return Err(TransactionRefusal::Fenced);
        }
        Ok(metadata)
    }

    fn is_overdue(&self, producer: ProducerId) -> bool {
        self.open_transaction(producer).is_some_and(|open| open.deadline < self.time())
    }

    /// The memory that all transactional ids and open transactions count as.
    pub fn transaction_bytes(&self) -> usize {
        self.tables.transaction_metadata.bytes() + self.tables.transactions.bytes()
    }

    /// After loading a checkpoint, rebuilds the map from producer id to transactional id, and each partition's set of
    /// offsets at which open transactions begin.
    pub(super) fn index_transactions(&mut self) -> Result<(), Unreadable> {
        let tables = &mut self.tables;
        self.transactional_ids =
            tables.transaction_metadata.iter().map(|(id, it)| (it.producer.id, id.clone())).collect();
        for (producer, open) in tables.transactions.iter() {
            self.transactional_ids.get(producer).ok_or(Unreadable::Malformed)?;
            for (id, first_offset) in &open.partitions {
                tables.partitions.derive(id, |partition| partition.unstable.extend(first_offset));
            }
        }
        Ok(())
    }
}

impl TransactionMetadata {
    /// Refuses a request that belongs to an earlier transaction. Under transaction version 1, a producer's transactions
    /// share one epoch, so a request that was delayed inside an agent could slip into the next transaction. Such a
    /// request reached the agent before the entry that ended the last transaction.
    fn check_timely(&self, version: TransactionVersion) -> Result<(), TransactionRefusal> {
        check_arrived_after(self.last_end, version)
    }
}

fn check_arrived_after(entry: EntryNumber, version: TransactionVersion) -> Result<(), TransactionRefusal> {
    match version {
        TransactionVersion::V1 { arrived_after } if arrived_after < entry => Err(TransactionRefusal::Overtaken),
        _ => Ok(()),
    }
}
