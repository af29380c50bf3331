//! The ledger: the cluster's state, which results from applying the journal's entries in order.
//!
//! Applying is pure and total: no I/O, clock, randomness, hash order or panic, whatever an entry holds. Two releases
//! must reach the same state from the same journal, so everything here is part of the storage format. Validation,
//! policy and Kafka's error codes belong before the append or after the outcome.

mod checkpoint;
mod command;
mod commit;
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
mod rows;
mod spill;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod topics;
mod transactions;
mod version;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::pure::format::Version;
use crate::pure::ids::{EntryNumber, Incarnation, PartitionId, ProducerId, Timestamp, TopicId};

pub use checkpoint::Checkpoint;
pub use command::{Command, Operation, Outcome};
pub use commit::{BatchOutcome, Commit};
pub use documents::{DocumentKey, DocumentVersion, Fields, SetDocument};
pub use entry::{Applied, Dated, Digest, Entry};
pub use extent::{Extent, Source};
pub use groups::{Claim, ClaimGroup, DeleteGroup, GroupId, GroupRefusal, ReleaseGroups, SaveGroup, StoredGroup};
pub use index::{IndexChange, IndexRow, Reindex, Revision, Stage};
pub use inline::{CommitInline, InlineBatch};
pub use jump::Jump;
pub use offsets::{CommitOffsets, CommittedOffset, DeleteOffsets, OffsetAndMetadata};
pub use partition::Partition;
pub use producers::{ExpireProducers, IssueProducerId};
pub use registry::{EditRegistry, RegistryKey, RegistryRefusal};
pub use spill::SpillNames;
pub use topics::{AdvanceLogStart, CreateTopic, DeleteTopic, GrowTopic, Topic, TopicRefusal};
pub use transactions::{
    AbortOverdue, Aborted, AddToTransaction, EndTransaction, ExpireTransactionalIds, InitProducer, Sender,
    StageOffsets, Transaction, TransactionMetadata, TransactionRefusal,
};
pub use version::RaiseFormat;

use documents::Document;
use entry::Writer;
use inline::Inlined;
use producers::NewProducers;
use rows::RowKey;
use transactions::Transactions;

#[derive(Debug, Default)]
pub struct Ledger {
    header: Header,
    writers: BTreeMap<Incarnation, Writer>,
    topics: BTreeMap<TopicId, Topic>,
    documents: BTreeMap<DocumentKey, Document>,
    groups: BTreeMap<GroupId, StoredGroup>,
    transactions: Transactions,

    // Derived from the above.
    topic_ids: BTreeMap<String, TopicId>,
    /// The names of the topics, with `_` for every `.`.
    folded_names: BTreeSet<String>,
    partition_count: usize,
    producer_states: usize,
    group_bytes: usize,

    // Bookkeeping, on which no outcome depends.
    /// The rows that the checkpoint may lack, with the entry that last changed each. Appends are too many to note here,
    /// so a partition and its producers keep their own `written`.
    touched: BTreeMap<RowKey, EntryNumber>,
    /// Partitions whose bounds the current entry moved.
    moved: Vec<PartitionId>,
    reindexed: EntryNumber,
    inlined: Inlined,
}

/// The ledger's single values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Header {
    /// Stored as the version of the header's row, so that an older release reads no further.
    #[serde(skip)]
    format: Version,
    position: Position,
    /// The database's clock at the last entry. It never moves back.
    time: Timestamp,
    /// A running hash of all outcomes, by which agents notice that they disagree.
    hash: u64,
    parameters: Parameters,
    /// The last entry that created, grew or deleted a topic.
    topics_changed: EntryNumber,
    next_producer_id: ProducerId,
    /// The newest producer that wrote to a topic that is now deleted, or may have in a history that was lost.
    forgotten_producer: Option<ProducerId>,
    new_producers: NewProducers,
    /// When the last jump was.
    jumped: Option<Timestamp>,
}

/// Identifies an entry. The stamp is random, so it tells apart two histories that used the same number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Position {
    pub number: EntryNumber,
    pub stamp: i64,
}

/// The limits that outcomes depend on. They are state, never an agent's flags, so that all agents agree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameters {
    /// An older object is never committed, which is what makes deleting orphans safe.
    pub max_object_age: Duration,
    pub max_partitions: usize,
    /// Pairs of producer and partition. From half of it new pairs are paced, and at three quarters new producers are
    /// refused, so that live ones can go on.
    pub max_producer_states: usize,
    /// Groups with their members and offsets. At half of it new groups are refused, so that live ones can go on.
    pub max_group_bytes: usize,
    /// Transactional ids and open transactions. At half of it new ids are refused, so that live ones can go on.
    pub max_transaction_bytes: usize,
}

impl Default for Parameters {
    /// What an empty journal starts from. Changing these is a change of format.
    fn default() -> Parameters {
        Parameters {
            max_object_age: Duration::from_secs(30),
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

    /// Notes that the current entry changed or removed a row.
    fn touch(&mut self, key: RowKey) {
        self.touched.insert(key, self.header.position.number);
    }
}
