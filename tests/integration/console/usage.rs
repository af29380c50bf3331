//! `/metrics`, `/clients` and `/cost` under `/virga/v1`, and the console's pages about usage.

use serde_json::{Value, json};

use super::browser::play;
use crate::clients::telemetry::{gauge, push};
use crate::support::{Agent, Batch, Cluster, Dev, eventually, eventually_some, request};

#[track_caller]
fn get(agent: &Agent, path: &str) -> Value {
    let (status, body) = agent.get(&format!("/virga/v1/{path}"));
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}

#[test]
fn counters_come_as_json_and_as_dollars() {
    let agent = Dev::new().launch().flag("--zone", "a").start();
    let mut client = agent.client();
    client.client_id = "virga_az=b".into();
    client.create_topic("t", 1);
    client.produce("t", 0, Batch::of(["one", "two"])).unwrap();

    let metrics = get(&agent, "metrics?names=virga_produced_records_total");
    assert_eq!(metrics["metrics"], json!({"virga_produced_records_total": [{"labels": {}, "value": 2.0}]}));
    let cost = get(&agent, "cost?gib_stored=2");
    let line = |item: &str| cost["lines"].as_array().unwrap().iter().find(|line| line["item"] == item).unwrap();
    let stored = agent.metric("virga_produced_bytes_total", &[]);
    assert!((line("gib_stored")["dollars"].as_f64().unwrap() * f64::from(1 << 29) - stored).abs() < 0.01, "{cost}");
    for item in ["million_puts", "gib_across_zones"] {
        assert!(line(item)["dollars"].as_f64().unwrap() > 0.0, "{cost}");
    }
    for (bad, status) in [("cost?gib_stored=-1", 422), ("cost?gold=1", 400), ("clients?limit=1001", 422)] {
        assert_eq!(agent.status(&format!("/virga/v1/{bad}")), status, "{bad}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_client_is_listed_and_advised_until_it_leaves() {
    let cluster = Cluster::new();
    // Writes must take longer than this test's pauses, or its producer would not be waiting.
    let [agent, _other] = ["a", "b"].map(|zone| cluster.launch().flag("--zone", zone).flag("--put-budget", 1).start());
    let (mut idle, mut client) = (agent.client(), agent.client());
    idle.client_id = "é".repeat(10_000);
    idle.create_topic("t", 1);
    client.call(3, &request!(ApiVersionsRequest { client_software_name: "tool", client_software_version: "1.2" }));

    let mut pending = Vec::new();
    let listed = eventually_some("the producer is advised", || {
        pending.drain(..).for_each(|request| _ = client.finish_produce(request).unwrap());
        pending.extend((0..5).map(|_| client.start_produce("t", 0, Batch::of(["small"]))));
        let listed = get(&agent, "clients?limit=1");
        let codes = Vec::from_iter(listed["clients"][0]["advice"].as_array().unwrap().iter().map(|it| &it["code"]));
        (codes == ["small_batches", "no_zone"]).then_some(listed.clone())
    });
    let busiest = &listed["clients"][0];
    assert_eq!((&listed["total"], listed["clients"].as_array().unwrap().len()), (&json!(2), 1));
    assert_eq!([&busiest["client_id"], &busiest["principal"]], ["test", "User:ANONYMOUS"]);
    assert_eq!(busiest["software"], json!({"name": "tool", "version": "1.2"}));
    assert_eq!([&busiest["path"]["name"], &busiest["path"]["reason"]], ["object", "topic"]);
    assert_eq!(busiest["activity"]["most_in_flight"], 5);

    drop(client);
    eventually("the producer is gone", || get(&agent, "clients")["total"] == 1);
    assert_eq!(get(&agent, "clients")["clients"][0]["client_id"], "é".repeat(256));
    idle.fetch("t", 0, 0);
    assert_ne!(get(&agent, "clients")["clients"][0]["activity"]["fetched_bytes_per_second"], 0.0);
}

#[test]
#[ignore = "needs Chromium, PostgreSQL and MinIO; run tests/run"]
fn the_console_shows_another_agents_clients_and_says_when_it_hangs() {
    const NAME: &str = "<img src=x onerror=alert(1)>&#?";
    let cluster = Cluster::new();
    let [asked, other] = [(); 2].map(|()| cluster.start());
    let mut client = other.client();
    client.client_id = NAME.into();
    client.create_topic("orders", 1);
    client.produce("orders", 0, Batch::of(["one"])).unwrap();
    assert_eq!(push(&mut client, 0, gauge("queue.time", 1.5)), 0);
    let (pid, address) = (other.pid.to_string(), other.kafka.to_string());
    play("usage.js", &asked, &[("NAME", NAME), ("OTHER_PID", &pid), ("OTHER_ADDRESS", &address)]);
}
