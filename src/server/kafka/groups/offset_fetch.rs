//! OffsetFetch, v1–9. Any agent answers from its ledger; the group's owner is asked only to vouch for a named member.

use std::collections::HashSet;

use kafka_protocol::ResponseError::{self, CoordinatorNotAvailable, NotCoordinator, UnstableOffsetCommit};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
};
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions, OffsetFetchResponseTopic,
    OffsetFetchResponseTopics,
};
use kafka_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse};
use tokio::time::Instant;

use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::PartitionId;
use crate::pure::ledger::{CommittedOffset, Ledger, StoredGroup};
use crate::server::kafka::dispatch::{Call, Handle, Reply};
use crate::server::kafka::refusal::code;
use crate::server::kafka::topics::wire_name;
use crate::server::kafka::wire::Hangup;
use crate::server::kafka::{Broker, groups};
use crate::services::coordinator::CoordinatorError;

impl Handle for OffsetFetchRequest {
    async fn handle(self, call: &mut Call<'_>) -> Result<Reply, Hangup> {
        let names_partitions = match &self.groups[..] {
            [] => self.topics.is_some(),
            groups => groups.iter().all(|group| group.topics.is_some()),
        };
        let response = answer(self, call).await;
        let mut codes = response.groups.iter().map(|group| group.error_code).chain([response.error_code]);
        // After one of these errors, librdkafka never asks again and never starts reading the partitions. It does
        // repeat a request whose connection was closed, so that is done instead.
        if names_partitions && codes.any(|code| matches!(code.err(), Some(CoordinatorNotAvailable | NotCoordinator))) {
            return Err(Hangup::NoOffsets);
        }
        call.reply(&response)
    }
}

async fn answer(request: OffsetFetchRequest, call: &Call<'_>) -> OffsetFetchResponse {
    let broker = call.broker;
    let version = call.version;
    let require_stable = request.require_stable;
    if version >= 8 {
        let answer = |group: OffsetFetchRequestGroup| async move {
            let outcome = fetch_allowed(call, &group, require_stable).await;
            let answer = OffsetFetchResponseGroup::default().with_group_id(group.group_id);
            answer.with_error_code(code(&outcome)).with_topics(outcome.unwrap_or_default())
        };
        return OffsetFetchResponse::default()
            .with_groups(groups::for_each_group(request.groups, |group| &group.group_id, answer).await);
    }

    let newer = |topic: OffsetFetchRequestTopic| {
        OffsetFetchRequestTopics::default().with_name(topic.name).with_partition_indexes(topic.partition_indexes)
    };
    let topics = request.topics.map(|topics| topics.into_iter().map(newer).collect());
    let group = OffsetFetchRequestGroup::default().with_group_id(request.group_id).with_topics(topics);
    let outcome = fetch_allowed(call, &group, require_stable).await;
    let code = code(&outcome);
    let topics = match outcome {
        Ok(topics) => topics,
        Err(_) if version >= 2 => return OffsetFetchResponse::default().with_error_code(code),
        // The oldest version has nowhere to put an error but the partitions.
        Err(_) => some_offsets(&broker.journal.ledger(), None, &group.topics.unwrap_or_default()),
    };
    OffsetFetchResponse::default().with_topics(topics.into_iter().map(|topic| older(topic, code, version)).collect())
}

async fn fetch_allowed(
    call: &Call<'_>,
    request: &OffsetFetchRequestGroup,
    require_stable: bool,
) -> Result<Vec<OffsetFetchResponseTopics>, ResponseError> {
    call.may(Operation::Describe, Resource::Group(&request.group_id))?;
    let mut topics =
        fetch(call.broker, request, require_stable, call.arrived).await.map_err(|why| groups::error(&why))?;
    let Some(requested) = &request.topics else {
        topics.retain(|topic| call.sees(Resource::Topic(&topic.name)));
        return Ok(topics);
    };
    for (topic, requested) in topics.iter_mut().zip(requested) {
        if let Err(denial) = call.may(Operation::Describe, Resource::Topic(&topic.name)) {
            let denied = |&index| partition(index, None).with_error_code(denial.code());
            topic.partitions = requested.partition_indexes.iter().map(denied).collect();
        }
    }
    Ok(topics)
}

