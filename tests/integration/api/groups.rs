use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{Api, HOSTILE, each, escaped};
use crate::groups::member::{Member, join_request};
use crate::groups::{at, commit, commit_request, committed, patiently};
use crate::support::{Agent, Batch, Dev, Record, eventually};
use crate::transactions::TOPIC;
use crate::transactions::producer::{Producer, TransactionVersion};

const HOUR: i64 = 3_600_000;

/// Partition 0 of `orders` gets records that are three, two and one hour old, in a batch each. Gives the present time.
fn fill(agent: &Agent) -> i64 {
    let (mut client, now) = (agent.client(), SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64);
    client.create_topic("orders", 2);
    for hours in [3, 2, 1] {
        client.produce("orders", 0, Batch::new([Record::new("order").at(now - hours * HOUR)])).unwrap();
    }
    now
}

fn hours(seconds: &Value) -> f64 {
    (seconds.as_f64().unwrap() / 3600.0).floor()
}

#[test]
fn a_group_shows_its_members_and_lag_and_is_not_changed_under_them() {
    let agent = Dev::new().start();
    let (api, mut client, _) = (Api::of(&agent), agent.client(), fill(&agent));
    let member = Member::modern(&mut client, "modern");
    patiently(|| member.commit(&mut client, 1)).unwrap();
    let group = api.get("groups/modern");
    assert_eq!((&group["lag_records"], hours(&group["lag_seconds"])), (&json!(2), 2.0));
    assert_eq!([&group["offsets"][0]["committed"], &group["offsets"][0]["end"]], [1, 3]);
    assert_eq!([&group["members"][0]["id"], &group["members"][0]["host"]], [&member.id, "127.0.0.1"]);
    assert_eq!(each(&group["members"][0]["assigned"], "/partition"), [0, 1]);
    assert_eq!(api.status("POST groups/modern/reset", json!({"to": "earliest"})), 409);
    assert_eq!(api.status("DELETE groups/modern", ""), 409);
    let listed = &api.get("groups")["groups"][0];
    assert_eq!([&listed["topics"], &listed["protocol"]], [&json!(["orders"]), &json!("consumer")]);
    assert_eq!(hours(&listed["lag_seconds"]), 2.0);

    // Its assignment is not in the consumer protocol's form.
    let member = Member::classic(&mut client, "classic");
    let members = &api.get("groups/classic")["members"];
    assert_eq!([&members[0]["id"], &members[0]["assigned"]], [&json!(member.id), &json!([])]);
}

#[test]
fn a_partition_that_is_held_and_has_no_offset_shows_its_backlog() {
    /// Partitions 0 and 1 of `orders`, in the consumer protocol's form.
    const BOTH: &str = "\0\0\0\0\0\x01\0\x06orders\0\0\0\x02\0\0\0\0\0\0\0\x01\0\0\0\0";
    let agent = Dev::new().start();
    let (api, mut client, now) = (Api::of(&agent), agent.client(), fill(&agent));
    client.produce("orders", 1, Batch::new((0..5000).map(|_| Record::new("order").at(now - 5 * HOUR)))).unwrap();
    let mut modern = Member::modern(&mut client, "modern");
    let joined = client.call(3, &join_request("classic", "").with_session_timeout_ms(600_000));
    let classic = Member::joined("classic", &joined.member_id, joined.generation_id);
    assert_eq!(client.call(3, &classic.sync_request(&[(&classic.id, BOTH)])).error_code, 0);
    assert_eq!(each(&api.get("groups")["groups"], "/lag_records"), [5003, 5003]);
    assert_eq!(each(&api.get("groups")["groups"], "/topics/0"), ["orders", "orders"]);

    for member in [&classic, &modern] {
        patiently(|| member.commit(&mut client, 3)).unwrap();
        let group = api.get(&format!("groups/{}", member.group));
        assert_eq!((&group["lag_records"], hours(&group["lag_seconds"])), (&json!(5000), 5.0));
        assert_eq!(each(&group["offsets"], "/committed"), [3]);
        let held = ["/partition", "/end", "/lag_records"].map(|field| each(&group["without_offset"], field));
        assert_eq!(held, [[1], [5000], [5000]]);
        for metric in ["virga_group_lag_records", "virga_group_lag_without_offset_records"] {
            assert_eq!(agent.metric(metric, &[("group", &member.group)]), 5000.0, "{metric}");
        }
    }
    modern.leave(&mut client);
    let group = api.get("groups/modern");
    assert_eq!([&group["lag_records"], &group["without_offset"]], [&json!(0), &json!([])]);
}

