//! What is asked of a group's owner.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::Coordinator;
use crate::io::peer::PeerCallKind;
use crate::pure::group::GroupError;
use crate::pure::ids::PartitionId;
use crate::pure::ledger::GroupRefusal;
use crate::services::journal::{Stale, Undecided};

pub use crate::pure::format::v1::answers::{CoordinatorError, GroupResponse, Served};
pub use crate::pure::format::v1::calls::GroupCall;

/// A call that has to reach a group's owner.
#[async_trait]
pub trait Routed: Serialize + DeserializeOwned + Send + Sync {
    type Response: Serialize + DeserializeOwned + Send;
    const KIND: PeerCallKind;

    /// The answer if the group does not exist, or `None` if this call creates it.
    fn answer_without_group(&self) -> Option<Outcome<Self>>;

    /// Whether it may depend on a topic or a config that another agent has only just stored.
    fn needs_fresh_ledger(&self) -> bool;

    /// Whether it hands out records. No save goes with that, so the ledger cannot refuse it to a former owner.
    fn acquires(&self) -> bool {
        false
    }

    /// Serves it on the agent that has claimed the group.
    async fn serve(&self, coordinator: &Arc<Coordinator>, term: &CancellationToken, group: &str) -> Outcome<Self>;

    /// Serves it on an agent that cannot act as an owner, and cannot reach one.
    async fn serve_without_lease(&self, coordinator: &Coordinator, group: &str) -> Outcome<Self>;
}

pub type Outcome<C> = Result<<C as Routed>::Response, CoordinatorError>;

#[async_trait]
impl Routed for GroupCall {
    type Response = GroupResponse;
    const KIND: PeerCallKind = PeerCallKind::Group;

    fn answer_without_group(&self) -> Option<Served> {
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

    fn needs_fresh_ledger(&self) -> bool {
        matches!(self, GroupCall::Member(request) if request.subscribes())
    }

    async fn serve(&self, coordinator: &Arc<Coordinator>, term: &CancellationToken, group: &str) -> Served {
        if coordinator.journal.ledger().group(group).is_some_and(|stored| stored.is_share_group()) {
            return coordinator.serve_for_share_group(term, group, self).await;
        }
        let response = coordinator.deliver(term, group, self.clone()).await?;
        // If a topic was deleted and created again, an agent that is behind may have resolved its name to the old id.
        // The ledger drops offsets for that id, so the client must retry rather than hear of a success.
        let ledger = coordinator.journal.ledger();
        if self.partitions().all(|each| ledger.partition(each).is_some()) {
            Ok(response)
        } else {
            Err(CoordinatorError::Unavailable)
        }
    }

    async fn serve_without_lease(&self, coordinator: &Coordinator, group: &str) -> Served {
        coordinator.answer_idle_heartbeat(group, self).await
    }
}

impl GroupCall {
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
