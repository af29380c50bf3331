//! Picks ACLs, to list or delete them.

use super::{Acl, Operation, Pattern, Permission, ResourceType};

/// A field that is `None` matches any ACL.
#[derive(Clone, Debug)]
pub struct Filter {
    pub resource: Option<ResourceType>,
    pub name: Option<String>,
    pub pattern: PatternFilter,
    pub principal: Option<String>,
    pub host: Option<String>,
    pub operation: Option<Operation>,
    pub permission: Option<Permission>,
}

#[derive(Clone, Copy, Debug)]
pub enum PatternFilter {
    Any,
    /// Kafka's `MATCH`: every literal, wildcard or prefixed ACL that applies to a resource with the filter's name.
    Covering,
    Only(Pattern),
}

impl Filter {
    pub fn matches(&self, acl: &Acl) -> bool {
        let has_name = match (self.pattern, &self.name) {
            (PatternFilter::Only(pattern), _) if pattern != acl.pattern => false,
            (PatternFilter::Covering, Some(name)) => acl.covers(name),
            (_, name) => admits(name, &acl.name),
        };
        has_name
            && admits(&self.resource, &acl.resource)
            && admits(&self.principal, &acl.principal)
            && admits(&self.host, &acl.host)
            && admits(&self.operation, &acl.operation)
            && admits(&self.permission, &acl.permission)
    }
}

fn admits<T: PartialEq>(wanted: &Option<T>, value: &T) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == value)
}