#[test]
fn a_search_ignores_case() {
    let agent = Dev::new().launch().flag("--create-topic", "Search.events-1,other").start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    for group in ["ÄPFEL", "Birnen"] {
        patiently(|| commit(&mut client, &commit_request(group, "other", 0))).unwrap();
    }
    assert_eq!(each(&api.get("topics?search=search.EVENTS")["topics"], "/name"), ["Search.events-1"]);
    assert_eq!(each(&api.get(&format!("groups?search={}", escaped("äpf")))["groups"], "/name"), ["ÄPFEL"]);
    assert_eq!(each(&api.get("groups?after=Birnen")["groups"], "/name"), ["ÄPFEL"]);
}

#[test]
fn a_group_is_reset_within_its_partitions_bounds() {
    let agent = Dev::new().start();
    let (api, mut client, now) = (Api::of(&agent), agent.client(), fill(&agent));
    let path = format!("groups/{}", escaped(HOSTILE));
    let reset = |body: Value| api.send(&format!("POST {path}/reset"), body).unwrap()["offsets"].take();
    let first = reset(json!({"topic": "orders", "partition": 0, "to": "latest"}));
    assert_eq!(first, json!([{"topic": "orders", "partition": 0, "previous": null, "offset": 3}]));
    for (to, offset) in [
        (json!({"offset": 1}), 1),
        (json!({"offset": u64::MAX}), 3),
        (json!({"time": now - HOUR - 1}), 2),
        (json!({"time": now}), 3),
        (json!("earliest"), 0),
    ] {
        reset(json!({"topic": "orders", "partition": 0, "to": to}));
        assert_eq!(committed(&mut client, HOSTILE), Ok(vec![at("orders", offset)]));
    }
    assert_eq!(each(&reset(json!({"topic": "orders", "to": "latest", "dry_run": true})), "/offset"), [3, 0]);
    assert_eq!(api.get(&path)["lag_records"], 3);
    let gauges = || api.get("metrics")["metrics"]["virga_group_lag_records"].take();
    assert_eq!(gauges(), json!([{"labels": {"group": HOSTILE}, "value": 3.0}]));
    api.send(&format!("DELETE {path}"), "").unwrap();
    assert_eq!(gauges(), Value::Null);
    assert_eq!(api.status(&format!("GET {path}"), ""), 404);
}

#[test]
fn lag_in_seconds_survives_merging_and_ignores_markers() {
    let agent = Dev::new().launch().flag("--upkeep-interval", "200ms").flag("--merge-after", "2s").start();
    let (api, mut client, _) = (Api::of(&agent), agent.client(), fill(&agent));
    eventually("the records are merged", || agent.metric("virga_upkeep_swaps_total", &[("job", "merge")]) > 0.0);
    for (offset, age) in [(0, 3.0), (1, 2.0), (2, 1.0), (9, 0.0)] {
        patiently(|| commit(&mut client, &commit_request("g", "orders", offset))).unwrap();
        assert_eq!(hours(&api.get("groups/g")["lag_seconds"]), age);
    }

    client.create_topic(TOPIC, 1);
    let mut producer = Producer::init(&mut client, "one", TransactionVersion::V1);
    producer.send(&mut client, 0, "paid");
    producer.commit(&mut client).unwrap();
    patiently(|| commit(&mut client, &commit_request("g", TOPIC, 1))).unwrap();
    let group = api.get("groups/g");
    assert_eq!([&group["lag_records"], &group["lag_seconds"]], [1.0, 0.0]);
}
