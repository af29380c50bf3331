//! Metadata, v0–13.
//!
//! A partition's only replica is its leader, and the leader is only advice. The leader epoch is -1: given a constant 0,
//! librdkafka 2.4–2.7 ignores a new leader and stays on a dead agent. Unlike in Kafka, a topic that this request
//! creates is in its answer.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;
use kafka_protocol::ResponseError::{self, TopicAuthorizationFailed};
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{BrokerId, MetadataRequest, MetadataResponse};

use super::dispatch::{Call, Serve};
use super::refusal::Refusal;
use super::topic_creation;
use super::topics::{self, TopicRef, wire_name};
use super::view::{self, ClusterView, Node};
use crate::pure::acl::{Operation, Resource};
use crate::pure::config::{self, Configs};
use crate::pure::ids::TopicId;
use crate::pure::ledger::Topic;
use crate::pure::limits::MAX_AUTO_CREATIONS;
use crate::pure::offsets_topic;

impl Serve for MetadataRequest {
    async fn serve(self, call: &mut Call<'_>) -> MetadataResponse {
        view::note_unserved_zone(call);
        let broker = call.broker;
        if call.version < 12
            && self.topics.iter().flatten().any(|topic| topic.name.is_none() || !topic.topic_id.is_nil())
        {
            return refuse_ids(self);
        }
        let wanted = wanted_topics(&self, call.version);
        let is_fresh =
            wanted.as_ref().is_some_and(Vec::is_empty) || broker.journal.try_catch_up_to(call.arrived).await.is_ok();
        let may_create = is_fresh && self.allow_auto_topic_creation && broker.topic_policy.auto_create;
        let mut not_created = match &wanted {
            Some(wanted) if may_create => create_missing(call, wanted).await,
            _ => HashMap::new(),
        };
        if let Some(wanted) = wanted.as_ref().filter(|_| is_fresh) {
            not_created.extend(create_offsets_topic(call, wanted).await);
        }

        let view = ClusterView::of(call);
        let ledger = broker.journal.ledger();
        let operations = |name: &str| {
            if self.include_topic_authorized_operations { call.operations_on(Resource::Topic(name)) } else { i32::MIN }
        };
        let describe = |topic: &Topic| {
            (describe(topic).with_topic_authorized_operations(operations(&topic.name)), topic.partition_count)
        };
        let look_up = |topic: TopicRef| match call.find_topic(Operation::Describe, &topic, &ledger) {
            Ok(found) => describe(found),
            Err(unknown) => {
                let error = match (not_created.get(&topic).copied().unwrap_or(unknown), topic.name()) {
                    (denial @ TopicAuthorizationFailed, _) => denial,
                    (_, Some(name)) if config::validate_topic_name(&name).is_err() => {
                        ResponseError::InvalidTopicException
                    }
                    // librdkafka fails its queued messages when it hears that their topic does not exist.
                    _ if !is_fresh => ResponseError::LeaderNotAvailable,
                    (error, _) => error,
                };
                let described = topic.name().filter(|_| error != TopicAuthorizationFailed);
                let refused = MetadataResponseTopic::default()
                    .with_error_code(error.code())
                    .with_name(topic.name())
                    .with_topic_id(topic.id())
                    .with_topic_authorized_operations(described.map_or(i32::MIN, |name| operations(&name)));
                (refused, 0)
            }
        };
        let topics: Vec<(MetadataResponseTopic, usize)> = match wanted {
            Some(wanted) => wanted.into_iter().map(look_up).collect(),
            None => ledger.topics().filter(|topic| call.sees(Resource::Topic(&topic.name))).map(describe).collect(),
        };
        // The partitions are most of the work, and no entry is applied while the ledger is held.
        drop(ledger);
        let mut response = MetadataResponse::default()
            .with_brokers(view.brokers.iter().chain(&view.departed(call)).map(describe_broker).collect())
            .with_cluster_id(Some(broker.cluster.id().into()))
            .with_controller_id(BrokerId(view.controller()))
            .with_topics(topics.into_iter().map(|(topic, count)| with_partitions(topic, count, &view)).collect());
        if self.include_cluster_authorized_operations {
            response.cluster_authorized_operations = call.operations_on(Resource::Cluster);
        }
        response
    }
}

/// Versions 10 and 11 have a field for a topic's id, but only later ones may use it.
fn refuse_ids(request: MetadataRequest) -> MetadataResponse {
    let refused = request.topics.into_iter().flatten().map(|topic| {
        MetadataResponseTopic::default()
            .with_error_code(ResponseError::InvalidRequest.code())
            .with_name(Some(topic.name.unwrap_or_default()))
            .with_topic_id(topic.topic_id)
    });
    MetadataResponse::default().with_topics(refused.collect())
}

