//! Topics: creating, growing and deleting them, and dropping the front of a partition.

use serde::{Deserialize, Serialize};

use super::command::Apply;
use super::{DocumentKey, Fields, Ledger, Partition, RowKey};
use crate::pure::ids::{EntryNumber, Offset, PartitionId, ProducerId, TopicId};

#[derive(Debug)]
pub struct Topic {
    pub id: TopicId,
    pub name: String,
    pub partitions: Vec<Partition>,
    /// Producers up to this one may have written to an earlier topic of the same name, and be counting on from there.
    pub(super) forgotten_producer: Option<ProducerId>,
}

impl Topic {
    pub fn partition(&self, index: i32) -> Option<&Partition> {
        self.partitions.get(usize::try_from(index).ok()?)
    }

    pub fn partition_ids(&self) -> impl Iterator<Item = PartitionId> + use<> {
        let topic = self.id;
        (0..).take(self.partitions.len()).map(move |index| PartitionId { topic, index })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum TopicRefusal {
    Exists,
    Missing,
    /// The topic has this many partitions already.
    NotMorePartitions(usize),
    /// The cluster would have more than `Parameters::max_partitions`.
    TooManyPartitions,
    /// The offset lies past the partition's end.
    OutOfRange,
    /// Another topic's name differs only in `.` and `_`, which metrics cannot tell apart.
    Collides,
}

fn folded(name: &str) -> String {
    name.replace('.', "_")
}

impl Ledger {
    pub fn topic(&self, id: TopicId) -> Option<&Topic> {
        self.topics.get(&id)
    }

    pub fn topic_named(&self, name: &str) -> Option<&Topic> {
        self.topic(*self.topic_ids.get(name)?)
    }

    /// All topics, by name.
    pub fn topics(&self) -> impl Iterator<Item = &Topic> {
        self.topic_ids.values().filter_map(|id| self.topic(*id))
    }

    /// The last entry that created, grew or deleted a topic.
    pub fn topics_changed(&self) -> EntryNumber {
        self.header.topics_changed
    }

    pub fn partition(&self, id: PartitionId) -> Option<&Partition> {
        self.topic(id.topic)?.partition(id.index)
    }

    pub fn check_name_is_free(&self, name: &str) -> Result<(), TopicRefusal> {
        match self.topic_named(name) {
            Some(_) => Err(TopicRefusal::Exists),
            None if self.folded_names.contains(&folded(name)) => Err(TopicRefusal::Collides),
            None => Ok(()),
        }
    }

    pub fn has_room_for(&self, partitions: usize) -> bool {
        self.partition_count.saturating_add(partitions) <= self.header.parameters.max_partitions
    }

    pub(super) fn partition_mut(&mut self, id: PartitionId) -> Option<&mut Partition> {
        self.topics.get_mut(&id.topic)?.partitions.get_mut(usize::try_from(id.index).ok()?)
    }

    pub(super) fn insert_topic(
        &mut self,
        id: TopicId,
        name: String,
        count: usize,
        forgotten_producer: Option<ProducerId>,
    ) {
        let partitions = std::iter::repeat_with(Partition::default).take(count).collect();
        self.partition_count += count;
        self.topic_ids.insert(name.clone(), id);
        self.folded_names.insert(folded(&name));
        self.topics.insert(id, Topic { id, name, partitions, forgotten_producer });
    }

    pub(super) fn partitions(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        self.topics.values().flat_map(|topic| topic.partition_ids().zip(&topic.partitions))
    }

    /// Notes that the current entry moved a partition's bounds, or removed it.
    pub(super) fn touch_partition(&mut self, id: PartitionId) {
        self.touch(RowKey::Partition(id));
        self.moved.push(id);
    }

    fn touch_topic(&mut self, id: TopicId) {
        self.header.topics_changed = self.header.position.number;
        self.touch(RowKey::Topic(id));
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreateTopic {
    pub id: TopicId,
    pub name: String,
    pub partitions: u32,
    pub configs: Fields,
}

impl Apply for CreateTopic {
    type Outcome = Result<(), TopicRefusal>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        ledger.check_name_is_free(&self.name)?;
        if ledger.topics.contains_key(&self.id) {
            return Err(TopicRefusal::Exists);
        }
        if !ledger.has_room_for(self.partitions as usize) {
            return Err(TopicRefusal::TooManyPartitions);
        }
        ledger.insert_topic(self.id, self.name, self.partitions as usize, ledger.header.forgotten_producer);
        ledger.put_document(DocumentKey::TopicConfig(self.id), self.configs);
        ledger.touch_topic(self.id);
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GrowTopic {
    pub id: TopicId,
    /// The new total.
    pub partitions: u32,
}

impl Apply for GrowTopic {
    type Outcome = Result<(), TopicRefusal>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let (wanted, current) =
            (self.partitions as usize, ledger.topic(self.id).ok_or(TopicRefusal::Missing)?.partitions.len());
        if wanted <= current {
            return Err(TopicRefusal::NotMorePartitions(current));
        }
        if !ledger.has_room_for(wanted - current) {
            return Err(TopicRefusal::TooManyPartitions);
        }
        ledger.topics.entry(self.id).and_modify(|topic| topic.partitions.resize_with(wanted, Partition::default));
        ledger.partition_count += wanted - current;
        ledger.touch_topic(self.id);
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteTopic {
    pub id: TopicId,
}

impl Apply for DeleteTopic {
    type Outcome = Result<(), TopicRefusal>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let topic = ledger.topics.remove(&self.id).ok_or(TopicRefusal::Missing)?;
        ledger.topic_ids.remove(&topic.name);
        ledger.folded_names.remove(&folded(&topic.name));
        ledger.partition_count -= topic.partitions.len();
        for (id, partition) in topic.partition_ids().zip(topic.partitions) {
            ledger.forget_producers_of_deleted(id, &partition);
            ledger.touch_partition(id);
        }
        ledger.remove_offsets_in(self.id);
        ledger.remove_document(DocumentKey::TopicConfig(self.id));
        ledger.touch_topic(self.id);
        Ok(())
    }
}

/// Makes the records before `offset` unreadable. The outcome is the partition's start, which never moves back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdvanceLogStart {
    pub partition: PartitionId,
    /// `None` stands for the partition's end.
    pub offset: Option<Offset>,
}

impl Apply for AdvanceLogStart {
    type Outcome = Result<Offset, TopicRefusal>;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let entry = ledger.header.position.number;
        let partition = ledger.partition_mut(self.partition).ok_or(TopicRefusal::Missing)?;
        let offset = self.offset.unwrap_or(partition.high_watermark);
        if offset > partition.high_watermark {
            return Err(TopicRefusal::OutOfRange);
        }
        let start = partition.log_start_offset.max(offset);
        (partition.log_start_offset, partition.log_start_moved) = (start, entry);
        ledger.touch_partition(self.partition);
        Ok(start)
    }
}
