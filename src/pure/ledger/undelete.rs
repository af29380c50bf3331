//! Retaining a deleted topic until its `virga.undelete.ms` has passed, and undeleting it.
//!
//! A retained topic has given up its row, its name and its configs, so no request finds it. Its partitions, its groups'
//! offsets and its Iceberg table stay under its id. That makes deleting and undeleting small commands, however much the
//! topic holds. Whatever looks after stored records must therefore ask for *kept* partitions: those of live topics, and
//! those of retained ones.
//!
//! Producer states are not retained. A client that has seen the topic vanish may start again at sequence 0, and so does
//! one that knows it under another name. Their batches would be taken for duplicates, and lost.

#[cfg(test)]
mod tests;

use std::ops::Bound;
use std::time::Duration;

use super::deletion::{FIRST_PURGE_STEPS, PURGE_STEPS, bounds, take};
use super::documents::fields_bytes;
use super::partition::UNWRITTEN;
use super::table::Row;
use super::{
    DeletedTopic, Deletion, DeletionRefusal, DocumentKey, Fields, Ledger, Limit, Partition, PurgeRetainedTopics,
    RetainedTopic, Topic, TopicRefusal, UndeleteRefusal, UndeleteTopic,
};
use crate::pure::format::{Apply, Unreadable};
use crate::pure::ids::{PartitionId, ProducerId, TopicId};
use crate::pure::limits::{KIB, LEDGER_PAGE_ROWS};

impl Row for RetainedTopic {
    type Key = TopicId;
}

/// Retained topics count against none of the limits on live ones, so they never keep a topic from being created.
/// Instead, their weights together may reach the limit on partitions once more.
fn weight(partitions: usize, configs: &Fields) -> usize {
    partitions.max(1).saturating_add(fields_bytes(configs) / KIB)
}

impl RetainedTopic {
    pub fn weight(&self) -> usize {
        weight(self.partitions, &self.configs)
    }

    /// `topic` is the row's key.
    pub fn deletion(&self, topic: TopicId) -> Deletion {
        Deletion { topic, entry: self.entry }
    }
}

impl Ledger {
    pub fn retained_topic(&self, id: TopicId) -> Option<&RetainedTopic> {
        self.tables.retained_topics.get(&id)
    }

    /// Shows `visit` a page of the retained topics. Gives the id after which the next page starts, if there may be one.
    pub fn visit_retained_topics(
        &self,
        after: Option<TopicId>,
        mut visit: impl FnMut(TopicId, &RetainedTopic),
    ) -> Option<TopicId> {
        let rows =
            self.tables.retained_topics.range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
        rows.inspect(|(id, retained)| visit(**id, retained)).nth(LEDGER_PAGE_ROWS - 1).map(|(id, _)| *id)
    }

    /// Whether the topic is live or retained.
    pub fn keeps_topic(&self, id: TopicId) -> bool {
        self.topic(id).is_some() || self.retained_topic(id).is_some()
    }

    pub fn keeps_partition(&self, id: PartitionId) -> bool {
        let has_it = |retained: &RetainedTopic| usize::try_from(id.index).is_ok_and(|it| it < retained.partitions);
        self.has_partition(id) || self.retained_topic(id.topic).is_some_and(has_it)
    }

    /// A partition of a live or retained topic. Nothing that answers a client may start from this.
    pub fn kept_partition(&self, id: PartitionId) -> Option<&Partition> {
        self.keeps_partition(id).then(|| self.tables.partitions.get(&id).unwrap_or(&UNWRITTEN))
    }

    pub fn kept_partition_ids(&self) -> impl Iterator<Item = PartitionId> {
        let retained = self.tables.retained_topics.iter();
        let retained =
            retained.flat_map(|(&topic, it)| (0..).take(it.partitions).map(move |index| PartitionId { topic, index }));
        self.topics().flat_map(Topic::partition_ids).chain(retained)
    }

    /// Whether any of the topic's partitions has ever been changed.
    pub fn was_written(&self, topic: TopicId) -> bool {
        let (first, last) = bounds(topic);
        self.tables.partitions.range(first..=last).next().is_some()
    }

    /// The weight of the retained topics that must be purged before this live one can be retained.
    pub fn lacking_room_to_retain(&self, id: TopicId) -> usize {
        let configs = self.document(&DocumentKey::TopicConfig(id));
        let wanted = self.topic(id).map_or(0, |topic| weight(topic.partition_count, configs));
        let excess = self.retained_weight.saturating_add(wanted).saturating_sub(self.parameters().max_partitions);
        excess.min(self.retained_weight)
    }

