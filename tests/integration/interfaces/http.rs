//! The HTTP port: each of `requests.txt` is sent in turn, and must get the status and the fields that it got before.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Snapshot;
use super::snapshot::write_if_asked;
use crate::groups::member::Member;
use crate::groups::{commit, commit_request, patiently};
use crate::schemas::{framed, schema};
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{Agent, Batch, Client, Dev, Launch, Record, eventually_some, http, request};
use crate::transactions;
use crate::transactions::producer::{Producer, TransactionVersion};

pub fn as_admin(command: Launch, agent: &Agent) -> Launch {
    let command = command.env("VIRGA_URL", format!("http://{}", agent.http));
    command.env("VIRGA_USER", ADMIN).env("VIRGA_PASSWORD", ADMIN_PASSWORD)
}

fn send(agent: &Agent, method: &str, path: &str, body: &str) -> (u16, String) {
    let headers = http::basic(ADMIN, ADMIN_PASSWORD) + "Content-Type: application/json\r\n";
    eventually_some("the agent is available", || {
        let (status, _, body) = http::send(agent.http, method, path, &headers, body);
        (status != 503).then_some((status, body))
    })
}

/// An agent with one of everything, so that no list in an answer is empty. The client must stay connected.
pub fn busy_agent() -> (Agent, Client) {
    let launch = Dev::new().launch().with_acls().flag("--zone", "a");
    let agent = launch.flag("--create-topic", format!("orders,{}", transactions::TOPIC)).start();
    let role = json!({"grant": [{"operation": "read", "resource": "topic", "name": "t"}], "bind": ["User:ann"]});
    assert_eq!(send(&agent, "PATCH", "/virga/v1/roles/readers", &role.to_string()).0, 204);
    assert_eq!(send(&agent, "POST", "/subjects/orders-value/versions", &schema("JSON", "{}").to_string()).0, 200);

    let mut client = agent.admin();
    // A zone without agents earns it a piece of advice.
    client.client_id = "virga_az=b".into();
    client.call(3, &request!(ApiVersionsRequest { client_software_name: "tool", client_software_version: "1" }));
    let records = [
        Record::new(framed(1, b"7")).key("key").header("name", Some("text")),
        Record::new(framed(1, b"{")),
        Record::new([0xff; 100]).header(&"long".repeat(10), None).header("left out", None),
    ];
    client.produce("orders", 0, Batch::new(records)).unwrap();
    client.fetch("orders", 0, 0);
    Producer::init(&mut client, "open", TransactionVersion::V1).send(&mut client, 0, "pending");
    patiently(|| commit(&mut client, &commit_request("idle", "orders", 1))).unwrap();
    let member = Member::modern(&mut client, "modern");
    patiently(|| member.commit(&mut client, 1)).unwrap();
    (agent, client)
}

#[test]
fn the_released_routes_give_their_statuses_and_fields() {
    let (agent, _client) = busy_agent();
    let mut snapshot = Snapshot::default();
    let mut answers = BTreeMap::new();
    for line in include_str!("requests.txt").lines().filter(|line| !line.is_empty()) {
        let mut parts = line.splitn(3, ' ');
        let [method, path, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let (status, answer) = send(&agent, method, path, body);
        let subject = format!("{method} {} answers {status}", path.replace(':', "%3A"));
        // The same route may be asked several times, in different ways.
        let subject = if body.is_empty() { subject } else { format!("{subject} to {}", shape_of(body)) };
        snapshot.add(&subject, [""; 0]);
        if let Ok(json) = serde_json::from_str::<Value>(&answer) {
            snapshot.add_json(&subject, &json);
            answers.entry(format!("{method} {path}")).or_insert(json);
        }
    }
    snapshot.assert_keeps("http.txt");
    answers.retain(|request, _| super::older_and_newer::COMMANDS.iter().any(|(_, it)| it == request));
    let lines = answers.iter().map(|(request, answer)| format!("{request} => {answer}\n"));
    write_if_asked("answers.txt", &String::from_iter(lines));
}

/// The body without what would be taken for the end of the subject, and cut short.
fn shape_of(body: &str) -> String {
    body.chars().filter(|char| !r#"":\"#.contains(*char)).take(40).collect()
}
