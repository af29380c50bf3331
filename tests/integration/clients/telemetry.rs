//! The metrics that clients push, and where they show.

use bytes::Bytes;
use kafka_protocol::ResponseError::{InvalidRecord, TelemetryTooLarge};
use kafka_protocol::messages::ApiKey;
use serde_json::{Value, json};

use super::driver::Driver;
use super::group::Group;
use super::history::History;
use super::members::Members;
use crate::support::{Agent, Client, Cluster, Codec, Dev, eventually, kafka_tool, request};

fn pushes(agent: &Agent) -> Vec<Value> {
    let listed: Value = serde_json::from_str(&agent.get("/virga/v1/clients").1).unwrap();
    listed["clients"].as_array().unwrap().iter().filter(|client| !client["telemetry"].is_null()).cloned().collect()
}

fn is_advertised(client: &mut Client) -> bool {
    client
        .call(0, &request!(ApiVersionsRequest {}))
        .api_keys
        .iter()
        .any(|api| api.api_key == ApiKey::PushTelemetry as i16)
}

/// A Protobuf field of under 128 bytes.
fn field(number: u8, contents: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, contents.len().try_into().unwrap()], contents].concat()
}

pub fn gauge(name: &str, value: f64) -> Vec<u8> {
    let point = [&[4 << 3 | 1][..], &value.to_le_bytes()].concat();
    let metric = [field(1, name.as_bytes()), field(5, &field(1, &point))].concat();
    field(1, &field(2, &field(2, &metric)))
}

/// Gives the error code.
pub fn push(client: &mut Client, codec: i8, metrics: Vec<u8>) -> i16 {
    let given = client.call(0, &request!(GetTelemetrySubscriptionsRequest {}));
    let push = request!(PushTelemetryRequest {
        client_instance_id: given.client_instance_id,
        subscription_id: given.subscription_id,
        compression_type: codec
    });
    client.call(0, &push.with_metrics(Bytes::from(metrics))).error_code
}

#[test]
#[ignore = "needs the clients, PostgreSQL and MinIO; run tests/run"]
fn real_clients_push_once_kafkas_tool_has_subscribed() {
    let (cluster, history) = (Cluster::new(), History::new());
    let agents = [(); 2].map(|()| cluster.launch().flag("--group-initial-rebalance-delay", "0s").start());
    assert!(!is_advertised(&mut agents[0].client()));
    let words = ["--alter", "--name", "all", "--metrics", "org.apache.kafka.consumer.", "--interval", "500"];
    kafka_tool("ClientMetricsCommand", agents[0].kafka, &words).success();
    eventually("both agents offer telemetry", || agents.iter().all(|agent| is_advertised(&mut agent.client())));

    for (driver, software) in
        [(Driver::java(), "apache-kafka-java"), (Driver::confluent_kafka(), "confluent-kafka-python")]
    {
        let (group, process) = (Group::new(agents[0].kafka, &history), Members::start(&driver, &history));
        group.fall_behind(&process, &[]);
        eventually("the client's metrics are beside its connection", || {
            agents.iter().flat_map(pushes).filter(|client| client["software"]["name"] == software).any(|client| {
                let metrics = client["telemetry"]["metrics"].as_array().unwrap();
                metrics.iter().any(|it| {
                    it["name"] == "org.apache.kafka.consumer.coordinator.assigned.partitions" && it["value"] == 6.0
                })
            })
        });
        process.finish();
    }
    kafka_tool("ClientMetricsCommand", agents[0].kafka, &["--delete", "--name", "all"]).success();
    eventually("it is off again", || !is_advertised(&mut agents[0].client()));
}

#[test]
fn a_push_is_bounded_and_its_text_stays_text() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    let mut push = |codec, metrics| push(&mut client, codec, metrics);
    assert_eq!(push(0, vec![0xff; 9]), InvalidRecord.code());
    assert_eq!(push(4, vec![0xff; 9]), InvalidRecord.code());
    assert_eq!(push(4, Codec::Zstd.compress(&vec![0; 2 << 20])), TelemetryTooLarge.code());

    let name = "<script>\"\n";
    assert_eq!(push(0, gauge(name, 1.5).repeat(5000)), 0);
    let telemetry = &pushes(&agent)[0]["telemetry"];
    let kept = telemetry["metrics"].as_array().unwrap();
    assert_eq!(kept[0], json!({"name": name, "labels": {}, "value": 1.5}));
    assert!(kept.len() < 2000 && telemetry["omitted"] == 5000 - kept.len(), "{} were kept", kept.len());
}

#[test]
fn a_subscription_needs_the_raise() {
    let dev = Dev::new();
    let agent = dev.launch().env("VIRGA_PRETEND", "FoundedAtFormat1").start();
    let refusal = agent.client().try_subscribe_to_metrics("all", &[("metrics", "*")]).unwrap_err();
    assert!(refusal.contains("virga format --raise"), "{refusal}");
}
