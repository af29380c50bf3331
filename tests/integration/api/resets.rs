//! Previewing a reset, and applying the preview.

use serde_json::{Value, json};

use super::{Api, each};
use crate::groups::member::Member;
use crate::groups::{commit, commit_request, patiently};
use crate::support::{Agent, Batch, Dev, request};

/// `orders` has three records in each of two partitions.
fn start() -> (Agent, Api) {
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.create_topic("orders", 2);
    (0..2).for_each(|partition| _ = client.produce("orders", partition, Batch::of(["a", "b", "c"])).unwrap());
    let api = Api::of(&agent);
    (agent, api)
}

fn preview(api: &Api, to: &str) -> Value {
    api.send("POST groups/g/reset", json!({"to": to, "dry_run": true})).unwrap()
}

fn apply(api: &Api, preview: &Value) -> Result<Value, (u16, Value)> {
    api.send("PUT groups/g/offsets", json!({"offsets": preview["offsets"]}))
}

fn committed(api: &Api) -> Vec<Value> {
    each(&api.get("groups/g")["offsets"], "/committed")
}

#[test]
fn all_of_its_topics_means_all_their_partitions() {
    let (agent, api) = start();
    agent.client().create_topic("others", 1);
    patiently(|| commit(&mut agent.client(), &commit_request("g", "orders", 1))).unwrap();
    let moved = api.send("POST groups/g/reset", json!({"to": "latest"})).unwrap();
    assert_eq!(each(&moved["offsets"], "/previous"), [json!(1), Value::Null]);
    assert_eq!(committed(&api), [3, 3]);
}

#[test]
fn a_preview_works_while_members_run_and_is_applied_as_it_was() {
    let (agent, api) = start();
    let mut client = agent.client();
    let mut member = Member::modern(&mut client, "g");
    let previewed = preview(&api, "latest");
    assert_eq!(each(&previewed["offsets"], "/offset"), [3, 3]);
    assert_eq!(previewed["has_members"], true);
    assert_eq!(apply(&api, &previewed).unwrap_err().0, 409);
    assert!(committed(&api).is_empty());

    member.leave(&mut client);
    client.produce("orders", 1, Batch::of(["later"])).unwrap();
    apply(&api, &previewed).unwrap();
    assert_eq!(committed(&api), [3, 3]);
    assert_eq!(preview(&api, "latest")["has_members"], false);
}

#[test]
fn a_preview_that_is_out_of_date_changes_nothing() {
    let (agent, api) = start();
    let mut client = agent.client();
    let assert_refused = |previewed: &Value, status: u16, why: &str| {
        let (found, error) = apply(&api, previewed).unwrap_err();
        assert!(found == status && error["message"].as_str().unwrap().contains(why), "{error}");
        assert_eq!(committed(&api), [2]);
    };
    patiently(|| commit(&mut client, &commit_request("g", "orders", 1))).unwrap();
    let previewed = preview(&api, "earliest");
    patiently(|| commit(&mut client, &commit_request("g", "orders", 2))).unwrap();
    assert_refused(&previewed, 409, "in partition 0 of orders, the group's offset has moved");

    let previewed = preview(&api, "earliest");
    let delete = request!(DeleteRecordsRequest { topics: [{ name: "orders", partitions: [{ partition_index: 1, offset: 2 }] }] });
    assert_eq!(client.call(2, &delete).topics[0].partitions[0].error_code, 0);
    assert_refused(&previewed, 409, "in partition 1 of orders, offset 0 is not in the log");

    let first = &previewed["offsets"][0];
    assert_refused(&json!({"offsets": [first, first]}), 422, "none twice");
    assert_refused(&json!({"offsets": []}), 422, "at least one");
    assert_refused(&json!({"offsets": [first, {"topic": "orders", "partition": 2, "offset": 0}]}), 404, "partition");
}
