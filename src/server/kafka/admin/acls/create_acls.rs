//! CreateAcls, v1–3.

use kafka_protocol::ResponseError::InvalidRequest;
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::create_acls_response::AclCreationResult;
use kafka_protocol::messages::{CreateAclsRequest, CreateAclsResponse};

use crate::pure::acl::{Acl, Edit, Rule};
use crate::server::kafka::check::Refuse;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::{self, Refusal};

impl Serve for CreateAclsRequest {
    async fn serve(self, call: &mut Call<'_>) -> CreateAclsResponse {
        if let Err(refusal) = super::require_enforcement(call) {
            return self.refuse(&refusal, call.version);
        }
        let rules: Vec<_> = self.creations.iter().map(parse).collect();
        let edits = rules.iter().flatten().cloned().map(Edit::add).collect();
        let stored = call.broker.access.edit(&call.connection.caller, edits).await;
        let results = rules.into_iter().map(|rule| {
            let (code, message) = refusal::code_and_message(rule.and_then(|_| Ok(stored?)));
            AclCreationResult::default().with_error_code(code).with_error_message(message)
        });
        CreateAclsResponse::default().with_results(results.collect())
    }
}

fn parse(creation: &AclCreation) -> Result<Rule, Refusal> {
    let rule = Rule::Acl(Acl {
        resource: super::resource(creation.resource_type)?,
        name: creation.resource_name.to_string(),
        pattern: super::pattern(creation.resource_pattern_type)?,
        principal: creation.principal.to_string(),
        host: creation.host.to_string(),
        operation: super::operation(creation.operation)?,
        permission: super::permission(creation.permission_type)?,
    });
    rule.validate().map(|()| rule).map_err(|why| Refusal::new(InvalidRequest, why))
}
