//! DeleteShareGroupOffsets, v0. It is refused while the group has members.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError::UnknownTopicOrPartition;
use kafka_protocol::messages::delete_share_group_offsets_response::DeleteShareGroupOffsetsResponseTopic;
use kafka_protocol::messages::{DeleteShareGroupOffsetsRequest, DeleteShareGroupOffsetsResponse, TopicName};

use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::PartitionId;
use crate::pure::ledger::TopicRefusal;
use crate::server::kafka::check::{Refuse, denied};
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::repeats;
use crate::services::access::audit;
use crate::services::coordinator::CoordinatorError;

impl Serve for DeleteShareGroupOffsetsRequest {
    async fn serve(mut self, call: &mut Call<'_>) -> DeleteShareGroupOffsetsResponse {
        repeats::remove(&mut self.topics, |topic| topic.topic_name.clone());
        let outcome = delete(&self, call).await;
        outcome.unwrap_or_else(|refusal| self.refuse(&refusal, call.version))
    }
}

async fn delete(
    request: &DeleteShareGroupOffsetsRequest,
    call: &Call<'_>,
) -> Result<DeleteShareGroupOffsetsResponse, Refusal> {
    call.broker.journal.try_catch_up_to(call.arrived).await.map_err(CoordinatorError::from)?;
    let (mut offsets, mut topics) = (BTreeMap::new(), Vec::new());
    for topic in &request.topics {
        let answer = DeleteShareGroupOffsetsResponseTopic::default().with_topic_name(topic.topic_name.clone());
        topics.push(match started(call, &request.group_id, &topic.topic_name) {
            Ok(partitions) => {
                offsets.extend(partitions.iter().map(|id| (*id, None)));
                answer.with_topic_id(partitions[0].topic.0)
            }
            Err(refusal) => answer.with_error_code(refusal.code()).with_error_message(refusal.message()),
        });
    }
    let changes_any = !offsets.is_empty();
    call.broker.coordinator.set_start_offsets(&request.group_id, offsets, false).await?;
    if changes_any {
        audit::changed(&call.connection.caller, "deleted a share group's offsets", &request.group_id);
    }
    Ok(DeleteShareGroupOffsetsResponse::default().with_responses(topics))
}

/// The topic's partitions in which the group has a start offset. There is at least one.
fn started(call: &Call<'_>, group: &str, topic: &TopicName) -> Result<Vec<PartitionId>, Refusal> {
    call.may(Operation::Read, Resource::Topic(topic)).map_err(denied)?;
    let ledger = call.broker.journal.ledger();
    let (group, topic) = (ledger.group(group), ledger.topic_named(topic).ok_or(TopicRefusal::Missing)?);
    let started =
        Vec::from_iter(topic.partition_ids().filter(|id| group.is_some_and(|it| it.share_partition(*id).is_some())));
    if started.is_empty() {
        return Err(Refusal::new(UnknownTopicOrPartition, "the group has no offsets in this topic"));
    }
    Ok(started)
}
