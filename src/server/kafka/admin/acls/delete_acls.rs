//! DeleteAcls, v1–3.

use kafka_protocol::ResponseError::{InvalidRequest, RequestTimedOut};
use kafka_protocol::messages::delete_acls_response::{DeleteAclsFilterResult, DeleteAclsMatchingAcl};
use kafka_protocol::messages::{DeleteAclsRequest, DeleteAclsResponse};

use crate::pure::acl::{Acl, Edit, Filter, Rule};
use crate::pure::limits::{MAX_ACL_FILTERS, MAX_RULES};
use crate::server::kafka::check::Refuse;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::Refusal;

/// For each filter, what it matches.
type Matches = Vec<Result<Vec<Acl>, Refusal>>;

impl Serve for DeleteAclsRequest {
    async fn serve(self, call: &mut Call<'_>) -> DeleteAclsResponse {
        let result = |matched: Result<Vec<Acl>, Refusal>| {
            let result = DeleteAclsFilterResult::default().with_error_message(None);
            match matched {
                Ok(acls) => result.with_matching_acls(acls.into_iter().map(on_wire).collect()),
                Err(refusal) => result.with_error_code(refusal.code()).with_error_message(refusal.message()),
            }
        };
        match delete(&self, call).await {
            Ok(matches) => DeleteAclsResponse::default().with_filter_results(matches.into_iter().map(result).collect()),
            Err(refusal) => self.refuse(&refusal, call.version),
        }
    }
}

async fn delete(request: &DeleteAclsRequest, call: &Call<'_>) -> Result<Matches, Refusal> {
    super::require_enforcement(call)?;
    if request.filters.len() > MAX_ACL_FILTERS {
        return Err(Refusal::new(InvalidRequest, format!("one request may have at most {MAX_ACL_FILTERS} filters")));
    }
    let filters = request.filters.iter().map(super::filter).collect();
    let policy = call.broker.access.policy_as_of(call.arrived).await?;
    let matches = tokio::task::spawn_blocking(move || find(filters, &policy.acls)).await;
    let matches = matches.map_err(|error| Refusal::new(RequestTimedOut, error))?;
    let edits = matches.iter().flatten().flatten().cloned().map(Rule::Acl).map(Edit::remove).collect();
    call.broker.access.edit(&call.connection.caller, edits).await?;
    Ok(matches)
}

/// Filters may overlap, so without a bound a small request could ask for a huge answer.
fn find(filters: Vec<Result<Filter, Refusal>>, acls: &[Acl]) -> Matches {
    let mut room = MAX_RULES.max(acls.len());
    let matched = |filter: Result<Filter, Refusal>| {
        let filter = filter?;
        let found: Vec<_> = acls.iter().filter(|acl| filter.matches(acl)).collect();
        let overflow = || Refusal::new(InvalidRequest, "the filters match too many ACLs; send this one again");
        room = room.checked_sub(found.len()).ok_or_else(overflow)?;
        Ok(found.into_iter().cloned().collect())
    };
    filters.into_iter().map(matched).collect()
}

fn on_wire(acl: Acl) -> DeleteAclsMatchingAcl {
    DeleteAclsMatchingAcl::default()
        .with_error_message(None)
        .with_resource_type(acl.resource as i8)
        .with_resource_name(acl.name.into())
        .with_pattern_type(acl.pattern as i8)
        .with_principal(acl.principal.into())
        .with_host(acl.host.into())
        .with_operation(acl.operation as i8)
        .with_permission_type(acl.permission as i8)
}
