//! JoinGroup, v0–9.

use bytes::Bytes;
use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::{JoinGroupRequest, JoinGroupResponse};

use crate::pure::group::{GroupError, Identity, Join, Joined, Protocol, Protocols};
use crate::server::kafka::dispatch::{Call, Handle, Reply};
use crate::server::kafka::groups::{self, waiting};
use crate::server::kafka::wire::Hangup;
use crate::services::coordinator::CoordinatorError;

impl Handle for JoinGroupRequest {
    async fn handle(self, call: &mut Call<'_>) -> Result<Reply, Hangup> {
        let coordinator = call.broker.coordinator.clone();
        let version = call.version;
        let group = self.group_id.to_string();
        let member = self.member_id.to_string();
        let join = join(&self, call);
        let outcome = async move { coordinator.join(&group, join).await };
        Ok(waiting::reply(call, outcome, move |outcome| match outcome {
            Ok(joined) => admitted(joined, version),
            Err(failure) => refused(failure, member, version),
        }))
    }
}

fn join(request: &JoinGroupRequest, call: &Call<'_>) -> Join {
    let protocols = request.protocols.iter().map(|protocol| Protocol {
        name: protocol.name.to_string(),
        metadata: Bytes::copy_from_slice(&protocol.metadata),
    });
    let rebalance_timeout = if call.version == 0 { request.session_timeout_ms } else { request.rebalance_timeout_ms };
    Join {
        identity: groups::identity(&request.member_id, request.group_instance_id.as_deref()),
        client: groups::client(call),
        session_timeout: groups::duration(request.session_timeout_ms),
        rebalance_timeout: groups::duration(rebalance_timeout),
        protocol_type: request.protocol_type.to_string(),
        protocols: Protocols(protocols.collect()),
        learns_id_first: call.version >= 4,
        can_skip_assignment: call.version >= 9,
    }
}

fn refused(failure: CoordinatorError, member: String, version: i16) -> JoinGroupResponse {
    JoinGroupResponse::default()
        .with_error_code(groups::error(&failure).code())
        .with_protocol_name((version < 7).then(Default::default))
        .with_member_id(
            if let CoordinatorError::Group(GroupError::MemberIdRequired(id)) = failure { id } else { member }.into(),
        )
}

fn admitted(joined: Joined, version: i16) -> JoinGroupResponse {
    let listed = |(identity, metadata): (Identity, Bytes)| {
        JoinGroupResponseMember::default()
            .with_member_id(identity.member.into())
            .with_group_instance_id(identity.instance.filter(|_| version >= 5).map(Into::into))
            .with_metadata(metadata)
    };
    JoinGroupResponse::default()
        .with_generation_id(joined.generation)
        .with_protocol_type((version >= 7).then(|| joined.protocol_type.into()))
        .with_protocol_name(Some(joined.protocol.into()))
        .with_leader(joined.leader.into())
        .with_skip_assignment(joined.skip_assignment)
        .with_member_id(joined.member.into())
        .with_members(joined.members.into_iter().map(listed).collect())
}
