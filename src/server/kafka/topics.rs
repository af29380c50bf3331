//! How requests name topics, and which names are Kafka's own.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

use super::refusal::Refusal;
use crate::pure::ids::{PartitionId, TopicId};
use crate::pure::ledger::{Ledger, Partition, Topic, TopicRefusal};
use crate::pure::{config, offsets_topic};

/// Tools ask for these expecting Kafka's own records. A user's topic of the same name would mislead them.
const KAFKA_INTERNAL: [&str; 4] = [offsets_topic::NAME, "__transaction_state", "__share_group_state", METADATA_LOG];
pub const METADATA_LOG: &str = "__cluster_metadata";

/// How a request names a topic. Newer versions use the id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TopicRef {
    Name(TopicName),
    Id(TopicId),
}

impl TopicRef {
    pub fn new(by_id: bool, name: &TopicName, id: Uuid) -> TopicRef {
        if by_id { TopicRef::Id(TopicId(id)) } else { TopicRef::named(name) }
    }

    /// The name is copied, so that it does not keep its request's frame in memory.
    pub fn named(name: &str) -> TopicRef {
        TopicRef::Name(wire_name(name))
    }

    pub fn name(&self) -> Option<TopicName> {
        if let TopicRef::Name(name) = self { Some(name.clone()) } else { None }
    }

    pub fn id(&self) -> Uuid {
        if let TopicRef::Id(id) = self { id.0 } else { Uuid::nil() }
    }

    /// If it fails, catch up with the journal and try again before telling the client. The topic may exist although
    /// this agent's ledger does not show it yet.
    pub fn find<'a>(&self, ledger: &'a Ledger) -> Result<&'a Topic, ResponseError> {
        match self {
            TopicRef::Name(name) => ledger.topic_named(name).ok_or(ResponseError::UnknownTopicOrPartition),
            TopicRef::Id(id) => ledger.topic(*id).ok_or(ResponseError::UnknownTopicId),
        }
    }

    pub fn find_partition<'a>(
        &self,
        ledger: &'a Ledger,
        index: i32,
    ) -> Result<(PartitionId, &'a Partition), ResponseError> {
        let topic = self.find(ledger)?;
        Ok((
            PartitionId { topic: topic.id, index },
            ledger.partition_in(topic, index).ok_or(ResponseError::UnknownTopicOrPartition)?,
        ))
    }
}

pub fn wire_name(name: &str) -> TopicName {
    TopicName(StrBytes::from_string(name.into()))
}

/// The partitions that a request lists by topic, once each.
pub fn merged(lists: impl Iterator<Item = (TopicName, Vec<i32>)>) -> BTreeMap<TopicName, BTreeSet<i32>> {
    let mut merged = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, indexes) in lists {
        merged.entry(name).or_default().extend(indexes);
    }
    merged
}

/// For the requests in which Kafka gives one error for an illegal name, and another for a topic that does not exist.
pub fn find_valid<'a>(ledger: &'a Ledger, name: &str) -> Result<&'a Topic, Refusal> {
    config::validate_topic_name(name)?;
    Ok(ledger.topic_named(name).ok_or(TopicRefusal::Missing)?)
}

pub fn is_kafka_internal(name: &str) -> bool {
    KAFKA_INTERNAL.contains(&name)
}
