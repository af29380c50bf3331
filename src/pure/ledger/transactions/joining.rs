//! How partitions, groups and batches become part of a transaction. The first to join opens it.

use super::weigh;
use crate::pure::format::Apply;
use crate::pure::ids::{Offset, PartitionId, ProducerEpoch, ProducerId, Sequenced, TransactionVersion};
use crate::pure::ledger::table::ROW_BYTES;
use crate::pure::ledger::{
    AddToTransaction, GroupId, Ledger, Sender, Transaction, TransactionMetadata, TransactionRefusal, TransactionalId,
};

impl Apply<Ledger> for AddToTransaction {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        ledger.held_by(&self.sender)?.check_timely(self.sender.version)?;
        ledger.check_room(ROW_BYTES * self.partitions.len() + self.group.as_deref().map_or(0, weigh))?;
        ledger.add_to_transaction(&self.sender.id, self.partitions, self.group);
        Ok(())
    }
}

impl Ledger {
    /// Whether the sender may write to a partition.
    pub fn check_partition_joins(&self, sender: &Sender, partition: PartitionId) -> Result<(), TransactionRefusal> {
        self.check_joins(sender, ROW_BYTES, |open| open.partitions.contains_key(&partition))
    }

    /// Whether the sender may commit a group's offsets.
    pub fn check_group_joins(&self, sender: &Sender, group: &str) -> Result<(), TransactionRefusal> {
        self.check_joins(sender, weigh(group), |open| open.groups.contains(group))
    }

    fn check_joins(
        &self,
        sender: &Sender,
        bytes: usize,
        is_added: impl FnOnce(&Transaction) -> bool,
    ) -> Result<(), TransactionRefusal> {
        let metadata = self.held_by(sender)?;
        match sender.version {
            _ if self.open_transaction(sender.producer.id).is_some_and(is_added) => {
                metadata.check_timely(sender.version)
            }
            TransactionVersion::V1 { .. } => Err(TransactionRefusal::NotAdded),
            TransactionVersion::V2 => self.check_room(bytes),
        }
    }

    /// Whether the state of its producer's transaction allows a batch to be appended. `version` is `None` for a batch
    /// that is not transactional.
    pub(in crate::pure::ledger) fn check_batch_joins(
        &self,
        partition: PartitionId,
        label: Sequenced,
        version: Option<TransactionVersion>,
    ) -> Result<(), TransactionRefusal> {
        let producer = ProducerEpoch { id: label.producer, epoch: label.epoch };
        match (self.transactional_id(producer.id), version) {
            (Some(id), Some(version)) => {
                self.check_partition_joins(&Sender { id: id.clone(), producer, version }, partition)
            }
            (None, Some(_)) => Err(TransactionRefusal::UnknownProducer),
            (Some(id), None) if self.transaction_metadata(id).is_some_and(|it| producer.epoch < it.producer.epoch) => {
                Err(TransactionRefusal::Fenced)
            }
            (_, None) if self.transaction_start(producer.id, partition).is_some() => {
                Err(TransactionRefusal::Contradiction)
            }
            (_, None) => Ok(()),
        }
    }

    /// Notes a transactional batch. The first in a partition holds back that partition's last stable offset.
    pub(in crate::pure::ledger) fn batch_joined(&mut self, producer: ProducerId, id: PartitionId, base_offset: Offset) {
        if self.transaction_start(producer, id).is_none()
            && let Some(transactional_id) = self.transactional_id(producer).cloned()
        {
            self.add_to_transaction(&transactional_id, [id], None);
            self.tables.transactions.update(&producer, |open| open.partitions.insert(id, Some(base_offset)));
            self.tables.partitions.update(&id, |partition| partition.unstable.insert(base_offset));
        }
    }

    fn check_room(&self, bytes: usize) -> Result<(), TransactionRefusal> {
        let fits = self.transaction_bytes().saturating_add(bytes) <= self.header.parameters.max_transaction_bytes;
        fits.then_some(()).ok_or(TransactionRefusal::NoRoom)
    }

    pub(super) fn add_to_transaction(
        &mut self,
        id: &TransactionalId,
        partitions: impl IntoIterator<Item = PartitionId>,
        group: Option<GroupId>,
    ) {
        let Some(&TransactionMetadata { producer, timeout, .. }) = self.transaction_metadata(id) else { return };
        if self.open_transaction(producer.id).is_none() {
            let (now, opened) = (self.time(), self.position().number);
            self.use_metadata(id, |metadata| {
                metadata.began = Some(now);
                (metadata.result, metadata.previous_producer) = (None, None);
            });
            let open = Transaction { opened, deadline: now + timeout, ..Transaction::default() };
            self.tables.transactions.insert(producer.id, open);
        }
        self.tables.transactions.update(&producer.id, |open| {
            partitions.into_iter().for_each(|partition| _ = open.partitions.entry(partition).or_default());
            open.groups.extend(group);
        });
    }
}
