//! The everyday requests, at the newest versions that still name topics by name.

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::alter_configs_request::AlterableConfig;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::list_offsets_response::ListOffsetsPartitionResponse;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{
    CreateTopicsRequest, FetchRequest, InitProducerIdRequest, ListOffsetsRequest, ProduceRequest, TopicName,
};
use kafka_protocol::protocol::StrBytes;

use super::{Batch, Client, Record, eventually, eventually_some, request};

pub const LATEST: i64 = -1;
pub const EARLIEST: i64 = -2;
pub const MAX_TIMESTAMP: i64 = -3;

pub fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}

pub fn topic_name(name: &str) -> TopicName {
    text(name).into()
}

/// Writes a batch to each of some partitions, with `acks=all`.
pub fn produce_request<B: Into<Bytes>>(topic: &str, batches: impl IntoIterator<Item = (i32, B)>) -> ProduceRequest {
    let partitions = batches
        .into_iter()
        .map(|(index, batch)| PartitionProduceData::default().with_index(index).with_records(Some(batch.into())));
    let topic = TopicProduceData::default().with_name(topic_name(topic)).with_partition_data(partitions.collect());
    ProduceRequest::default().with_acks(-1).with_timeout_ms(30_000).with_topic_data(vec![topic])
}

/// Reads up to 1 MiB from each `(partition, offset)`, without waiting.
pub fn fetch_request(topic: &str, positions: impl IntoIterator<Item = (i32, i64)>) -> FetchRequest {
    let partitions = positions.into_iter().map(|(partition, offset)| {
        FetchPartition::default().with_partition(partition).with_fetch_offset(offset).with_partition_max_bytes(1 << 20)
    });
    let topic = FetchTopic::default().with_topic(topic_name(topic)).with_partitions(partitions.collect());
    FetchRequest::default().with_min_bytes(1).with_topics(vec![topic])
}

impl Client {
    #[track_caller]
    pub fn create_topic(&mut self, topic: &str, partitions: i32) {
        self.create_topic_with(topic, partitions, &[]);
    }

    #[track_caller]
    pub fn create_topic_with(&mut self, topic: &str, partitions: i32, configs: &[(&str, &str)]) {
        let configs = configs
            .iter()
            .map(|(name, value)| CreatableTopicConfig::default().with_name(text(name)).with_value(Some(text(value))));
        let creatable = CreatableTopic::default()
            .with_name(topic_name(topic))
            .with_num_partitions(partitions)
            .with_replication_factor(1)
            .with_configs(configs.collect());
        let created = self.call(7, &CreateTopicsRequest::default().with_topics(vec![creatable])).topics.remove(0);
        assert_eq!(created.error_code.err(), None, "{:?}", created.error_message);
    }

    /// Waits until a new topic can be written to. Only Apache Kafka needs this: Virga must be ready at once.
    #[track_caller]
    pub fn await_leaders(&mut self, topic: &str, partitions: i32) {
        for partition in 0..partitions {
            eventually("the partition has a leader", || self.list_offset(topic, partition, LATEST).error_code == 0);
        }
    }

    /// Replaces the configs of a subscription to client metrics. With none, it is deleted.
    #[track_caller]
    pub fn subscribe_to_metrics(&mut self, name: &str, configs: &[(&str, &str)]) {
        assert_eq!(self.try_subscribe_to_metrics(name, configs), Ok(()));
    }

    pub fn try_subscribe_to_metrics(&mut self, name: &str, configs: &[(&str, &str)]) -> Result<(), String> {
        let mut request = request!(AlterConfigsRequest { resources: [{ resource_type: 16i8, resource_name: name }] });
        let config = |&(name, value): &(&str, &str)| {
            AlterableConfig::default().with_name(text(name)).with_value(Some(text(value)))
        };
        request.resources[0].configs = configs.iter().map(config).collect();
        let answer = self.call(2, &request).responses.remove(0);
        if answer.error_code == 0 { Ok(()) } else { Err(answer.error_message.unwrap_or_default().to_string()) }
    }

    /// A new idempotent producer's id. Its epoch is 0.
    #[track_caller]
    pub fn init_producer(&mut self) -> i64 {
        let request = InitProducerIdRequest::default().with_transactional_id(None);
        eventually_some("a producer id is issued", || {
            let response = self.call(4, &request);
            match response.error_code.err() {
                None => Some(response.producer_id.0),
                Some(ResponseError::CoordinatorLoadInProgress) => None,
                Some(error) => panic!("InitProducerId failed: {error:?}"),
            }
        })
    }

