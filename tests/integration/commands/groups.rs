//! From the worst group to the transaction that holds it back.

use super::{assert_exit, json, virga, words};
use crate::api::each;
use crate::groups::member::Member;
use crate::groups::{commit, commit_request, patiently};
use crate::support::{Batch, Dev};
use crate::transactions::TOPIC;
use crate::transactions::producer::{Producer, TransactionVersion};

#[track_caller]
fn assert_line(shown: &str, start: &str) {
    assert!(words(shown).iter().any(|line| line.starts_with(start)), "no line begins with {start:?} in\n{shown}");
}

#[test]
fn the_worst_group_comes_first_and_shows_what_it_has_never_committed() {
    let agent = Dev::new().launch().flag("--create-topic", "empty").start();
    let (virga, client) = (|line| virga(&agent, line), &mut agent.client());
    client.create_topic("orders", 2);
    client.produce("orders", 0, Batch::of(["a"])).unwrap();
    client.produce("orders", 1, Batch::of(["b"; 50])).unwrap();
    patiently(|| commit(client, &commit_request("behind", "orders", 0))).unwrap();
    patiently(|| commit(client, &commit_request("ahead", "orders", 1))).unwrap();
    let member = Member::modern(client, "stuck");
    patiently(|| member.commit(client, 1)).unwrap();

    assert_eq!(each(&json(virga("group list --sort lag")), "/name"), ["stuck", "behind", "ahead"]);
    assert_eq!(each(&json(virga("topic list --sort bytes")), "/name"), ["orders", "empty"]);
    assert_eq!(each(&json(virga("group list STU")), "/name"), ["stuck"]);
    assert_line(&virga("group describe stuck").run().success(), "orders 1 - 50 50");
    let preview = virga("group reset stuck --to latest --dry-run").run().success();
    assert_line(&preview, "orders 1 - 50");
    assert!(preview.contains("Stop the group's consumers"), "{preview}");
}

#[test]
fn a_transaction_is_found_by_its_topic_and_aborted() {
    let agent = Dev::new().launch().flag("--create-topic", format!("{TOPIC},quiet")).start();
    let (virga, client) = (|line: &str| virga(&agent, line), &mut agent.client());
    patiently(|| commit(client, &commit_request("g", TOPIC, 0))).unwrap();
    Producer::init(client, "teller", TransactionVersion::V1).send(client, 0, "open");

    assert!(virga("group describe g").run().success().contains("virga transaction list --topic payments"));
    assert_eq!(virga("transaction list --topic quiet").run().success(), "");
    let serial = json(virga("transaction list --topic payments"))[0]["serial"].as_i64().unwrap();
    assert_line(&virga("transaction list").run().success(), &format!("teller {serial} "));
    assert_line(&virga("transaction describe teller").run().success(), "payments 0 0");

    assert_exit(virga("transaction abort teller").run(), 2, "--serial");
    assert_exit(virga(&format!("transaction abort teller --serial {}", serial - 1)).run(), 5, "left alone");
    virga(&format!("transaction abort teller --serial {serial}")).run().success();
    assert_exit(virga("transaction describe teller").run(), 3, "no open transaction");
    assert!(!virga("group describe g").run().success().contains("transaction"));
}
