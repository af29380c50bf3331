//! What a group's owner answers to another agent.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::calls::Identity;
use super::ids::{Epoch, MemberId, PartitionId};
use super::outcomes::TransactionRefusal;
use super::snapshots::{Client, State};

pub type Served = Result<GroupResponse, CoordinatorError>;

#[derive(Debug, Serialize, Deserialize)]
pub enum GroupResponse {
    Done,
    Member(Reply),
    Description(Description),
    Spared(BTreeSet<PartitionId>),
    Staged(Result<(), TransactionRefusal>),
    /// Nothing was committed, because an offset would have moved back and the call had `may_rewind` unset.
    WouldRewind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum CoordinatorError {
    #[error(transparent)]
    Group(#[from] GroupError),
    #[error("The group id is empty or too long.")]
    InvalidGroupId,
    #[error("The cluster holds as many groups and offsets as it may. Delete some.")]
    NoRoom,
    /// The outcome is unknown: the requested change may have been made.
    #[error("The metadata store or the group's owner cannot be reached.")]
    Unavailable,
    #[error("The group is moving to another agent.")]
    Moved,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum GroupError {
    #[error("The group does not exist.")]
    NotFound,
    #[error("The group is not a consumer group, but a classic group or a share group.")]
    NotAConsumerGroup,
    #[error("The classic group cannot become a consumer group: {0}.")]
    CannotUpgrade(String),
    #[error("The group still has members.")]
    NotEmpty,
    #[error("The group has reached its limit of members or of their metadata.")]
    Full,
    #[error("The member must join again with the id {0:?}.")]
    MemberIdRequired(MemberId),
    #[error("The group has no such member.")]
    UnknownMember,
    #[error("Another member has taken over this instance id.")]
    FencedInstance,
    #[error("The member that has this instance id has not left yet.")]
    UnreleasedInstance,
    #[error("The generation is not the current one.")]
    IllegalGeneration,
    #[error("The member's epoch is not the current one. It must give up its partitions and join again.")]
    FencedEpoch,
    #[error("The member's epoch is out of date. It must retry after its next heartbeat.")]
    StaleEpoch,
    #[error("The group is rebalancing. The member must join again.")]
    RebalanceInProgress,
    #[error("The member's protocols do not fit the group's.")]
    InconsistentProtocol,
    #[error("The session timeout is outside the permitted range.")]
    InvalidSessionTimeout,
    #[error("The assignor {0:?} is not supported. Choose uniform or range.")]
    UnsupportedAssignor(String),
    #[error("The subscription is not a usable regular expression: {0}")]
    InvalidPattern(String),
    #[error("Members of a consumer group must commit with OffsetCommit version 9 or later.")]
    CommitVersionTooOld,
    #[error("{0}")]
    Invalid(String),
}

/// One variant for each of the kinds of `Request`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    Joined(Joined),
    Synced(Synced),
    Alive,
    /// The result for each member in the LeaveGroup request, in the request's order.
    Left(Vec<Result<(), GroupError>>),
    Assigned(Assigned),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Joined {
    pub member: MemberId,
    pub generation: Epoch,
    pub protocol_type: String,
    pub protocol: String,
    /// Empty when the broker assigns.
    pub leader: MemberId,
    /// Every member and its metadata, for the leader alone.
    pub members: Vec<(Identity, Bytes)>,
    pub skip_assignment: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Synced {
    pub protocol_type: Option<String>,
    pub protocol: Option<String>,
    pub assignment: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assigned {
    pub member: MemberId,
    pub epoch: Epoch,
    pub heartbeat_interval: Duration,
    /// The member's assignment, or `None` if the member already has the current one.
    pub partitions: Option<BTreeSet<PartitionId>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Description {
    Classic(ClassicDescription),
    Consumer(ConsumerDescription),
}

/// The protocol, metadata and assignments are empty unless the group is stable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClassicDescription {
    pub state: State,
    pub protocol_type: String,
    pub protocol: String,
    pub members: Vec<ClassicMember>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClassicMember {
    pub identity: Identity,
    pub client: Client,
    pub metadata: Bytes,
    pub assignment: Bytes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConsumerDescription {
    pub state: State,
    pub epoch: Epoch,
    pub target_epoch: Epoch,
    pub assignor: String,
    pub members: Vec<ConsumerMember>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConsumerMember {
    pub identity: Identity,
    pub client: Client,
    pub rack: Option<String>,
    pub epoch: Epoch,
    pub is_classic: bool,
    pub topics: BTreeSet<String>,
    pub pattern: Option<String>,
    /// The member's partitions, including those that it has yet to revoke.
    pub assigned: BTreeSet<PartitionId>,
    pub target: BTreeSet<PartitionId>,
}
