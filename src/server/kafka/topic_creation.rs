//! Creates topics, for CreateTopics, for Metadata, and for the agent itself.

use kafka_protocol::ResponseError;
use uuid::Uuid;

use super::Broker;
use super::dispatch::Call;
use super::refusal::Refusal;
use super::topics::is_kafka_internal;
use crate::pure::config::{self, Configs};
use crate::pure::format::Version;
use crate::pure::ids::TopicId;
use crate::pure::ledger::{CreateTopic, Ledger, TopicRefusal};
use crate::pure::offsets_topic;
use crate::services::access::audit;

pub struct TopicPolicy {
    pub auto_create: bool,
    pub default_partitions: u32,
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
