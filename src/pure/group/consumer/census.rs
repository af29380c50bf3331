//! Totals over the members' profiles, kept up to date so that no request has to look at every member.

use std::collections::{BTreeMap, BTreeSet};

use super::Profile;
use crate::pure::group::{GroupError, MemberId};
use crate::pure::limits;

#[derive(Debug, Default)]
pub struct Census {
    members: usize,
    classic_members: usize,
    bytes: usize,
    /// How many members subscribe by each pattern.
    patterns: BTreeMap<String, usize>,
    /// Each static member's instance id, and its member id.
    instances: BTreeSet<(String, MemberId)>,
}

impl Census {
    pub fn add(&mut self, id: &str, profile: &Profile) {
        self.members += 1;
        self.classic_members += usize::from(profile.classic.is_some());
        self.bytes += profile.bytes();
        if let Some(pattern) = &profile.pattern {
            *self.patterns.entry(pattern.clone()).or_default() += 1;
        }
        self.instances.extend(profile.instance.clone().map(|instance| (instance, id.to_owned())));
    }

    /// Takes back an earlier [`Census::add`] of the same arguments.
    pub fn remove(&mut self, id: &str, profile: &Profile) {
        self.members -= 1;
        self.classic_members -= usize::from(profile.classic.is_some());
        self.bytes -= profile.bytes();
        if let Some(count) = profile.pattern.as_ref().and_then(|pattern| self.patterns.get_mut(pattern)) {
            *count -= 1;
            self.patterns.retain(|_, count| *count > 0);
        }
        if let Some(instance) = &profile.instance {
            self.instances.remove(&(instance.clone(), id.to_owned()));
        }
    }

    pub fn holder_of(&self, instance: &str) -> Option<&MemberId> {
        let (found, id) = self.instances.range((instance.to_owned(), MemberId::new())..).next()?;
        (found == instance).then_some(id)
    }

    pub fn is_all_classic(&self) -> bool {
        self.classic_members == self.members
    }

    /// Checks that the group is within its limits once `newcomer` is in it, in place of `replaced` if there is one.
    pub fn check_room(&self, newcomer: &Profile, replaced: Option<&Profile>) -> Result<(), GroupError> {
        let dropped = replaced.and_then(|profile| profile.pattern.as_ref());
        let kept = self.patterns.iter().filter(|(pattern, count)| **count > 1 || Some(*pattern) != dropped);
        let patterns = BTreeSet::from_iter(kept.map(|(pattern, _)| pattern).chain(&newcomer.pattern));
        let fits = self.members + usize::from(replaced.is_none()) <= limits::GROUP_MEMBERS
            && patterns.len() <= limits::GROUP_PATTERNS
            && self.bytes - replaced.map_or(0, Profile::bytes) + newcomer.bytes() <= limits::GROUP_METADATA_BYTES;
        if fits { Ok(()) } else { Err(GroupError::Full) }
    }
}

impl Profile {
    fn bytes(&self) -> usize {
        let topics: usize = self.topics.iter().map(|topic| size_of::<String>() + topic.len()).sum();
        let texts: usize = [&self.pattern, &self.rack].into_iter().flatten().map(String::len).sum();
        let subscriber = self.subscriber.iter().flat_map(|caller| caller.groups.iter().chain([&caller.user]));
        let subscriber: usize = subscriber.map(|name| size_of::<String>() + name.len()).sum();
        topics + texts + subscriber + self.classic.as_ref().map_or(0, |classic| classic.protocols.bytes())
    }
}
