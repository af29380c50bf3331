//! Which producer holds a transactional id: taking it, moving to the next epoch, and forgetting it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{TransactionMetadata, TransactionRefusal, TransactionalId, weigh};
use crate::pure::ids::{ProducerEpoch, Timestamp, TransactionResult};
use crate::pure::ledger::command::Apply;
use crate::pure::ledger::{IssueProducerId, Ledger, RowKey};

/// The one above it is kept for the markers that fence it.
pub(super) const LAST_EPOCH: i16 = i16::MAX - 1;

/// Gives a transactional id to a producer, fencing whoever had it and aborting their transaction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InitProducer {
    pub id: TransactionalId,
    pub timeout: Duration,
    /// Set by a producer that is recovering from an error. It must not fence one that has replaced it.
    pub resuming: Option<ProducerEpoch>,
}

impl Apply for InitProducer {
    type Outcome = Result<ProducerEpoch, TransactionRefusal>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let InitProducer { id, timeout, resuming } = self;
        let Some(&TransactionMetadata { producer: current, previous_producer, .. }) = ledger.transaction_metadata(&id)
        else {
            return ledger.create_metadata(id, timeout);
        };
        let is_open = ledger.open_transaction(current.id).is_some();
        match resuming {
            None => {
                if is_open {
                    ledger.abort_and_fence(&id);
                }
                ledger.next_epoch(&id);
            }
            Some(producer) if producer == current => ledger.abort_and_fence(&id),
            Some(_) if resuming == previous_producer => {}
            Some(_) => return Err(TransactionRefusal::Fenced),
        }
        let metadata = ledger.use_metadata(&id).ok_or(TransactionRefusal::UnknownProducer)?;
        (metadata.previous_producer, metadata.timeout) = (resuming, timeout);
        (metadata.began, metadata.result) = (None, None);
        Ok(metadata.producer)
    }
}

impl Ledger {
    fn create_metadata(&mut self, id: TransactionalId, timeout: Duration) -> Result<ProducerEpoch, TransactionRefusal> {
        if self.transactions.bytes >= self.header.parameters.max_transaction_bytes / 2 {
            return Err(TransactionRefusal::NoRoom);
        }
        let producer = ProducerEpoch { id: IssueProducerId.apply(self).ok_or(TransactionRefusal::NoRoom)?, epoch: 0 };
        let last_used = self.time();
        self.touch(RowKey::TransactionalId(id.clone()));
        let metadata = TransactionMetadata {
            producer,
            previous_producer: None,
            timeout,
            began: None,
            result: None,
            last_end: 0,
            last_used,
        };
        self.load_transaction_metadata(id, metadata);
        Ok(producer)
    }

    /// The id's metadata, for changing it.
    pub(super) fn use_metadata(&mut self, id: &TransactionalId) -> Option<&mut TransactionMetadata> {
        self.touch(RowKey::TransactionalId(id.clone()));
        let metadata = self.transactions.metadata.get_mut(id)?;
        metadata.last_used = self.header.time;
        Some(metadata)
    }

    pub(super) fn abort_and_fence(&mut self, id: &TransactionalId) {
        self.end_transaction(id, TransactionResult::Abort, true);
    }

    /// Fences the producer's present epoch. After the last epoch comes a new producer id.
    pub(super) fn next_epoch(&mut self, id: &TransactionalId) {
        let Some(&TransactionMetadata { producer: old, .. }) = self.transaction_metadata(id) else { return };
        let new =
            if old.epoch < LAST_EPOCH { ProducerEpoch { epoch: old.epoch + 1, ..old } } else { self.fresh_id(id, old) };
        if let Some(metadata) = self.use_metadata(id) {
            (metadata.producer, metadata.previous_producer) = (new, Some(old));
        }
    }

    /// After a loss, any producer may be in a transaction of which a part is gone, at any epoch. None may go on.
    pub(in crate::pure::ledger) fn fence_all_transactional_ids(&mut self) {
        for id in Vec::from_iter(self.transactions.metadata.keys().cloned()) {
            self.abort_and_fence(&id);
            let Some(&TransactionMetadata { producer: current, .. }) = self.transaction_metadata(&id) else { continue };
            let fresh = self.fresh_id(&id, current);
            if let Some(metadata) = self.use_metadata(&id) {
                (metadata.producer, metadata.previous_producer) = (fresh, None);
            }
        }
    }

    fn fresh_id(&mut self, id: &TransactionalId, old: ProducerEpoch) -> ProducerEpoch {
        let fresh = self.header.next_producer_id;
        self.header.next_producer_id = fresh.saturating_add(1);
        self.transactions.ids.remove(&old.id);
        self.transactions.ids.insert(fresh, id.clone());
        ProducerEpoch { id: fresh, epoch: 0 }
    }

    /// The transactional ids that have no open transaction, and have not been used since `horizon`.
    pub fn idle_transactional_ids(&self, horizon: Timestamp) -> impl Iterator<Item = &TransactionalId> {
        self.transactional_ids()
            .filter(move |(_, it)| it.last_used < horizon && self.open_transaction(it.producer.id).is_none())
            .map(|(id, _)| id)
    }
}

/// Forgets the transactional ids that have been idle since `horizon`. The outcome counts them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpireTransactionalIds {
    pub horizon: Timestamp,
}

impl Apply for ExpireTransactionalIds {
    type Outcome = usize;

    fn apply(self, ledger: &mut Ledger) -> usize {
        let idle: Vec<_> = ledger.idle_transactional_ids(self.horizon).cloned().collect();
        for id in &idle {
            if let Some(metadata) = ledger.transactions.metadata.remove(id) {
                ledger.transactions.ids.remove(&metadata.producer.id);
                ledger.transactions.bytes = ledger.transactions.bytes.saturating_sub(weigh(id));
            }
            ledger.touch(RowKey::TransactionalId(id.clone()));
        }
        idle.len()
    }
}
