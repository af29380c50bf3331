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
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::groups;
use crate::services::coordinator::CoordinatorError;

/// For each partition of one topic, what is to be committed, or why it cannot be.
type Checked = Vec<Result<(PartitionId, OffsetAndMetadata), ResponseError>>;

impl Serve for OffsetCommitRequest {
    async fn serve(self, call: &mut Call<'_>) -> OffsetCommitResponse {
        let journal = &call.broker.journal;
        let mut checked = check(call, &journal.ledger(), &self.topics, ResponseError::UnknownTopicOrPartition);
        if checked.iter().flatten().any(|it| !matches!(it, Ok(_) | Err(ResponseError::TopicAuthorizationFailed))) {
            let is_fresh = journal.try_catch_up_to(call.arrived).await.is_ok();
            let missing =
                if is_fresh { ResponseError::UnknownTopicOrPartition } else { ResponseError::CoordinatorNotAvailable };
            checked = check(call, &journal.ledger(), &self.topics, missing);
        }

        let offsets = BTreeMap::from_iter(checked.iter().flatten().flatten().cloned());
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

        let answer = |(topic, checked): (OffsetCommitRequestTopic, Checked)| {
            let partitions = topic.partitions.iter().zip(checked).map(|(partition, checked)| {
                let answer = OffsetCommitResponsePartition::default().with_partition_index(partition.partition_index);
                answer.with_error_code(checked.map_or_else(|error| error.code(), |_| code))
            });
            OffsetCommitResponseTopic::default().with_partitions(partitions.collect()).with_name(topic.name)
        };
        OffsetCommitResponse::default().with_topics(self.topics.into_iter().zip(checked).map(answer).collect())
    }
}

fn check(
    call: &Call<'_>,
    ledger: &Ledger,
    topics: &[OffsetCommitRequestTopic],
    missing: ResponseError,
) -> Vec<Checked> {
    let check_topic = |requested: &OffsetCommitRequestTopic| {
        let topic = ledger.topic_named(&requested.name);
        let allowed = call.may(Operation::Read, Resource::Topic(&requested.name));
        let check_partition = |partition: &OffsetCommitRequestPartition| {
            allowed?;
            let id = topic.and_then(|topic| topic.partition_id(partition.partition_index)).ok_or(missing)?;
            let metadata = partition.committed_metadata.as_deref();
            Ok((
                id,
                groups::offset_and_metadata(partition.committed_offset, partition.committed_leader_epoch, metadata)?,
            ))
        };
        requested.partitions.iter().map(check_partition).collect()
    };
    topics.iter().map(check_topic).collect()
}
