//! While the bucket or the database is away, errors are retriable and true. Afterwards the agent recovers by itself.

use kafka_protocol::ResponseError::{KafkaStorageError, LeaderNotAvailable};
use kafka_protocol::messages::MetadataRequest;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;

use super::reading::values;
use super::{TOPIC, through, with_topic, without_upkeep};
use crate::storage::delete_topic;
use crate::support::{Batch, Cluster, EARLIEST, LATEST, Proxy, eventually, fetch_request, produce_request, topic_name};

/// Each agent is alone in its cluster, since one that is cut off sends its clients to any other.
fn bucket_outage(begin: fn(&Proxy)) {
    let (written, restarted) = (Cluster::new(), Cluster::new());
    let s3 = written.s3_proxy();
    let start = |cluster| through(&s3, without_upkeep(cluster)).start();
    let (warm, predecessor) = (start(&written), start(&restarted));
    let mut client = with_topic(&warm, 1);
    client.produce(TOPIC, 0, Batch::of(["before"])).unwrap();
    with_topic(&predecessor, 1).produce(TOPIC, 0, Batch::of(["before"])).unwrap();
    assert!(predecessor.terminate().success());
    let cold = start(&restarted);

    begin(&s3);
    let write = client.start_produce(TOPIC, 0, Batch::of(["during"]));
    assert_eq!(warm.client().fetch_values(TOPIC, 0), ["before"]);
    assert_eq!(cold.client().fetch(TOPIC, 0, 0).error_code, KafkaStorageError.code());
    assert_eq!(client.finish_produce(write), Err(KafkaStorageError));

    s3.heal();
    assert_eq!(client.produce(TOPIC, 0, Batch::of(["after"])), Ok(1));
    assert_eq!(client.fetch_values(TOPIC, 0), ["before", "after"]);
    assert_eq!(cold.client().fetch_values(TOPIC, 0), ["before"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_bucket_that_refuses() {
    bucket_outage(Proxy::refuse);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_bucket_that_falls_silent() {
    bucket_outage(Proxy::black_hole);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn batches_behind_a_failed_object_fail_with_it_but_only_on_its_connection() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let agent = through(&s3, without_upkeep(&cluster)).start();
    let (mut client, mut other) = (with_topic(&agent, 1), agent.client());

    let puts = s3.puts();
    s3.stall_next_object();
    let first = client.start_produce(TOPIC, 0, Batch::of(["first"]));
    eventually("its upload has begun", || s3.puts() > puts);
    let second = client.start_produce(TOPIC, 0, Batch::of(["second"]));
    assert_eq!(other.produce(TOPIC, 0, Batch::of(["other"])), Ok(0));
    assert_eq!([first, second].map(|write| client.finish_produce(write)), [Err(KafkaStorageError); 2]);

    let retries = ["first", "second"].map(|value| client.start_produce(TOPIC, 0, Batch::of([value])));
    assert_eq!(retries.map(|write| client.finish_produce(write)), [Ok(1), Ok(2)]);
    assert_eq!(client.fetch_values(TOPIC, 0), ["other", "first", "second"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_forgotten_producer_cannot_go_on_past_a_batch_that_failed() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let agent = through(&s3, without_upkeep(&cluster)).start();
    let mut client = with_topic(&agent, 1);
    let id = client.init_producer();
    let batch = |sequence: i32| Batch::of([sequence.to_string()]).producer(id, 0, sequence);
    client.produce(TOPIC, 0, batch(0)).unwrap();
    delete_topic(&mut client, TOPIC);
    let mut client = with_topic(&agent, 1);

    s3.stall_next_object();
    assert_eq!(client.produce(TOPIC, 0, batch(1)), Err(KafkaStorageError));
    assert!(client.try_call(12, &produce_request(TOPIC, [(0, batch(2))])).is_err());
    let mut client = agent.client();
    assert_eq!([1, 2].map(|sequence| client.produce(TOPIC, 0, batch(sequence))), [Ok(0), Ok(1)]);
}

fn database_outage(begin: fn(&Proxy)) {
    let cluster = Cluster::new();
    let postgres = cluster.postgres_proxy();
    let cut_off = without_upkeep(&cluster).flag("--metadata", cluster.database.url_via(&postgres)).start();
    let (mut producer, mut consumer) = (with_topic(&cut_off, 1), cut_off.client());
    producer.produce(TOPIC, 0, Batch::of(["before"])).unwrap();

    begin(&postgres);
    eventually("the agent notices", || cut_off.metric("virga_metadata_store_up", &[]) == 0.0);
    // Started only now, so that the other does not know of it and keeps its clients.
    let healthy = without_upkeep(&cluster).start();
    let write = producer.start_produce(TOPIC, 0, Batch::of(["during"]));
    healthy.client().produce(TOPIC, 0, Batch::of(["elsewhere"])).unwrap();
    healthy.client().create_topic("new", 1);

    assert_eq!((cut_off.status("/healthz"), cut_off.status("/readyz")), (200, 200));
    assert_eq!(consumer.offset(TOPIC, 0, EARLIEST), 0);
    assert_eq!(values(consumer.call(12, &fetch_request(TOPIC, [(0, 0)]))), [["before"]]);
    // What it cannot know must not look like an answer: an old end, an offset out of range, a missing topic.
    assert_eq!(consumer.list_offset(TOPIC, 0, LATEST).error_code, KafkaStorageError.code());
    assert_eq!(consumer.fetch(TOPIC, 0, 2).error_code, KafkaStorageError.code());
    assert_eq!(consumer.produce("new", 0, Batch::of(["during"])), Err(KafkaStorageError));
    let new = MetadataRequestTopic::default().with_name(Some(topic_name("new")));
    let described = consumer.call(12, &MetadataRequest::default().with_topics(Some(vec![new])));
    assert_eq!(described.topics[0].error_code, LeaderNotAvailable.code());
    assert_eq!(producer.finish_produce(write), Err(KafkaStorageError));

    postgres.heal();
    assert_eq!(producer.produce(TOPIC, 0, Batch::of(["after"])), Ok(2));
    assert_eq!(consumer.fetch_values(TOPIC, 0), ["before", "elsewhere", "after"]);
    assert!(!cut_off.log().contains(cluster.database.url().password().unwrap()));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_database_that_refuses() {
    database_outage(Proxy::refuse);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_database_that_falls_silent() {
    database_outage(Proxy::black_hole);
}
