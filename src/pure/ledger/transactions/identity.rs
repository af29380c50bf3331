//! Which producer holds a transactional id: taking it, moving to the next epoch, and forgetting it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{TransactionRefusal, TransactionalId, Transactor, weigh};
use crate::pure::ids::{ProducerEpoch, Timestamp, Verdict};
use crate::pure::ledger::command::Apply;
use crate::pure::ledger::{IssueProducerId, Ledger, RowKey};

/// The one above it is kept for the markers that fence it.
pub(super) const LAST_EPOCH: i16 = i16::MAX - 1;

/// Gives a transactional id to a producer, fencing whoever had it and aborting their transaction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InitTransactor {
    pub id: TransactionalId,
    pub timeout: Duration,
    /// Set by a producer that is recovering from an error. It must not fence one that has replaced it.
    pub resuming: Option<ProducerEpoch>,
}

impl Apply for InitTransactor {
    type Outcome = Result<ProducerEpoch, TransactionRefusal>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let InitTransactor { id, timeout, resuming } = self;
        let Some(&Transactor { holder, formerly, .. }) = ledger.transactor(&id) else {
            return ledger.create_transactor(id, timeout);
        };
        let is_open = ledger.open_transaction(holder.id).is_some();
        match resuming {
            None => {
                if is_open {
                    ledger.abort_and_fence(&id);
                }
                ledger.next_epoch(&id);
            }
            Some(producer) if producer == holder => ledger.abort_and_fence(&id),
            Some(_) if resuming == formerly => {}
            Some(_) => return Err(TransactionRefusal::Fenced),
        }
        let transactor = ledger.use_transactor(&id).ok_or(TransactionRefusal::UnknownProducer)?;
        (transactor.formerly, transactor.timeout) = (resuming, timeout);
        (transactor.began, transactor.verdict) = (None, None);
        Ok(transactor.holder)
    }
}

impl Ledger {
    fn create_transactor(
        &mut self,
        id: TransactionalId,
        timeout: Duration,
    ) -> Result<ProducerEpoch, TransactionRefusal> {
        if self.transactions.bytes >= self.header.parameters.max_transaction_bytes / 2 {
            return Err(TransactionRefusal::NoRoom);
        }
        let holder = ProducerEpoch { id: IssueProducerId.apply(self).ok_or(TransactionRefusal::NoRoom)?, epoch: 0 };
        let last_used = self.time();
        self.touch(RowKey::Transactor(id.clone()));
        let transactor =
            Transactor { holder, formerly: None, timeout, began: None, verdict: None, last_end: 0, last_used };
        self.load_transactor(id, transactor);
        Ok(holder)
    }

    /// The transactor, for changing it.
    pub(super) fn use_transactor(&mut self, id: &TransactionalId) -> Option<&mut Transactor> {
        self.touch(RowKey::Transactor(id.clone()));
        let transactor = self.transactions.transactors.get_mut(id)?;
        transactor.last_used = self.header.time;
        Some(transactor)
    }

    pub(super) fn abort_and_fence(&mut self, id: &TransactionalId) {
        self.end_transaction(id, Verdict::Abort, true);
    }

    /// Fences the holder's present epoch. After the last epoch comes a new producer id.
    pub(super) fn next_epoch(&mut self, id: &TransactionalId) {
        let Some(&Transactor { holder: old, .. }) = self.transactor(id) else { return };
        let new =
            if old.epoch < LAST_EPOCH { ProducerEpoch { epoch: old.epoch + 1, ..old } } else { self.fresh_id(id, old) };
        if let Some(transactor) = self.use_transactor(id) {
            (transactor.holder, transactor.formerly) = (new, Some(old));
        }
    }

    /// After a loss, any producer may be in a transaction of which a part is gone, at any epoch. None may go on.
    pub(in crate::pure::ledger) fn fence_all_transactors(&mut self) {
        for id in Vec::from_iter(self.transactions.transactors.keys().cloned()) {
            self.abort_and_fence(&id);
            let Some(&Transactor { holder, .. }) = self.transactor(&id) else { continue };
            let fresh = self.fresh_id(&id, holder);
            if let Some(transactor) = self.use_transactor(&id) {
                (transactor.holder, transactor.formerly) = (fresh, None);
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
    pub fn idle_transactors(&self, horizon: Timestamp) -> impl Iterator<Item = &TransactionalId> {
        self.transactors()
            .filter(move |(_, it)| it.last_used < horizon && self.open_transaction(it.holder.id).is_none())
            .map(|(id, _)| id)
    }
}

/// Forgets the transactional ids that have been idle since `horizon`. The outcome counts them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpireTransactors {
    pub horizon: Timestamp,
}

impl Apply for ExpireTransactors {
    type Outcome = usize;

    fn apply(self, ledger: &mut Ledger) -> usize {
        let idle: Vec<_> = ledger.idle_transactors(self.horizon).cloned().collect();
        for id in &idle {
            if let Some(transactor) = ledger.transactions.transactors.remove(id) {
                ledger.transactions.ids.remove(&transactor.holder.id);
                ledger.transactions.bytes = ledger.transactions.bytes.saturating_sub(weigh(id));
            }
            ledger.touch(RowKey::Transactor(id.clone()));
        }
        idle.len()
    }
}
