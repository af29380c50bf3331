//! The ledger: the cluster's state, which results from applying the journal's entries in order.
//!
//! Applying is pure and total: no I/O, clock, randomness, hash order or panic, whatever an entry holds. Two releases
//! must reach the same state from the same journal, so what a released command does may never change. Validation,
//! policy and Kafka's error codes belong before the append or after the outcome.

mod adoption;
mod checkpoint;
mod commit;
mod deletion;
mod documents;
mod entry;
mod extent;
mod groups;
mod holes;
mod iceberg;
mod imports;
mod index;
mod inline;
mod jump;
mod limits;
mod offsets;
mod partition;
mod producers;
mod registry;
mod shares;
mod spill;
mod table;
mod tables;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod topics;
mod transactions;
mod undelete;
mod version;

use std::collections::{BTreeMap, BTreeSet};

use self::inline::Inlined;
use self::tables::Tables;
use crate::pure::format::Version;
use crate::pure::format::v2::header::Header;
use crate::pure::ids::{PartitionId, ProducerId, Timestamp, TopicId};

pub use self::checkpoint::Checkpoint;
pub use self::entry::Applied;
pub use self::groups::StoredGroup;
pub use self::index::{IndexChange, IndexRow, Stage};
pub use self::inline::InlineBytes;
pub use self::partition::Partition;
pub use self::spill::{Spill, SpillNames};
pub use self::table::Found;
pub use self::topics::Topic;
pub use self::transactions::Aborted;
pub use crate::pure::format::v1::coordination::*;
pub use crate::pure::format::v1::entries::*;
pub use crate::pure::format::v1::ids::{GroupId, Position, TransactionalId};
pub use crate::pure::format::v1::objects::{Extent, Source};
pub use crate::pure::format::v1::outcomes::*;
pub use crate::pure::format::v1::rows::{
    CommittedOffset, DocumentVersion, Fields, OffsetAndMetadata, RegistryKey, Revision, Transaction,
    TransactionMetadata,
};
pub use crate::pure::format::v2::attachments::*;
pub use crate::pure::format::v2::copies::{Copies, Holder};
pub use crate::pure::format::v2::header::Parameters;
pub use crate::pure::format::v2::holes::JumpV2;
pub use crate::pure::format::v2::iceberg::*;
pub use crate::pure::format::v2::imports::*;
pub use crate::pure::format::v2::limits::*;
pub use crate::pure::format::v2::registry::*;
pub use crate::pure::format::v2::removals::*;
pub use crate::pure::format::v2::shares::{RecordState, SaveSharePartitions, SharePartitionRow};
pub use crate::pure::format::v2::transactions::AbortTransaction;
pub use crate::pure::format::v2::undelete::*;
pub use crate::pure::format::{Command, DocumentKey, Operation, Outcome};

#[derive(Debug, Default)]
pub struct Ledger {
    /// The cluster's format version. A checkpoint stores it as the version in front of the header's row.
    format: Version,
    header: Header,
    tables: Tables,

    // Derived from the tables, and made anew when they are loaded.
    topic_ids: BTreeMap<String, TopicId>,
    /// The names of the topics, with `_` for every `.`.
    folded_names: BTreeSet<String>,
    /// Includes the partitions of deleted topics that are being purged, but not of those that are retained.
    partition_count: usize,
    retained_weight: usize,
    config_bytes: usize,
    /// The topics on which `virga.table` is set, to either value.
    table_switches: BTreeSet<TopicId>,
    transactional_ids: BTreeMap<ProducerId, TransactionalId>,

    // Bookkeeping, on which no outcome depends.
    /// Partitions whose bounds the current entry moved.
    moved: Vec<PartitionId>,
    /// Topics that the current entry deleted.
    deleted: BTreeSet<TopicId>,
    /// Partitions whose index rows were rewritten, and whose extents in memory may therefore be out of date.
    reindexed: BTreeSet<PartitionId>,
    inlined: Inlined,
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
