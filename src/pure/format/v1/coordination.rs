//! The commands of groups and transactions.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::ids::{
    EntryNumber, GroupId, Incarnation, MemberId, PartitionId, ProducerEpoch, Timestamp, TransactionResult,
    TransactionVersion, TransactionalId,
};
use super::rows::OffsetAndMetadata;

/// An agent's proof that it may change a group. The command is refused unless `owner` still owns the group and the
/// group's membership is still at `revision`. That fences an agent which has lost the group without noticing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub group: GroupId,
    pub owner: Incarnation,
    pub revision: EntryNumber,
}

/// Makes `owner` the group's owner, and creates the group if it is missing and `may_create` is set. It is refused if
/// the group has an owner other than `from`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClaimGroup {
    pub group: GroupId,
    pub owner: Incarnation,
    /// The previous owner, which the claimant found dead. If several agents try to replace it, only the first succeeds.
    pub from: Option<Incarnation>,
    pub may_create: bool,
}

/// Leaves all of an agent's groups without an owner, so that other agents can claim them at once instead of waiting for
/// its heartbeat to expire.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReleaseGroups {
    pub owner: Incarnation,
}

/// Brings a group's snapshot up to date. The outcome is its new revision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SaveGroup {
    pub claim: Claim,
    pub head: Bytes,
    /// `None` removes the member.
    pub members: BTreeMap<MemberId, Option<Bytes>>,
}

/// Removes a group that has no members.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteGroup {
    pub claim: Claim,
    /// Whether to delete the group's offsets too. If not, a group that has offsets is refused.
    pub with_offsets: bool,
}

/// Stores a group's committed offsets. Offsets of a topic that no longer exists are dropped without an error: had they
/// come a moment earlier, deleting the topic would have dropped them too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitOffsets {
    pub claim: Claim,
    pub offsets: BTreeMap<PartitionId, OffsetAndMetadata>,
    pub retention: Option<Duration>,
}

/// Removes a group's committed offsets, for OffsetDelete and for expiry.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteOffsets {
    pub claim: Claim,
    pub partitions: Vec<PartitionId>,
    /// Expiry sets this to keep offsets that were committed after this time. A consumer may have committed again since
    /// its offset was found to be expired.
    pub committed_by: Option<Timestamp>,
}

/// The transactional producer that a command comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sender {
    pub id: TransactionalId,
    pub producer: ProducerEpoch,
    pub version: TransactionVersion,
}

/// Gives a transactional id to a producer, fences the id's previous producer, and aborts that producer's open
/// transaction. The outcome is the producer id and epoch to use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InitProducer {
    pub id: TransactionalId,
    pub timeout: Duration,
    /// The id and epoch of a producer that is recovering from an error (KIP-360). If another producer has taken the
    /// transactional id meanwhile, the command is refused, so that a zombie cannot fence its successor.
    pub resuming: Option<ProducerEpoch>,
}

/// Adds partitions and a group to the sender's transaction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddToTransaction {
    pub sender: Sender,
    pub partitions: BTreeSet<PartitionId>,
    pub group: Option<GroupId>,
}

/// Adds offsets to the sender's transaction, for TxnOffsetCommit. The group's owner proposes it, after checking the
/// consumer's membership. In the outcome, the outer error is the group's and the inner one the transaction's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StageOffsets {
    pub claim: Claim,
    pub sender: Sender,
    pub offsets: BTreeMap<PartitionId, OffsetAndMetadata>,
}

/// Commits or aborts the sender's transaction. The outcome is the producer id and epoch to use from now on, which
/// change with every transaction under transaction version 2.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EndTransaction {
    pub sender: Sender,
    pub result: TransactionResult,
}

/// Aborts the transactions that have timed out, and fences their producers. The outcome lists their transactional ids.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AbortOverdue;

/// Forgets the transactional ids that have been idle since `horizon`. The outcome is the number of ids forgotten.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpireTransactionalIds {
    pub horizon: Timestamp,
}
