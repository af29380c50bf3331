//! How ACLs, role bindings and quotas are stored. Each such rule is one field of a ledger document, and the field's
//! name is the rule's JSON.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Acl;
use super::quota::{Entity, QuotaKind};
use crate::pure::limits::RULE_BYTES;

pub const USER: &str = "User:";
pub const GROUP: &str = "Group:";
pub const ROLE: &str = "Role:";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    Acl(Acl),
    Binding(Binding),
    /// The rate is stored as the value of the rule's field.
    Quota(Entity, QuotaKind),
}

/// Gives a user or a group the ACLs of the principal `Role:NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Binding {
    pub role: String,
    /// `User:NAME` or `Group:NAME`.
    pub member: String,
}

impl Rule {
    pub fn encode(&self) -> String {
        serde_json::to_string(self).expect("a rule holds only text")
    }

    /// Returns `None` also for a rule with a field that this release does not know. A later release may have added the
    /// field to restrict the rule, and ignoring it would allow too much.
    pub fn decode(text: &str) -> Option<Rule> {
        serde_json::from_str(text).ok().filter(|rule: &Rule| rule.encode() == text)
    }

    pub fn validate(&self) -> Result<(), &'static str> {
        let is_member = |text: &str| [USER, GROUP].iter().any(|kind| text.len() > kind.len() && text.starts_with(kind));
        match self {
            _ if self.encode().len() > RULE_BYTES => Err("its names are too long"),
            Rule::Acl(acl) => acl.validate(),
            Rule::Binding(binding) if !is_member(&binding.member) => Err("a member is User:NAME or Group:NAME"),
            Rule::Binding(_) | Rule::Quota(..) => Ok(()),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Rule::Acl(acl) => acl.fmt(f),
            Rule::Binding(Binding { role, member }) => write!(f, "{member} to {ROLE}{role}"),
            Rule::Quota(entity, kind) => write!(f, "{entity} {}", kind.name()),
        }
    }
}

/// Adds, changes or removes one rule. Applying an edit twice has the same effect as applying it once.
#[derive(Clone, Debug)]
pub struct Edit {
    pub rule: Rule,
    /// `None` removes the rule.
    pub value: Option<String>,
}

impl Edit {
    pub fn add(rule: Rule) -> Edit {
        Edit { rule, value: Some(String::new()) }
    }

    pub fn remove(rule: Rule) -> Edit {
        Edit { rule, value: None }
    }
}
