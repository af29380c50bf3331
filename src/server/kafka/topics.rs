//! What requests share about topics: how they name them, how they are created, and what their refusals mean.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

use super::Broker;
use super::dispatch::Call;
use super::refusal::Refusal;
use crate::pure::config::{self, Configs, InvalidConfig, Stored, TableConfig, TopicConfig};
use crate::pure::format::Version;
use crate::pure::ids::{PartitionId, TopicId};
use crate::pure::ledger::{CreateTopic, Ledger, Partition, Topic, TopicRefusal};
use crate::pure::{offsets_topic, tables};
use crate::services::access::audit;
use crate::services::journal::Undecided;
use crate::services::upkeep;

/// Tools ask for these expecting Kafka's own records. A user's topic of the same name would mislead them.
const KAFKA_INTERNAL: [&str; 4] = [offsets_topic::NAME, "__transaction_state", "__share_group_state", METADATA_LOG];
pub const METADATA_LOG: &str = "__cluster_metadata";

pub struct TopicPolicy {
    pub auto_create: bool,
    pub default_partitions: u32,
}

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

/// Checks that a topic of this name could be created.
pub fn check_new_name(ledger: &Ledger, name: &str) -> Result<(), Refusal> {
    config::validate_topic_name(name)?;
    if is_kafka_internal(name) {
        return Err(Refusal::new(
            ResponseError::InvalidRequest,
            "the name is reserved for one of Kafka's internal topics",
        ));
    }
    Ok(ledger.check_name_is_free(name)?)
}

/// Checks that the ledger can hold `configs` in place of `replaced`: that its format has them, and that there is room,
/// since every agent keeps all configs in memory.
pub fn check_config_room(
    call: &Call<'_>,
    ledger: &Ledger,
    replaced: &Configs,
    configs: &Configs,
) -> Result<(), Refusal> {
    ledger.format().admits(&Stored(configs)).map_err(Undecided::from)?;
    // A request's changes are all checked before any is applied, so each counts what the earlier ones will add.
    let mut growth = call.config_growth.load(Relaxed);
    let checked = ledger.check_config_room(replaced, configs, &mut growth);
    call.config_growth.store(growth, Relaxed);
    checked.map_err(|problem| Refusal::new(ResponseError::PolicyViolation, problem))
}

/// Checks what `configs` ask of a topic's table against the other tables, and against the topic's schema.
pub async fn check_table(call: &Call<'_>, topic: &str, configs: &Configs) -> Result<(), Refusal> {
    let (old, head) = {
        let ledger = call.broker.journal.ledger();
        tables::check_name(&ledger, topic, configs, &mut call.table_names.lock()).map_err(InvalidConfig::Config)?;
        let id = ledger.topic_named(topic).map(|topic| topic.id);
        let head = id.and_then(|id| ledger.iceberg(id)?.state.accepted.clone());
        (id.map(|id| TopicConfig::of(&ledger, id).topic.clone()).unwrap_or_default(), head)
    };
    let Broker { registry, bucket, .. } = &**call.broker;
    let checked =
        upkeep::check_table(registry, bucket, topic, head.as_ref(), [TableConfig(&old), TableConfig(configs)]);
    Ok(Box::pin(checked).await.map_err(InvalidConfig::Config)?)
}

pub async fn create(call: &Call<'_>, name: &str, partitions: u32, configs: Configs) -> Result<TopicId, Refusal> {
    let id = TopicId(Uuid::new_v4());
    let outcome = call.broker.journal.propose(CreateTopic { id, name: name.into(), partitions, configs }).await;
    let applied = audit::proposed(&call.connection.caller, "created a topic", name, outcome, Result::is_ok)?;
    applied?;
    Ok(id)
}

/// Creates `__consumer_offsets`, which is kept up to date from then on.
pub async fn create_offsets_topic(call: &Call<'_>) -> Result<(), Refusal> {
    // An agent of an earlier release would let clients write to it.
    if !call.broker.journal.has_format(Version::V2) {
        tracing::warn!("a client asked for __consumer_offsets, which needs format 2: run `virga format --raise`");
        return Err(TopicRefusal::Missing.into());
    }
    create(call, offsets_topic::NAME, offsets_topic::PARTITIONS, offsets_topic::configs()).await.map(drop)
}

/// Creates a topic on nobody's behalf, unless it exists. Gives the partitions that it has.
pub async fn ensure_topic(broker: &Broker, name: &str, partitions: u32) -> Result<u32, Refusal> {
    let existing = || broker.journal.ledger().topic_named(name).map(|topic| topic.partition_count as u32);
    let create = async {
        check_new_name(&broker.journal.ledger(), name)?;
        let topic = CreateTopic { id: TopicId(Uuid::new_v4()), name: name.into(), partitions, configs: Configs::new() };
        let applied = broker.journal.propose(topic).await?;
        applied?;
        tracing::info!(target: "audit", audit = "change", subject = name, "created a topic");
        Ok(partitions)
    };
    create.await.or_else(|refusal| existing().ok_or(refusal))
}

impl From<TopicRefusal> for Refusal {
    fn from(refusal: TopicRefusal) -> Refusal {
        use ResponseError::*;
        match refusal {
            TopicRefusal::Exists => Refusal::new(TopicAlreadyExists, "the topic already exists"),
            TopicRefusal::Collides => {
                Refusal::new(InvalidTopicException, "another topic's name differs only in '.' and '_'")
            }
            TopicRefusal::Missing => Refusal::new(UnknownTopicOrPartition, "the topic or partition does not exist"),
            TopicRefusal::NotMorePartitions(count) => Refusal::new(
                InvalidPartitions,
                format!("the topic already has {count} partitions, and the count can only rise"),
            ),
            TopicRefusal::TooManyPartitions => Refusal::new(
                PolicyViolation,
                "the cluster would have more partitions than it may; see `virga limit list`",
            ),
            TopicRefusal::OutOfRange => Refusal::new(OffsetOutOfRange, "the offset lies past the end of the partition"),
        }
    }
}
