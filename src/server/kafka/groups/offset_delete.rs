//! OffsetDelete, v0.

use kafka_protocol::ResponseError::{self, GroupSubscribedToTopic, UnknownTopicOrPartition};
use kafka_protocol::messages::offset_delete_request::OffsetDeleteRequestTopic;
use kafka_protocol::messages::offset_delete_response::{OffsetDeleteResponsePartition, OffsetDeleteResponseTopic};
use kafka_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};

use crate::pure::acl::Operation;
use crate::pure::ids::PartitionId;
use crate::pure::ledger::Ledger;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::groups;
use crate::server::kafka::topics::TopicRef;
use crate::services::access::audit;
use crate::services::coordinator::CoordinatorError;

/// Each partition of one topic.
type Found = Vec<Result<PartitionId, ResponseError>>;

impl Serve for OffsetDeleteRequest {
    async fn serve(self, call: &mut Call<'_>) -> OffsetDeleteResponse {
        let outcome = delete(self, call).await;
        OffsetDeleteResponse::default()
            .with_error_code(groups::error_code(&outcome))
            .with_topics(outcome.unwrap_or_default())
    }
}

async fn delete(
    request: OffsetDeleteRequest,
    call: &mut Call<'_>,
) -> Result<Vec<OffsetDeleteResponseTopic>, CoordinatorError> {
    if request.group_id.is_empty() {
        return Err(CoordinatorError::InvalidGroupId);
    }
    let journal = &call.broker.journal;
    journal.try_catch_up_to(call.arrived).await?;
    let found: Vec<_> = request.topics.iter().map(|topic| find(call, &journal.ledger(), topic)).collect();
    let existing = Vec::from_iter(found.iter().flatten().flatten().copied());
    let with_offsets = with_offsets(&journal.ledger(), &request.group_id, &existing);
    let spared = call.broker.coordinator.delete_offsets(&request.group_id, existing).await?;
    if with_offsets.iter().any(|partition| !spared.contains(partition)) {
        audit::changed(&call.connection.caller, "deleted a group's offsets", &request.group_id);
    }

    let answer = |(topic, found): (OffsetDeleteRequestTopic, Found)| {
        let partitions = topic.partitions.iter().zip(found).map(|(partition, id)| {
            let answer = OffsetDeleteResponsePartition::default().with_partition_index(partition.partition_index);
            answer.with_error_code(match id {
                Err(error) => error.code(),
                Ok(id) if spared.contains(&id) => GroupSubscribedToTopic.code(),
                Ok(_) => 0,
            })
        });
        OffsetDeleteResponseTopic::default().with_partitions(partitions.collect()).with_name(topic.name)
    };
    Ok(request.topics.into_iter().zip(found).map(answer).collect())
}

fn with_offsets(ledger: &Ledger, group: &str, partitions: &[PartitionId]) -> Vec<PartitionId> {
    let Some(group) = ledger.group(group) else { return Vec::new() };
    partitions.iter().copied().filter(|it| group.offset(*it).is_some() || group.has_pending_offset(*it)).collect()
}

fn find(call: &Call<'_>, ledger: &Ledger, requested: &OffsetDeleteRequestTopic) -> Found {
    let topic = call.find_topic(Operation::Read, &TopicRef::Name(requested.name.clone()), ledger);
    let find = |index| {
        let topic = topic?;
        topic.partition_id(index).ok_or(UnknownTopicOrPartition)
    };
    requested.partitions.iter().map(|partition| find(partition.partition_index)).collect()
}
