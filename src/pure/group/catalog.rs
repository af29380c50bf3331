//! The topics that a group can subscribe to.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::pure::acl::{Caller, Operation, Policy, Resource};
use crate::pure::ids::TopicId;

/// Every topic's name, id and partition count at one moment.
#[derive(Debug, Default)]
pub struct Catalog {
    version: u64,
    by_name: BTreeMap<String, (TopicId, i32)>,
    names: BTreeMap<TopicId, String>,
    /// Decides which topics a pattern may match for whom.
    policy: Option<Arc<Policy>>,
}

impl Catalog {
    /// Catalogs of equal `version` must be equal: that is how a heartbeat knows that it has nothing to look up.
    pub fn new(version: u64, topics: impl IntoIterator<Item = (String, TopicId, i32)>) -> Catalog {
        let by_name: BTreeMap<_, _> = topics.into_iter().map(|(name, id, count)| (name, (id, count))).collect();
        let names = by_name.iter().map(|(name, (id, _))| (*id, name.clone())).collect();
        Catalog { version, by_name, names, policy: None }
    }

    pub fn under(self, policy: Option<Arc<Policy>>) -> Catalog {
        Catalog { policy, ..self }
    }

    pub fn is_under(&self, policy: Option<&Arc<Policy>>) -> bool {
        self.policy.as_ref().map(Arc::as_ptr) == policy.map(Arc::as_ptr)
    }

    pub(super) fn shows(&self, name: &str, subscriber: Option<&Caller>) -> bool {
        let both = self.policy.as_ref().zip(subscriber);
        both.is_none_or(|(policy, caller)| policy.allows(caller, Operation::Describe, Resource::Topic(name)))
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// A topic's id and partition count.
    pub fn find(&self, name: &str) -> Option<(TopicId, i32)> {
        self.by_name.get(name).copied()
    }

    pub(super) fn name(&self, id: TopicId) -> Option<&str> {
        self.names.get(&id).map(String::as_str)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, (TopicId, i32))> {
        self.by_name.iter().map(|(name, topic)| (name.as_str(), *topic))
    }
}
