//! AlterShareGroupOffsets, v0. It creates a group that does not exist, and is refused while the group has members.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError::{self, UnknownTopicOrPartition};
use kafka_protocol::messages::alter_share_group_offsets_response::{
    AlterShareGroupOffsetsResponsePartition, AlterShareGroupOffsetsResponseTopic,
};
use kafka_protocol::messages::{AlterShareGroupOffsetsRequest, AlterShareGroupOffsetsResponse};

use crate::pure::acl::Operation;
use crate::pure::ids::{Offset, PartitionId};
use crate::server::kafka::check::Refuse;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::{self, Refusal};
use crate::server::kafka::topics::TopicRef;
use crate::services::access::audit;
use crate::services::coordinator::CoordinatorError;

type Offsets = BTreeMap<PartitionId, Option<Offset>>;

impl Serve for AlterShareGroupOffsetsRequest {
    async fn serve(self, call: &mut Call<'_>) -> AlterShareGroupOffsetsResponse {
        let outcome = alter(&self, call).await;
        outcome.unwrap_or_else(|refusal| self.refuse(&refusal, call.version))
    }
}

async fn alter(
    request: &AlterShareGroupOffsetsRequest,
    call: &Call<'_>,
) -> Result<AlterShareGroupOffsetsResponse, Refusal> {
    call.broker.journal.try_catch_up_to(call.arrived).await.map_err(CoordinatorError::from)?;
    let (offsets, topics) = find(request, call);
    let changes_any = !offsets.is_empty();
    call.broker.coordinator.set_start_offsets(&request.group_id, offsets, true).await?;
    if changes_any {
        audit::changed(&call.connection.caller, "reset a share group's offsets", &request.group_id);
    }
    Ok(AlterShareGroupOffsetsResponse::default().with_responses(topics))
}

/// The offsets to set, and the answer if that succeeds.
fn find(
    request: &AlterShareGroupOffsetsRequest,
    call: &Call<'_>,
) -> (Offsets, Vec<AlterShareGroupOffsetsResponseTopic>) {
    let ledger = call.broker.journal.ledger();
    let (mut offsets, mut topics) = (Offsets::new(), Vec::new());
    for wanted in &request.topics {
        let topic = call.find_topic(Operation::Read, &TopicRef::Name(wanted.topic_name.clone()), &ledger);
        let partitions = wanted.partitions.iter().map(|partition| {
            let id =
                topic.and_then(|topic| topic.partition_id(partition.partition_index).ok_or(UnknownTopicOrPartition));
            // Kafka's -1 leaves the choice to the partition's next assignment.
            offsets.extend(id.map(|id| (id, Some(partition.start_offset).filter(|offset| *offset >= 0))));
            AlterShareGroupOffsetsResponsePartition::default()
                .with_partition_index(partition.partition_index)
                .with_error_code(refusal::code(&id))
                .with_error_message(id.err().map(|error: ResponseError| error.to_string().into()))
        });
        let answer = AlterShareGroupOffsetsResponseTopic::default()
            .with_topic_name(wanted.topic_name.clone())
            .with_topic_id(topic.map(|topic| topic.id.0).unwrap_or_default());
        topics.push(answer.with_partitions(partitions.collect()));
    }
    (offsets, topics)
}
