//! Logins, ACLs, quotas and the audit log.

use serde_json::{Value, json};

use super::{Api, HOSTILE, each, escaped};
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{Agent, Dev, http, request};
use crate::transactions::TOPIC;
use crate::transactions::producer::{Producer, TransactionVersion};

const PASSWORD: &str = "ann's secret";

/// An agent, and its API as the admin and as Ann, who may do nothing.
fn start() -> (Agent, Api, Api) {
    let agent = Dev::new().launch().with_acls().start();
    let (admin, ann) = (Api::as_user(&agent, ADMIN, ADMIN_PASSWORD), Api::as_user(&agent, "ann", PASSWORD));
    admin.send("PUT users/ann", json!({"password": PASSWORD})).unwrap();
    (agent, admin, ann)
}

/// Ann's, from such as "read topic t".
fn acl(words: &str) -> Value {
    let words = Vec::from_iter(words.split(' '));
    json!({"principal": "User:ann", "operation": words[0], "resource": words[1],
           "name": words.get(2).unwrap_or(&"kafka-cluster"), "pattern": "literal", "host": "*", "permission": "allow"})
}

fn audited(agent: &Agent, kind: &str, field: &str) -> Vec<Value> {
    let events = agent.events().into_iter().filter(|event| event["audit"] == kind && event["user"] == "ann");
    each(&events.collect(), &format!("/{field}"))
}

#[test]
fn each_route_takes_its_permissions_and_changes_are_audited() {
    let (agent, admin, ann) = start();
    let reset = json!({"topic": "t", "to": "earliest"});
    let previewed = json!({"offsets": [{"topic": "t", "partition": 0, "previous": 0, "offset": 0}]});
    let quota = json!({"entity": {"user": "bob"}, "rates": {"producer_byte_rate": 1024}});
    for (line, body, needs) in [
        ("GET status", json!({}), &["describe cluster"][..]),
        ("POST topics", json!({"name": "t", "partitions": 1}), &["create topic t"]),
        ("GET topics/t", json!({}), &["describe topic t"]),
        ("PUT topics/t/partitions", json!({"count": 2}), &["alter topic t"]),
        ("PATCH topics/t/configs", json!({"retention.ms": "-1"}), &["alter-configs topic t"]),
        ("POST topics/t/records", json!({"records": [{}]}), &["write topic t"]),
        ("GET topics/t/records", json!({}), &["read topic t"]),
        ("POST groups/g/reset", reset, &["read group g", "read topic t"]),
        ("PUT groups/g/offsets", previewed, &["read group g", "read topic t"]),
        ("GET transactions?topic=t&group=g", json!({}), &["describe topic t", "describe group g"]),
        ("GET groups/g", json!({}), &["describe group g"]),
        ("DELETE groups/g", json!({}), &["delete group g"]),
        ("DELETE topics/t", json!({}), &["delete topic t"]),
        ("GET users", json!({}), &["describe cluster"]),
        ("PUT users/bob", json!({"password": "bob's secret"}), &["alter cluster"]),
        ("DELETE users/bob", json!({}), &["alter cluster"]),
        ("GET acls", json!({}), &["describe cluster"]),
        ("PATCH acls", json!({}), &["alter cluster"]),
        ("GET quotas", json!({}), &["describe-configs cluster"]),
        ("PATCH quotas", quota, &["alter-configs cluster"]),
    ] {
        assert_eq!(Api::of(&agent).status(line, &body), 401, "{line}");
        let acls = Vec::from_iter(needs.iter().map(|words| acl(words)));
        for acl in &acls {
            assert_eq!(ann.status(line, &body), 403, "{line} without {acl}");
            admin.send("PATCH acls", json!({"add": [acl]})).unwrap();
        }
        ann.send(line, &body).expect(line);
        admin.send("PATCH acls", json!({"remove": acls})).unwrap();
    }
    let mut changes = audited(&agent, "change", "message");
    changes.dedup();
    let expected = "created a topic, added partitions, changed configs, reset a group's offsets, deleted a group, \
                    deleted a topic, set a password, removed a password, set a quota";
    assert_eq!(changes, Vec::from_iter(expected.split(", ")));
    assert!(audited(&agent, "denial", "operation").contains(&json!("Write")));
    assert!(!agent.log().contains("secret"));
}

#[test]
fn whoever_may_abort_a_transaction_through_kafka_may_do_so_here() {
    let (agent, admin, ann) = start();
    let mut client = agent.admin();
    client.create_topic(TOPIC, 1);
    let ways = ["write transactional-id x", "alter cluster", "cluster-action cluster"];
    admin.send("PATCH acls", json!({"add": [acl("all topic payments"), acl("write transactional-id y")]})).unwrap();
    for way in ways {
        Producer::init(&mut client, "x", TransactionVersion::V2).send(&mut client, 0, "open");
        let body = json!({"serial": admin.get("transactions/x")["serial"]});
        assert_eq!([ann.status("GET transactions/x", ""), ann.status("POST transactions/x/abort", &body)], [403; 2]);
        admin.send("PATCH acls", json!({"add": [acl(way)]})).unwrap();
        ann.send("POST transactions/x/abort", &body).expect(way);
        admin.send("PATCH acls", json!({"remove": [acl(way)]})).unwrap();
    }
    assert_eq!(audited(&agent, "change", "message"), ["aborted a transaction"; 3]);
    assert_eq!(audited(&agent, "change", "subject"), ["x"; 3]);
}

