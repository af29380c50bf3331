//! The limits that format 2 lets an operator change, and what happens at them.

use std::time::Duration;

use kafka_protocol::ResponseError::PolicyViolation;
use kafka_protocol::messages::CreateTopicsRequest;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use serde_json::{Value, json};

use super::*;
use crate::commands::assert_exit;
use crate::storage::{idle, purge_topic};
use crate::support::{request, topic_name};

fn limit(agent: &Agent, words: &[&str]) -> Exit {
    Launch::new(&[&["limit"], words].concat()).env("VIRGA_URL", format!("http://{}", agent.http)).run()
}

pub fn set(agent: &Agent, name: &str, value: &str) -> Exit {
    limit(agent, &["set", name, value])
}

/// How much of a limit is used, and the limit.
fn shown(agent: &Agent, name: &str) -> (u64, u64) {
    let limits: Vec<Value> = serde_json::from_str(&limit(agent, &["list", "--json"]).success()).unwrap();
    let found = limits.iter().find(|limit| limit["name"] == name).unwrap();
    (found["used"].as_u64().unwrap(), found["limit"].as_u64().unwrap())
}

/// Asks for a topic that must be refused, and gives the reason.
#[track_caller]
fn refused(client: &mut Client, partitions: i32, configs: &[(&str, &str)]) -> String {
    let config = |&(name, value)| CreatableTopicConfig::default().with_name(text(name)).with_value(Some(text(value)));
    let topic = CreatableTopic::default().with_name(topic_name("refused")).with_num_partitions(partitions);
    let topic = topic.with_replication_factor(1).with_configs(configs.iter().map(config).collect());
    let answer = client.call(7, &CreateTopicsRequest::default().with_topics(vec![topic])).topics.remove(0);
    assert_eq!(answer.error_code, PolicyViolation.code(), "{answer:?}");
    answer.error_message.unwrap().to_string()
}

