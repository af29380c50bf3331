//! The ledger: the cluster's state, which results from applying the journal's entries in order.
//!
//! Applying is pure and total: no I/O, clock, randomness, hash order or panic, whatever an entry holds. Two releases
//! must reach the same state from the same journal, so what a released command does may never change. Validation,
//! policy and Kafka's error codes belong before the append or after the outcome.

mod checkpoint;
mod commit;
mod deletion;
mod documents;
mod entry;
mod extent;
mod groups;
mod index;
mod inline;
mod jump;
mod offsets;
mod partition;
mod producers;
mod registry;
mod spill;
mod table;
mod tables;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod topics;
mod transactions;
mod version;

use std::collections::{BTreeMap, BTreeSet};

use self::inline::Inlined;
use self::tables::Tables;
use crate::pure::format::Version;
use crate::pure::format::v1::rows::Header;
use crate::pure::ids::{EntryNumber, PartitionId, ProducerId, Timestamp, TopicId};

pub use self::checkpoint::Checkpoint;
pub use self::entry::Applied;
pub use self::groups::StoredGroup;
pub use self::index::{IndexChange, IndexRow, Stage};
pub use self::partition::Partition;
pub use self::spill::SpillNames;
pub use self::topics::Topic;
pub use self::transactions::Aborted;
pub use crate::pure::format::v1::coordination::*;
pub use crate::pure::format::v1::entries::*;
pub use crate::pure::format::v1::ids::{GroupId, Position, TransactionalId};
pub use crate::pure::format::v1::objects::{Extent, Source};
pub use crate::pure::format::v1::outcomes::*;
pub use crate::pure::format::v1::rows::{
    CommittedOffset, DocumentVersion, Fields, OffsetAndMetadata, Parameters, RegistryKey, Revision, Transaction,
    TransactionMetadata,
};
pub use crate::pure::format::{Command, DocumentKey, Operation, Outcome};

#[derive(Debug, Default)]
pub struct Ledger {
    /// Stored as the version of the header's row.
    format: Version,
    header: Header,
    tables: Tables,

    // Derived from the tables, and made anew when they are loaded.
    topic_ids: BTreeMap<String, TopicId>,
    /// The names of the topics, with `_` for every `.`.
    folded_names: BTreeSet<String>,
    partition_count: usize,
    transactional_ids: BTreeMap<ProducerId, TransactionalId>,

    // Bookkeeping, on which no outcome depends.
    /// Partitions whose bounds the current entry moved.
    moved: Vec<PartitionId>,
    /// Topics that the current entry deleted.
    deleted: BTreeSet<TopicId>,
    reindexed: EntryNumber,
    inlined: Inlined,
}

impl Default for Parameters {
    /// What an empty journal starts from. Changing these is a change of format.
    fn default() -> Parameters {
        Parameters {
            max_object_age: std::time::Duration::from_secs(30),
            max_partitions: 100_000,
            max_producer_states: 2_000_000,
            max_group_bytes: 512 << 20,
            max_transaction_bytes: 256 << 20,
        }
    }
}

impl Ledger {
    pub fn position(&self) -> Position {
        self.header.position
    }

    pub fn time(&self) -> Timestamp {
        self.header.time
    }

    pub fn parameters(&self) -> &Parameters {
        &self.header.parameters
    }
}
