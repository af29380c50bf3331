//! Why a group turns a request down.

use serde::{Deserialize, Serialize};

use super::MemberId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum GroupError {
    #[error("The group does not exist.")]
    NotFound,
    #[error("The group is a classic group, not a consumer group.")]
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
