//! The requests of groups, and what they share: who is asking, and what the coordinator's failures are called.

mod consumer_group_describe;
mod consumer_group_heartbeat;
mod delete_groups;
mod describe_groups;
mod heartbeat;
mod join_group;
mod leave_group;
mod list_groups;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod sync_group;
mod waiting;

use std::time::Duration;

use futures::StreamExt;
use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;

use crate::pure::group::{Caller, Client, Epoch, GroupError, Identity};
use crate::pure::ids::Offset;
use crate::pure::ledger::OffsetAndMetadata;
use crate::pure::limits::{OFFSET_METADATA_BYTES, PARALLEL_GROUPS};
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::repeats;
use crate::services::coordinator::CoordinatorError;

pub use sync_group::check_sync;

pub fn identity(member: &str, instance: Option<&str>) -> Identity {
    Identity { member: member.to_owned(), instance: instance.map(str::to_owned) }
}

pub fn caller(member: &str, instance: Option<&str>, epoch: Epoch) -> Caller {
    Caller { identity: identity(member, instance), epoch }
}

/// Tools expect the host as Java prints an address.
pub fn client(call: &Call<'_>) -> Client {
    Client::new(&call.client_id, format!("/{}", call.connection.client.ip().to_canonical()))
}

/// What a commit stores for one partition, in a transaction or outside one.
pub fn offset_and_metadata(
    offset: Offset,
    leader_epoch: i32,
    metadata: Option<&str>,
) -> Result<OffsetAndMetadata, ResponseError> {
    let metadata = metadata.unwrap_or_default();
    if metadata.len() > OFFSET_METADATA_BYTES {
        return Err(ResponseError::OffsetMetadataTooLarge);
    }
    let leader_epoch = Some(leader_epoch).filter(|epoch| *epoch != -1);
    Ok(OffsetAndMetadata { offset, leader_epoch, metadata: metadata.into() })
}

/// A negative span counts as none at all.
pub fn duration(millis: impl Into<i64>) -> Duration {
    Duration::from_millis(millis.into().max(0).unsigned_abs())
}

/// Answers for several groups at a time, in order. A group that is named twice is answered once, or a small request
/// could ask for a huge response.
pub async fn for_each_group<G, F: Future>(
    mut groups: Vec<G>,
    id: impl Fn(&G) -> &StrBytes,
    answer: impl Fn(G) -> F,
) -> Vec<F::Output> {
    repeats::remove(&mut groups, |group| id(group).clone());
    futures::stream::iter(groups).map(answer).buffered(PARALLEL_GROUPS).collect().await
}

/// Zero for success.
pub fn error_code<T>(outcome: &Result<T, CoordinatorError>) -> i16 {
    outcome.as_ref().err().map_or(0, |failure| error(failure).code())
}

pub fn error(failure: &CoordinatorError) -> ResponseError {
    use ResponseError::*;
    match failure {
        CoordinatorError::InvalidGroupId => InvalidGroupId,
        CoordinatorError::NoRoom => PolicyViolation,
        CoordinatorError::Unavailable => CoordinatorNotAvailable,
        CoordinatorError::Moved => NotCoordinator,
        CoordinatorError::Group(error) => match error {
            GroupError::NotFound | GroupError::NotAConsumerGroup | GroupError::CannotUpgrade(_) => GroupIdNotFound,
            GroupError::NotEmpty => NonEmptyGroup,
            GroupError::Full => GroupMaxSizeReached,
            GroupError::MemberIdRequired(_) => MemberIdRequired,
            GroupError::UnknownMember => UnknownMemberId,
            GroupError::FencedInstance => FencedInstanceId,
            GroupError::UnreleasedInstance => UnreleasedInstanceId,
            GroupError::IllegalGeneration => IllegalGeneration,
            GroupError::FencedEpoch => FencedMemberEpoch,
            GroupError::StaleEpoch => StaleMemberEpoch,
            GroupError::RebalanceInProgress => RebalanceInProgress,
            GroupError::InconsistentProtocol => InconsistentGroupProtocol,
            GroupError::InvalidSessionTimeout => InvalidSessionTimeout,
            GroupError::UnsupportedAssignor(_) => UnsupportedAssignor,
            GroupError::InvalidPattern(_) => InvalidRegularExpression,
            GroupError::CommitVersionTooOld => UnsupportedVersion,
            GroupError::Invalid(_) => InvalidRequest,
        },
    }
}

impl From<CoordinatorError> for Refusal {
    fn from(failure: CoordinatorError) -> Refusal {
        Refusal::new(error(&failure), failure)
    }
}

/// Serves ConsumerGroupDescribe or ShareGroupDescribe with a function that describes one group. Their messages have
/// the same fields, but no trait in common.
macro_rules! serve_descriptions {
    ($request:ident -> $response:ident, $group:ident, $describe:ident) => {
        impl $crate::server::kafka::dispatch::Serve for $request {
            async fn serve(self, call: &mut $crate::server::kafka::dispatch::Call<'_>) -> $response {
                let call = &*call;
                let answer = |id: kafka_protocol::messages::GroupId| async move {
                    let described = match $describe(call, &id).await {
                        Ok(group) if self.include_authorized_operations => group
                            .with_authorized_operations(call.operations_on($crate::pure::acl::Resource::Group(&id))),
                        Ok(group) => group,
                        Err(refusal) => {
                            $group::default().with_error_code(refusal.code()).with_error_message(refusal.message())
                        }
                    };
                    described.with_group_id(id)
                };
                let groups = $crate::server::kafka::groups::for_each_group(self.group_ids, |id| id, answer).await;
                $response::default().with_groups(groups)
            }
        }
    };
}

pub(super) use serve_descriptions;