async fn fetch(
    broker: &Broker,
    request: &OffsetFetchRequestGroup,
    require_stable: bool,
    arrived: Instant,
) -> Result<Vec<OffsetFetchResponseTopics>, CoordinatorError> {
    if request.member_id.is_some() || request.member_epoch >= 0 {
        let caller = groups::caller(request.member_id.as_deref().unwrap_or_default(), None, request.member_epoch);
        broker.coordinator.check_fetch(&request.group_id, caller).await?;
    }
    broker.journal.try_catch_up_to(arrived).await?;
    let ledger = broker.journal.ledger();
    let group = ledger.group(&request.group_id);
    let mut topics = match &request.topics {
        Some(topics) => some_offsets(&ledger, group, topics),
        None => group.map(|group| all_offsets(&ledger, group)).unwrap_or_default(),
    };
    if let Some(group) = group.filter(|_| require_stable) {
        topics.iter_mut().for_each(|topic| withhold_unstable(&ledger, group, topic));
    }
    Ok(topics)
}

/// An open transaction may be about to replace the committed offset. A consumer that started from the old one would
/// read the same records again.
fn withhold_unstable(ledger: &Ledger, group: StoredGroup<'_>, answers: &mut OffsetFetchResponseTopics) {
    let Some(topic) = ledger.topic_named(&answers.name) else { return };
    for answer in &mut answers.partitions {
        let index = answer.partition_index;
        if group.has_pending_offset(PartitionId { topic: topic.id, index }) {
            *answer = partition(index, None).with_error_code(UnstableOffsetCommit.code());
        }
    }
}

fn all_offsets(ledger: &Ledger, group: StoredGroup<'_>) -> Vec<OffsetFetchResponseTopics> {
    let topic = |run: &[(PartitionId, &CommittedOffset)]| {
        let topic = OffsetFetchResponseTopics::default().with_name(wire_name(&ledger.topic(run[0].0.topic)?.name));
        Some(topic.with_partitions(run.iter().map(|(id, offset)| partition(id.index, Some(offset))).collect()))
    };
    Vec::from_iter(group.offsets()).chunk_by(|(a, _), (b, _)| a.topic == b.topic).filter_map(topic).collect()
}

fn some_offsets(
    ledger: &Ledger,
    group: Option<StoredGroup<'_>>,
    topics: &[OffsetFetchRequestTopics],
) -> Vec<OffsetFetchResponseTopics> {
    // A partition that is named twice is answered once. Otherwise a small request could ask for many copies of an
    // offset's metadata.
    let mut given = HashSet::new();
    let answer = |requested: &OffsetFetchRequestTopics| {
        let topic = ledger.topic_named(&requested.name).map(|topic| topic.id);
        let partitions = requested.partition_indexes.iter().filter_map(|&index| {
            let stored = topic.and_then(|topic| group?.offset(PartitionId { topic, index }));
            (stored.is_none() || given.insert((topic, index))).then(|| partition(index, stored))
        });
        OffsetFetchResponseTopics::default().with_name(requested.name.clone()).with_partitions(partitions.collect())
    };
    topics.iter().map(answer).collect()
}

fn partition(index: i32, offset: Option<&CommittedOffset>) -> OffsetFetchResponsePartitions {
    let value = offset.map(|offset| &offset.value);
    OffsetFetchResponsePartitions::default()
        .with_partition_index(index)
        .with_committed_offset(value.map_or(-1, |value| value.offset))
        .with_committed_leader_epoch(value.and_then(|value| value.leader_epoch).unwrap_or(-1))
        .with_metadata(Some(value.map(|value| value.metadata.clone()).unwrap_or_default().into()))
}

fn older(topic: OffsetFetchResponseTopics, error_code: i16, version: i16) -> OffsetFetchResponseTopic {
    let partition = |newer: OffsetFetchResponsePartitions| {
        OffsetFetchResponsePartition::default()
            .with_partition_index(newer.partition_index)
            .with_committed_offset(newer.committed_offset)
            .with_committed_leader_epoch(if version >= 5 { newer.committed_leader_epoch } else { -1 })
            .with_metadata(newer.metadata)
            .with_error_code(if error_code == 0 { newer.error_code } else { error_code })
    };
    OffsetFetchResponseTopic::default()
        .with_name(topic.name)
        .with_partitions(topic.partitions.into_iter().map(partition).collect())
}
