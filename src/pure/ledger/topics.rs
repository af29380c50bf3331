//! Topics: creating and growing them, and dropping the front of a partition.

use std::ops::RangeInclusive;

use super::partition::UNWRITTEN;
use super::table::{Row, Stored};
use super::{AdvanceLogStart, CreateTopic, DocumentKey, Fields, Found, GrowTopic, Ledger, Partition, TopicRefusal};
use crate::pure::format;
use crate::pure::format::v1::rows::TopicRow;
use crate::pure::format::{Apply, Unreadable};
use crate::pure::ids::{EntryNumber, PartitionId, ProducerId, TopicId};
use crate::pure::limits::LEDGER_PAGE_ROWS;

#[derive(Debug)]
pub struct Topic {
    pub id: TopicId,
    pub name: String,
    pub partition_count: usize,
    /// Producers with ids up to this one may have written to a deleted topic of the same name, or in lost entries. They
    /// continue their sequence numbers, so their first batch here need not start at 0.
    pub(super) forgotten_producer: Option<ProducerId>,
}

impl Row for Topic {
    type Key = TopicId;
}

impl Stored for Topic {
    fn encode(&self) -> Vec<u8> {
        let (name, partitions) = (self.name.clone(), self.partition_count);
        TopicRow { name, partitions, forgotten_producer: self.forgotten_producer }.encode()
    }

    fn decode(key: &[u8], value: &[u8]) -> Result<Topic, Unreadable> {
        let TopicRow { name, partitions, forgotten_producer } = TopicRow::decode(key, value)?;
        Ok(Topic { id: format::decode(key)?, name, partition_count: partitions, forgotten_producer })
    }
}

impl Topic {
    /// The id of one of its partitions, if it has that one.
    pub fn partition_id(&self, index: i32) -> Option<PartitionId> {
        let exists = usize::try_from(index).is_ok_and(|index| index < self.partition_count);
        exists.then_some(PartitionId { topic: self.id, index })
    }

    pub fn partition_ids(&self) -> impl Iterator<Item = PartitionId> + use<> {
        let topic = self.id;
        (0..).take(self.partition_count).map(move |index| PartitionId { topic, index })
    }
}

fn folded(name: &str) -> String {
    name.replace('.', "_")
}

impl Ledger {
    pub fn topic(&self, id: TopicId) -> Option<&Topic> {
        self.tables.topics.get(&id)
    }

    pub fn topic_named(&self, name: &str) -> Option<&Topic> {
        self.topic(*self.topic_ids.get(name)?)
    }

    /// All topics, by name.
    pub fn topics(&self) -> impl Iterator<Item = &Topic> {
        self.topic_ids.values().filter_map(|id| self.topic(*id))
    }

    /// The last entry that created, grew, deleted or undeleted a topic, or purged a retained one.
    pub fn topics_changed(&self) -> EntryNumber {
        self.header.topics_changed
    }

    pub fn has_partition(&self, id: PartitionId) -> bool {
        self.topic(id.topic).and_then(|topic| topic.partition_id(id.index)).is_some()
    }

    pub fn partition(&self, id: PartitionId) -> Option<&Partition> {
        self.partition_in(self.topic(id.topic)?, id.index)
    }

    pub fn partition_in(&self, topic: &Topic, index: i32) -> Option<&Partition> {
        Some(self.tables.partitions.get(&topic.partition_id(index)?).unwrap_or(&UNWRITTEN))
    }

    /// How many partitions have ever been changed.
    pub fn written_partitions(&self) -> usize {
        self.tables.partitions.len()
    }

    /// A page of the partitions that hold records, in order. Some may be of a topic that is deleted.
    pub fn partitions_with_records(&self, after: Option<&PartitionId>) -> Found<PartitionId> {
        self.tables.partitions.search(after, |partition| partition.log_start_offset < partition.high_watermark)
    }

    /// Shows `visit` a page of the kept partitions among `ids`, in order, and gives the ids that are left. It passes
    /// over those that were never changed, which are empty.
    pub fn visit_partitions(
        &self,
        ids: RangeInclusive<PartitionId>,
        mut visit: impl FnMut(PartitionId, &Partition),
    ) -> Option<RangeInclusive<PartitionId>> {
        let last = *ids.end();
        let mut rows = self.tables.partitions.range(ids);
        for (id, partition) in rows.by_ref().take(LEDGER_PAGE_ROWS) {
            if self.keeps_partition(*id) {
                visit(*id, partition);
            }
        }
        rows.next().map(|(next, _)| *next..=last)
    }

