//! What is asked of a group's owner. These types cross the peer port, so add variants only at the end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::pure::group::{Caller, Committer, Description, GroupError, Reply, Request};
use crate::pure::ids::PartitionId;
use crate::pure::ledger::{Bookmark, GroupRefusal, Sender, TransactionRefusal};
use crate::services::journal::{Stale, Undecided};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Call {
    Member(Request),
    Describe,
    Commit {
        committer: Committer,
        offsets: BTreeMap<PartitionId, Bookmark>,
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
        offsets: BTreeMap<PartitionId, Bookmark>,
        may_rewind: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Response {
    Done,
    Member(Reply),
    Description(Description),
    Spared(BTreeSet<PartitionId>),
    Staged(Result<(), TransactionRefusal>),
    /// Nothing was done, because an offset would have moved back.
    WouldRewind,
}

pub type Served = Result<Response, Failure>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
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

impl Call {
    /// The answer if the group does not exist, or `None` if this call creates it.
    pub fn answer_without_group(&self) -> Option<Served> {
        match self {
            Call::Member(request) => {
                Some(request.answer_without_group()?.map(Response::Member).map_err(Failure::Group))
            }
            Call::Commit { committer, .. } => Some(Err(committer.error_without_group()?.into())),
            Call::CheckFetch(_) | Call::Expire => Some(Ok(Response::Done)),
            Call::Stage { caller, .. } => (caller.epoch >= 0).then_some(Err(GroupError::IllegalGeneration.into())),
            Call::Describe | Call::DeleteOffsets(_) | Call::Delete => Some(Err(GroupError::NotFound.into())),
        }
    }

    /// Whether it may name a topic that another agent has only just created.
    pub fn subscribes(&self) -> bool {
        matches!(self, Call::Member(request) if request.subscribes())
    }

    pub fn allow_rewind(&mut self) {
        if let Call::Commit { may_rewind, .. } | Call::Stage { may_rewind, .. } = self {
            *may_rewind = true;
        }
    }

    /// The partitions whose offsets it sets.
    pub fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        let offsets = match self {
            Call::Commit { offsets, .. } | Call::Stage { offsets, .. } => Some(offsets),
            _ => None,
        };
        offsets.into_iter().flat_map(BTreeMap::keys).copied()
    }
}

impl From<GroupRefusal> for Failure {
    fn from(refusal: GroupRefusal) -> Failure {
        match refusal {
            GroupRefusal::Fenced => Failure::Moved,
            GroupRefusal::NoRoom => Failure::NoRoom,
        }
    }
}

impl From<Undecided> for Failure {
    fn from(_: Undecided) -> Failure {
        Failure::Unavailable
    }
}

impl From<Stale> for Failure {
    fn from(_: Stale) -> Failure {
        Failure::Unavailable
    }
}
