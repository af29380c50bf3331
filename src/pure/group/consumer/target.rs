//! Keeping the target assignment in step with the members' subscriptions and the topics that exist.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::{ConsumerGroup, Member};
use crate::pure::group::assign::{Assignor, Demand};
use crate::pure::group::pattern::Pattern;
use crate::pure::group::{Catalog, Step};
use crate::pure::ids::TopicId;
use crate::pure::limits;

impl ConsumerGroup {
    pub fn is_target_current(&self, catalog: &Catalog) -> bool {
        self.catalog_seen == Some(catalog.version()) && self.target_epoch == self.epoch
    }

    /// Computing targets looks at every member, so doing it at each join would take time with the square of their
    /// number. A large group therefore does it once in an interval, as Kafka does, for all changes since the last time.
    /// Meanwhile members keep to the old targets, in which a newcomer has nothing.
    pub fn puts_off_assigning(&self, step: &Step) -> bool {
        self.members.len() > limits::SMALL_GROUP_MEMBERS
            && self.target_checked_at.is_some_and(|checked| step.now.since(checked) < step.settings.assignment_interval)
    }

    /// Costs nothing unless the group or the catalog has changed.
    pub(super) fn update_target(&mut self, step: &mut Step) {
        if self.is_target_current(step.catalog) || self.puts_off_assigning(step) {
            return;
        }
        self.target_checked_at = Some(step.now);
        self.catalog_seen = Some(step.catalog.version());
        let assignor = self.assignor();
        let mut members: Vec<(&String, &mut Member)> = self.members.iter_mut().collect();
        // Static members come first and by instance id, so that a restart does not change their position.
        members.sort_by(|(_, a), (_, b)| {
            let (a, b) = (&a.profile.instance, &b.profile.instance);
            (a.is_none(), a).cmp(&(b.is_none(), b))
        });
        let demands = demands(members.iter().map(|(_, member)| &**member), step.catalog);
        let topics = demands.iter().map(|(&topic, demand)| (topic, demand.partitions)).collect();
        if self.target_epoch == self.epoch {
            // A change of ACLs can hide a topic from one member and not from the others.
            let keeps_its_target = |(position, (_, member)): (usize, &(&String, &mut Member))| {
                let is_wanted = |demand: &Demand| demand.subscribers.binary_search(&position).is_ok();
                member.target.iter().all(|partition| demands.get(&partition.topic).is_some_and(is_wanted))
            };
            if topics == self.topics && members.iter().enumerate().all(keeps_its_target) {
                return;
            }
            self.epoch = self.epoch.saturating_add(1);
        }

        let previous: Vec<_> = members.iter_mut().map(|(_, member)| mem::take(&mut member.target)).collect();
        let targets = assignor.assign(&demands, &previous);
        for (((id, member), target), previous) in members.into_iter().zip(targets).zip(previous) {
            if target != previous {
                self.unsaved.note(id);
            }
            member.target = target;
        }
        self.topics = topics;
        self.target_epoch = self.epoch;
        step.changed = true;
    }

    /// The assignor that most members ask for.
    pub fn assignor(&self) -> Assignor {
        let votes = |assignor| self.members.values().filter(|member| member.profile.assignor == Some(assignor)).count();
        if votes(Assignor::Range) > votes(Assignor::Uniform) { Assignor::Range } else { Assignor::Uniform }
    }

    pub fn subscribed_topics(&self, catalog: &Catalog) -> BTreeSet<TopicId> {
        demands(self.members.values(), catalog).into_keys().collect()
    }
}

fn demands<'a>(members: impl Iterator<Item = &'a Member>, catalog: &Catalog) -> BTreeMap<TopicId, Demand> {
    let mut matches: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    let mut demands = BTreeMap::new();
    for (position, member) in members.enumerate() {
        let named = member.profile.topics.iter().filter_map(|name| catalog.find(name));
        let matched = match &member.profile.pattern {
            Some(source) => matches.entry(source).or_insert_with(|| matching(source, catalog)).as_slice(),
            None => &[],
        };
        let shown = matched.iter().filter(|(name, _)| catalog.shows(name, member.profile.subscriber.as_ref()));
        for (topic, partitions) in named.chain(shown.map(|(_, topic)| *topic)) {
            let demand = demands.entry(topic).or_insert(Demand { partitions, subscribers: Vec::new() });
            if demand.subscribers.last() != Some(&position) {
                demand.subscribers.push(position);
            }
        }
    }
    demands
}

fn matching<'a>(source: &str, catalog: &'a Catalog) -> Vec<(&'a str, (TopicId, i32))> {
    let Ok(pattern) = Pattern::admitted(source) else { return Vec::new() };
    catalog.iter().filter(|(name, _)| pattern.matches(name)).collect()
}
