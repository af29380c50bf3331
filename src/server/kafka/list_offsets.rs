//! ListOffsets, v1–10. The leader epoch is -1, and no record counts as tiered.

use futures::{StreamExt, stream};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse};
use kafka_protocol::messages::{ListOffsetsRequest, ListOffsetsResponse};

use super::Broker;
use super::dispatch::{Call, Serve};
use super::isolation::Isolation;
use super::repeats;
use super::topics::TopicRef;
use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::Timestamp;
use crate::pure::limits::PARALLEL_READS;
use crate::pure::record::Stamped;

const NO_TIMESTAMP: Timestamp = Timestamp(-1);

#[derive(Clone, Copy, PartialEq)]
enum Question {
    Earliest,
    Latest,
    MaxTimestamp,
    LatestTiered,
    AtOrAfter(Timestamp),
}

impl Question {
    fn parse(timestamp: i64, version: i16) -> Result<Question, ResponseError> {
        match (timestamp, version) {
            (0.., _) => Ok(Question::AtOrAfter(Timestamp(timestamp))),
            (-1, _) => Ok(Question::Latest),
            (-2, _) | (-4, 8..) => Ok(Question::Earliest),
            (-3, 7..) => Ok(Question::MaxTimestamp),
            (-5, 9..) => Ok(Question::LatestTiered),
            _ => Err(ResponseError::UnsupportedVersion),
        }
    }
}

impl Serve for ListOffsetsRequest {
    async fn serve(self, call: &mut Call<'_>) -> ListOffsetsResponse {
        let broker = call.broker;
        let version = call.version;
        let isolation = Isolation::from(self.isolation_level);
        let is_fresh = broker.journal.catch_up_to(call.arrived).await.is_ok();
        let asked = self
            .topics
            .iter()
            .flat_map(|topic| topic.partitions.iter().map(|wanted| (topic.name.clone(), wanted.partition_index)));
        let repeated = repeats::among(asked);

        let (mut response, mut lookups) = (ListOffsetsResponse::default(), Vec::new());
        for (place, mut wanted) in self.topics.into_iter().enumerate() {
            repeats::remove(&mut wanted.partitions, |partition| partition.partition_index);
            let allowed = call.may(Operation::Describe, Resource::Topic(&wanted.name));
            for partition in wanted.partitions {
                let (topic, index) = (TopicRef::Name(wanted.name.clone()), partition.partition_index);
                let question = match allowed {
                    Ok(()) if repeated.contains(&(wanted.name.clone(), index)) => Err(ResponseError::InvalidRequest),
                    _ => allowed.and(Question::parse(partition.timestamp, version)),
                };
                lookups.push((place, topic, index, question));
            }
            response.topics.push(ListOffsetsTopicResponse::default().with_name(wanted.name));
        }
        // The partitions of all topics are looked up side by side, so that they share their queries.
        let answers = stream::iter(lookups).map(move |(place, topic, index, question)| async move {
            let found = match question {
                Ok(question) => look_up(broker, &topic, index, question, isolation, is_fresh).await,
                Err(error) => Err(error),
            };
            (place, answer(index, found))
        });
        for (place, partition) in answers.buffered(PARALLEL_READS).collect::<Vec<_>>().await {
            response.topics[place].partitions.push(partition);
        }
        response
    }
}

fn answer(index: i32, found: Result<Option<Stamped>, ResponseError>) -> ListOffsetsPartitionResponse {
    let answer = ListOffsetsPartitionResponse::default().with_partition_index(index);
    match found {
        Ok(Some(found)) => answer.with_offset(found.offset).with_timestamp(found.timestamp.0),
        Ok(None) => answer,
        Err(error) => answer.with_error_code(error.code()),
    }
}

async fn look_up(
    broker: &Broker,
    topic: &TopicRef,
    index: i32,
    question: Question,
    isolation: Isolation,
    is_fresh: bool,
) -> Result<Option<Stamped>, ResponseError> {
    let found = topic
        .find_partition(&broker.journal.ledger(), index)
        .map(|(id, partition)| (id, partition.log_start_offset..partition.high_watermark, isolation.end_of(partition)));
    // During an outage only the earliest offset is answered. An out-of-date one does no harm, and lets a new consumer
    // read the records that this agent knows of.
    if !is_fresh && (found.is_err() || question != Question::Earliest) {
        return Err(ResponseError::KafkaStorageError);
    }
    let (partition, offsets, visible_end) = found?;
    let searched = match question {
        Question::Earliest => return Ok(Some(Stamped { offset: offsets.start, timestamp: NO_TIMESTAMP })),
        Question::Latest => return Ok(Some(Stamped { offset: visible_end, timestamp: NO_TIMESTAMP })),
        Question::LatestTiered => return Ok(None),
        Question::MaxTimestamp => broker.reader.with_max_timestamp(partition, offsets).await,
        Question::AtOrAfter(time) => broker.reader.first_at_or_after(partition, offsets, time).await,
    };
    searched.map(|found| found.filter(|found| found.offset < visible_end)).map_err(|error| {
        tracing::warn!(%error, "a search by time failed; its client will retry");
        ResponseError::KafkaStorageError
    })
}
