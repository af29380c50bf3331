//! DeleteGroups, v0–2.

use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::{DeleteGroupsRequest, DeleteGroupsResponse, GroupId};

use crate::pure::acl::{Operation, Resource};
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::groups;
use crate::services::access::audit;

impl Serve for DeleteGroupsRequest {
    async fn serve(self, call: &mut Call<'_>) -> DeleteGroupsResponse {
        let call = &*call;
        let answer = |id: GroupId| async move {
            if let Err(denial) = call.may(Operation::Delete, Resource::Group(&id)) {
                return DeletableGroupResult::default().with_group_id(id).with_error_code(denial.code());
            }
            let outcome = call.broker.coordinator.delete(&id).await;
            let outcome = outcome.inspect(|()| audit::changed(&call.connection.caller, "deleted a group", &id));
            DeletableGroupResult::default().with_group_id(id).with_error_code(groups::error_code(&outcome))
        };
        DeleteGroupsResponse::default().with_results(groups::for_each_group(self.groups_names, |id| id, answer).await)
    }
}
