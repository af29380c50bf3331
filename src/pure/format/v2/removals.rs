//! Commands that remove state in bounded steps.
//!
//! Every agent holds the ledger's lock while it applies a command, and serves nothing meanwhile. The format 1 commands
//! for removal search whole tables under that lock, which stalls a large cluster. The commands here either name the
//! rows to remove, which the proposer has found beforehand, or stop after a fixed number of rows.

use serde::{Deserialize, Serialize};

use crate::pure::format::v1::ids::{
    GroupId, Incarnation, PartitionId, ProducerId, Timestamp, TopicId, TransactionalId,
};

/// Deletes a topic, unless it is protected, and retains it for its `virga.undelete.ms`. If that is 0, or with `purge`,
/// it removes the topic's first few hundred rows instead. `PurgeDeletedTopics` removes any that are left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteTopicV2 {
    pub id: TopicId,
    pub purge: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
pub enum DeletionRefusal {
    #[error("the topic does not exist")]
    Missing,
    #[error("the topic is protected; to delete it, first set virga.delete.protected=false on it")]
    Protected,
    #[error("too many deleted topics are retained")]
    NoRoom,
}

/// Removes some more rows of deleted topics.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PurgeDeletedTopics;

/// The row of a topic that is deleted for good, while other rows still refer to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeletedTopic {
    /// So many partitions count against the cluster's limit until this row is removed.
    pub partitions: usize,
    /// Where purging continues. Groups that sort before this id have no offsets in the topic any more.
    pub next_group: GroupId,
}

/// Forgets each listed producer's state in the partition, unless the producer has written there since `horizon`. The
/// outcome is the number of states forgotten.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpireProducersV2 {
    pub horizon: Timestamp,
    pub producers: Vec<(PartitionId, ProducerId)>,
}

/// Leaves each listed group without an owner, unless another agent has taken the group over from `owner`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReleaseGroupsV2 {
    pub owner: Incarnation,
    pub groups: Vec<GroupId>,
}

/// Aborts each listed id's transaction if it has timed out, and fences its producer. The outcome lists the ids whose
/// transactions were aborted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AbortOverdueV2 {
    pub ids: Vec<TransactionalId>,
}

/// Forgets each listed id that has no open transaction and has not been used since `horizon`. The outcome is the number
/// of ids forgotten.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExpireTransactionalIdsV2 {
    pub horizon: Timestamp,
    pub ids: Vec<TransactionalId>,
}
