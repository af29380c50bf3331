//! Order, acknowledgements and timestamps of writes, and the topics that come into being for them.

use kafka_protocol::ResponseError::{self, UnknownTopicOrPartition};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::MetadataRequest;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;

use super::{TOPIC, with_topic};
use crate::support::{Agent, Batch, Codec, Dev, Record, fetch_request, produce_request, topic_name};

#[test]
fn a_sequence_that_is_behind_is_out_of_order_at_once_and_one_that_is_ahead_may_be_retried() {
    use kafka_protocol::ResponseError::{KafkaStorageError, OutOfOrderSequenceNumber};
    for launch in [Dev::new().launch().with_normal_latency(), Dev::new().launch().with_default_latency()] {
        let agent = launch.start();
        let mut client = with_topic(&agent, 1);
        let producer = client.init_producer();
        assert_eq!(client.produce(TOPIC, 0, Batch::of(["a", "b", "c"]).producer(producer, 0, 0)), Ok(0));
        let mut write =
            |epoch, sequence| client.produce(TOPIC, 0, Batch::of(["d"]).producer(producer, epoch, sequence));
        assert_eq!(write(0, 1), Err(OutOfOrderSequenceNumber));
        assert_eq!(write(1, 1), Err(KafkaStorageError), "the new epoch's first batch may be inside another agent");
        assert_eq!([write(1, 0), write(1, 1)], [Ok(3), Ok(4)]);
    }
}

#[test]
fn pipelined_requests_take_effect_and_are_answered_in_order() {
    let agent = Dev::new().start();
    let mut client = with_topic(&agent, 1);
    let values = Vec::from_iter((0..300).map(|number| number.to_string()));
    let batches =
        values.iter().zip(Codec::ALL.into_iter().cycle()).map(|(value, codec)| Batch::of([value]).codec(codec));
    let writes = Vec::from_iter(batches.map(|batch| client.start_produce(TOPIC, 0, batch)));
    let fetch = client.send(12, &fetch_request(TOPIC, [(0, 0)]));

    let offsets = Vec::from_iter(writes.into_iter().map(|write| client.finish_produce(write).unwrap()));
    assert_eq!(offsets, Vec::from_iter(0..300));
    assert_eq!(client.receive(fetch).responses[0].partitions[0].high_watermark, 300);
    assert_eq!(client.fetch_values(TOPIC, 0), values);
}

#[test]
fn acks_1_is_as_durable_as_all_and_acks_0_gets_no_answer() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = with_topic(&agent, 1);
    let write = |acks: i16| produce_request(TOPIC, [(0, Batch::of([acks.to_string()]))]).with_acks(acks);

    client.send(12, &write(0));
    for (acks, offset) in [(-1, 1), (1, 2)] {
        assert_eq!(client.call(12, &write(acks)).responses[0].partition_responses[0].base_offset, offset);
    }
    agent.kill();
    assert_eq!(dev.start().client().fetch_values(TOPIC, 0), ["0", "-1", "1"]);
}

#[test]
fn a_failed_write_with_acks_0_closes_the_connection() {
    let agent = Dev::new().start();
    let mut client = with_topic(&agent, 1);
    client.send(12, &produce_request(TOPIC, [(1, Batch::of(["nowhere"]))]).with_acks(0));
    assert!(client.is_closed());
}

#[test]
fn log_append_time_replaces_the_producers_and_a_retry_repeats_it() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.create_topic_with(TOPIC, 1, &[("message.timestamp.type", "LogAppendTime")]);
    let batch = Batch::new([Record::new("a").at(5), Record::new("b").at(9)]).producer(client.init_producer(), 0, 0);
    let request = produce_request(TOPIC, [(0, batch.codec(Codec::Gzip))]);
    let mut write = || client.call(12, &request).responses[0].partition_responses[0].log_append_time_ms;

    let (before, stamped, after) = (Record::null().timestamp, write(), Record::null().timestamp);
    assert!((before..=after).contains(&stamped));
    assert_eq!(write(), stamped);
    assert_eq!(Vec::from_iter(client.fetch_all(TOPIC, 0).iter().map(|record| record.timestamp)), [stamped; 2]);
    assert_eq!(client.offset(TOPIC, 0, stamped), 0);
}

/// The partition count that Metadata gives for each topic.
fn ask_for(agent: &Agent, topics: &[String], may_create: bool) -> Vec<Result<usize, ResponseError>> {
    let topics = topics.iter().map(|name| MetadataRequestTopic::default().with_name(Some(topic_name(name))));
    let request = MetadataRequest::default().with_topics(Some(topics.collect()));
    let described = agent.client().call(12, &request.with_allow_auto_topic_creation(may_create)).topics;
    described.iter().map(|topic| topic.error_code.err().map_or(Ok(topic.partitions.len()), Err)).collect()
}

#[test]
fn topics_are_created_on_demand_as_the_settings_say() {
    let (dev, topic) = (Dev::new(), [TOPIC.to_owned()]);
    let refusing = dev.launch().flag("--auto-create-topics", false).start();
    assert_eq!(ask_for(&refusing, &topic, true), [Err(UnknownTopicOrPartition)]);
    refusing.kill();

    let creating = dev.launch().env("VIRGA_DEFAULT_PARTITIONS", 3).start();
    assert_eq!(ask_for(&creating, &topic, false), [Err(UnknownTopicOrPartition)]);
    assert_eq!(creating.client().produce(TOPIC, 0, Batch::of(["early"])), Err(UnknownTopicOrPartition));
    assert_eq!(ask_for(&creating, &topic, true), [Ok(3)]);
    creating.kill();

    assert_eq!(ask_for(&dev.start(), &["other".into(), TOPIC.into()], true), [Ok(1), Ok(3)]);
}

#[test]
fn one_request_creates_only_so_many_topics_and_the_next_goes_on() {
    let agent = Dev::new().start();
    let topics = Vec::from_iter((0..1001).map(|number| format!("t{number}")));
    let first = ask_for(&agent, &topics, true);
    assert_eq!(first[..1000], [Ok(1); 1000]);
    assert_eq!(first[1000], Err(ResponseError::LeaderNotAvailable));
    assert_eq!(ask_for(&agent, &topics, true), [Ok(1); 1001]);
}
