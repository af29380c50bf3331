//! What is asked of a group's owner.

use std::collections::BTreeMap;

use crate::pure::group::GroupError;
use crate::pure::ids::PartitionId;
use crate::pure::ledger::GroupRefusal;
use crate::services::journal::{Stale, Undecided};

pub use crate::pure::format::v1::answers::{CoordinatorError, GroupResponse, Served};
pub use crate::pure::format::v1::calls::GroupCall;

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
