//! OffsetForLeaderEpoch, v2–4.
//!
//! Consumers ask this to learn whether a new leader truncated the log. No log is ever truncated here, so every epoch
//! ends where the partition does.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_for_leader_epoch_request::{OffsetForLeaderPartition, OffsetForLeaderTopic};
use kafka_protocol::messages::offset_for_leader_epoch_response::{EpochEndOffset, OffsetForLeaderTopicResult};
use kafka_protocol::messages::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};

use super::dispatch::{Call, Serve};
use super::topics::TopicRef;
use crate::pure::acl::{Operation, Resource};

impl Serve for OffsetForLeaderEpochRequest {
    async fn serve(self, call: &mut Call<'_>) -> OffsetForLeaderEpochResponse {
        let fresh = call.broker.journal.catch_up_to(call.arrived).await.map_err(|_| ResponseError::KafkaStorageError);
        let ledger = call.broker.journal.ledger();
        let answer_topic = |wanted: OffsetForLeaderTopic| {
            let topic = TopicRef::Name(wanted.topic.clone());
            let allowed =
                call.may_either(Operation::ClusterAction, Operation::Describe, Resource::Topic(&wanted.topic));
            let answer = |wanted: OffsetForLeaderPartition| {
                let answer = EpochEndOffset::default().with_partition(wanted.partition);
                match allowed.and(fresh).and_then(|()| topic.find_partition(&ledger, wanted.partition)) {
                    Ok((_, partition)) => {
                        answer.with_leader_epoch(wanted.leader_epoch.max(0)).with_end_offset(partition.high_watermark)
                    }
                    Err(error) => answer.with_error_code(error.code()),
                }
            };
            OffsetForLeaderTopicResult::default()
                .with_topic(wanted.topic)
                .with_partitions(wanted.partitions.into_iter().map(answer).collect())
        };
        OffsetForLeaderEpochResponse::default().with_topics(self.topics.into_iter().map(answer_topic).collect())
    }
}
