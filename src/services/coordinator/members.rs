//! Members' requests. Each returns when the group answers, which for a join may be minutes later.

use std::sync::Arc;

use super::call::{GroupCall, GroupResponse};
use super::{Coordinator, CoordinatorError, compute};
use crate::pure::group::{
    Assigned, Caller, ConsumerHeartbeat, GroupError, Identity, Join, Joined, Reply, Request, Sync, Synced,
};
use crate::pure::ids::Timestamp;

impl Coordinator {
    pub async fn join(self: &Arc<Self>, group: &str, join: Join) -> Result<Joined, CoordinatorError> {
        let Reply::Joined(joined) = self.ask(group, Request::Join(join)).await? else {
            return Err(CoordinatorError::Unavailable);
        };
        Ok(joined)
    }

    pub async fn sync(self: &Arc<Self>, group: &str, sync: Sync) -> Result<Synced, CoordinatorError> {
        let Reply::Synced(synced) = self.ask(group, Request::Sync(sync)).await? else {
            return Err(CoordinatorError::Unavailable);
        };
        Ok(synced)
    }

    pub async fn heartbeat(self: &Arc<Self>, group: &str, caller: Caller) -> Result<(), CoordinatorError> {
        self.ask(group, Request::Heartbeat(caller)).await.map(drop)
    }

    pub async fn leave(
        self: &Arc<Self>,
        group: &str,
        leavers: Vec<Identity>,
    ) -> Result<Vec<Result<(), GroupError>>, CoordinatorError> {
        let Reply::Left(results) = self.ask(group, Request::Leave(leavers)).await? else {
            return Err(CoordinatorError::Unavailable);
        };
        Ok(results)
    }

    pub async fn consumer_heartbeat(
        self: &Arc<Self>,
        group: &str,
        beat: ConsumerHeartbeat,
    ) -> Result<Assigned, CoordinatorError> {
        match self.ask(group, Request::ConsumerHeartbeat(beat)).await {
            Ok(Reply::Assigned(assigned)) => Ok(assigned),
            Ok(_) => Err(CoordinatorError::Unavailable),
            // The group may have been lost. To librdkafka a missing group is fatal, while an unknown member joins again.
            Err(CoordinatorError::Group(GroupError::NotFound | GroupError::NotAConsumerGroup))
                if self.journal.ledger().has_jumped_after(Timestamp(0)) =>
            {
                Err(GroupError::UnknownMember.into())
            }
            Err(failure) => Err(failure),
        }
    }

    async fn ask(self: &Arc<Self>, group: &str, request: Request) -> Result<Reply, CoordinatorError> {
        if group.is_empty() {
            return Err(CoordinatorError::InvalidGroupId);
        }
        compute(request.has_pattern(), || request.validate(&self.settings))?;
        let response = self.call(group, GroupCall::Member(request)).await?;
        if let GroupResponse::Member(reply) = response { Ok(reply) } else { Err(CoordinatorError::Unavailable) }
    }
}
