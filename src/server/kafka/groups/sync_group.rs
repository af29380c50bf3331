//! SyncGroup, v0–5.

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{SyncGroupRequest, SyncGroupResponse};

use crate::pure::acl::{Operation, Resource};
use crate::pure::group::{Sync, Synced};
use crate::server::kafka::dispatch::{Call, Handle, Reply};
use crate::server::kafka::groups::{self, waiting};
use crate::server::kafka::wire::Hangup;
use crate::services::coordinator::CoordinatorError;

impl Handle for SyncGroupRequest {
    async fn handle(self, call: &mut Call<'_>) -> Result<Reply, Hangup> {
        let coordinator = call.broker.coordinator.clone();
        let names_protocol = call.version >= 5;
        let group = self.group_id.to_string();
        let sync = sync(&self);
        let outcome = async move { coordinator.sync(&group, sync).await };
        Ok(waiting::reply(call, outcome, move |outcome| response(outcome, names_protocol)))
    }
}

/// As in Kafka, a request without its protocol is refused before its permission is looked at.
pub fn check_sync(request: &SyncGroupRequest, call: &Call<'_>) -> Result<(), ResponseError> {
    if call.version >= 5 && (request.protocol_type.is_none() || request.protocol_name.is_none()) {
        return Err(ResponseError::InconsistentGroupProtocol);
    }
    call.may(Operation::Read, Resource::Group(&request.group_id))
}

fn sync(request: &SyncGroupRequest) -> Sync {
    let assignments =
        request.assignments.iter().map(|each| (each.member_id.to_string(), Bytes::copy_from_slice(&each.assignment)));
    Sync {
        caller: groups::caller(&request.member_id, request.group_instance_id.as_deref(), request.generation_id),
        protocol_type: request.protocol_type.as_deref().map(str::to_owned),
        protocol: request.protocol_name.as_deref().map(str::to_owned),
        assignments: assignments.collect(),
    }
}

fn response(outcome: Result<Synced, CoordinatorError>, names_protocol: bool) -> SyncGroupResponse {
    let response = SyncGroupResponse::default().with_error_code(groups::error_code(&outcome));
    let Ok(synced) = outcome else { return response };
    response
        .with_protocol_type(synced.protocol_type.filter(|_| names_protocol).map(Into::into))
        .with_protocol_name(synced.protocol.filter(|_| names_protocol).map(Into::into))
        .with_assignment(synced.assignment)
}
