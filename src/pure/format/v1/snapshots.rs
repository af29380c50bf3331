//! A group's saved state. Its head is a [`Summary`] followed by a [`ClassicHead`] or a [`ConsumerHead`]. Each member is
//! encoded separately, so that a save needs to carry only the members that changed.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::ids::{Epoch, MemberId, PartitionId, TopicId};
use crate::pure::format::GroupKind;

/// What ListGroups shows of a group.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub kind: GroupKind,
    pub state: State,
    pub protocol_type: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    #[default]
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Assigning,
    Reconciling,
    Stable,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClassicHead {
    pub generation: Epoch,
    pub phase: Phase,
    pub protocol_type: String,
    pub protocol: Option<String>,
    pub leader: Option<MemberId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// The group has no members, and anybody may commit offsets. This phase ends when a member joins.
    #[default]
    Empty,
    /// Kafka's PreparingRebalance. JoinGroup requests wait, and Heartbeat and SyncGroup get `REBALANCE_IN_PROGRESS`.
    /// This phase ends when all members have joined, or at the rebalance timeout.
    Joining,
    /// Kafka's CompletingRebalance. SyncGroup requests wait and offset commits are refused, until the leader sends the
    /// new generation's assignment.
    Syncing,
    /// No request waits. This phase ends when a member joins, leaves or changes, or when the leader joins again.
    Stable,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedClassicMember {
    pub instance: Option<String>,
    pub client: Client,
    pub session_timeout: Duration,
    pub rebalance_timeout: Duration,
    pub protocols: Protocols,
    pub assignment: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConsumerHead {
    pub epoch: Epoch,
    pub target_epoch: Epoch,
    pub topics: BTreeMap<TopicId, i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedConsumerMember {
    pub profile: Profile,
    pub epoch: Epoch,
    pub previous_epoch: Epoch,
    pub target: BTreeSet<PartitionId>,
    pub assigned: BTreeMap<PartitionId, Epoch>,
    pub revoking: BTreeMap<PartitionId, Epoch>,
}

/// What a member says about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub instance: Option<String>,
    pub rack: Option<String>,
    pub client: Client,
    pub rebalance_timeout: Duration,
    pub topics: BTreeSet<String>,
    pub pattern: Option<String>,
    /// The pattern matches only topics that this caller may describe.
    pub subscriber: Option<Caller>,
    pub assignor: Option<Assignor>,
    /// Set while the member still speaks the classic protocol.
    pub classic: Option<ClassicProfile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClassicProfile {
    pub session_timeout: Duration,
    pub protocols: Protocols,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Assignor {
    /// Evens out the members' partition counts, and moves as few partitions as it can.
    #[default]
    Uniform,
    /// Gives each member a range of each topic's partitions, so that co-partitioned topics can be joined.
    Range,
}

/// Where a member runs, for operators to see.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    pub host: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Protocol {
    pub name: String,
    pub metadata: Bytes,
}

/// One member's protocols, its favourite first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Protocols(pub Vec<Protocol>);

/// Who is asking. A group stores it for each member that subscribes by pattern.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Caller {
    /// Kafka's principal, without its `User:`.
    pub user: String,
    /// The groups that a token names.
    pub groups: Vec<String>,
    pub host: IpAddr,
}
