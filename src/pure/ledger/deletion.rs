//! Deleting a topic, and purging what referred to it: its partitions, their producers and the groups' offsets.
//!
//! The topic is gone for clients at once. It may first be retained (see `undelete.rs`), and purging may take several
//! commands. Until that is done, every reader of those tables must pass over rows whose topic does not exist.

#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use super::table::{Row, Table};
use super::{
    DeleteTopic, DeleteTopicV2, DeletedTopic, DeletionRefusal, DocumentKey, GroupId, Ledger, PurgeDeletedTopics,
    TopicRefusal,
};
use crate::pure::config::TopicConfig;
use crate::pure::format::{Apply, Version};
use crate::pure::ids::{PartitionId, ProducerId, TopicId};

/// How many rows one command removes, or groups it looks through. The value must never change, because agents of two
/// releases would then reach different states from the same command.
pub(super) const PURGE_STEPS: usize = 10_000;

/// One entry may delete thousands of topics, so each gets only a small share at first.
pub(super) const FIRST_PURGE_STEPS: usize = PURGE_STEPS / 20;

impl Row for DeletedTopic {
    type Key = TopicId;
}

impl Apply<Ledger> for DeleteTopic {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        // This command knows neither config. It can meet them only if it was proposed just before the format was
        // raised, and its proposer then goes on with the newer one.
        let config = TopicConfig::of(ledger, self.id);
        let is_guarded = ledger.format >= Version::V2 && (config.is_protected() || !config.undelete_time().is_zero());
        if is_guarded && ledger.topic(self.id).is_some() {
            return Err(TopicRefusal::Exists);
        }
        ledger.delete_topic(self.id, usize::MAX)
    }
}

impl Apply<Ledger> for DeleteTopicV2 {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let config = TopicConfig::of(ledger, ledger.topic(self.id).ok_or(DeletionRefusal::Missing)?.id);
        let time = config.undelete_time();
        if config.is_protected() {
            Err(DeletionRefusal::Protected)
        } else if self.purge || time.is_zero() {
            ledger.delete_topic(self.id, FIRST_PURGE_STEPS).or(Err(DeletionRefusal::Missing))
        } else {
            ledger.retain_topic(self.id, time)
        }
    }
}

impl Apply<Ledger> for PurgeDeletedTopics {
    fn apply(self, ledger: &mut Ledger) {
        let mut steps = PURGE_STEPS;
        while steps > 0 {
            let first = ledger.tables.deleted_topics.iter().next().map(|(id, deleted)| (*id, deleted.clone()));
            let Some((id, deleted)) = first else { return };
            ledger.purge(id, deleted, &mut steps);
            steps = steps.saturating_sub(1);
        }
    }
}

impl Ledger {
    pub fn has_topics_to_purge(&self) -> bool {
        self.tables.deleted_topics.len() > 0
    }

    fn delete_topic(&mut self, id: TopicId, mut steps: usize) -> Result<(), TopicRefusal> {
        let topic = self.remove_topic(id).ok_or(TopicRefusal::Missing)?;
        self.remove_document(DocumentKey::TopicConfig(id));
        self.deleted.insert(id);
        self.begin_purging(id, DeletedTopic { partitions: topic.partition_count, next_group: "".into() }, &mut steps);
        Ok(())
    }

    /// For a topic that has just ceased to be live or retained.
    pub(super) fn begin_purging(&mut self, id: TopicId, deleted: DeletedTopic, steps: &mut usize) {
        self.tables.imported_topics.remove(&id);
        self.drop_iceberg(id);
        self.purge(id, deleted, steps);
    }

    /// Removes rows until none is left or `steps` has run out.
    fn purge(&mut self, id: TopicId, mut deleted: DeletedTopic, steps: &mut usize) {
        self.purge_partitions(id, steps);
        if self.purge_offsets(id, &mut deleted.next_group, steps) {
            self.partition_count -= deleted.partitions;
            self.tables.deleted_topics.remove(&id);
        } else {
            self.tables.deleted_topics.insert(id, deleted);
        }
    }

    /// Removes the topic's partitions and producer states. If a topic of the same name is created later, the old
    /// topic's producers continue their sequence numbers there, and must not be made to start at 0. So the header
    /// records the highest id among them. If the deleting command runs out of steps before it has seen them all, the
    /// header records the highest id issued so far instead.
    fn purge_partitions(&mut self, topic: TopicId, steps: &mut usize) {
        let (first, last) = bounds(topic);
        let producers = take(&mut self.tables.producers, (first, ProducerId::MIN)..=(last, ProducerId::MAX), steps);
        let partitions = take(&mut self.tables.partitions, first..=last, steps);
        take(&mut self.tables.holes, first..=last, steps);
        take(&mut self.tables.copy_progress, first..=last, steps);
        let newest = if *steps == 0 && self.tables.deleted_topics.get(&topic).is_none() {
            self.if_issued(self.header.next_producer_id.saturating_sub(1))
        } else {
            let remembered = producers.iter().map(|((_, producer), _)| self.if_issued(*producer));
            remembered.chain(partitions.iter().map(|(_, partition)| partition.forgotten_producer)).max().flatten()
        };
        self.header.forgotten_producer = self.header.forgotten_producer.max(newest);
    }

    /// Removes the topic's offsets from the groups, starting at `next_group`. Returns true if all groups are done.
    fn purge_offsets(&mut self, topic: TopicId, next_group: &mut GroupId, steps: &mut usize) -> bool {
        let (first, last) = bounds(topic);
        for (id, _) in self.tables.groups.range(next_group.clone()..) {
            *next_group = id.clone();
            take(&mut self.tables.offsets, (id.clone(), first)..=(id.clone(), last), steps);
            take(&mut self.tables.share_partitions, (id.clone(), first)..=(id.clone(), last), steps);
            *steps = steps.saturating_sub(1);
            if *steps == 0 {
                break;
            }
        }
        *steps > 0
    }
}

/// The first and the last partition that a topic can have.
pub(super) fn bounds(topic: TopicId) -> (PartitionId, PartitionId) {
    (PartitionId { topic, index: 0 }, PartitionId { topic, index: i32::MAX })
}

/// Removes and returns the rows in a range, until `steps` runs out. Each row costs one step.
pub(super) fn take<R: Row>(table: &mut Table<R>, keys: RangeInclusive<R::Key>, steps: &mut usize) -> Vec<(R::Key, R)> {
    let keys = Vec::from_iter(table.range(keys).map(|(key, _)| key.clone()).take(*steps));
    *steps -= keys.len();
    keys.into_iter().filter_map(|key| table.remove(&key).map(|row| (key, row))).collect()
}
