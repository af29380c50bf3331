//! One principal's ACLs on one type of resource, indexed so that a check costs the same however many there are.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use super::entry::{Hosts, WILDCARD};
use super::{Acl, Operation, Pattern, Permission};

#[derive(Debug, Default)]
pub struct Grants {
    wildcard: Vec<Grant>,
    literal: HashMap<String, Vec<Grant>>,
    prefixed: HashMap<String, Vec<Grant>>,
    /// The lengths of the keys of `prefixed`. A check looks up only the name's prefixes of these lengths.
    prefix_lengths: BTreeSet<usize>,
}

#[derive(Debug)]
pub struct Grant {
    hosts: Hosts,
    operation: Operation,
    permission: Permission,
}

impl Grant {
    /// Whether this grant allows or denies the operation from that host. `None` if the grant does not apply.
    pub fn verdict(&self, asked: Operation, host: IpAddr) -> Option<Permission> {
        let is_about = match self.permission {
            Permission::Allow => self.operation.implies(asked),
            Permission::Deny => self.operation == asked || self.operation == Operation::All,
        };
        (is_about && self.hosts.contain(host)).then_some(self.permission)
    }
}

impl Grants {
    pub fn add(&mut self, acl: &Acl) {
        let grants = match acl.pattern {
            Pattern::Literal if acl.name == WILDCARD => &mut self.wildcard,
            Pattern::Literal => self.literal.entry(acl.name.clone()).or_default(),
            Pattern::Prefixed => {
                self.prefix_lengths.insert(acl.name.len());
                self.prefixed.entry(acl.name.clone()).or_default()
            }
        };
        grants.push(Grant { hosts: Hosts::parse(&acl.host), operation: acl.operation, permission: acl.permission });
    }

    /// The grants that apply to `name`, or with `Pattern::Prefixed` to every name that begins with `name`.
    pub fn covering(&self, name: &str, pattern: Pattern) -> impl Iterator<Item = &Grant> {
        let literal = self.literal.get(name).filter(|_| pattern == Pattern::Literal);
        let prefixed = self.prefix_lengths.range(..=name.len()).filter_map(|&len| self.prefixed.get(name.get(..len)?));
        literal.into_iter().chain(prefixed).flatten().chain(&self.wildcard)
    }

    /// Every name and prefix that has a grant of its own. The wildcard is the empty prefix.
    pub fn names(&self) -> impl Iterator<Item = (&str, Pattern)> {
        let prefixes = self.prefixed.keys().map(String::as_str).chain([""]).map(|name| (name, Pattern::Prefixed));
        prefixes.chain(self.literal.keys().map(|name| (name.as_str(), Pattern::Literal)))
    }
}