/// The topics asked for, once each. `None` stands for all.
fn wanted_topics(request: &MetadataRequest, version: i16) -> Option<Vec<TopicRef>> {
    let topics = request.topics.as_ref().filter(|topics| version > 0 || !topics.is_empty())?;
    let mut seen = HashSet::new();
    let named = topics.iter().map(|topic| match &topic.name {
        Some(name) if topic.topic_id.is_nil() => TopicRef::Name(name.clone()),
        _ => TopicRef::Id(TopicId(topic.topic_id)),
    });
    Some(named.filter(|topic| seen.insert(topic.clone())).collect())
}

/// Creates the topics that do not exist, and gives an error for each that it could not.
async fn create_missing(call: &Call<'_>, wanted: &[TopicRef]) -> HashMap<TopicRef, ResponseError> {
    let broker = call.broker;
    let names = wanted.iter().filter_map(TopicRef::name);
    let (mut missing, denied): (Vec<_>, Vec<_>) = names
        .filter(|name| name.as_str() != offsets_topic::NAME)
        .filter(|name| broker.journal.ledger().topic_named(name).is_none() && call.sees(Resource::Topic(name)))
        .partition(|name| call.may_either(Operation::Create, Operation::Create, Resource::Topic(name)).is_ok());
    missing.retain(|name| topic_creation::check_new_name(&broker.journal.ledger(), name).is_ok());
    let denied = denied.into_iter().map(|name| (TopicRef::Name(name), TopicAuthorizationFailed));
    let postponed = missing.split_off(missing.len().min(MAX_AUTO_CREATIONS));
    let postponed = postponed.into_iter().map(|name| (TopicRef::Name(name), ResponseError::LeaderNotAvailable));
    let create = async |name: kafka_protocol::messages::TopicName| {
        let refusal =
            topic_creation::create(call, &name, broker.topic_policy.default_partitions, Configs::new()).await.err()?;
        Some((TopicRef::Name(name), creation_error(&refusal)))
    };
    join_all(missing.into_iter().map(create)).await.into_iter().flatten().chain(postponed).chain(denied).collect()
}

/// In Kafka, `__consumer_offsets` is there without anybody creating it. So whoever may read it gets it by naming it.
async fn create_offsets_topic(call: &Call<'_>, wanted: &[TopicRef]) -> Option<(TopicRef, ResponseError)> {
    let name = offsets_topic::NAME;
    let topic = wanted.iter().find(|topic| matches!(topic, TopicRef::Name(named) if named.as_str() == name))?;
    if call.broker.journal.ledger().topic_named(name).is_some() || !call.has(Operation::Read, Resource::Topic(name)) {
        return None;
    }
    Some((topic.clone(), creation_error(&topic_creation::create_offsets_topic(call).await.err()?)))
}

/// Clients ask again after `LEADER_NOT_AVAILABLE`, which is right unless the refusal will last.
fn creation_error(refusal: &Refusal) -> ResponseError {
    match refusal.error {
        lasting @ (ResponseError::PolicyViolation | ResponseError::UnknownTopicOrPartition) => lasting,
        _ => ResponseError::LeaderNotAvailable,
    }
}

fn describe_broker(broker: &Node) -> MetadataResponseBroker {
    MetadataResponseBroker::default()
        .with_node_id(BrokerId(broker.node))
        .with_host(broker.host.clone().into())
        .with_port(broker.port.into())
        .with_rack(broker.zone.clone().map(Into::into))
}

fn with_partitions(topic: MetadataResponseTopic, count: usize, view: &ClusterView) -> MetadataResponseTopic {
    let partition = |(index, leader)| {
        MetadataResponsePartition::default()
            .with_partition_index(index)
            .with_leader_id(BrokerId(leader))
            .with_leader_epoch(-1)
            .with_replica_nodes(vec![BrokerId(leader)])
            .with_isr_nodes(vec![BrokerId(leader)])
    };
    let partitions = view.leaders_of(TopicId(topic.topic_id), count).map(partition).collect();
    topic.with_partitions(partitions)
}

fn describe(topic: &Topic) -> MetadataResponseTopic {
    MetadataResponseTopic::default()
        .with_name(Some(wire_name(&topic.name)))
        .with_topic_id(topic.id.0)
        .with_is_internal(topics::is_kafka_internal(&topic.name))
}
