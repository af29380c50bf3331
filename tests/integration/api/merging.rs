//! Reading in the order of time, and following a topic.

use serde_json::{Value, json};

use super::{Api, each};
use crate::support::{Batch, Codec, Dev, Record, request};
use crate::transactions::TOPIC;
use crate::transactions::producer::{Producer, TransactionVersion};

fn times(records: &[Value]) -> Vec<i64> {
    records.iter().map(|record| record["timestamp"].as_i64().unwrap()).collect()
}

fn from(page: &Value, cursor: &str) -> String {
    format!("cursor={}", page[cursor].as_str().unwrap())
}

#[test]
fn partitions_are_merged_by_time_and_paged_both_ways() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 7);
    // Six partitions share the first 120 records. The newest 300 are all in one, and one partition stays empty.
    let partition_of = |time: i64| if time < 120 { (time * time / 7 % 6) as i32 } else { 2 };
    for partition in 0..6 {
        let own = Vec::from_iter((0..420).filter(|time| partition_of(*time) == partition));
        for (times, codec) in own.chunks(45).zip(Codec::ALL.into_iter().cycle()) {
            let records = times.iter().map(|time| Record::new(format!("<{time}>")).at(*time));
            client.produce("t", partition, Batch::new(records).codec(codec)).unwrap();
        }
    }
    for limit in [11, 1000] {
        let read = |start: &str, order: &str| times(&api.read_all("t", start, &format!("order={order}&limit={limit}")));
        assert_eq!(read("", "oldest"), Vec::from_iter(0..420));
        assert_eq!(read("", "newest"), Vec::from_iter((0..420).rev()));
        assert_eq!(read("time=60", "oldest"), Vec::from_iter(60..420));
        assert_eq!(read("time=60", "newest"), Vec::from_iter((0..60).rev()));
    }
    let sevens = api.read_all("t", "", "order=newest&contains=7%3E&limit=4");
    assert_eq!(times(&sevens), Vec::from_iter((0..42).rev().map(|tens| 10 * tens + 7)));

    let first = api.get("topics/t/records?order=oldest&time=60&limit=1");
    assert_eq!(first["behind"], 60);
    let before = api.read_all("t", &from(&first, "start_cursor"), "order=newest");
    assert_eq!(times(&before), Vec::from_iter((0..60).rev()));
    let again = api.pages("t", "", "order=newest&limit=50").swap_remove(2);
    let newer = times(&api.read_all("t", &from(&again, "start_cursor"), "order=oldest"));
    assert_eq!(newer, Vec::from_iter(420 - again["behind"].as_i64().unwrap()..420));
}

#[test]
fn timestamps_out_of_order_lose_no_record_and_partitions_keep_their_order() {
    let agent = Dev::new().start();
    let api = Api::of(&agent);
    agent.client().create_topic("t", 300);
    let record = |n: i64| json!({"partition": n * n % 300, "timestamp": n * 7919 % 13, "value": n.to_string()});
    api.produce("t", (0..900).map(record).collect());
    let places = |records: Vec<Value>| {
        let mut places = Vec::from_iter(records.iter().map(|it| (it["partition"].as_i64(), it["offset"].as_i64())));
        places.sort_by_key(|(partition, _)| *partition);
        places
    };
    let all = places(api.read_all("t", "", "limit=1000"));
    assert_eq!(all.len(), 900);
    assert_eq!(places(api.read_all("t", "", "order=oldest&limit=97")), all);
    assert_eq!(places(api.read_all("t", "", "order=newest&limit=97").into_iter().rev().collect()), all);
}

#[test]
fn reading_backwards_copes_with_records_far_larger_than_the_average() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 1);
    client.produce("t", 0, Batch::new((0..5000).map(|_| Record::new("").at(0)))).unwrap();
    for time in 1..=12 {
        client.produce("t", 0, Batch::new([Record::new("x".repeat(900_000)).at(time)])).unwrap();
    }
    let records = api.read_all("t", "", "order=newest&limit=3000");
    assert_eq!(each(&json!(records), "/offset"), Vec::from_iter((0..5012).rev()));
}

#[test]
fn reading_backwards_leaves_out_markers_and_what_is_not_committed() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic(TOPIC, 1);
    let mut producer = Producer::init(&mut client, "one", TransactionVersion::V2);
    for (value, commits) in [("a", true), ("void", false), ("b", true), ("void", false)] {
        producer.send(&mut client, 0, value);
        producer.send(&mut client, 0, value);
        producer.end(&mut client, commits).unwrap();
    }
    producer.send(&mut client, 0, "open");
    for limit in [1, 100] {
        let committed = api.values(TOPIC, "", &format!("order=newest&read_committed=true&limit={limit}"));
        assert_eq!(committed, ["b", "b", "a", "a"]);
    }
    assert_eq!(api.values(TOPIC, "", "read_committed=true&contains=o"), [""; 0]);
    assert_eq!(api.values(TOPIC, "", "order=newest&contains=o"), ["open", "void", "void", "void", "void"]);
}

#[test]
fn a_follower_takes_new_partitions_and_is_told_what_it_skips() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 2);
    let cursor = from(&api.get("topics/t/records?from=latest"), "cursor");
    api.send("PUT topics/t/partitions", json!({"count": 3})).unwrap();
    client.produce("t", 0, Batch::of((0..3000).map(|n| n.to_string()))).unwrap();
    client.produce("t", 1, Batch::of(["quiet"])).unwrap();
    client.produce("t", 2, Batch::of(["new"])).unwrap();

    let page = api.get(&format!("topics/t/records?{cursor}&new_partitions=true&max_lag=4"));
    assert_eq!(each(&page["records"], "/value/text"), ["2998", "2999", "quiet", "new"]);
    assert_eq!([&page["skipped"], &page["partitions"], &page["remaining"]], [2998, 3, 0]);
    assert_eq!(api.values("t", &cursor, "contains=e"), ["quiet"]);

    client.call(2, &request!(DeleteRecordsRequest { topics: [{ name: "t", partitions: [{ offset: 17 }] }] }));
    assert_eq!(api.get(&format!("topics/t/records?{cursor}"))["skipped"], 17);
}
