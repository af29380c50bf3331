//! Finding offsets, and fetching from them.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{FetchRequest, ListOffsetsRequest};

use super::{Declined, Local};
use crate::pure::ids::{Offset, ProducerId, Timestamp, TopicId};
use crate::runtime::budget::Reservation;
use crate::server::kafka::topics::wire_name;

pub struct Wanted<'a> {
    pub topic: TopicId,
    /// Partitions, and the offset in each. The first are served first.
    pub positions: &'a [(i32, Offset)],
    pub max_bytes: usize,
    pub wait: Duration,
    pub read_committed: bool,
}

/// What one partition gave.
pub struct Fetched {
    pub partition: i32,
    /// How far could be read: the end of the range or of the log, or the last stable offset.
    pub end: Offset,
    /// No record lies between this offset and the first batch. It is `Offset::MAX` if nothing is known of that.
    pub after: Offset,
    /// Consecutive runs of whole batches.
    pub runs: Vec<Bytes>,
    /// The producer and first offset of each aborted transaction among them.
    pub aborted: BTreeSet<(ProducerId, Offset)>,
}

impl Local {
    /// The first offset at or after `time`, in those of the partitions that have one.
    pub async fn offsets_at(
        &mut self,
        topic: &str,
        partitions: Vec<i32>,
        time: Timestamp,
    ) -> Result<HashMap<i32, Offset>, Declined> {
        let partition =
            |index| ListOffsetsPartition::default().with_partition_index(index).with_timestamp(time.0.max(0));
        let partitions = partitions.into_iter().map(partition).collect();
        let topic = ListOffsetsTopic::default().with_name(wire_name(topic)).with_partitions(partitions);
        let response = self.ask(7, ListOffsetsRequest::default().with_topics(vec![topic])).await?;
        let answers = response.topics.iter().flat_map(|topic| &topic.partitions);
        answers.clone().try_for_each(|it| Declined::unless_zero(it.error_code, None))?;
        Ok(answers.filter(|it| it.offset >= 0).map(|it| (it.partition_index, it.offset)).collect())
    }

    /// Keep the reservation for as long as the batches, since it counts their memory.
    pub async fn fetch(&mut self, wanted: Wanted<'_>) -> Result<(Vec<Fetched>, Reservation), Declined> {
        let max_bytes = wanted.max_bytes.try_into().unwrap_or(i32::MAX);
        let partition = |&(index, offset): &(i32, Offset)| {
            FetchPartition::default()
                .with_partition(index)
                .with_fetch_offset(offset)
                .with_partition_max_bytes(max_bytes)
        };
        let partitions = wanted.positions.iter().map(partition).collect();
        let request = FetchRequest::default()
            .with_topics(vec![FetchTopic::default().with_topic_id(wanted.topic.0).with_partitions(partitions)])
            .with_isolation_level(wanted.read_committed.into())
            .with_max_wait_ms(wanted.wait.as_millis().try_into().unwrap_or(i32::MAX))
            .with_min_bytes(1)
            .with_max_bytes(max_bytes);
        let (response, memory) = self.exchange(13, request).await?;
        Declined::unless_zero(response.error_code, None)?;
        let fetched = response.responses.into_iter().flat_map(|topic| topic.partitions).map(|data| {
            let aborted = data.aborted_transactions.iter().flatten().map(|it| (it.producer_id.0, it.first_offset));
            Declined::unless_zero(data.error_code, None).map(|()| Fetched {
                partition: data.partition_index,
                end: if wanted.read_committed { data.last_stable_offset } else { data.high_watermark },
                after: Offset::MAX,
                runs: Vec::from_iter(data.records.clone()),
                aborted: aborted.collect(),
            })
        });
        Ok((fetched.collect::<Result<_, _>>()?, memory))
    }
}
