//! `/acls`.

use axum::http::StatusCode;
use serde::Deserialize;

use super::types::{AclChanges, Acls};
use super::{Answer, ApiCall, ApiError, DONE, Done};
use crate::pure::acl::{Edit, Filter, Operation, PatternFilter, ResourceType, Rule};
use crate::pure::limits::API_LARGE_BODY;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    principal: Option<String>,
    resource: Option<ResourceType>,
    name: Option<String>,
}

pub async fn list(call: ApiCall) -> Answer {
    let policy = call.policy(Operation::Describe).await?;
    let Wanted { principal, resource, name } = call.parameters()?;
    let pattern = PatternFilter::Covering;
    let filter = Filter { resource, name, pattern, principal, host: None, operation: None, permission: None };
    call.answer(&Acls { acls: Vec::from_iter(policy.acls.iter().filter(|acl| filter.matches(acl))) })
}

pub async fn change(mut call: ApiCall) -> Done {
    let policy = call.policy(Operation::Alter).await?;
    let AclChanges { add, remove } = call.json(API_LARGE_BODY).await?;
    // Removing an ACL that does not exist is an error. If it were ignored, whoever misspelt it would believe that the
    // access is gone.
    if let Some(acl) = remove.iter().find(|acl| policy.acls.binary_search(acl).is_err()) {
        return Err(ApiError::new(StatusCode::NOT_FOUND, format!("there is no such ACL: {acl}")));
    }
    let added = Vec::from_iter(add.into_iter().map(Rule::Acl));
    added.iter().try_for_each(Rule::validate).map_err(ApiError::invalid)?;
    let edits = added.into_iter().map(Edit::add).chain(remove.into_iter().map(Rule::Acl).map(Edit::remove)).collect();
    call.broker.access.edit(&call.caller, edits).await?;
    DONE
}
