//! CreateTopics, v2–7.
//!
//! Any positive replication factor is accepted, on any number of agents, and means nothing: the bucket does the
//! replicating. A replica assignment is checked, and gives only the number of partitions.

use futures::future::join_all;
use kafka_protocol::ResponseError::*;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::create_topics_response::{CreatableTopicConfigs, CreatableTopicResult};
use kafka_protocol::messages::{CreateTopicsRequest, CreateTopicsResponse};

use super::{config_checks, replicas};
use crate::pure::acl::{Operation, Resource};
use crate::pure::config::{Configs, Described, TopicConfig};
use crate::pure::ledger::{DocumentKey, TopicRefusal};
use crate::pure::limits::MAX_TOPICS_PER_REQUEST;
use crate::server::kafka::check::denied;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::view::ClusterView;
use crate::server::kafka::{repeats, topic_creation, topics};

impl Serve for CreateTopicsRequest {
    async fn serve(mut self, call: &mut Call<'_>) -> CreateTopicsResponse {
        let broker = call.broker;
        let view = ClusterView::of(call);
        let mut allowed = broker.journal.catch_up_to(call.arrived).await.map_err(Refusal::from);
        if self.topics.len() > MAX_TOPICS_PER_REQUEST {
            allowed = Err(Refusal::new(
                PolicyViolation,
                format!("one request may create at most {MAX_TOPICS_PER_REQUEST} topics"),
            ));
        }
        let repeated = repeats::remove(&mut self.topics, |topic| topic.name.clone());

        let answer = async |topic: &CreatableTopic| {
            let result = match &allowed {
                _ if repeated.contains(&topic.name) => Err(Refusal::repeated("topic")),
                Ok(()) => create(call, &view, topic, self.validate_only).await,
                Err(refusal) => Err(refusal.clone()),
            };
            let refused = |refusal: Refusal| {
                CreatableTopicResult::default().with_error_code(refusal.code()).with_error_message(refusal.message())
            };
            result.unwrap_or_else(refused).with_name(topic.name.clone())
        };
        let answers: Vec<_> = self.topics.iter().map(answer).collect();
        CreateTopicsResponse::default().with_topics(join_all(answers).await)
    }
}

async fn create(
    call: &Call<'_>,
    view: &ClusterView,
    topic: &CreatableTopic,
    validate_only: bool,
) -> Result<CreatableTopicResult, Refusal> {
    let broker = call.broker;
    let resource = Resource::Topic(&topic.name);
    // Kafka refuses the name of its metadata log before it checks permissions, so the same error is given here.
    if topic.name.as_str() != topics::METADATA_LOG {
        call.may_either(Operation::Create, Operation::Create, resource).map_err(denied)?;
    }
    let (configs, described, partitions) = {
        let ledger = broker.journal.ledger();
        topic_creation::check_new_name(&ledger, &topic.name)?;
        let configs = configs(topic)?;
        let config = TopicConfig { topic: &configs, cluster: ledger.document(&DocumentKey::ClusterConfig) };
        config.validate()?;
        config_checks::check_config_room(call, &ledger, &Configs::new(), &configs)?;
        let described = config.describe();
        let partitions = partition_count(topic, broker.topic_policy.default_partitions, view)?;
        if !ledger.has_room_for(partitions as usize) {
            return Err(TopicRefusal::TooManyPartitions.into());
        }
        (configs, described, partitions)
    };
    config_checks::check_table(call, &topic.name, &configs).await?;
    let result = CreatableTopicResult::default().with_error_message(None);
    let mut result = if call.has(Operation::DescribeConfigs, resource) {
        result
            .with_num_partitions(partitions as i32)
            .with_replication_factor(topic.replication_factor.max(1))
            .with_configs(Some(described.into_iter().map(|config| describe_config(config, &configs)).collect()))
    } else {
        result.with_topic_config_error_code(TopicAuthorizationFailed.code())
    };
    if !validate_only {
        result.topic_id = topic_creation::create(call, &topic.name, partitions, configs).await?.0;
    }
    Ok(result)
}

fn configs(topic: &CreatableTopic) -> Result<Configs, Refusal> {
    let pairs = topic.configs.iter().map(|config| Some((config.name.to_string(), config.value.as_ref()?.to_string())));
    pairs.collect::<Option<_>>().ok_or_else(|| Refusal::new(InvalidConfig, "a config of a new topic cannot be null"))
}

fn partition_count(topic: &CreatableTopic, default: u32, view: &ClusterView) -> Result<u32, Refusal> {
    if topic.assignments.is_empty() {
        return match (topic.replication_factor, topic.num_partitions) {
            (0 | ..=-2, _) => Err(Refusal::new(
                InvalidReplicationFactor,
                "the replication factor must be positive, or -1 for the default",
            )),
            (_, 0 | ..=-2) => {
                Err(Refusal::new(InvalidPartitions, "the number of partitions must be positive, or -1 for the default"))
            }
            (_, -1) => Ok(default),
            (_, count) => Ok(count.unsigned_abs()),
        };
    }
    if (topic.replication_factor, topic.num_partitions) != (-1, -1) {
        return Err(Refusal::new(
            InvalidRequest,
            "with a replica assignment, the replication factor and the number of partitions must be -1",
        ));
    }
    let mut indexes: Vec<_> = topic.assignments.iter().map(|assignment| assignment.partition_index).collect();
    indexes.sort_unstable();
    if !indexes.iter().copied().eq(0..indexes.len() as i32) {
        return Err(Refusal::new(
            InvalidReplicaAssignment,
            "an assignment must name each partition once, counting from 0",
        ));
    }
    topic.assignments.iter().try_for_each(|assignment| replicas::check(&assignment.broker_ids, view))?;
    Ok(indexes.len() as u32)
}

/// As in Kafka, what the request set is repeated as it was written.
fn describe_config(config: Described, own: &Configs) -> CreatableTopicConfigs {
    CreatableTopicConfigs::default()
        .with_name(config.name.into())
        .with_value(own.get(config.name).cloned().or(config.value).map(Into::into))
        .with_read_only(config.read_only)
        .with_config_source(config.source.code())
}
