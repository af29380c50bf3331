//! How a call reaches a share group's task, and what the calls of other groups get from a share group.

use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::io::peer::PeerCallKind;
use crate::pure::group::{GroupError, Request};
use crate::pure::share::{ShareCall, ShareHeartbeat, ShareResponse};
use crate::services::coordinator::call::{GroupCall, GroupResponse, Routed, Served};
use crate::services::coordinator::{Coordinator, CoordinatorError};

pub type ShareServed = Result<ShareResponse, CoordinatorError>;

#[async_trait]
impl Routed for ShareCall {
    type Response = ShareResponse;
    const KIND: PeerCallKind = PeerCallKind::Share;

    fn answer_without_group(&self) -> Option<ShareServed> {
        match self {
            ShareCall::Heartbeat(beat) if beat.epoch == ShareHeartbeat::JOIN => None,
            ShareCall::SetOffsets { may_create: true, .. } => None,
            _ => Some(Err(GroupError::NotFound.into())),
        }
    }

    fn needs_fresh_ledger(&self) -> bool {
        matches!(self, ShareCall::Heartbeat(ShareHeartbeat { topics: Some(_), .. }) | ShareCall::SetOffsets { .. })
    }

    fn acquires(&self) -> bool {
        matches!(self, ShareCall::Acquire(_))
    }

    async fn serve(&self, coordinator: &Arc<Coordinator>, term: &CancellationToken, group: &str) -> ShareServed {
        let stored = coordinator.journal.ledger().group(group).map(|it| (it.is_share_group(), it.is_unused()));
        match (stored.ok_or(CoordinatorError::Moved)?, self.answer_without_group()) {
            ((false, false), _) => Ok(ShareResponse::NotAShareGroup),
            ((false, true), Some(answer)) => answer,
            _ => coordinator.deliver_share(term, group, self.clone()).await,
        }
    }

    async fn serve_without_lease(&self, _: &Coordinator, _: &str) -> ShareServed {
        Err(CoordinatorError::Unavailable)
    }
}

impl Coordinator {
    /// Serves a call that was made for a classic or a consumer group, when the group is a share group.
    pub(in crate::services::coordinator) async fn serve_for_share_group(
        self: &Arc<Self>,
        term: &CancellationToken,
        group: &str,
        call: &GroupCall,
    ) -> Served {
        let call = match call {
            GroupCall::Delete => ShareCall::Delete,
            GroupCall::Expire => ShareCall::Expire,
            GroupCall::Member(Request::Join(_)) => return Err(GroupError::InconsistentProtocol.into()),
            GroupCall::Member(Request::Heartbeat(_) | Request::Sync(_) | Request::Leave(_)) => {
                return Err(GroupError::UnknownMember.into());
            }
            _ => return Err(GroupError::NotAConsumerGroup.into()),
        };
        self.deliver_share(term, group, call).await.map(|_| GroupResponse::Done)
    }
}
