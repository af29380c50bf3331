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

/// Says which group a command is for, who sends it, and from which membership the sender judged it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub group: GroupId,
    pub owner: Incarnation,
    pub revision: EntryNumber,
}

/// Takes a group over, or creates it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClaimGroup {
    pub group: GroupId,
    pub owner: Incarnation,
    /// The owner that the claimant found dead. Of several who found that, the first wins.
    pub from: Option<Incarnation>,
    pub may_create: bool,
}

/// Gives up all of an agent's groups, so that others need not wait for it to expire.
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
    /// Otherwise a group that has offsets stays.
    pub with_offsets: bool,
}

/// Offsets of a topic that has just been deleted are dropped, as they would have been a moment later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitOffsets {
    pub claim: Claim,
    pub offsets: BTreeMap<PartitionId, OffsetAndMetadata>,
    pub retention: Option<Duration>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteOffsets {
    pub claim: Claim,
    pub partitions: Vec<PartitionId>,
    /// Spares what was committed after this time, and so after it was found expired.
    pub committed_by: Option<Timestamp>,
}

/// Who a command comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sender {
    pub id: TransactionalId,
    pub producer: ProducerEpoch,
    pub version: TransactionVersion,
}

/// Gives a transactional id to a producer, fencing whoever had it and aborting their transaction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InitProducer {
    pub id: TransactionalId,
    pub timeout: Duration,
    /// Set by a producer that is recovering from an error. It must not fence one that has replaced it.
    pub resuming: Option<ProducerEpoch>,
}

/// Adds partitions and a group to the sender's transaction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddToTransaction {
    pub sender: Sender,
    pub partitions: BTreeSet<PartitionId>,
    pub group: Option<GroupId>,
}

/// Adds offsets to the sender's transaction. It comes from the group's owner, who has checked the consumer behind it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StageOffsets {
    pub claim: Claim,
    pub sender: Sender,
    pub offsets: BTreeMap<PartitionId, OffsetAndMetadata>,
}

/// Commits or aborts the sender's transaction. The outcome is who the sender is from now on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EndTransaction {
    pub sender: Sender,
    pub result: TransactionResult,
}

/// Aborts the transactions that have outlasted their timeouts, and fences their producers. The outcome names them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AbortOverdue;

/// Forgets the transactional ids that have been idle since `horizon`. The outcome counts them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpireTransactionalIds {
    pub horizon: Timestamp,
}
