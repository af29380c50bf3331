//! DeleteRecords, v0–2. The records become unreadable at once.

use std::collections::BTreeMap;

use futures::future::join_all;
use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::delete_records_response::{DeleteRecordsPartitionResult, DeleteRecordsTopicResult};
use kafka_protocol::messages::{DeleteRecordsRequest, DeleteRecordsResponse, TopicName};

use crate::pure::acl::{Operation, Resource};
use crate::pure::config::TopicConfig;
use crate::pure::ids::Offset;
use crate::pure::ledger::{AdvanceLogStart, Ledger};
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::topics::TopicRef;
use crate::services::access::audit;

const THE_END: Offset = -1;

impl Serve for DeleteRecordsRequest {
    async fn serve(self, call: &mut Call<'_>) -> DeleteRecordsResponse {
        let journal = &call.broker.journal;
        let fresh = journal.catch_up_to(call.arrived).await.map_err(|_| RequestTimedOut);
        // As in Kafka, the last mention of a partition counts.
        let mut wanted = BTreeMap::<TopicName, BTreeMap<i32, Offset>>::new();
        for topic in self.topics {
            for partition in topic.partitions {
                wanted.entry(topic.name.clone()).or_default().insert(partition.partition_index, partition.offset);
            }
        }

        let delete = async |allowed: Result<(), ResponseError>, topic: &TopicRef, index, offset| {
            allowed?;
            fresh?;
            let command = check(&journal.ledger(), topic, index, offset)?;
            let outcome = journal.propose(command).await.map_err(|_| RequestTimedOut)?;
            outcome.map_err(|refusal| Refusal::from(refusal).error)
        };
        let answer_topic = async |(name, partitions): (TopicName, BTreeMap<i32, Offset>)| {
            let topic = TopicRef::Name(name.clone());
            let allowed = call.may(Operation::Delete, Resource::Topic(&name));
            let answer = async |(index, offset)| {
                let result = DeleteRecordsPartitionResult::default().with_partition_index(index);
                match delete(allowed, &topic, index, offset).await {
                    Ok(start) => {
                        audit::changed(
                            &call.connection.caller,
                            "deleted records",
                            &format!("{}-{index} before {start}", name.as_str()),
                        );
                        result.with_low_watermark(start)
                    }
                    Err(error) => result.with_low_watermark(-1).with_error_code(error.code()),
                }
            };
            let partitions = join_all(partitions.into_iter().map(answer)).await;
            DeleteRecordsTopicResult::default().with_name(name).with_partitions(partitions)
        };
        DeleteRecordsResponse::default().with_topics(join_all(wanted.into_iter().map(answer_topic)).await)
    }
}

fn check(ledger: &Ledger, topic: &TopicRef, index: i32, offset: Offset) -> Result<AdvanceLogStart, ResponseError> {
    let (partition, _) = topic.find_partition(ledger, index)?;
    match offset {
        _ if TopicConfig::of(ledger, partition.topic).is_only_compacted() => Err(PolicyViolation),
        THE_END => Ok(AdvanceLogStart { partition, offset: None }),
        0.. => Ok(AdvanceLogStart { partition, offset: Some(offset) }),
        _ => Err(OffsetOutOfRange),
    }
}
