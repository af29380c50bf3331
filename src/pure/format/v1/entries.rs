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
    /// Rises with each new entry of the writer, so that one resent after a lost reply is applied once.
    pub counter: u64,
    pub digest: Digest,
    pub commands: Vec<Dated>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dated {
    /// Fixed when the request arrived, so that an agent that wakes from a freeze cannot act on the past.
    pub deadline: Timestamp,
    pub command: Command,
}

/// The digest that an agent had reached at an entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub number: EntryNumber,
    pub hash: u64,
}

/// Appends the objects' batches to their partitions, in order. The outcome is `None` if an object was too old, and
/// then nothing is appended, since later objects must not overtake it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commit {
    pub objects: Vec<Manifest>,
}

/// Appends the batches to their partitions, in order.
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreateTopic {
    pub id: TopicId,
    pub name: String,
    pub partitions: u32,
    pub configs: Fields,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GrowTopic {
    pub id: TopicId,
    /// The new total.
    pub partitions: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteTopic {
    pub id: TopicId,
}

/// Makes the records before `offset` unreadable. The outcome is the partition's start, which never moves back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdvanceLogStart {
    pub partition: PartitionId,
    /// `None` stands for the partition's end.
    pub offset: Option<Offset>,
}

/// Tells agents that rows were rewritten, so that they drop their copies and correct the partitions' sizes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reindex {
    pub partitions: Vec<(PartitionId, Revision)>,
}

/// Takes the next producer id, unless the ledger is too full of producers. An id costs no state until it writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IssueProducerId;

/// Forgets what producers wrote to partitions that they have left alone since `horizon`. The outcome counts them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpireProducers {
    pub horizon: Timestamp,
}

/// Replaces a document, if it is still the one that the proposer read. The outcome says whether it was.
/// Configs aside, a document without fields is removed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetDocument {
    pub key: DocumentKey,
    pub expected: Option<DocumentVersion>,
    pub fields: Fields,
}

/// Writes and removes documents, if the registry is still as the proposer read it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditRegistry {
    pub expected: RegistryRevision,
    pub head: Fields,
    pub documents: Vec<(RegistryKey, Option<Fields>)>,
    /// The schema id that the edit issues.
    pub issues: Option<SchemaId>,
}

/// Differs after every edit, and after a jump: an edit that was planned in a lost history must not apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegistryRevision {
    pub head: Option<DocumentVersion>,
    pub jumped: Option<Timestamp>,
}

/// Makes up for a lost history that went on until the given time. Of several who noticed the loss, the first acts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Jump {
    pub lost_until: Timestamp,
}

/// Only an operator proposes it. The outcome is the version from now on, which never goes down.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RaiseFormat {
    pub to: Version,
}
