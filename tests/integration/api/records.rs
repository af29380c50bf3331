use std::thread;

use serde_json::{Value, json};

use super::{Api, HOSTILE, each, escaped};
use crate::support::{Batch, Codec, Dev, Record, eventually, request};
use crate::transactions::TOPIC;
use crate::transactions::producer::{Producer, TransactionVersion};

#[test]
fn what_is_written_reads_the_same_by_kafka_and_by_http() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 1);
    let headers = json!([{"name": HOSTILE, "value": "1"}, {"name": HOSTILE}]);
    let written = json!([
        {"key": HOSTILE, "value": {"base64": "/wA="}, "headers": headers, "timestamp": 2000},
        {"key": {"text": ""}, "timestamp": 1000},
    ]);
    assert_eq!(each(&api.produce("t", written), "/offset"), [0, 1]);
    let first = Record::new([255, 0]).key(HOSTILE).at(2000).header(HOSTILE, Some("1")).header(HOSTILE, None);
    assert_eq!(client.fetch_all("t", 0), [first, Record { offset: 1, ..Record::null().key("").at(1000) }]);
    assert_eq!(
        api.get("topics/t/records")["records"],
        json!([
            {"partition": 0, "offset": 0, "timestamp": 2000, "key": {"size": HOSTILE.len(), "text": HOSTILE},
             "value": {"size": 2, "base64": "/wA="},
             "headers": [{"name": HOSTILE, "value": {"size": 1, "text": "1"}}, {"name": HOSTILE, "value": null}]},
            {"partition": 0, "offset": 1, "timestamp": 1000, "key": {"size": 0, "text": ""}, "value": null, "headers": []},
        ])
    );
    assert_eq!(api.read_all("t", "", &format!("key={}&clip=1", escaped(HOSTILE))).len(), 1);
}

#[test]
fn a_key_goes_where_javas_producer_sends_it() {
    let agent = Dev::new().start();
    agent.client().create_topic("t", 100);
    // The hashes that Kafka's own tests pin.
    let hashes = [("21", -973_932_308), ("foobar", -790_332_482), ("abc", 479_470_107)];
    let offsets = Api::of(&agent).produce("t", hashes.iter().map(|(key, _)| json!({"key": key})).collect());
    assert_eq!(each(&offsets, "/partition"), hashes.map(|(_, hash)| (hash & i32::MAX) % 100));
}

#[test]
fn reading_begins_at_an_offset_or_a_time_and_pages_through_every_codec() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 2);
    for (round, codec) in (0..).zip(Codec::ALL) {
        let record = |n: i64| Record::new(n.to_string()).key((n % 7).to_string()).at(n * 10);
        client.produce("t", 0, Batch::new((round * 4..round * 4 + 4).map(record)).codec(codec)).unwrap();
    }
    client.produce("t", 1, Batch::new([Record::new("other").at(5)])).unwrap();
    let from = |first| Vec::from_iter((first..20).map(|n: i32| n.to_string()));
    assert_eq!(api.values("t", "partition=0", "limit=3"), from(0));
    assert_eq!(api.values("t", "from=6", "limit=1"), from(6));
    assert_eq!(api.values("t", "time=85", ""), from(9));
    assert_eq!(api.values("t", "from=-2", ""), ["18", "19", "other"]);
    assert_eq!(api.values("t", "", "key=3&limit=2"), ["3", "10", "17"]);
    assert_eq!(api.values("t", "", "limit=1")[..3], ["0", "other", "1"]);
    for start in ["from=latest", "from=9223372036854775807", "time=191"] {
        assert_eq!(api.values("t", start, ""), [""; 0]);
    }

    let page = api.get("topics/t/records?partition=0&limit=1");
    assert_eq!([&page["scanned"], &page["remaining"]], [1, 19]);
    let cursor = format!("cursor={}", page["cursor"].as_str().unwrap());
    client.call(2, &request!(DeleteRecordsRequest { topics: [{ name: "t", partitions: [{ offset: 17 }] }] }));
    assert_eq!(api.values("t", &cursor, ""), from(17));
    api.send("DELETE topics/t", "").unwrap();
    client.create_topic("t", 2);
    assert_eq!(api.status(&format!("GET topics/t/records?{cursor}"), ""), 404);
}

