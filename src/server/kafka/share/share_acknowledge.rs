//! ShareAcknowledge, v1–2.

use kafka_protocol::messages::share_acknowledge_response::{PartitionData, ShareAcknowledgeTopicResponse};

use super::acknowledgements::{Sent, acknowledge, await_partitions};
use super::session::{CLOSING, Key, Session};
use super::{by_topic, lock_timeout_ms};
use crate::pure::ids::{PartitionId, TopicId};
use crate::server::kafka::check::Refuse;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::{Refusal, code_and_message};
use crate::server::kafka::wire::newer::{ShareAcknowledgeRequest, ShareAcknowledgeResponse};

impl Serve for ShareAcknowledgeRequest {
    async fn serve(self, call: &mut Call<'_>) -> ShareAcknowledgeResponse {
        let outcome = answer(&self, call).await;
        outcome.unwrap_or_else(|refusal| self.refuse(&refusal, call.version))
    }
}

async fn answer(request: &ShareAcknowledgeRequest, call: &Call<'_>) -> Result<ShareAcknowledgeResponse, Refusal> {
    let key = Key::new(request.group_id.as_ref(), request.member_id.as_ref())?;
    let session = Session::resume(call.broker, key, request.share_session_epoch)?;
    let mut sent = Sent::new();
    for topic in &request.topics {
        for partition in &topic.partitions {
            let ranges = sent
                .entry(PartitionId { topic: TopicId(topic.topic_id), index: partition.partition_index })
                .or_default();
            ranges.extend(
                partition
                    .acknowledgement_batches
                    .iter()
                    .map(|it| (it.first_offset, it.last_offset, &it.acknowledge_types[..])),
            );
        }
    }
    await_partitions(call, &Vec::from_iter(sent.keys().copied())).await;
    let results = acknowledge(call, &session, sent, request.is_renew_ack).await;
    if request.share_session_epoch == CLOSING {
        session.close(call.broker).await;
    }
    let partitions = results.into_iter().map(|(id, result)| {
        let (code, message) = code_and_message(result);
        (id, PartitionData::default().with_partition_index(id.index).with_error_code(code).with_error_message(message))
    });
    let topics = by_topic(partitions)
        .map(|(id, partitions)| ShareAcknowledgeTopicResponse::default().with_topic_id(id).with_partitions(partitions));
    Ok(ShareAcknowledgeResponse {
        acquisition_lock_timeout_ms: lock_timeout_ms(call.broker, &session.key.group),
        responses: topics.collect(),
        ..ShareAcknowledgeResponse::default()
    })
}