    /// How many topics there are, and how many partitions they have.
    pub fn count_topics(&self) -> (usize, usize) {
        let unpurged: usize = self.tables.deleted_topics.iter().map(|(_, deleted)| deleted.partitions).sum();
        (self.tables.topics.len(), self.partition_count.saturating_sub(unpurged))
    }

    pub fn check_name_is_free(&self, name: &str) -> Result<(), TopicRefusal> {
        match self.topic_named(name) {
            Some(_) => Err(TopicRefusal::Exists),
            None if self.folded_names.contains(&folded(name)) => Err(TopicRefusal::Collides),
            None => Ok(()),
        }
    }

    pub fn has_room_for(&self, partitions: usize) -> bool {
        self.partition_count.saturating_add(partitions) <= self.parameters().max_partitions
    }

    /// The caller must have checked that its name is free, and that there is room.
    pub(super) fn insert_topic(&mut self, topic: Topic, configs: Fields) {
        self.partition_count += topic.partition_count;
        self.topic_ids.insert(topic.name.clone(), topic.id);
        self.folded_names.insert(folded(&topic.name));
        self.put_document(DocumentKey::TopicConfig(topic.id), configs);
        self.tables.topics.insert(topic.id, topic);
        self.header.topics_changed = self.position().number;
    }

    /// Removes a topic's row and frees its name. The caller must remove its partitions, configs and offsets.
    pub(super) fn remove_topic(&mut self, id: TopicId) -> Option<Topic> {
        let topic = self.tables.topics.remove(&id)?;
        self.topic_ids.remove(&topic.name);
        self.folded_names.remove(&folded(&topic.name));
        self.header.topics_changed = self.position().number;
        Some(topic)
    }

    /// After loading a checkpoint, rebuilds the index of names and the count of partitions. It fails if a partition or
    /// a producer's state belongs to no topic.
    pub(super) fn index_topics(&mut self) -> Result<(), Unreadable> {
        for (id, topic) in self.tables.topics.iter() {
            self.topic_ids.insert(topic.name.clone(), *id);
            self.folded_names.insert(folded(&topic.name));
            self.partition_count = self.partition_count.saturating_add(topic.partition_count);
        }
        for (_, deleted) in self.tables.deleted_topics.iter() {
            self.partition_count = self.partition_count.saturating_add(deleted.partitions);
        }
        let has_topic =
            |id: &PartitionId| self.keeps_partition(*id) || self.tables.deleted_topics.get(&id.topic).is_some();
        let of_producers = self.tables.producers.iter().map(|((id, _), _)| id);
        let mut partitions = self.tables.partitions.iter().map(|(id, _)| id).chain(of_producers);
        (self.has_room_for(0) && partitions.all(has_topic)).then_some(()).ok_or(Unreadable::Malformed)
    }
}

impl Apply<Ledger> for CreateTopic {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let CreateTopic { id, name, partitions, configs } = self;
        let partition_count = partitions as usize;
        ledger.check_name_is_free(&name)?;
        if ledger.keeps_topic(id) || ledger.tables.deleted_topics.get(&id).is_some() {
            return Err(TopicRefusal::Exists);
        }
        if !ledger.has_room_for(partition_count) {
            return Err(TopicRefusal::TooManyPartitions);
        }
        let forgotten_producer = ledger.header.forgotten_producer;
        ledger.insert_topic(Topic { id, name, partition_count, forgotten_producer }, configs);
        Ok(())
    }
}

impl Apply<Ledger> for GrowTopic {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let wanted = self.partitions as usize;
        let current = ledger.topic(self.id).ok_or(TopicRefusal::Missing)?.partition_count;
        if wanted <= current {
            return Err(TopicRefusal::NotMorePartitions(current));
        }
        if !ledger.has_room_for(wanted - current) {
            return Err(TopicRefusal::TooManyPartitions);
        }
        ledger.tables.topics.update(&self.id, |topic| topic.partition_count = wanted);
        ledger.partition_count += wanted - current;
        ledger.header.topics_changed = ledger.position().number;
        Ok(())
    }
}

impl Apply<Ledger> for AdvanceLogStart {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let partition = ledger.partition(self.partition).ok_or(TopicRefusal::Missing)?;
        let offset = self.offset.unwrap_or(partition.high_watermark);
        if offset > partition.high_watermark {
            return Err(TopicRefusal::OutOfRange);
        }
        let (log_start, entry) = (partition.log_start_offset.max(offset), ledger.position().number);
        ledger.tables.partitions.upsert(self.partition, |partition| {
            partition.log_start_offset = log_start;
            partition.log_start_moved = entry;
        });
        ledger.moved.push(self.partition);
        Ok(log_start)
    }
}