    /// Deletes a topic in such a way that it can be undeleted for `time`.
    pub(super) fn retain_topic(&mut self, id: TopicId, time: Duration) -> Result<(), DeletionRefusal> {
        if self.lacking_room_to_retain(id) > 0 {
            return Err(DeletionRefusal::NoRoom);
        }
        let Topic { name, partition_count: partitions, forgotten_producer, .. } =
            self.remove_topic(id).ok_or(DeletionRefusal::Missing)?;
        let configs = self.document(&DocumentKey::TopicConfig(id)).clone();
        self.remove_document(DocumentKey::TopicConfig(id));
        self.partition_count -= partitions;
        self.deleted.insert(id);
        self.forget_producers_of(id, FIRST_PURGE_STEPS);

        let (entry, deleted_at) = (self.position().number, self.time());
        let expires_at = deleted_at + time;
        let retained = RetainedTopic { name, partitions, forgotten_producer, configs, entry, deleted_at, expires_at };
        self.retained_weight = self.retained_weight.saturating_add(retained.weight());
        self.tables.retained_topics.insert(id, retained);
        Ok(())
    }

    /// Removes up to `most` of the topic's producer states, and says whether that was all. As when a topic is purged,
    /// the header lets those producers go on at any sequence number, in a new topic of the name or in the undeleted one.
    fn forget_producers_of(&mut self, topic: TopicId, most: usize) -> bool {
        let ((first, last), mut steps) = (bounds(topic), most);
        let states = take(&mut self.tables.producers, (first, ProducerId::MIN)..=(last, ProducerId::MAX), &mut steps);
        let partitions = self.tables.partitions.range(first..=last).take(most);
        let expired = Vec::from_iter(partitions.map(|(_, partition)| partition.forgotten_producer));
        let newest = if states.len() == most || expired.len() == most {
            self.if_issued(self.header.next_producer_id.saturating_sub(1))
        } else {
            states.iter().map(|((_, producer), _)| self.if_issued(*producer)).chain(expired).max().flatten()
        };
        self.header.forgotten_producer = self.header.forgotten_producer.max(newest);
        states.len() < most
    }

    fn retained_by(&self, deletion: Deletion) -> Option<&RetainedTopic> {
        self.retained_topic(deletion.topic).filter(|retained| retained.entry == deletion.entry)
    }

    fn remove_retained_topic(&mut self, deletion: Deletion) -> Option<RetainedTopic> {
        self.retained_by(deletion)?;
        let retained = self.tables.retained_topics.remove(&deletion.topic)?;
        self.retained_weight = self.retained_weight.saturating_sub(retained.weight());
        self.header.topics_changed = self.position().number;
        Some(retained)
    }

    /// After loading a checkpoint, adds up the weights. It fails if a retained topic is also live or being purged, or if
    /// they have more partitions than any limit allows.
    pub(super) fn index_retained_topics(&mut self) -> Result<(), Unreadable> {
        let mut partitions = 0_usize;
        for (id, retained) in self.tables.retained_topics.iter() {
            partitions = partitions.saturating_add(retained.partitions);
            let is_elsewhere = self.topic(*id).is_some() || self.tables.deleted_topics.get(id).is_some();
            if is_elsewhere || partitions > self.parameters().max_partitions.max(*Limit::Partitions.range().end()) {
                return Err(Unreadable::Malformed);
            }
            self.retained_weight = self.retained_weight.saturating_add(retained.weight());
        }
        Ok(())
    }
}

impl Apply<Ledger> for UndeleteTopic {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let UndeleteTopic { deletion, name, configs } = self;
        let (id, missing) = (deletion.topic, UndeleteRefusal::Topic(TopicRefusal::Missing));
        let retained = ledger.retained_by(deletion).filter(|it| ledger.time() < it.expires_at).ok_or(missing)?;
        ledger.check_name_is_free(&name).map_err(UndeleteRefusal::Topic)?;
        if !ledger.has_room_for(retained.partitions) {
            return Err(UndeleteRefusal::Topic(TopicRefusal::TooManyPartitions));
        }
        if !ledger.forget_producers_of(id, PURGE_STEPS) {
            return Err(UndeleteRefusal::Unfinished);
        }
        let retained = ledger.remove_retained_topic(deletion).ok_or(missing)?;
        let is_renamed = name != retained.name;
        let forgotten_producer = retained.forgotten_producer.max(ledger.header.forgotten_producer);
        let mut all = retained.configs;
        all.extend(configs);
        ledger.insert_topic(Topic { id, name, partition_count: retained.partitions, forgotten_producer }, all);
        ledger.resume_iceberg(id, retained.deleted_at);
        if is_renamed {
            ledger.detach_from_import(id);
        }
        Ok(())
    }
}

impl Apply<Ledger> for PurgeRetainedTopics {
    fn apply(self, ledger: &mut Ledger) -> Vec<bool> {
        let mut steps = PURGE_STEPS;
        let purge = |deletion: Deletion| {
            if ledger.remove_retained_topic(deletion).is_none() {
                return false;
            }
            // Its partitions may have gone to other topics, so they cannot count again. One does, which keeps the list
            // of topics that wait to be purged from growing without end.
            let deleted = DeletedTopic { partitions: ledger.has_room_for(1).into(), next_group: "".into() };
            ledger.partition_count += deleted.partitions;
            ledger.tables.deleted_topics.insert(deletion.topic, deleted.clone());
            ledger.begin_purging(deletion.topic, deleted, &mut steps);
            true
        };
        self.deletions.into_iter().map(purge).collect()
    }
}