#[test]
fn answers_leave_out_what_the_caller_may_not_see() {
    let (agent, admin, ann) = start();
    for topic in ["t", TOPIC] {
        admin.send("POST topics", json!({"name": topic, "partitions": 1})).unwrap();
        for group in ["g", "hidden"] {
            admin.send(&format!("POST groups/{group}/reset"), json!({"topic": topic, "to": "earliest"})).unwrap();
        }
    }
    let mut client = agent.admin();
    for name in ["hidden", "x"] {
        Producer::init(&mut client, name, TransactionVersion::V1).send(&mut client, 0, "open");
    }
    let acls = ["describe topic t", "read group g", "describe transactional-id x"].map(acl);
    admin.send("PATCH acls", json!({"add": acls})).unwrap();
    let answers = ["topics", "topics/t", "groups", "groups/g", "transactions"].map(|path| ann.get(path));
    assert!(answers.iter().map(Value::to_string).all(|json| !json.contains(TOPIC) && !json.contains("hidden")));
    assert_eq!([&answers[1]["configs"], &answers[2]["groups"][0]["lag_records"]], [&Value::Null, &json!(0)]);
    assert_eq!(each(&answers[4]["transactions"], "/transactional_id"), ["x"]);
    assert_eq!(audited(&agent, "denial", "subject"), [""; 0]);
    for line in ["GET topics/none", "GET topics/none/records", "DELETE topics/none", "GET groups/none"] {
        assert_eq!(ann.status(line, ""), 403, "{line}");
    }
    assert_eq!(ann.status("POST groups/g/reset", json!({"to": "latest"})), 403);
}

#[test]
fn users_and_acls_are_those_of_the_kafka_port() {
    let (agent, admin, _) = start();
    agent.client_as("ann", PASSWORD);
    admin.send(&format!("PUT users/{}", escaped(HOSTILE)), json!({"password": "x"})).unwrap();
    let users = &admin.get("users")["users"];
    assert_eq!(each(users, "/name"), [HOSTILE, ADMIN, "ann"]);
    assert_eq!(users[2]["mechanisms"], json!(["SCRAM-SHA-256", "SCRAM-SHA-512"]));
    assert_eq!([0; 2].map(|_| admin.status("DELETE users/ann", "")), [200, 404]);
    assert!(agent.client().log_in("ann", PASSWORD).is_err());
    let (status, error) = admin.send("PUT users/ann", json!({"password": 8_675_309})).unwrap_err();
    assert!(status == 422 && !error.to_string().contains("8675309"));

    agent.admin().create_acls(&["allow User:ann read topic t", "allow User:bob read topic u*"]);
    assert_eq!(admin.get("acls?principal=User:ann")["acls"], json!([acl("read topic t")]));
    assert_eq!(each(&admin.get("acls?resource=topic&name=used")["acls"], "/principal"), ["User:bob"]);
    assert_eq!(admin.status("PATCH acls", json!({"remove": [acl("read topic t"), acl("read topic v")]})), 404);
    assert_eq!(admin.status("PATCH acls", json!({"add": [acl("read topic w"), acl("alter cluster x")]})), 422);
    assert_eq!(agent.admin().delete_acls("User:ann"), 1);
}

#[test]
fn a_caller_who_is_ahead_of_a_quota_is_turned_away() {
    let (agent, admin, ann) = start();
    admin.send("POST topics", json!({"name": "t", "partitions": 1})).unwrap();
    admin.send("PATCH acls", json!({"add": [acl("all topic t")]})).unwrap();
    let quotas = request!(AlterClientQuotasRequest {
        entries: [{
            entity: [{ entity_type: "user", entity_name: "ann" }],
            ops: [{ key: "producer_byte_rate", value: 1000.0 }, { key: "consumer_byte_rate", value: 1000.0 }]
        }]
    });
    agent.admin().call(1, &quotas);
    let large = json!({"records": [{"value": "x".repeat(200_000)}]});
    for line in ["POST topics/t/records", "GET topics/t/records?clip=1"] {
        let body = if line.starts_with("GET") { String::new() } else { large.to_string() };
        assert_eq!([&ann, &ann, &admin].map(|api| api.status(line, &body)), [200, 429, 200], "{line}");
    }
    assert_eq!(admin.get("topics/t")["records"], 2);
}

#[test]
fn a_record_is_decoded_only_by_a_schema_that_its_reader_may_see() {
    let (agent, admin, ann) = start();
    let (json, login) = ("Content-Type: application/json\r\n", http::basic(ADMIN, ADMIN_PASSWORD));
    let schema = json!({"schema": r#"{"type": "enum", "name": "Plan", "symbols": ["MERGER"]}"#}).to_string();
    let registered = http::send(agent.http, "POST", "/subjects/plans-value/versions", &(login + json), &schema);
    assert!(registered.2.ends_with(r#""id":1}"#), "{}", registered.2);
    admin.send("POST topics", json!({"name": "t"})).unwrap();
    admin.produce("t", json!([{"value": {"base64": "AAAAAAEA"}}]));
    for (allowed, decoded) in [("read topic t", Value::Null), ("describe topic plans", json!("MERGER"))] {
        admin.send("PATCH acls", json!({"add": [acl(allowed)]})).unwrap();
        assert_eq!(ann.read_all("t", "", "")[0]["value"]["json"], decoded);
    }
}
