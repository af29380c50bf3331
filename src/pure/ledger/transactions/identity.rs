//! Which producer holds a transactional id: taking it, moving to the next epoch, and forgetting it.

use std::time::Duration;

use crate::pure::format::Apply;
use crate::pure::ids::{ProducerEpoch, Timestamp, TransactionResult};
use crate::pure::ledger::{
    ExpireTransactionalIds, ExpireTransactionalIdsV2, Found, InitProducer, IssueProducerId, Ledger,
    TransactionMetadata, TransactionRefusal, TransactionalId,
};

/// The highest epoch that a producer gets. `i16::MAX` is reserved, because the markers that fence a producer carry its
/// epoch plus one.
pub(super) const LAST_EPOCH: i16 = i16::MAX - 1;

impl Apply<Ledger> for InitProducer {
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
        let producer = ledger.use_metadata(&id, |metadata| {
            metadata.previous_producer = resuming;
            metadata.timeout = timeout;
            (metadata.began, metadata.result) = (None, None);
            metadata.producer
        });
        producer.ok_or(TransactionRefusal::UnknownProducer)
    }
}

impl Ledger {
    fn create_metadata(&mut self, id: TransactionalId, timeout: Duration) -> Result<ProducerEpoch, TransactionRefusal> {
        if self.transaction_bytes() >= self.header.parameters.max_transaction_bytes / 2 {
            return Err(TransactionRefusal::NoRoom);
        }
        let producer = ProducerEpoch { id: IssueProducerId.apply(self).ok_or(TransactionRefusal::NoRoom)?, epoch: 0 };
        let last_used = self.time();
        let metadata = TransactionMetadata {
            producer,
            previous_producer: None,
            timeout,
            began: None,
            result: None,
            last_end: 0,
            last_used,
        };
        self.transactional_ids.insert(producer.id, id.clone());
        self.tables.transaction_metadata.insert(id, metadata);
        Ok(producer)
    }

    /// Changes the id's metadata, which counts as a use of the id.
    pub(super) fn use_metadata<T>(
        &mut self,
        id: &TransactionalId,
        change: impl FnOnce(&mut TransactionMetadata) -> T,
    ) -> Option<T> {
        self.tables.transaction_metadata.update(id, |metadata| {
            metadata.last_used = self.header.time;
            change(metadata)
        })
    }

    fn forget_transactional_id(&mut self, id: &TransactionalId) {
        if let Some(metadata) = self.tables.transaction_metadata.remove(id) {
            self.transactional_ids.remove(&metadata.producer.id);
        }
    }

    pub(super) fn abort_and_fence(&mut self, id: &TransactionalId) {
        self.end_transaction(id, TransactionResult::Abort, true);
    }

    /// Fences the producer's present epoch. After the last epoch comes a new producer id.
    pub(super) fn next_epoch(&mut self, id: &TransactionalId) {
        let Some(&TransactionMetadata { producer: old, .. }) = self.transaction_metadata(id) else { return };
        let new =
            if old.epoch < LAST_EPOCH { ProducerEpoch { epoch: old.epoch + 1, ..old } } else { self.fresh_id(id, old) };
        self.use_metadata(id, |metadata| (metadata.producer, metadata.previous_producer) = (new, Some(old)));
    }

    /// Aborts every open transaction, and moves every transactional id to a new producer id. After entries were lost, a
    /// producer may be in a transaction whose first records are gone, and committing the rest would break atomicity. A
    /// higher epoch would not be enough to fence it, because the lost entries may have issued any epoch.
    pub(in crate::pure::ledger) fn fence_all_transactional_ids(&mut self) {
        for id in Vec::from_iter(self.transactional_ids().map(|(id, _)| id.clone())) {
            self.abort_and_fence(&id);
            let Some(&TransactionMetadata { producer: current, .. }) = self.transaction_metadata(&id) else { continue };
            let fresh = self.fresh_id(&id, current);
            self.use_metadata(&id, |metadata| (metadata.producer, metadata.previous_producer) = (fresh, None));
        }
    }

    fn fresh_id(&mut self, id: &TransactionalId, old: ProducerEpoch) -> ProducerEpoch {
        let fresh = self.header.next_producer_id;
        self.header.next_producer_id = fresh.saturating_add(1);
        self.transactional_ids.remove(&old.id);
        self.transactional_ids.insert(fresh, id.clone());
        ProducerEpoch { id: fresh, epoch: 0 }
    }

    /// The transactional ids that have no open transaction, and have not been used since `horizon`.
    pub fn idle_transactional_ids(
        &self,
        horizon: Timestamp,
        after: Option<&TransactionalId>,
    ) -> Found<TransactionalId> {
        self.tables.transaction_metadata.search(after, |metadata| self.is_idle(metadata, horizon))
    }

    fn is_idle(&self, metadata: &TransactionMetadata, horizon: Timestamp) -> bool {
        metadata.last_used < horizon && self.open_transaction(metadata.producer.id).is_none()
    }
}

impl Apply<Ledger> for ExpireTransactionalIds {
    fn apply(self, ledger: &mut Ledger) -> usize {
        let idle = ledger.transactional_ids().filter(|(_, metadata)| ledger.is_idle(metadata, self.horizon));
        ExpireTransactionalIdsV2 { horizon: self.horizon, ids: idle.map(|(id, _)| id.clone()).collect() }.apply(ledger)
    }
}

impl Apply<Ledger> for ExpireTransactionalIdsV2 {
    fn apply(self, ledger: &mut Ledger) -> usize {
        let known = ledger.tables.transaction_metadata.len();
        for id in self.ids {
            if ledger.transaction_metadata(&id).is_some_and(|metadata| ledger.is_idle(metadata, self.horizon)) {
                ledger.forget_transactional_id(&id);
            }
        }
        known - ledger.tables.transaction_metadata.len()
    }
}
