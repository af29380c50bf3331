//! Apache Kafka's own command-line tools. Each run is a JVM, so the raw client sets up and checks what it can.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, UNIX_EPOCH};

use kafka_protocol::messages::MetadataRequest;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::driver::Driver;
use super::group::Group;
use super::history::History;
use super::members::Members;
use super::side_by_side;
use crate::support::{
    Batch, Client, Cluster, EARLIEST, LATEST, Record, java, kafka_tool, run_with_input, tool, unique,
};

#[test]
#[ignore = "needs Kafka's tools, PostgreSQL and MinIO; run tests/run"]
fn kafkas_tools_work() {
    let cluster = Cluster::new();
    let agent = cluster.start();
    let scenarios: [(_, fn(&Tools)); 6] = [
        ("topics and configs", topics_and_configs),
        ("console", console),
        ("consumer groups", consumer_groups),
        ("offsets and sizes", offsets_and_sizes),
        ("performance", performance),
        ("brokers", brokers),
    ];
    side_by_side(scenarios, |scenario| scenario(&Tools { broker: agent.kafka, topic: unique("tools") }));
}

fn topics_and_configs(tools: &Tools) {
    let topic = &tools.topic;
    let topics = |words: &str| tools.run("TopicCommand", &format!("--topic {topic} {words}"));
    assert_has(&topics("--create --partitions 2 --config retention.ms=3600000"), &format!("Created topic {topic}."));
    topics("--alter --partitions 3");

    let configs = |words: &str| tools.run("ConfigCommand", &format!("--topic {topic} {words}"));
    let altered = configs("--alter --add-config max.message.bytes=2048 --delete-config retention.ms");
    assert_has(&altered, &format!("Completed updating config for topic {topic}."));
    let described = configs("--describe");
    assert_has(
        &described,
        "max.message.bytes=2048 sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:max.message.bytes=2048,",
    );
    assert!(!described.contains("retention.ms"), "{described}");

    let described = topics("--describe");
    assert_has(&described, "PartitionCount: 3 ReplicationFactor: 1 Configs:");
    assert_has(&described, "max.message.bytes=2048");
    let node = tools.node();
    for partition in 0..3 {
        assert_has(&described, &format!("Partition: {partition} Leader: {node} Replicas: {node} Isr: {node}"));
    }

    topics("--delete");
    let kept = unique("kept");
    tools.client().create_topic(&kept, 1);
    let listed = tools.run("TopicCommand", "--list");
    assert!(listed.contains(&kept) && !listed.contains(topic), "{listed}");
}

fn console(tools: &Tools) {
    // The topic does not exist until the producer asks for it.
    let (topic, lines) = (&tools.topic, "one\t1\ntwo\t2\nthree\t3\n");
    let mut producer = java(&[tool("kafka/libs/*")]);
    producer.args(["org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", &tools.broker.to_string()]);
    producer.args(["--topic", topic, "--reader-property", "parse.key=true"]);
    run_with_input(&mut producer, lines.as_bytes()).success();
    assert_eq!(tools.client().fetch_values(topic, 0), ["1", "2", "3"]);

    let words = format!("--topic {topic} --from-beginning --max-messages 3 --formatter-property print.key=true");
    assert_eq!(tools.run("consumer.ConsoleConsumer", &words), lines);
}

fn consumer_groups(tools: &Tools) {
    let history = History::new();
    let (group, process) = (Group::new(tools.broker, &history), Members::start(&Driver::confluent_kafka(), &history));
    let name = &group.name;
    let groups = |words: &str| tools.run("consumer.group.ConsumerGroupCommand", &format!("--group {name} {words}"));

    group.fall_behind(&process, &["group.protocol=consumer"]);
    let described = groups("--describe");
    for partition in 0..6 {
        assert_has(&described, &format!("{name} {name} {partition} 3 6 3 "));
    }
    assert_eq!(squeezed(&described).matches(" /127.0.0.1 lagging").count(), 6, "{described}");
    process.finish();

    let in_half_an_hour = Record::null().timestamp + 1_800_000;
    let later = [0, 1_000, 2_000].map(|delay| Record::new("later").at(in_half_an_hour + delay));
    tools.client().produce(name, 0, Batch::new(later)).unwrap();
    let time = humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(in_half_an_hour as u64 + 500));
    let reset = groups(&format!("--reset-offsets --topic {name}:0 --to-datetime {time} --execute"));
    assert_has(&reset, &format!("{name} {name} 0 7"));
    assert_eq!(group.committed(), [7, 3, 3, 3, 3, 3]);

    assert_has(&groups("--delete"), "was successful");
    assert_eq!(group.committed(), [-1; 6]);
}

