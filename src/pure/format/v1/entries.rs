//! Journal entries, and the commands that write records or change topics and documents.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::ids::{EntryNumber, Incarnation, Offset, PartitionId, SchemaId, Timestamp, TopicId};
use super::objects::{BatchSummary, Manifest};
use super::rows::{DocumentVersion, Fields, RegistryKey, Revision};
use crate::pure::format::{Command, DocumentKey, Version};

/// All the commands that one agent had ready.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub writer: Incarnation,
    /// Rises with each new entry of the writer. After a lost reply the writer sends the same entry again, and the
    /// ledger recognizes the copy by this counter and ignores it.
    pub counter: u64,
    pub digest: Digest,
    pub commands: Vec<Dated>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dated {
    /// The command is skipped if it is appended after this time. The time is fixed when the client's request arrives,
    /// so an agent that wakes from a freeze cannot carry out a request which the client gave up on long ago.
    pub deadline: Timestamp,
    pub command: Command,
}

/// An agent's running hash of all outcomes up to entry `number`. Other agents compare it with their own hash at that
/// entry, to notice if their ledgers differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub number: EntryNumber,
    pub hash: u64,
}

/// Appends the objects' batches to their partitions, in order. The outcome has one item for each object. It is `None`
/// if any object is older than `max_object_age`, because the sweep may delete such an object. Then no object is
/// appended, since the batches of later objects must not get ahead of the refused ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commit {
    pub objects: Vec<Manifest>,
}

/// Appends batches that travel in the entry itself to their partitions, in order. The outcome has one item for each
/// batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitInline {
    pub batches: Vec<InlineBatch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InlineBatch {
    pub partition: PartitionId,
    pub summary: BatchSummary,
    pub bytes: Bytes,
}

/// Creates a topic with its configs. It is refused if the name or id is taken, or the cluster has no room for the
/// partitions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreateTopic {
    pub id: TopicId,
    pub name: String,
    pub partitions: u32,
    pub configs: Fields,
}

/// Adds partitions to a topic, as Kafka's CreatePartitions does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GrowTopic {
    pub id: TopicId,
    /// The new total.
    pub partitions: u32,
}

/// Deletes a topic, with its configs, its producers' states and all groups' offsets in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteTopic {
    pub id: TopicId,
}

/// Makes the records before `offset` unreadable, for DeleteRecords and for retention. The outcome is the partition's
/// log start offset, which never moves back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdvanceLogStart {
    pub partition: PartitionId,
    /// `None` stands for the high watermark.
    pub offset: Option<Offset>,
}

/// Announces that upkeep has rewritten index rows of these partitions. Agents drop their cached copies of the rows, and
/// correct the partitions' sizes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reindex {
    pub partitions: Vec<(PartitionId, Revision)>,
}

/// Issues the next producer id. The outcome is `None` if the ledger holds too many producer states. Nothing is stored
/// for the id until its producer writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IssueProducerId;

/// Forgets each producer's state in the partitions that it has not written to since `horizon`. The outcome is the
/// number of states forgotten.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpireProducers {
    pub horizon: Timestamp,
}

/// Replaces a document, if it still has the version `expected` (compare-and-set). The outcome says whether the document
/// was replaced. Empty `fields` remove the document, unless it holds a topic's or the cluster's configs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetDocument {
    pub key: DocumentKey,
    pub expected: Option<DocumentVersion>,
    pub fields: Fields,
}

/// Writes and removes several documents of the schema registry at once. It is refused if the registry has changed since
/// the proposer read it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditRegistry {
    pub expected: RegistryRevision,
    pub head: Fields,
    pub documents: Vec<(RegistryKey, Option<Fields>)>,
    /// The schema id that the edit issues.
    pub issues: Option<SchemaId>,
}

/// Identifies one state of the registry. It changes with every edit. It also changes with a jump, because entry numbers
/// are used again after a loss, and an edit that was planned before the loss must not apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegistryRevision {
    pub head: Option<DocumentVersion>,
    pub jumped: Option<Timestamp>,
}

/// Recovers from the loss of journal entries that were written up to `lost_until`: offsets and ids skip past all values
/// that those entries could have issued. If several agents report the same loss, only the first jump acts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Jump {
    pub lost_until: Timestamp,
}

/// Raises the cluster's format version. Only an operator proposes it. The outcome is the version from now on, which
/// never goes down.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RaiseFormat {
    pub to: Version,
}