#[test]
fn a_waiting_read_gets_the_next_record() {
    let agent = Dev::new().start();
    let api = Api::of(&agent);
    agent.client().create_topic("t", 3);
    let cursor = api.get("topics/t/records?from=latest")["cursor"].take();
    thread::scope(|scope| {
        let waiting =
            scope.spawn(|| api.get(&format!("topics/t/records?wait_ms=25000&cursor={}", cursor.as_str().unwrap())));
        eventually("the read waits", || agent.metric("virga_requests_total", &[("api", "Fetch")]) == 2.0);
        agent.client().produce("t", 2, Batch::of(["news"])).unwrap();
        assert_eq!(each(&waiting.join().unwrap()["records"], "/value/text"), ["news"]);
    });
}

#[test]
fn a_committed_read_leaves_out_aborted_and_open_transactions() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic(TOPIC, 1);
    let [mut one, mut other] = ["one", HOSTILE].map(|name| Producer::init(&mut client, name, TransactionVersion::V1));
    for (value, commits) in [("a", true), ("void", false), ("b", true), ("void", false)] {
        one.send(&mut client, 0, value);
        other.send(&mut client, 0, "-");
        one.end(&mut client, commits).unwrap();
    }
    other.commit(&mut client).unwrap();
    other.send(&mut client, 0, "open");
    for limit in [1, 100] {
        let committed = api.values(TOPIC, "", &format!("read_committed=true&limit={limit}"));
        assert_eq!(committed, ["a", "-", "-", "b", "-", "-"]);
    }
    assert_eq!(api.values(TOPIC, "", ""), ["a", "-", "void", "-", "b", "-", "void", "-", "open"]);
    let open = &api.get("transactions")["transactions"];
    assert_eq!(each(open, "/transactional_id"), [HOSTILE]);
    assert_eq!(open[0]["partitions"], json!([{"topic": TOPIC, "partition": 0, "first_offset": 13}]));
}

#[test]
fn answers_and_scans_are_bounded_whatever_the_records() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 1);
    let crowded = (0..1500).fold(Record::new("crowded"), |record, _| record.header("", None));
    let large = vec![Record::new("é".repeat(500_000)); 80];
    client.produce("t", 0, Batch::new(large.into_iter().chain([crowded.key("k")])).codec(Codec::Zstd)).unwrap();

    let clipped = &api.get("topics/t/records?limit=1&clip=3")["records"][0]["value"];
    assert_eq!(*clipped, json!({"size": 1_000_000, "text": "é", "clipped": true}));
    assert_eq!(api.get("topics/t/records?clip=4000000")["scanned"], 3);
    let search = api.get("topics/t/records?key=k");
    assert_eq!([&search["records"], &search["at_end"]], [&json!([]), &json!(false)]);
    assert_eq!(api.read_all("t", "", "key=k")[0]["omitted_headers"], 500);
}

#[test]
fn writes_are_cut_to_the_topics_size_limit_and_a_refusal_says_what_was_written() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic_with("t", 1, &[("max.message.bytes", "300")]);
    let values = Vec::from_iter((0..50).map(|n| format!("{n:050}")));
    let offsets = api.produce("t", values.iter().map(|value| json!({"value": value})).collect());
    assert_eq!(each(&offsets, "/offset"), Vec::from_iter(0..50));
    assert_eq!(client.fetch_values("t", 0), values);

    let records = json!({"records": [{"value": "small"}, {"value": "x".repeat(300)}]});
    let (status, error) = api.send("POST topics/t/records", records).unwrap_err();
    assert_eq!((status, &error["record"]), (413, &json!(1)));
    assert_eq!(each(&error["offsets"], "/offset"), [json!(50), Value::Null]);
}