#[track_caller]
fn write_to_each(client: &mut Client, topic: &str, partitions: i32) {
    let batch = Batch::of(["first"]);
    let response = client.call(12, &produce_request(topic, (0..partitions).map(|index| (index, batch.clone()))));
    assert!(response.responses[0].partition_responses.iter().all(|written| written.error_code == 0));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_limit_needs_the_raise_and_then_allows_more_partitions() {
    let cluster = Cluster::new();
    let agent = at_format_1(idle(cluster.launch())).start();
    let mut client = agent.client();
    let journal = || cluster.sql("SELECT count(*), max(number) FROM virga.journal");
    let before = journal();
    assert_exit(set(&agent, "partitions", "200000"), 5, "run `virga format --raise`");
    assert_eq!((journal(), shown(&agent, "partitions")), (before, (0, 100_000)));

    raise(&cluster).success();
    refused(&mut client, 100_001, &[]);
    set(&agent, "partitions", "200000").success();
    client.create_topic_with("large", 100_001, &[("retention.ms", "-1")]);
    for partition in [0, 100_000] {
        client.produce("large", partition, Batch::of([partition.to_string()])).unwrap();
    }
    agent.kill();
    let checkpointer = cluster.launch().flag("--upkeep-interval", "2s").start();
    await_checkpoint(&cluster);
    checkpointer.kill();

    let agent = idle(cluster.launch()).start();
    assert_eq!([0, 100_000].map(|partition| agent.client().fetch_values("large", partition)), [["0"], ["100000"]]);
    assert_eq!(shown(&agent, "partitions"), (100_001, 200_000));
}

#[test]
fn bad_names_and_values_change_no_limit() {
    let agent = Dev::new().start();
    agent.client().create_topic("orders", 3);
    let before = limit(&agent, &["list"]).success();
    for (name, value, code, reason) in [
        ("partition", "5", 3, "choose one of partitions, producer-states"),
        ("../topics", "5", 3, "there is no such limit"),
        ("partitions", "0", 1, "partitions must be from 1 to 10000000"),
        ("partitions", "10000001", 1, "partitions must be from 1 to 10000000"),
        ("partitions", "2", 5, "already holds 3"),
        ("partitions", "many", 2, "many"),
        ("partitions", "-1", 2, "-1"),
        ("group-bytes", "1KiB", 1, "group-bytes must be from 65536"),
    ] {
        assert_exit(set(&agent, name, value), code, reason);
    }
    for body in ["", "{}", r#"{"limit": -1}"#, r#"{"limit": 4.5}"#, r#"{"limit": "5"}"#, r#"{"limit": 5, "more": 1}"#] {
        let (status, _, answer) = send_json(&agent, "PUT", "limits/partitions", body);
        assert!([400, 422].contains(&status), "{body}: {status} {answer}");
    }
    assert_eq!(limit(&agent, &["list"]).success(), before);
    set(&agent, "group-bytes", "1GiB").success();
    assert_eq!(shown(&agent, "group-bytes").1, 1 << 30);
}

fn send_json(agent: &Agent, method: &str, path: &str, body: &str) -> (u16, String, String) {
    http::send(agent.http, method, &format!("/virga/v1/{path}"), "Content-Type: application/json\r\n", body)
}

#[test]
fn padded_configs_are_refused_at_the_topics_bound_and_the_clusters() {
    let agent = Dev::new().start();
    let (mut client, padded) = (agent.client(), format!("1{}", " ".repeat(30_000)));
    let configs =
        ["retention.ms", "retention.bytes", "segment.ms", "flush.ms", "flush.messages"].map(|it| (it, &*padded));
    let configure = |topic: &str, (name, value): (&str, &str)| {
        let (status, _, answer) =
            send_json(&agent, "PATCH", &format!("topics/{topic}/configs"), &json!({name: value}).to_string());
        (status, answer)
    };
    assert!(refused(&mut client, 1, &configs).contains("more than 131072 bytes"));
    client.create_topic_with("full", 1, &configs[..4]);
    let (status, answer) = configure("full", configs[4]);
    assert!(status == 409 && answer.contains("more than 131072 bytes"), "{status} {answer}");

    set(&agent, "config-bytes", "128KiB").success();
    assert!(refused(&mut client, 1, &configs[..1]).contains("virga limit list"));
    client.create_topic("plain", 1);
    let (status, answer) = configure("plain", configs[0]);
    assert!(status == 409 && answer.contains("virga limit list"), "{status} {answer}");
    assert_eq!(configure("full", ("retention.ms", "1")).0, 204);
    assert_eq!(configure("plain", configs[0]).0, 204);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn overdue_checkpoints_hold_writers_back_until_one_is_written() {
    let cluster = Cluster::new();
    let agent = idle(cluster.launch()).start();
    let mut client = agent.client();
    client.create_topic("wide", 2000);
    write_to_each(&mut client, "wide", 2000);
    let backlog = || agent.metric("virga_checkpoint_backlog_bytes", &[]);
    eventually("the write is overdue", || backlog() > 100_000.0);
    // Records stop at the limit, and other changes only at twice as much.
    set(&agent, "backlog-bytes", &(shown(&agent, "backlog-bytes").0 * 3 / 4).to_string()).success();

    let held = client.send(12, &produce_request("wide", [(0, Batch::of(["held"]))]));
    agent.client().create_topic("other", 1);
    assert!(client.is_silent_for(Duration::from_secs(3)));
    assert_eq!(agent.client().fetch_values("wide", 0), ["first"]);

    let _checkpointer = cluster.launch().flag("--upkeep-interval", "500ms").start();
    let is_written = client.receive(held).responses[0].partition_responses[0].error_code == 0;
    eventually("the backlog is gone", || backlog() == 0.0);
    // On a busy machine the checkpoint can come after the write's deadline. It is then refused, and clients retry.
    if !is_written {
        agent.client().produce("wide", 0, Batch::of(["held"])).unwrap();
    }
    assert_eq!(agent.client().fetch_values("wide", 0), ["first", "held"]);
}

/// It has more partitions than one command purges.
#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_large_deleted_topic_is_purged() {
    const PARTITIONS: i32 = 11_000;
    let cluster = Cluster::new();
    let (launch, rows) = (cluster.launch().flag("--backup", false), "SELECT count(*) FROM virga.state");
    let agent = launch.clone().flag("--upkeep-interval", "1s").start();
    agent.client().create_topic_with("large", PARTITIONS, &[("retention.ms", "-1")]);
    write_to_each(&mut agent.client(), "large", PARTITIONS);
    eventually("its partitions are checkpointed", || cluster.number(rows) > PARTITIONS.into());
    agent.kill();

    let agent = idle(launch.clone()).start();
    purge_topic(&mut agent.client(), "large");
    agent.client().create_topic("large", 1);
    assert_eq!(agent.client().produce("large", 0, Batch::of(["anew"])), Ok(0));
    assert_eq!(shown(&agent, "partitions").0, 11_001);
    agent.kill();

    let agent = launch.flag("--upkeep-interval", "1s").start();
    eventually("its rows are gone", || cluster.number(rows) < 20);
    assert_eq!(shown(&agent, "partitions").0, 1);
    assert_eq!(agent.client().fetch_values("large", 0), ["anew"]);
}

#[test]
fn the_topics_of_one_request_count_together_against_the_limit_on_configs() {
    let dev = Dev::new();
    let agent = dev.start();
    set(&agent, "config-bytes", "64KiB").success();
    let padded = format!("1{}", " ".repeat(30_000));
    let mut request = request!(CreateTopicsRequest {
        topics: [{ num_partitions: 1, replication_factor: 1i16, configs: [{ name: "retention.ms", value: padded }] }]
    });
    let topic = request.topics.remove(0);
    request.topics = ["a", "b", "c", "d"].map(|name| topic.clone().with_name(topic_name(name))).into();
    let created = agent.client().call(7, &request).topics;
    assert_eq!(Vec::from_iter(created.iter().map(|topic| topic.error_code == 0)), [true, true, false, false]);
}
