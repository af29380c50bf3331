//! The requests that manage ACLs, and the wire form of ACLs and filters.

mod create_acls;
mod delete_acls;
mod describe_acls;

use clap::ValueEnum;
use kafka_protocol::ResponseError::{InvalidRequest, PolicyViolation, RequestTimedOut, SecurityDisabled};
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;

use crate::pure::acl::numbers::{ANY, numbered};
use crate::pure::acl::{Filter, Operation, Pattern, PatternFilter, Permission, ResourceType};
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::refusal::Refusal;
use crate::services::access::EditError;

/// In a filter, this pattern matches every ACL that applies to the name.
const MATCH: i8 = 2;

/// As in Kafka, ACLs can be managed only while they are enforced.
fn require_enforcement(call: &Call<'_>) -> Result<(), Refusal> {
    let refusal = || Refusal::new(SecurityDisabled, "ACLs are not enforced: start the agents with --authorization");
    call.broker.access.is_enforced().then_some(()).ok_or_else(refusal)
}

fn parse<T: ValueEnum + Copy>(code: i8, code_of: fn(T) -> i8, what: &str) -> Result<T, Refusal> {
    numbered(code, code_of)
        .ok_or_else(|| Refusal::new(InvalidRequest, format!("{code} is not the number of one {what}")))
}

fn resource(code: i8) -> Result<ResourceType, Refusal> {
    parse(code, |it| it as i8, "resource type")
}

fn pattern(code: i8) -> Result<Pattern, Refusal> {
    parse(code, |it| it as i8, "pattern type")
}

fn operation(code: i8) -> Result<Operation, Refusal> {
    parse(code, |it| it as i8, "operation")
}

fn permission(code: i8) -> Result<Permission, Refusal> {
    parse(code, |it| it as i8, "permission type")
}

fn filter(wire: &DeleteAclsFilter) -> Result<Filter, Refusal> {
    Ok(Filter {
        resource: unless_any(wire.resource_type_filter, resource)?,
        name: wire.resource_name_filter.as_deref().map(Into::into),
        pattern: match wire.pattern_type_filter {
            ANY => PatternFilter::Any,
            MATCH => PatternFilter::Covering,
            code => PatternFilter::Only(pattern(code)?),
        },
        principal: wire.principal_filter.as_deref().map(Into::into),
        host: wire.host_filter.as_deref().map(Into::into),
        operation: unless_any(wire.operation, operation)?,
        permission: unless_any(wire.permission_type, permission)?,
    })
}

fn unless_any<T>(code: i8, parse: fn(i8) -> Result<T, Refusal>) -> Result<Option<T>, Refusal> {
    (code != ANY).then(|| parse(code)).transpose()
}

impl From<EditError> for Refusal {
    fn from(error: EditError) -> Refusal {
        match error {
            EditError::Full | EditError::NeedsFormat(_) => Refusal::new(PolicyViolation, error),
            EditError::Unconfirmed => Refusal::new(RequestTimedOut, error),
        }
    }
}