    /// Writes a [`Batch`], a [`RawBatch`](super::RawBatch) or any bytes, and gives the base offset.
    #[track_caller]
    pub fn produce(&mut self, topic: &str, partition: i32, batch: impl Into<Bytes>) -> Result<i64, ResponseError> {
        let pending = self.start_produce(topic, partition, batch);
        self.finish_produce(pending)
    }

    /// Writes to several partitions in one request, and so in one object. All must take their batch.
    #[track_caller]
    pub fn produce_to_each<B: Into<Bytes>>(&mut self, topic: &str, batches: impl IntoIterator<Item = (i32, B)>) {
        let response = self.call(12, &produce_request(topic, batches));
        assert!(response.responses[0].partition_responses.iter().all(|written| written.error_code == 0));
    }

    /// Deletes the records of partition 0 before `offset`, and gives its low watermark.
    #[track_caller]
    pub fn delete_records(&mut self, topic: &str, offset: i64) -> i64 {
        let request = request!(DeleteRecordsRequest {
            timeout_ms: 30_000, topics: [{ name: topic, partitions: [{ partition_index: 0, offset: offset }] }]
        });
        let answer = self.call(2, &request).topics.remove(0).partitions.remove(0);
        assert_eq!(answer.error_code.err(), None);
        answer.low_watermark
    }

    /// Whether the connection answers a request that needs a login.
    pub fn is_served(&mut self) -> bool {
        self.try_call(12, &request!(MetadataRequest { topics: [] })).is_ok()
    }

    /// One fetch.
    #[track_caller]
    pub fn fetch(&mut self, topic: &str, partition: i32, offset: i64) -> PartitionData {
        let mut response = self.call(12, &fetch_request(topic, [(partition, offset)]));
        assert_eq!(response.error_code.err(), None);
        response.responses.remove(0).partitions.remove(0)
    }

    /// Every batch from the partition's start to its present end.
    #[track_caller]
    pub fn fetch_batches(&mut self, topic: &str, partition: i32) -> Vec<Batch> {
        let (mut offset, end) = (self.offset(topic, partition, EARLIEST), self.offset(topic, partition, LATEST));
        let mut batches = Vec::new();
        while offset < end {
            let fetched = self.fetch(topic, partition, offset);
            assert_eq!(fetched.error_code.err(), None, "at offset {offset}");
            let fetched = Batch::parse_all(&fetched.records.unwrap_or_default());
            let next = fetched.last().map_or(offset, |batch| batch.next_offset());
            assert!(next > offset, "a fetch at {offset} made no progress towards {end}");
            offset = next;
            batches.extend(fetched);
        }
        batches
    }

    /// Every record of a partition, with its offset.
    #[track_caller]
    pub fn fetch_all(&mut self, topic: &str, partition: i32) -> Vec<Record> {
        self.fetch_batches(topic, partition).into_iter().flat_map(|batch| batch.records).collect()
    }

    /// The same without the records of markers.
    #[track_caller]
    pub fn fetch_data(&mut self, topic: &str, partition: i32) -> Vec<Record> {
        let batches = self.fetch_batches(topic, partition).into_iter();
        batches.filter(|batch| batch.flags & Batch::CONTROL == 0).flat_map(|batch| batch.records).collect()
    }

    /// Every value of a partition, as text.
    #[track_caller]
    pub fn fetch_values(&mut self, topic: &str, partition: i32) -> Vec<String> {
        self.fetch_all(topic, partition).iter().map(Record::text).collect()
    }

    /// The offset at a time, or at [`EARLIEST`], [`LATEST`] or [`MAX_TIMESTAMP`].
    #[track_caller]
    pub fn offset(&mut self, topic: &str, partition: i32, timestamp: i64) -> i64 {
        let listed = self.list_offset(topic, partition, timestamp);
        assert_eq!(listed.error_code.err(), None);
        listed.offset
    }

    #[track_caller]
    pub fn list_offset(&mut self, topic: &str, partition: i32, timestamp: i64) -> ListOffsetsPartitionResponse {
        let partition = ListOffsetsPartition::default().with_partition_index(partition).with_timestamp(timestamp);
        let topic = ListOffsetsTopic::default().with_name(topic_name(topic)).with_partitions(vec![partition]);
        let request = ListOffsetsRequest::default().with_replica_id((-1).into()).with_topics(vec![topic]);
        self.call(7, &request).topics.remove(0).partitions.remove(0)
    }
}
