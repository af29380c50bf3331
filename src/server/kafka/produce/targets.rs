//! Finds the partition that each batch is for, and whether this client may write to it through this agent.

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::ProduceRequest;

use super::batches;
use crate::pure::acl::{Operation, Resource};
use crate::pure::config::{TopicConfig, Validation};
use crate::pure::format::Version;
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::Ledger;
use crate::pure::record::{self, Compression, Rules};
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::redirect::Redirect;
use crate::server::kafka::topics::{self, TopicRef};

/// Where a batch is going.
#[derive(Clone, Copy)]
pub struct Target {
    pub partition: PartitionId,
    pub log_start: Offset,
    pub rules: Rules,
    pub validation: Option<Validation>,
    pub compression: Option<Compression>,
}

/// A target for each partition of the request, in order.
pub async fn find_targets(request: &ProduceRequest, call: &Call<'_>) -> Vec<Result<Target, ResponseError>> {
    let journal = &call.broker.journal;
    let may_transact = |id: &str| call.may(Operation::Write, Resource::TransactionalId(id)).is_ok();
    if batches(request).any(|batch| record::transactional_producer(batch).is_some())
        && !request.transactional_id.as_ref().is_some_and(|id| may_transact(id))
    {
        return vec![
            Err(TransactionalIdAuthorizationFailed);
            request.topic_data.iter().map(|topic| topic.partition_data.len()).sum()
        ];
    }
    let found = targets(request, call, &journal.ledger());
    if found.iter().all(|target| matches!(target, Ok(_) | Err(TopicAuthorizationFailed))) {
        return found;
    }
    match journal.try_catch_up_to(call.arrived).await {
        Ok(()) => targets(request, call, &journal.ledger()),
        Err(_) => found.into_iter().map(|target| target.or(Err(KafkaStorageError))).collect(),
    }
}

fn targets(request: &ProduceRequest, call: &Call<'_>, ledger: &Ledger) -> Vec<Result<Target, ResponseError>> {
    let mut targets = Vec::new();
    let holder = request.transactional_id.as_ref().map(|id| ledger.transaction_metadata(id).map(|it| it.producer.id));
    for data in &request.topic_data {
        let topic =
            call.find_topic(Operation::Write, &TopicRef::new(call.version >= 13, &data.name, data.topic_id), ledger);
        let topic = topic.map(|topic| (topic, TopicConfig::of(ledger, topic.id)));
        // At format 1, `compression.type` is stored and has no effect.
        let compression = |config: TopicConfig<'_>| config.compression().filter(|_| ledger.format() >= Version::V2);
        let topic =
            topic.map(|(topic, config)| (topic, config.batch_rules(), config.validation(), compression(config)));
        targets.extend(data.partition_data.iter().map(|data| {
            let (topic, rules, validation, compression) = topic?;
            let log_start = ledger.partition_in(topic, data.index).ok_or(UnknownTopicOrPartition)?.log_start_offset;
            // Clients read this as "not written; retry", so producers may move just before the promotion.
            if ledger.is_copy(topic.id) {
                return Err(NotEnoughReplicas);
            }
            if topics::is_kafka_internal(&topic.name) {
                return Err(InvalidTopicException);
            }
            let producer = data.records.as_deref().and_then(record::transactional_producer);
            if producer.is_some() && holder.is_some_and(|holder| holder != producer) {
                return Err(InvalidProducerIdMapping);
            }
            let partition = PartitionId { topic: topic.id, index: data.index };
            Ok(Target { partition, log_start, rules, validation, compression })
        }));
    }
    targets
}

pub fn send_elsewhere(targets: &mut [Result<Target, ResponseError>], mut redirect: Redirect, call: &mut Call<'_>) {
    let ledger = call.broker.journal.ledger();
    for target in targets {
        if target.is_ok_and(|target| redirect.applies(&ledger, target.partition)) {
            *target = Err(NotLeaderOrFollower);
            call.connection.advice.given(call.arrived);
        }
    }
}
