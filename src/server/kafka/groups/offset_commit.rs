//! OffsetCommit, v2–9.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::offset_commit_response::{OffsetCommitResponsePartition, OffsetCommitResponseTopic};
use kafka_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};

use crate::pure::acl::{Operation, Resource};
use crate::pure::group::Committer;
use crate::pure::ids::PartitionId;
use crate::pure::ledger::{Ledger, OffsetAndMetadata};
use crate::pure::limits::OFFSET_METADATA_BYTES;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::groups;
use crate::services::coordinator::CoordinatorError;

/// For each topic of the request, what each of its partitions is, or why it cannot be committed.
type Checked = Vec<Vec<Result<PartitionId, ResponseError>>>;

impl Serve for OffsetCommitRequest {
    async fn serve(self, call: &mut Call<'_>) -> OffsetCommitResponse {
        let journal = &call.broker.journal;
        let mut checked = check(call, &journal.ledger(), &self.topics, ResponseError::UnknownTopicOrPartition);
        if checked.iter().flatten().any(|id| id.is_err_and(|error| error != ResponseError::TopicAuthorizationFailed)) {
            let is_fresh = journal.try_catch_up_to(call.arrived).await.is_ok();
            let missing =
                if is_fresh { ResponseError::UnknownTopicOrPartition } else { ResponseError::CoordinatorNotAvailable };
            checked = check(call, &journal.ledger(), &self.topics, missing);
        }

        let requested = self.topics.iter().flat_map(|topic| &topic.partitions);
        let offsets: BTreeMap<_, _> = checked
            .iter()
            .flatten()
            .zip(requested)
            .filter_map(|(id, partition)| Some((id.ok()?, offset_and_metadata(partition))))
            .collect();
        let committer = Committer {
            caller: groups::caller(
                &self.member_id,
                self.group_instance_id.as_deref(),
                self.generation_id_or_member_epoch,
            ),
            knows_epochs: call.version >= 9,
        };
        let retention = (self.retention_time_ms != -1).then(|| groups::duration(self.retention_time_ms));
        let committed = if offsets.is_empty() {
            Ok(())
        } else {
            let still_wanted = call.connection.disconnect_check.confirm();
            call.broker.coordinator.commit(&self.group_id, committer, offsets, retention, still_wanted).await
        };
        let code = match committed {
            Err(CoordinatorError::NoRoom) => ResponseError::InvalidCommitOffsetSize.code(),
            other => groups::error_code(&other),
        };

        let answer = |(topic, checked): (OffsetCommitRequestTopic, Vec<Result<PartitionId, ResponseError>>)| {
            let partitions = topic.partitions.iter().zip(checked).map(|(partition, checked)| {
                let answer = OffsetCommitResponsePartition::default().with_partition_index(partition.partition_index);
                answer.with_error_code(checked.map_or_else(|error| error.code(), |_| code))
            });
            OffsetCommitResponseTopic::default().with_partitions(partitions.collect()).with_name(topic.name)
        };
        OffsetCommitResponse::default().with_topics(self.topics.into_iter().zip(checked).map(answer).collect())
    }
}

fn check(call: &Call<'_>, ledger: &Ledger, topics: &[OffsetCommitRequestTopic], missing: ResponseError) -> Checked {
    let check_topic = |requested: &OffsetCommitRequestTopic| {
        let topic = ledger.topic_named(&requested.name);
        let allowed = call.may(Operation::Read, Resource::Topic(&requested.name));
        let check_partition = |partition: &OffsetCommitRequestPartition| {
            allowed?;
            let index = partition.partition_index;
            let topic = topic.filter(|topic| topic.partition_id(index).is_some()).ok_or(missing)?;
            if partition.committed_metadata.as_ref().is_some_and(|text| text.len() > OFFSET_METADATA_BYTES) {
                return Err(ResponseError::OffsetMetadataTooLarge);
            }
            Ok(PartitionId { topic: topic.id, index })
        };
        requested.partitions.iter().map(check_partition).collect()
    };
    topics.iter().map(check_topic).collect()
}

fn offset_and_metadata(partition: &OffsetCommitRequestPartition) -> OffsetAndMetadata {
    OffsetAndMetadata {
        offset: partition.committed_offset,
        leader_epoch: Some(partition.committed_leader_epoch).filter(|epoch| *epoch != -1),
        metadata: partition.committed_metadata.as_deref().unwrap_or_default().to_owned(),
    }
}
