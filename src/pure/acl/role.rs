//! Roles. A role's permissions are the ACLs of the principal `Role:NAME`. A role has no record of its own: it exists
//! for as long as it has a permission or a member.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::entry::WILDCARD;
use super::rule::ROLE;
use super::{Acl, Binding, Edit, Operation, Pattern, Permission, Policy, ResourceType, Rule};
use crate::pure::limits::ROLE_NAME_BYTES;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Role {
    pub permissions: Vec<Right>,
    pub members: Vec<String>,
}

/// An ACL without its principal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Right {
    pub operation: Operation,
    pub resource: ResourceType,
    pub name: String,
    #[serde(default = "literal")]
    pub pattern: Pattern,
    #[serde(default = "any_host")]
    pub host: String,
    #[serde(default = "allow")]
    pub permission: Permission,
}

impl Right {
    pub fn of(self, principal: String) -> Acl {
        let Right { operation, resource, name, pattern, host, permission } = self;
        Acl { resource, name, pattern, principal, host, operation, permission }
    }
}

fn literal() -> Pattern {
    Pattern::Literal
}

fn any_host() -> String {
    WILDCARD.into()
}

fn allow() -> Permission {
    Permission::Allow
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Change {
    pub grant: Vec<Right>,
    pub revoke: Vec<Right>,
    pub bind: Vec<String>,
    pub unbind: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Objection {
    #[error("{0}")]
    Invalid(&'static str),
    #[error("there is no such role; granting a permission creates one")]
    NoSuchRole,
    /// Revoking something that the role lacks is an error. If a misspelt revocation were ignored, the administrator
    /// would believe that the access was gone.
    #[error("the role has no such {0}")]
    NotInRole(&'static str),
}

pub fn all(policy: &Policy) -> BTreeMap<String, Role> {
    let mut roles = BTreeMap::<String, Role>::new();
    for acl in policy.acls.iter().filter(|acl| acl.principal.starts_with(ROLE)) {
        let Acl { resource, name, pattern, principal, host, operation, permission } = acl.clone();
        let right = Right { operation, resource, name, pattern, host, permission };
        roles.entry(principal[ROLE.len()..].into()).or_default().permissions.push(right);
    }
    for Binding { role, member } in policy.bindings.iter().cloned() {
        roles.entry(role).or_default().members.push(member);
    }
    roles
}

impl Change {
    pub fn deleting(role: Role) -> Change {
        Change { revoke: role.permissions, unbind: role.members, ..Change::default() }
    }

    pub fn edits(self, role: &str, policy: &Policy) -> Result<Vec<Edit>, Objection> {
        let is_plain =
            role.starts_with(char::is_alphanumeric) && role.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
        let adds = !(self.grant.is_empty() && self.bind.is_empty());
        if adds && (!is_plain || role.len() > ROLE_NAME_BYTES) {
            return Err(Objection::Invalid("a role's name is a short word of letters, digits, '.', '_' and '-'"));
        }
        if self.grant.is_empty() && !all(policy).contains_key(role) {
            return Err(Objection::NoSuchRole);
        }
        let acl = |right: Right| Rule::Acl(right.of(format!("{ROLE}{role}")));
        let binding = |member| Rule::Binding(Binding { role: role.into(), member });
        let added = self.grant.into_iter().map(acl).chain(self.bind.into_iter().map(binding));
        let removed = self.revoke.into_iter().map(acl).chain(self.unbind.into_iter().map(binding));
        let add = |rule: Rule| rule.validate().map(|()| Edit::add(rule)).map_err(Objection::Invalid);
        let remove = |rule| match &rule {
            Rule::Acl(acl) if policy.acls.binary_search(acl).is_err() => Err(Objection::NotInRole("permission")),
            Rule::Binding(binding) if policy.bindings.binary_search(binding).is_err() => {
                Err(Objection::NotInRole("member"))
            }
            _ => Ok(Edit::remove(rule)),
        };
        added.map(add).chain(removed.map(remove)).collect()
    }
}
