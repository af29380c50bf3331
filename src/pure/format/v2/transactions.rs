//! An operator's abort of a transaction.

use serde::{Deserialize, Serialize};

use crate::pure::format::v1::ids::{EntryNumber, TransactionalId};

/// Aborts the id's open transaction and fences its producer, if it is the transaction that entry `opened` began.
/// Otherwise it changes nothing. The outcome says whether it aborted.
///
/// `EndTransaction` cannot do this. When it fences, it knows a transaction only by its producer's epoch, and under
/// transaction version 1 the producer's next transaction has the same epoch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AbortTransaction {
    pub id: TransactionalId,
    pub opened: EntryNumber,
}
