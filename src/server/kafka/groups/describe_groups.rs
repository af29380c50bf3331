//! DescribeGroups, v0–6. As in Kafka, it describes only classic groups.

use kafka_protocol::ResponseError::GroupIdNotFound;
use kafka_protocol::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};
use kafka_protocol::messages::{DescribeGroupsRequest, DescribeGroupsResponse, GroupId};

use crate::pure::acl::{Operation, Resource};
use crate::pure::group::{ClassicDescription, ClassicMember, Description};
use crate::server::kafka::check::denied;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::groups;
use crate::server::kafka::refusal::Refusal;

impl Serve for DescribeGroupsRequest {
    async fn serve(self, call: &mut Call<'_>) -> DescribeGroupsResponse {
        let (call, version) = (&*call, call.version);
        let answer = |id: GroupId| async move {
            if let Err(denial) = call.may(Operation::Describe, Resource::Group(&id)) {
                return refused(&denied(denial), version).with_group_id(id);
            }
            let mut group = match call.broker.coordinator.describe(&id).await {
                Ok(Description::Classic(group)) => described(group, version),
                Ok(Description::Consumer(_)) => {
                    refused(&Refusal::new(GroupIdNotFound, "The group is not a classic group."), version)
                }
                Err(failure) => refused(&failure.into(), version),
            };
            if self.include_authorized_operations && group.error_code == 0 {
                group.authorized_operations = call.operations_on(Resource::Group(&id));
            }
            group.with_group_id(id)
        };
        DescribeGroupsResponse::default().with_groups(groups::for_each_group(self.groups, |id| id, answer).await)
    }
}

fn described(group: ClassicDescription, version: i16) -> DescribedGroup {
    let member = |member: ClassicMember| {
        DescribedGroupMember::default()
            .with_member_id(member.identity.member.into())
            .with_group_instance_id(member.identity.instance.filter(|_| version >= 4).map(Into::into))
            .with_client_id(member.client.id.into())
            .with_client_host(member.client.host.into())
            .with_member_metadata(member.metadata)
            .with_member_assignment(member.assignment)
    };
    DescribedGroup::default()
        .with_group_state(group.state.name().into())
        .with_protocol_type(group.protocol_type.into())
        .with_protocol_data(group.protocol.into())
        .with_members(group.members.into_iter().map(member).collect())
}

/// Before v6, a group that does not exist is no error: it is merely dead.
fn refused(refusal: &Refusal, version: i16) -> DescribedGroup {
    let is_missing = refusal.error == GroupIdNotFound;
    DescribedGroup::default()
        .with_group_state(if is_missing { "Dead" } else { "" }.into())
        .with_error_code(if is_missing && version < 6 { 0 } else { refusal.code() })
        .with_error_message(refusal.message().filter(|_| version >= 6))
}
