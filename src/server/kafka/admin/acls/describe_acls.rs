//! DescribeAcls, v1–3.

use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::describe_acls_response::{AclDescription, DescribeAclsResource};
use kafka_protocol::messages::{DescribeAclsRequest, DescribeAclsResponse};

use crate::pure::acl::Acl;
use crate::server::kafka::check::Refuse;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::Refusal;

impl Serve for DescribeAclsRequest {
    async fn serve(self, call: &mut Call<'_>) -> DescribeAclsResponse {
        match describe(&self, call).await {
            Ok(resources) => DescribeAclsResponse::default().with_resources(resources),
            Err(refusal) => self.refuse(&refusal, call.version),
        }
    }
}

async fn describe(request: &DescribeAclsRequest, call: &Call<'_>) -> Result<Vec<DescribeAclsResource>, Refusal> {
    super::require_enforcement(call)?;
    let filter = super::filter(
        &DeleteAclsFilter::default()
            .with_resource_type_filter(request.resource_type_filter)
            .with_resource_name_filter(request.resource_name_filter.clone())
            .with_pattern_type_filter(request.pattern_type_filter)
            .with_principal_filter(request.principal_filter.clone())
            .with_host_filter(request.host_filter.clone())
            .with_operation(request.operation)
            .with_permission_type(request.permission_type),
    )?;
    let policy = call.broker.access.policy_as_of(call.arrived).await?;
    let found: Vec<_> = policy.acls.iter().filter(|acl| filter.matches(acl)).collect();
    Ok(found
        .chunk_by(|a, b| (a.resource, &a.name, a.pattern) == (b.resource, &b.name, b.pattern))
        .map(on_wire)
        .collect())
}

/// The ACLs of one resource.
fn on_wire(acls: &[&Acl]) -> DescribeAclsResource {
    let described = acls.iter().map(|acl| {
        AclDescription::default()
            .with_principal(acl.principal.clone().into())
            .with_host(acl.host.clone().into())
            .with_operation(acl.operation as i8)
            .with_permission_type(acl.permission as i8)
    });
    DescribeAclsResource::default()
        .with_resource_type(acls[0].resource as i8)
        .with_resource_name(acls[0].name.clone().into())
        .with_pattern_type(acls[0].pattern as i8)
        .with_acls(described.collect())
}
