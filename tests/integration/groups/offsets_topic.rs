//! `__consumer_offsets`, as the monitors that read it see it.

use kafka_protocol::ResponseError::{InvalidTopicException, UnknownTopicOrPartition};
use serde_json::{Value, json};

use super::member::Member;
use super::{TOPIC, commit, commit_request, patiently};
use crate::storage::{delete_topic, topic_command};
use crate::support::{Agent, Batch, Client, Cluster, Dev, Record, eventually, kafka_tool, request};

const OFFSETS: &str = "__consumer_offsets";
/// The group `a` hashes to this.
const PARTITION: i32 = 47;

fn name_it(client: &mut Client) -> i16 {
    client.call(12, &request!(MetadataRequest { topics: [{ name: OFFSETS }], allow_auto_topic_creation: false })).topics
        [0]
    .error_code
}

/// Whether the topic is in the list of all topics, and marked as internal there.
fn is_listed(client: &mut Client) -> bool {
    let all = client.call(12, &request!(MetadataRequest { topics: null })).topics;
    all.iter().any(|topic| topic.is_internal && topic.name.as_ref().is_some_and(|name| name.as_str() == OFFSETS))
}

/// Waits until these are the offsets of the group `a` in the topic, with `None` for a tombstone.
fn await_offsets(client: &mut Client, expected: &[Option<i64>]) {
    let offset = |record: Record| record.value.map(|value| i64::from_be_bytes(value[2..10].try_into().unwrap()));
    eventually("the topic has the group's commits", || {
        client.fetch_data(OFFSETS, PARTITION).into_iter().map(offset).eq(expected.iter().copied())
    });
}

fn formatted(agent: &Agent, formatter: &str) -> Value {
    let words = format!(
        "--topic {OFFSETS} --partition {PARTITION} --offset earliest --max-messages 2 \
         --formatter org.apache.kafka.tools.consumer.{formatter}"
    );
    let output = kafka_tool("consumer.ConsoleConsumer", agent.kafka, &Vec::from_iter(words.split(' '))).success();
    serde_json::from_str(&output).unwrap_or_else(|error| panic!("{error}: {output}"))
}

#[test]
#[ignore = "needs Kafka's tools; run tests/run"]
fn kafkas_formatters_show_a_groups_commits_and_members() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    let member = Member::classic(&mut client, "a");
    member.commit(&mut client, 5).unwrap();
    assert!(!is_listed(&mut client));
    // The member's session may run out before a JVM has started.
    assert_eq!(name_it(&mut client), 0);
    eventually("the topic has the group and its offset", || client.fetch_data(OFFSETS, PARTITION).len() >= 2);

    let committed = formatted(&agent, "OffsetsMessageFormatter");
    assert_eq!(committed["key"], json!({"type": 1, "data": {"group": "a", "topic": TOPIC, "partition": 0}}));
    assert_eq!(committed["value"]["data"]["offset"], 5);
    let age = Record::null().timestamp - committed["value"]["data"]["commitTimestamp"].as_i64().unwrap();
    assert!((0..600_000).contains(&age), "{committed}");

    let group = &formatted(&agent, "GroupMetadataMessageFormatter")["value"]["data"];
    assert_eq!([&group["leader"], &group["members"][0]["memberId"]], [&json!(member.id); 2]);
    assert_eq!(
        [&group["generation"], &group["members"][0]["clientHost"]],
        [&json!(member.epoch), &json!("/127.0.0.1")]
    );
    assert!(is_listed(&mut client));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn another_agent_goes_on_where_a_killed_one_stopped() {
    let cluster = Cluster::new();
    let first = cluster.start();
    let mut client = first.client();
    client.create_topic(TOPIC, 1);
    assert_eq!(name_it(&mut client), 0);
    commit(&mut client, &commit_request("a", TOPIC, 1)).unwrap();
    await_offsets(&mut client, &[Some(1)]);

    let second = cluster.start();
    first.kill();
    let mut client = second.client();
    patiently(|| commit(&mut client, &commit_request("a", TOPIC, 2))).unwrap();
    await_offsets(&mut client, &[Some(1), Some(2)]);
    assert_eq!(client.call(2, &request!(DeleteGroupsRequest { groups_names: ["a"] })).results[0].error_code, 0);
    await_offsets(&mut client, &[Some(1), Some(2), None]);
}

#[test]
fn it_follows_a_topics_deletion_and_undeletion_and_is_itself_never_kept() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    commit(&mut client, &commit_request("a", TOPIC, 1)).unwrap();
    assert_eq!(name_it(&mut client), 0);
    await_offsets(&mut client, &[Some(1)]);
    delete_topic(&mut client, TOPIC);
    await_offsets(&mut client, &[Some(1), None]);
    topic_command(&agent, &format!("undelete {TOPIC}")).success();
    await_offsets(&mut client, &[Some(1), None, Some(1)]);
    delete_topic(&mut client, OFFSETS);
    assert_eq!(topic_command(&agent, "list --deleted").success(), "");
}

#[test]
fn it_refuses_writes_and_partitions_and_comes_back_whole_after_deletion() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    commit(&mut client, &commit_request("a", TOPIC, 1)).unwrap();
    for _life in 0..2 {
        assert_eq!(name_it(&mut client), 0);
        assert_eq!(
            client.produce(OFFSETS, PARTITION, Batch::new([Record::new("v").key("k")])),
            Err(InvalidTopicException)
        );
        let grown = client.call(3, &request!(CreatePartitionsRequest { topics: [{ name: OFFSETS, count: 51 }] }));
        assert_eq!(grown.results[0].error_code, InvalidTopicException.code());
        await_offsets(&mut client, &[Some(1)]);
        assert_eq!(
            client.call(5, &request!(DeleteTopicsRequest { topic_names: [OFFSETS] })).responses[0].error_code,
            0
        );
        assert!(!is_listed(&mut client));
    }
}

#[test]
fn before_the_raise_it_does_not_exist_and_the_log_says_why() {
    let dev = Dev::new();
    let agent = dev.launch().env("VIRGA_PRETEND", "FoundedAtFormat1").start();
    assert_eq!(name_it(&mut agent.client()), UnknownTopicOrPartition.code());
    eventually("the log names the way", || agent.log().contains("virga format --raise"));
}
