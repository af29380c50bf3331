//! LeaveGroup, v0–5.

use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::leave_group_response::MemberResponse;
use kafka_protocol::messages::{LeaveGroupRequest, LeaveGroupResponse};

use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::groups;
use crate::services::coordinator::CoordinatorError;

impl Serve for LeaveGroupRequest {
    async fn serve(self, call: &mut Call<'_>) -> LeaveGroupResponse {
        let is_batch = call.version >= 3;
        let members =
            if is_batch { self.members } else { vec![MemberIdentity::default().with_member_id(self.member_id)] };
        let leavers =
            members.iter().map(|member| groups::identity(&member.member_id, member.group_instance_id.as_deref()));
        let outcome = call.broker.coordinator.leave(&self.group_id, leavers.collect()).await;
        let response = LeaveGroupResponse::default().with_error_code(groups::error_code(&outcome));
        let Ok(results) = outcome else { return response };
        let mut codes = results.into_iter().map(|result| groups::error_code(&result.map_err(CoordinatorError::Group)));
        if !is_batch {
            return response.with_error_code(codes.next().unwrap_or_default());
        }
        let answer = |(member, code): (MemberIdentity, i16)| {
            let answer = MemberResponse::default().with_member_id(member.member_id);
            answer.with_group_instance_id(member.group_instance_id).with_error_code(code)
        };
        response.with_members(members.into_iter().zip(codes).map(answer).collect())
    }
}
