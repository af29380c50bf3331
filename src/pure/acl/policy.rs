//! All the rules at one moment, and the decisions that follow from them.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::entry::WILDCARD;
use super::grants::Grants;
use super::quota::Quotas;
use super::rule::{GROUP, ROLE, USER};
use super::{Acl, Binding, Caller, Operation, Pattern, Permission, Resource, ResourceType, Rule};

#[derive(Clone, Debug, Default)]
pub struct Enforcement {
    /// Whether ACLs are enforced. If not, everybody may do everything.
    pub is_on: bool,
    pub super_users: HashSet<String>,
}

#[derive(Debug, Default)]
pub struct Policy {
    pub enforcement: Enforcement,
    /// In order.
    pub acls: Vec<Acl>,
    /// In order.
    pub bindings: Vec<Binding>,
    pub quotas: Quotas,
    /// A stored rule that this release could not read. The rule might be a denial, so while this is set only super
    /// users are allowed anything.
    pub unreadable: Option<String>,
    users: HashMap<String, Principal>,
    groups: HashMap<String, Principal>,
    roles: HashMap<String, Principal>,
}

#[derive(Debug, Default)]
struct Principal {
    grants: BTreeMap<ResourceType, Grants>,
    roles: Vec<String>,
}

impl Policy {
    /// From the names and values of the stored fields.
    pub fn decode(enforcement: Enforcement, fields: impl IntoIterator<Item = (String, String)>) -> Policy {
        let (mut rules, mut unreadable) = (Vec::new(), None);
        for (name, value) in fields {
            match Rule::decode(&name) {
                Some(rule) => rules.push((rule, value)),
                None => unreadable = Some(name),
            }
        }
        Policy { unreadable, ..Policy::new(enforcement, rules) }
    }

    /// Each rule comes with its stored value.
    pub fn new(enforcement: Enforcement, rules: impl IntoIterator<Item = (Rule, String)>) -> Policy {
        let mut policy = Policy { enforcement, ..Policy::default() };
        for (rule, value) in rules {
            match rule {
                Rule::Acl(acl) => {
                    if let Some(principal) = policy.principal(&acl.principal) {
                        principal.grants.entry(acl.resource).or_default().add(&acl);
                    }
                    policy.acls.push(acl);
                }
                Rule::Binding(binding) => {
                    if let Some(member) = policy.principal(&binding.member) {
                        member.roles.push(binding.role.clone());
                    }
                    policy.bindings.push(binding);
                }
                Rule::Quota(entity, kind) => policy.quotas.extend(value.parse().map(|rate| (entity, kind, rate))),
            }
        }
        policy.acls.sort_unstable();
        policy.bindings.sort_unstable();
        policy
    }

    fn principal(&mut self, principal: &str) -> Option<&mut Principal> {
        let types = [(USER, &mut self.users), (GROUP, &mut self.groups), (ROLE, &mut self.roles)];
        types.into_iter().find_map(|(prefix, all)| Some(all.entry(principal.strip_prefix(prefix)?.into()).or_default()))
    }

    pub fn is_unrestricted(&self, caller: &Caller) -> bool {
        !self.enforcement.is_on || self.enforcement.super_users.contains(&caller.user)
    }

    pub fn allows(&self, caller: &Caller, operation: Operation, resource: Resource<'_>) -> bool {
        self.is_unrestricted(caller)
            || self.decide(caller, operation, resource.kind(), (resource.name(), Pattern::Literal))
    }

    /// Whether there could be a resource of this type on which the operation is allowed.
    pub fn allows_on_some(&self, caller: &Caller, operation: Operation, kind: ResourceType) -> bool {
        self.is_unrestricted(caller)
            || self
                .grants_of(caller, kind)
                .flat_map(Grants::names)
                .any(|name| self.decide(caller, operation, kind, name))
    }

    /// An operation is allowed if at least one ACL allows it and no ACL denies it.
    fn decide(
        &self,
        caller: &Caller,
        operation: Operation,
        kind: ResourceType,
        (name, pattern): (&str, Pattern),
    ) -> bool {
        let grants = self.grants_of(caller, kind).flat_map(|grants| grants.covering(name, pattern));
        self.unreadable.is_none()
            && grants.filter_map(|grant| grant.verdict(operation, caller.host)).min() == Some(Permission::Allow)
    }

    /// The grants of the user, of `User:*`, of the user's groups, and of the roles that any of these is bound to.
    fn grants_of<'a>(&'a self, caller: &'a Caller, kind: ResourceType) -> impl Iterator<Item = &'a Grants> {
        let users = [caller.user.as_str(), WILDCARD].into_iter().filter_map(|name| self.users.get(name));
        let members = users.chain(caller.groups.iter().filter_map(|name| self.groups.get(name)));
        let with_roles =
            |member: &'a Principal| member.roles.iter().filter_map(|name| self.roles.get(name)).chain([member]);
        members.flat_map(with_roles).filter_map(move |principal| principal.grants.get(&kind))
    }
}
