//! Commands that remove state in bounded steps.
//!
//! Every agent applies a command while it holds the ledger's lock, and serves nothing meanwhile. The commands of
//! format 1 that these replace search whole tables then, and remove all that they find. These name their rows, which
//! the proposer has searched for, or stop after a fixed number.

use serde::{Deserialize, Serialize};

use crate::pure::format::v1::ids::{
    GroupId, Incarnation, PartitionId, ProducerId, Timestamp, TopicId, TransactionalId,
};

/// Deletes a topic at once, and starts to remove its rows. Those of a large one are left to `PurgeDeletedTopics`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteTopicV2 {
    pub id: TopicId,
}

/// Removes some more rows of deleted topics.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PurgeDeletedTopics;

/// The row of a topic that is deleted, while other rows still refer to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeletedTopic {
    /// They count against the cluster's limit until this row goes.
    pub partitions: usize,
    /// The groups before this one have no offsets in it any more.
    pub next_group: GroupId,
}

/// Forgets those of the pairs that have been idle since `horizon`. The outcome counts them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpireProducersV2 {
    pub horizon: Timestamp,
    pub producers: Vec<(PartitionId, ProducerId)>,
}

/// Gives up those of the groups that `owner` still has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReleaseGroupsV2 {
    pub owner: Incarnation,
    pub groups: Vec<GroupId>,
}

/// Aborts those of the ids' transactions that have outlasted their timeouts. The outcome names them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AbortOverdueV2 {
    pub ids: Vec<TransactionalId>,
}

/// Forgets those of the ids that have been idle since `horizon`. The outcome counts them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpireTransactionalIdsV2 {
    pub horizon: Timestamp,
    pub ids: Vec<TransactionalId>,
}
