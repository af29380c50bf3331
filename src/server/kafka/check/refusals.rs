//! Where each response puts an error that concerns its whole request.

use std::collections::BTreeSet;

use kafka_protocol::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use kafka_protocol::messages::alter_replica_log_dirs_response::{
    AlterReplicaLogDirPartitionResult, AlterReplicaLogDirTopicResult,
};
use kafka_protocol::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use kafka_protocol::messages::create_acls_response::AclCreationResult;
use kafka_protocol::messages::delete_acls_response::DeleteAclsFilterResult;
use kafka_protocol::messages::describe_user_scram_credentials_response::DescribeUserScramCredentialsResult;
use kafka_protocol::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_protocol::messages::list_partition_reassignments_response::{
    OngoingPartitionReassignment, OngoingTopicReassignment,
};
use kafka_protocol::messages::offset_commit_response::{OffsetCommitResponsePartition, OffsetCommitResponseTopic};
use kafka_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_protocol::messages::write_txn_markers_response::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use kafka_protocol::messages::*;

use super::Refuse;
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::wire::newer;

macro_rules! at_the_top {
    (code: $($plain:ty),*; code_and_message: $($explained:ty),*;) => {
        $(impl Refuse for $plain {
            fn refuse(&self, refusal: &Refusal, _: i16) -> Self::Response {
                Self::Response::default().with_error_code(refusal.code())
            }
        })*
        $(impl Refuse for $explained {
            fn refuse(&self, refusal: &Refusal, _: i16) -> Self::Response {
                Self::Response::default().with_error_code(refusal.code()).with_error_message(refusal.message())
            }
        })*
    };
}

at_the_top! {
    code: HeartbeatRequest, LeaveGroupRequest, SyncGroupRequest, OffsetDeleteRequest, AddOffsetsToTxnRequest,
        EndTxnRequest, ListConfigResourcesRequest, DescribeLogDirsRequest, AddPartitionsToTxnRequest;
    code_and_message: ConsumerGroupHeartbeatRequest, DescribeAclsRequest, DescribeQuorumRequest, UpdateFeaturesRequest,
        ShareGroupHeartbeatRequest, AlterShareGroupOffsetsRequest, DeleteShareGroupOffsetsRequest;
}

impl Refuse for newer::ShareFetchRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> Self::Response {
        newer::ShareFetchResponse { error_code: refusal.code(), error_message: refusal.message(), ..Default::default() }
    }
}

impl Refuse for newer::ShareAcknowledgeRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> Self::Response {
        newer::ShareAcknowledgeResponse {
            error_code: refusal.code(),
            error_message: refusal.message(),
            ..Default::default()
        }
    }
}

impl Refuse for DescribeUserScramCredentialsRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> DescribeUserScramCredentialsResponse {
        let code = refusal.code();
        let message = refusal.message();
        let result =
            DescribeUserScramCredentialsResult::default().with_error_code(code).with_error_message(message.clone());
        let response =
            DescribeUserScramCredentialsResponse::default().with_error_code(code).with_error_message(message);
        response.with_results(vec![result; self.users.as_ref().map_or(0, Vec::len)])
    }
}

impl Refuse for AlterUserScramCredentialsRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> AlterUserScramCredentialsResponse {
        let refused = AlterUserScramCredentialsResult::default()
            .with_error_code(refusal.code())
            .with_error_message(refusal.message());
        let users = self.deletions.iter().map(|it| &it.name).chain(self.upsertions.iter().map(|it| &it.name));
        let results = BTreeSet::from_iter(users).into_iter().map(|user| refused.clone().with_user(user.clone()));
        AlterUserScramCredentialsResponse::default().with_results(results.collect())
    }
}

impl Refuse for JoinGroupRequest {
    fn refuse(&self, refusal: &Refusal, version: i16) -> JoinGroupResponse {
        JoinGroupResponse::default()
            .with_error_code(refusal.code())
            .with_protocol_name((version < 7).then(Default::default))
    }
}

impl Refuse for InitProducerIdRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> InitProducerIdResponse {
        InitProducerIdResponse::default().with_error_code(refusal.code()).with_producer_epoch(-1)
    }
}

impl Refuse for DescribeClientQuotasRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> DescribeClientQuotasResponse {
        let response = DescribeClientQuotasResponse::default().with_entries(None);
        response.with_error_code(refusal.code()).with_error_message(refusal.message())
    }
}

