//! `/acls`.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use serde::Deserialize;

use super::{Answer, ApiCall, ApiError, DONE, Done};
use crate::pure::acl::{Acl, Edit, Filter, Operation, PatternFilter, ResourceType, Rule};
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
    call.answer(&BTreeMap::from([("acls", Vec::from_iter(policy.acls.iter().filter(|acl| filter.matches(acl))))]))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Change {
    add: Vec<Acl>,
    remove: Vec<Acl>,
}

pub async fn change(mut call: ApiCall) -> Done {
    let policy = call.policy(Operation::Alter).await?;
    let Change { add, remove } = call.json(API_LARGE_BODY).await?;
    // Passing over a misspelling would leave its author believing that access is gone.
    if let Some(acl) = remove.iter().find(|acl| policy.acls.binary_search(acl).is_err()) {
        return Err(ApiError::new(StatusCode::NOT_FOUND, format!("there is no such ACL: {acl}")));
    }
    let added = Vec::from_iter(add.into_iter().map(Rule::Acl));
    added.iter().try_for_each(Rule::validate).map_err(ApiError::invalid)?;
    let edits = added.into_iter().map(Edit::add).chain(remove.into_iter().map(Rule::Acl).map(Edit::remove)).collect();
    call.broker.access.edit(&call.caller, edits).await?;
    DONE
}
