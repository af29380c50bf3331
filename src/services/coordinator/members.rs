//! Members' requests. Each returns when the group answers, which for a join may be minutes later.

use std::sync::Arc;

use super::call::{Call, Response};
use super::{Coordinator, Failure, compute};
use crate::pure::group::{
    Assigned, Caller, ConsumerHeartbeat, GroupError, Identity, Join, Joined, Reply, Request, Sync, Synced,
};
use crate::pure::ids::Timestamp;

impl Coordinator {
    pub async fn join(self: &Arc<Self>, group: &str, join: Join) -> Result<Joined, Failure> {
        let Reply::Joined(joined) = self.ask(group, Request::Join(join)).await? else {
            return Err(Failure::Unavailable);
        };
        Ok(joined)
    }

    pub async fn sync(self: &Arc<Self>, group: &str, sync: Sync) -> Result<Synced, Failure> {
        let Reply::Synced(synced) = self.ask(group, Request::Sync(sync)).await? else {
            return Err(Failure::Unavailable);
        };
        Ok(synced)
    }

    pub async fn heartbeat(self: &Arc<Self>, group: &str, caller: Caller) -> Result<(), Failure> {
        self.ask(group, Request::Heartbeat(caller)).await.map(drop)
    }

    pub async fn leave(
        self: &Arc<Self>,
        group: &str,
        leavers: Vec<Identity>,
    ) -> Result<Vec<Result<(), GroupError>>, Failure> {
        let Reply::Left(results) = self.ask(group, Request::Leave(leavers)).await? else {
            return Err(Failure::Unavailable);
        };
        Ok(results)
    }

    pub async fn consumer_heartbeat(
        self: &Arc<Self>,
        group: &str,
        beat: ConsumerHeartbeat,
    ) -> Result<Assigned, Failure> {
        match self.ask(group, Request::ConsumerHeartbeat(beat)).await {
            Ok(Reply::Assigned(assigned)) => Ok(assigned),
            Ok(_) => Err(Failure::Unavailable),
            // The group may have been lost. To librdkafka a missing group is fatal, while an unknown member joins again.
            Err(Failure::Group(GroupError::NotFound | GroupError::NotAConsumerGroup))
                if self.journal.ledger().has_jumped_after(Timestamp(0)) =>
            {
                Err(GroupError::UnknownMember.into())
            }
            Err(failure) => Err(failure),
        }
    }

    async fn ask(self: &Arc<Self>, group: &str, request: Request) -> Result<Reply, Failure> {
        if group.is_empty() {
            return Err(Failure::InvalidGroupId);
        }
        compute(request.subscribes(), || request.validate(&self.settings))?;
        let response = self.call(group, Call::Member(request)).await?;
        if let Response::Member(reply) = response { Ok(reply) } else { Err(Failure::Unavailable) }
    }
}
