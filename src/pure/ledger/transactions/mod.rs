//! Transactions. They have no coordinator: each step is one command, and ending one is a single step.

mod aborted;
mod ending;
mod identity;
mod joining;
mod offsets;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::groups::ROW_BYTES;
use super::{GroupId, Ledger};
use crate::pure::format::Unreadable;
use crate::pure::ids::{
    EntryNumber, Offset, PartitionId, ProducerEpoch, ProducerId, Timestamp, TransactionResult, TransactionVersion,
};

pub use aborted::{Aborted, Aborts};
pub use ending::{AbortOverdue, EndTransaction};
pub use identity::{ExpireTransactionalIds, InitProducer};
pub use joining::AddToTransaction;
pub use offsets::{PendingOffset, StageOffsets};

pub type TransactionalId = Arc<str>;

#[derive(Debug, Default)]
pub(super) struct Transactions {
    metadata: BTreeMap<TransactionalId, TransactionMetadata>,
    open: BTreeMap<ProducerId, Transaction>,

    // Derived from the above.
    ids: BTreeMap<ProducerId, TransactionalId>,
    bytes: usize,
}

/// A transactional id, and the one producer that may use it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TransactionMetadata {
    pub producer: ProducerEpoch,
    /// Who the producer was until a change that it may not have heard of. That producer is no zombie, and may catch up.
    previous_producer: Option<ProducerEpoch>,
    pub timeout: Duration,
    /// When the producer's latest transaction began.
    pub began: Option<Timestamp>,
    /// How that transaction ended, once it has.
    pub result: Option<TransactionResult>,
    /// The entry that last ended a transaction.
    pub last_end: EntryNumber,
    last_used: Timestamp,
}

/// A transaction that is open.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Transaction {
    /// The entry that opened it.
    opened: EntryNumber,
    deadline: Timestamp,
    /// With the offset of its first record in each, once it has one.
    pub partitions: BTreeMap<PartitionId, Option<Offset>>,
    groups: BTreeSet<GroupId>,
}

/// Who a command comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sender {
    pub id: TransactionalId,
    pub producer: ProducerEpoch,
    pub version: TransactionVersion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum TransactionRefusal {
    #[error("the producer id does not belong to the transactional id")]
    UnknownProducer,
    #[error("a newer producer has the transactional id, or the transaction timed out")]
    Fenced,
    #[error("the partition or group was not added to an open transaction")]
    NotAdded,
    #[error("the request contradicts the state of the producer's transaction")]
    Contradiction,
    #[error("a transaction of the producer ended or began while this request was under way")]
    Overtaken,
    #[error("the cluster holds as many transactional ids and transactions as it can")]
    NoRoom,
}

impl Transaction {
    fn bytes(&self) -> usize {
        ROW_BYTES * (1 + self.partitions.len()) + self.groups.iter().map(|group| weigh(group)).sum::<usize>()
    }
}

fn weigh(name: &str) -> usize {
    ROW_BYTES + name.len()
}

impl Ledger {
    pub fn transaction_metadata(&self, id: &str) -> Option<&TransactionMetadata> {
        self.transactions.metadata.get(id)
    }

    pub fn transactional_ids(&self) -> impl Iterator<Item = (&TransactionalId, &TransactionMetadata)> {
        self.transactions.metadata.iter()
    }

    pub fn transactional_id(&self, producer: ProducerId) -> Option<&TransactionalId> {
        self.transactions.ids.get(&producer)
    }

    pub fn open_transaction(&self, producer: ProducerId) -> Option<&Transaction> {
        self.transactions.open.get(&producer)
    }

    /// Where the producer's open transaction first wrote to a partition.
    pub fn transaction_start(&self, producer: ProducerId, partition: PartitionId) -> Option<Offset> {
        *self.open_transaction(producer)?.partitions.get(&partition)?
    }

    /// The id's metadata, if the sender holds it. A timeout counts from its deadline, not from when upkeep notices.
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

    pub(super) fn load_transaction_metadata(&mut self, id: TransactionalId, metadata: TransactionMetadata) {
        self.transactions.bytes += weigh(&id);
        self.transactions.ids.insert(metadata.producer.id, id.clone());
        self.transactions.metadata.insert(id, metadata);
    }

    pub(super) fn load_transaction(&mut self, producer: ProducerId, open: Transaction) -> Result<(), Unreadable> {
        self.transactional_id(producer).ok_or(Unreadable::Malformed)?;
        for (id, first_offset) in &open.partitions {
            if let Some((partition, first_offset)) = self.partition_mut(*id).zip(*first_offset) {
                partition.unstable.insert(first_offset);
            }
        }
        self.transactions.bytes += open.bytes();
        self.transactions.open.insert(producer, open);
        Ok(())
    }
}

impl TransactionMetadata {
    /// Under transaction version 1 all of a producer's transactions look alike, so a request that was held up inside an
    /// agent could land in the one after its own. It is told apart by having arrived before its own ended.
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
