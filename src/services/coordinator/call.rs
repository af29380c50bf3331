//! What is asked of a group's owner. These types cross the peer port, so add variants only at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::pure::group::{Caller, Committer, Description, GroupError, Reply, Request};
use crate::pure::ids::PartitionId;
use crate::pure::ledger::{GroupRefusal, OffsetAndMetadata, Sender, TransactionRefusal};
use crate::services::journal::{Stale, Undecided};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum GroupCall {
    Member(Request),
    Describe,
    Commit {
        committer: Committer,
        offsets: BTreeMap<PartitionId, OffsetAndMetadata>,
        retention: Option<Duration>,
        may_rewind: bool,
    },
    CheckFetch(Caller),
    DeleteOffsets(Vec<PartitionId>),
    Delete,
    Expire,
    Stage {
        caller: Caller,
        sender: Sender,
        offsets: BTreeMap<PartitionId, OffsetAndMetadata>,
        may_rewind: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum GroupResponse {
    Done,
    Member(Reply),
    Description(Description),
    Spared(BTreeSet<PartitionId>),
    Staged(Result<(), TransactionRefusal>),
    /// Nothing was done, because an offset would have moved back.
    WouldRewind,
}

pub type Served = Result<GroupResponse, CoordinatorError>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum CoordinatorError {
    #[error(transparent)]
    Group(#[from] GroupError),
    #[error("The group id is empty or too long.")]
    InvalidGroupId,
    #[error("The cluster holds as many groups and offsets as it may. Delete some.")]
    NoRoom,
    /// A change that was asked for may have been made.
    #[error("The metadata store or the group's owner cannot be reached.")]
    Unavailable,
    #[error("The group is moving to another agent.")]
    Moved,
}

impl GroupCall {
    /// The answer if the group does not exist, or `None` if this call creates it.
    pub fn answer_without_group(&self) -> Option<Served> {
        match self {
            GroupCall::Member(request) => {
                Some(request.answer_without_group()?.map(GroupResponse::Member).map_err(CoordinatorError::Group))
            }
            GroupCall::Commit { committer, .. } => Some(Err(committer.error_without_group()?.into())),
            GroupCall::CheckFetch(_) | GroupCall::Expire => Some(Ok(GroupResponse::Done)),
            GroupCall::Stage { caller, .. } => (caller.epoch >= 0).then_some(Err(GroupError::IllegalGeneration.into())),
            GroupCall::Describe | GroupCall::DeleteOffsets(_) | GroupCall::Delete => {
                Some(Err(GroupError::NotFound.into()))
            }
        }
    }

    /// Whether it may name a topic that another agent has only just created.
    pub fn subscribes(&self) -> bool {
        matches!(self, GroupCall::Member(request) if request.subscribes())
    }

    pub fn allow_rewind(&mut self) {
        if let GroupCall::Commit { may_rewind, .. } | GroupCall::Stage { may_rewind, .. } = self {
            *may_rewind = true;
        }
    }

    /// The partitions whose offsets it sets.
    pub fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        let offsets = match self {
            GroupCall::Commit { offsets, .. } | GroupCall::Stage { offsets, .. } => Some(offsets),
            _ => None,
        };
        offsets.into_iter().flat_map(BTreeMap::keys).copied()
    }
}

impl From<GroupRefusal> for CoordinatorError {
    fn from(refusal: GroupRefusal) -> CoordinatorError {
        match refusal {
            GroupRefusal::Fenced => CoordinatorError::Moved,
            GroupRefusal::NoRoom => CoordinatorError::NoRoom,
        }
    }
}

impl From<Undecided> for CoordinatorError {
    fn from(_: Undecided) -> CoordinatorError {
        CoordinatorError::Unavailable
    }
}

impl From<Stale> for CoordinatorError {
    fn from(_: Stale) -> CoordinatorError {
        CoordinatorError::Unavailable
    }
}