impl Refuse for CreateAclsRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> CreateAclsResponse {
        let result = AclCreationResult::default().with_error_code(refusal.code()).with_error_message(refusal.message());
        CreateAclsResponse::default().with_results(vec![result; self.creations.len()])
    }
}

impl Refuse for DeleteAclsRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> DeleteAclsResponse {
        let result =
            DeleteAclsFilterResult::default().with_error_code(refusal.code()).with_error_message(refusal.message());
        DeleteAclsResponse::default().with_filter_results(vec![result; self.filters.len()])
    }
}

impl Refuse for OffsetCommitRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> OffsetCommitResponse {
        let refused = OffsetCommitResponsePartition::default().with_error_code(refusal.code());
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|it| refused.clone().with_partition_index(it.partition_index));
            OffsetCommitResponseTopic::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
        });
        OffsetCommitResponse::default().with_topics(topics.collect())
    }
}

impl Refuse for TxnOffsetCommitRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> TxnOffsetCommitResponse {
        let refused = TxnOffsetCommitResponsePartition::default().with_error_code(refusal.code());
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|it| refused.clone().with_partition_index(it.partition_index));
            TxnOffsetCommitResponseTopic::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
        });
        TxnOffsetCommitResponse::default().with_topics(topics.collect())
    }
}

impl Refuse for WriteTxnMarkersRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> WriteTxnMarkersResponse {
        let refused = WritableTxnMarkerPartitionResult::default().with_error_code(refusal.code());
        let markers = self.markers.iter().map(|marker| {
            let topics = marker.topics.iter().map(|topic| {
                let partitions =
                    topic.partition_indexes.iter().map(|&index| refused.clone().with_partition_index(index));
                WritableTxnMarkerTopicResult::default()
                    .with_name(topic.name.clone())
                    .with_partitions(partitions.collect())
            });
            WritableTxnMarkerResult::default().with_producer_id(marker.producer_id).with_topics(topics.collect())
        });
        WriteTxnMarkersResponse::default().with_markers(markers.collect())
    }
}

impl Refuse for ElectLeadersRequest {
    fn refuse(&self, refusal: &Refusal, version: i16) -> ElectLeadersResponse {
        let refused = PartitionResult::default().with_error_code(refusal.code()).with_error_message(refusal.message());
        let results = self.topic_partitions.iter().flatten().map(|topic| {
            let partitions = topic.partitions.iter().map(|&index| refused.clone().with_partition_id(index));
            ReplicaElectionResult::default().with_topic(topic.topic.clone()).with_partition_result(partitions.collect())
        });
        let code = if version >= 1 { refusal.code() } else { 0 };
        ElectLeadersResponse::default().with_error_code(code).with_replica_election_results(results.collect())
    }
}

impl Refuse for AlterPartitionReassignmentsRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> AlterPartitionReassignmentsResponse {
        let refused = ReassignablePartitionResponse::default()
            .with_error_code(refusal.code())
            .with_error_message(refusal.message());
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|it| refused.clone().with_partition_index(it.partition_index));
            ReassignableTopicResponse::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
        });
        let response = AlterPartitionReassignmentsResponse::default().with_responses(topics.collect());
        response.with_error_code(refusal.code()).with_error_message(refusal.message())
    }
}

impl Refuse for ListPartitionReassignmentsRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> ListPartitionReassignmentsResponse {
        let topics = self.topics.iter().flatten().map(|topic| {
            let partition = |&index| OngoingPartitionReassignment::default().with_partition_index(index);
            let partitions = topic.partition_indexes.iter().map(partition).collect();
            OngoingTopicReassignment::default().with_name(topic.name.clone()).with_partitions(partitions)
        });
        let response = ListPartitionReassignmentsResponse::default().with_topics(topics.collect());
        response.with_error_code(refusal.code()).with_error_message(refusal.message())
    }
}

impl Refuse for AlterReplicaLogDirsRequest {
    fn refuse(&self, refusal: &Refusal, _: i16) -> AlterReplicaLogDirsResponse {
        let refused = AlterReplicaLogDirPartitionResult::default().with_error_code(refusal.code());
        let results = self.dirs.iter().flat_map(|dir| &dir.topics).map(|topic| {
            let partitions = topic.partitions.iter().map(|&index| refused.clone().with_partition_index(index));
            AlterReplicaLogDirTopicResult::default()
                .with_topic_name(topic.name.clone())
                .with_partitions(partitions.collect())
        });
        AlterReplicaLogDirsResponse::default().with_results(results.collect())
    }
}
