//! Finding an open transaction, and aborting it.

use kafka_protocol::ResponseError::InvalidProducerEpoch;
use serde_json::{Value, json};

use super::{Api, HOSTILE, each, escaped};
use crate::groups::{commit, commit_request, patiently};
use crate::support::{Cluster, Dev, Record};
use crate::transactions::producer::{Producer, TRANSACTION_VERSIONS, TransactionVersion};
use crate::transactions::{TOPIC, all_committed};

#[test]
fn a_group_leads_to_the_transactions_that_hold_it_back() {
    let agent = Dev::new().launch().flag("--create-topic", "quiet").start();
    let (api, client) = (Api::of(&agent), &mut agent.client());
    client.create_topic(TOPIC, 2);
    patiently(|| commit(client, &commit_request("g", TOPIC, 0))).unwrap();
    assert_eq!(api.get("groups/g")["has_pending_offsets"], false);
    let mut writer = Producer::init(client, "writer", TransactionVersion::V1);
    writer.send(client, 0, "paid");
    writer.commit(client).unwrap();
    writer.send(client, 0, "open");
    writer.add(client, 1).unwrap();
    Producer::init(client, "reader", TransactionVersion::V2).send_offset(client, "g", ("", -1), 1).unwrap();
    Producer::init(client, "idle", TransactionVersion::V2);

    let group = api.get("groups/g");
    assert_eq!([&group["offsets"][0]["stable_end"], &group["offsets"][0]["end"]], [2, 3]);
    assert_eq!(group["has_pending_offsets"], true);
    for (query, ids) in [
        ("", &["reader", "writer"][..]),
        ("topic=payments", &["writer"]),
        ("topic=quiet", &[]),
        ("group=g", &["reader"]),
        ("search=WRIT", &["writer"]),
        ("after=reader&limit=1", &["writer"]),
    ] {
        let listed = api.get(&format!("transactions?{query}"));
        assert_eq!(each(&listed["transactions"], "/transactional_id"), ids, "{query}");
    }
    assert_eq!(each(&api.get("transactions/writer")["partitions"], "/first_offset"), [json!(2), Value::Null]);
    assert_eq!(api.get("transactions/reader")["groups"], json!(["g"]));
    assert_eq!(["GET transactions?topic=pay", "GET transactions/idle"].map(|line| api.status(line, "")), [404; 2]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn any_agent_aborts_the_transaction_that_was_shown_and_no_later_one() {
    let cluster = Cluster::new();
    let agents = [cluster.start(), cluster.start()];
    let (api, client) = (Api::of(&agents[1]), &mut agents[0].client());
    client.create_topic(TOPIC, 2);
    let path = format!("transactions/{}", escaped(HOSTILE));
    let abort = |shown: &Value| api.status(&format!("POST {path}/abort"), json!({"serial": shown["serial"]}));
    for (round, version) in TRANSACTION_VERSIONS.into_iter().enumerate() {
        let mut producer = Producer::init(client, HOSTILE, version);
        producer.send(client, 0, "paid");
        let first = api.get(&path);
        producer.commit(client).unwrap();
        assert_eq!(abort(&first), 404);
        producer.send(client, 0, "paid");
        assert_eq!(abort(&first), 409);
        producer.commit(client).unwrap();

        (0..2).for_each(|partition| producer.send(client, partition, "void"));
        assert_eq!(abort(&api.get(&path)), 200);
        assert_eq!(producer.produce(client, 0, Record::new("late")), Err(InvalidProducerEpoch), "{version:?}");
        assert!(producer.commit(client).is_err());
        let partitions = &api.get(&format!("topics/{TOPIC}"))["partitions"];
        assert_eq!(each(partitions, "/stable_end"), each(partitions, "/end"));
        assert_eq!([0, 1].map(|partition| all_committed(client, partition).len()), [2 * (round + 1), 0]);
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn at_format_1_an_abort_is_refused_with_another_way() {
    let cluster = Cluster::new();
    let agent = cluster.launch().env("VIRGA_PRETEND", "FoundedAtFormat1").start();
    let (api, client) = (Api::of(&agent), &mut agent.client());
    client.create_topic(TOPIC, 1);
    let mut producer = Producer::init(client, "x", TransactionVersion::V1);
    producer.send(client, 0, "paid");
    let body = json!({"serial": api.get("transactions/x")["serial"]});
    let (status, error) = api.send("POST transactions/x/abort", &body).unwrap_err();
    assert!(status == 409 && error["message"].as_str().unwrap().contains("kafka-transactions.sh"), "{error}");
    producer.commit(client).unwrap();
}

#[test]
fn an_abort_that_races_a_commit_says_truly_which_won() {
    let agent = Dev::new().start();
    let (api, client) = (Api::of(&agent), &mut agent.client());
    client.create_topic(TOPIC, 1);
    let mut paid = 0;
    for version in TRANSACTION_VERSIONS.repeat(10) {
        let mut producer = Producer::init(client, "x", version);
        producer.send(client, 0, "record");
        let body = json!({"serial": api.get("transactions/x")["serial"]});
        let (status, is_committed) = std::thread::scope(|scope| {
            let abort = scope.spawn(|| api.status("POST transactions/x/abort", &body));
            let is_committed = producer.commit(client).is_ok();
            (abort.join().unwrap(), is_committed)
        });
        assert!(if is_committed { [404, 409].contains(&status) } else { status == 200 }, "{version:?}: {status}");
        paid += usize::from(is_committed);
    }
    assert_eq!(all_committed(client, 0).len(), paid);
}
