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

        let delete = async |allowed: Result<(), ResponseError>, topic: &TopicRef, name: &str, index, offset| {
            allowed?;
            fresh?;
            let command = check(&journal.ledger(), topic, index, offset)?;
            // Kafka Streams asks for the same offsets again for as long as its input is quiet.
            if let Some(start) = start_if_unmoved(&journal.ledger(), &command) {
                return Ok(start);
            }
            let outcome = journal.propose(command).await.map_err(|_| RequestTimedOut)?;
            let start = outcome.map_err(|refusal| Refusal::from(refusal).error)?;
            audit::changed(&call.connection.caller, "deleted records", &format!("{name}-{index} before {start}"));
            Ok::<_, ResponseError>(start)
        };
        let answer_topic = async |(name, partitions): (TopicName, BTreeMap<i32, Offset>)| {
            let topic = TopicRef::Name(name.clone());
            let allowed = call.may(Operation::Delete, Resource::Topic(&name));
            let answer = async |(index, offset)| {
                let result = DeleteRecordsPartitionResult::default().with_partition_index(index);
                match delete(allowed, &topic, name.as_str(), index, offset).await {
                    Ok(start) => result.with_low_watermark(start),
                    Err(error) => result.with_low_watermark(-1).with_error_code(error.code()),
                }
            };
            let partitions = join_all(partitions.into_iter().map(answer)).await;
            DeleteRecordsTopicResult::default().with_name(name).with_partitions(partitions)
        };
        DeleteRecordsResponse::default().with_topics(join_all(wanted.into_iter().map(answer_topic)).await)
    }
}

/// The partition's log start offset, if the command would leave it where it is.
fn start_if_unmoved(ledger: &Ledger, command: &AdvanceLogStart) -> Option<Offset> {
    let partition = ledger.partition(command.partition)?;
    let wanted = command.offset.unwrap_or(partition.high_watermark);
    (wanted <= partition.log_start_offset).then_some(partition.log_start_offset)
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