fn offsets_and_sizes(tools: &Tools) {
    let (topic, mut client) = (&tools.topic, tools.client());
    client.create_topic(topic, 2);
    client.await_leaders(topic, 2);
    let batch = Batch::of(["a", "b", "c", "d", "e"]);
    client.produce(topic, 0, batch.clone()).unwrap();

    let report = tools.run("LogDirsCommand", &format!("--describe --topic-list {topic}"));
    let report: Value = serde_json::from_str(report.lines().last().unwrap()).unwrap();
    let partitions = report["brokers"][0]["logDirs"][0]["partitions"].as_array().unwrap();
    let size = |index| &partitions.iter().find(|each| each["partition"] == format!("{topic}-{index}")).unwrap()["size"];
    assert_eq!([size(0), size(1)], [batch.encode().0.len(), 0]);

    let plan = NamedTempFile::new().unwrap();
    let cut = json!({"version": 1, "partitions": [{"topic": topic, "partition": 0, "offset": 2}]});
    std::fs::write(&plan, cut.to_string()).unwrap();
    let deleted = tools.run("DeleteRecordsCommand", &format!("--offset-json-file {}", plan.path().display()));
    assert_has(&deleted, &format!("partition: {topic}-0 low_watermark: 2"));
    assert_eq!(client.offset(topic, 0, EARLIEST), 2);

    assert_eq!(tools.run("GetOffsetShell", &format!("--topic {topic}")), format!("{topic}:0:5\n{topic}:1:0\n"));
}

fn performance(tools: &Tools) {
    let (topic, mut client) = (&tools.topic, tools.client());
    client.create_topic(topic, 1);
    let words = format!("--topic {topic} --num-records 1024 --record-size 1024 --throughput -1");
    assert_has(&tools.run("ProducerPerformance", &words), "1024 records sent");
    assert_eq!(client.offset(topic, 0, LATEST), 1024);

    let report = tools.run("ConsumerPerformance", &format!("--topic {topic} --num-records 1024 --timeout 100000"));
    let [names, figures] = [1, 0].map(|back| report.lines().nth_back(back).unwrap().split(", "));
    let figures = BTreeMap::from_iter(names.zip(figures));
    assert_eq!([figures["data.consumed.in.nMsg"], figures["data.consumed.in.MB"]], ["1024", "1.0000"]);
}

fn brokers(tools: &Tools) {
    let node = tools.node();
    let status = tools.run("MetadataQuorumCommand", "describe --status");
    assert_has(&status, &format!("LeaderId: {node} "));
    assert_has(&status, "MaxFollowerLag: 0 ");

    let words = format!("--alter --broker {node} --add-config log.retention.ms=1000");
    let refused = kafka_tool("ConfigCommand", tools.broker, &Vec::from_iter(words.split(' ')));
    assert_has(&format!("{}{}", refused.stdout, refused.stderr), "cannot be set on one broker");
}

struct Tools {
    broker: SocketAddr,
    /// A name for the scenario's topic.
    topic: String,
}

impl Tools {
    #[track_caller]
    fn run(&self, class: &str, words: &str) -> String {
        kafka_tool(class, self.broker, &Vec::from_iter(words.split(' '))).success()
    }

    fn client(&self) -> Client {
        Client::connect(self.broker)
    }

    fn node(&self) -> i32 {
        self.client().call(12, &MetadataRequest::default()).brokers[0].node_id.0
    }
}

#[track_caller]
fn assert_has(output: &str, expected: &str) {
    assert!(squeezed(output).contains(expected), "no {expected:?} in:\n{output}");
}

/// Without the padding of columns.
fn squeezed(output: &str) -> String {
    Vec::from_iter(output.split_whitespace()).join(" ")
}
