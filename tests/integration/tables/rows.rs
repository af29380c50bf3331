//! Which records become rows, and what they hold.

use super::*;
use crate::schemas::{Rest, framed, schema};
use crate::support::{Codec, Dev, Record, produce_request};
use crate::transactions::producer::{Producer, TransactionVersion};

#[test]
fn committed_records_become_rows_once_from_the_log_start_on() {
    let agent = hasty(Dev::new().launch()).start();
    let mut client = agent.client();
    client.create_topic_with(TOPIC, 2, &[("retention.ms", "-1")]);
    let first = Record::new("old").key("k").at(1000).header("h", Some("v")).header("h", None);
    client.produce(TOPIC, 1, Batch::new([first, Record::null().at(-1)]).codec(Codec::Zstd)).unwrap();
    let [mut aborting, mut slow] = ["a", "b"].map(|name| Producer::init(&mut client, name, TransactionVersion::V2));
    aborting.send(&mut client, 0, "aborted");
    aborting.abort(&mut client).unwrap();
    aborting.send(&mut client, 0, "committed");
    slow.send(&mut client, 0, "slow");
    aborting.commit(&mut client).unwrap();
    client.produce(TOPIC, 0, Batch::of(["behind"])).unwrap();
    turn_on(&agent, TOPIC);

    let rows = Files::OnDisk.load(&agent, TOPIC).rows;
    let headers = json!([{"key": "h", "value": "b'v'"}, {"key": "h"}]);
    let old = json!({"partition": 1, "offset": 0, "timestamp": 1_000_000, "key": "b'k'", "headers": headers});
    let tombstone = json!({"_kafka": {"partition": 1, "offset": 1, "headers": []}});
    assert_eq!(rows[0]["value"], "b'committed'");
    assert_eq!(rows[1..], [json!({"value": "b'old'", "_kafka": old}), tombstone]);

    aborting.send(&mut client, 0, "aborted too");
    slow.commit(&mut client).unwrap();
    aborting.abort(&mut client).unwrap();
    let rows = Files::OnDisk.load(&agent, TOPIC).rows;
    let values = Vec::from_iter(rows.iter().filter_map(|row| row["value"].as_str()));
    assert_eq!(values, ["b'committed'", "b'slow'", "b'behind'", "b'old'"]);
}

#[test]
fn a_record_that_cannot_be_a_row_is_set_aside_and_the_rest_go_on() {
    let agent = hasty(Dev::new().launch()).start();
    let of =
        |name: &str| schema("AVRO", json!({"type": "record", "name": "R", "fields": [{"name": name, "type": "int"}]}));
    let foreign = Rest::of(&agent).register("com.example.Salary", &of("secret")).unwrap();
    let own = Rest::of(&agent).register("payments-value", &of("cents")).unwrap();
    agent.client().create_topic_with(TOPIC, 1, &ON);
    let values = [framed(own, &[2]), framed(own, &[0x80]), b"plain".into(), framed(foreign, &[2]), framed(own, &[4])];
    let mut by_header = Record::new([6]);
    by_header.headers.push(("__value_schema_id".into(), Some(framed(own, &[]).into())));
    agent.client().produce(TOPIC, 0, Batch::new(values.iter().map(Record::new).chain([by_header]))).unwrap();

    let table = Files::OnDisk.load(&agent, TOPIC);
    assert_eq!(Vec::from_iter(table.rows.iter().map(|row| &row["cents"])), [1, 2, 3]);
    assert!(!table.metadata.to_string().contains("secret"));
    let rejected = Files::OnDisk.load(&agent, "payments__rejected").rows;
    let reasons = ["in field cents, it ends too soon", "it names no schema", "not a version of subject payments-value"];
    assert_eq!(rejected.len(), reasons.len());
    for ((row, reason), offset) in rejected.iter().zip(reasons).zip(1..) {
        assert!(row["reason"].as_str().unwrap().contains(reason), "{row}");
        assert_eq!((&row["_kafka"]["offset"], &row["value"]), (&json!(offset), &cells::bytes(&values[offset])));
    }
    eventually("the gauge shows them", || agent.metric("virga_table_rejected_rows", &[("table", TOPIC)]) == 3.0);
    let shown = virga(&agent, "table describe payments").run().success();
    assert!(
        shown.contains(reasons[2]) && shown.contains("cents") && shown.contains("_kafka.headers.element.key"),
        "{shown}"
    );
}

#[test]
fn plain_json_takes_the_latest_schema_and_bytes_can_stay_bytes() {
    let agent = hasty(Dev::new().launch()).start();
    let body = schema("JSON", json!({"properties": {"n": {"type": "integer"}}, "additionalProperties": false}));
    for (topic, source, column, value) in
        [("a", "latest", "n", json!(7)), ("b", "none", "value", cells::bytes(br#"{"n": 7}"#))]
    {
        Rest::of(&agent).register(&format!("{topic}-value"), &body).unwrap();
        agent.client().create_topic_with(topic, 1, &[ON[0], ON[1], ("virga.table.schema", source)]);
        agent.client().produce(topic, 0, Batch::of([r#"{"n": 7}"#])).unwrap();
        assert_eq!(Files::OnDisk.load(&agent, topic).rows[0][column], value);
    }
}

#[test]
fn ten_thousand_partitions_share_their_commits() {
    let agent = Dev::new().start();
    agent.client().create_topic("wide", 10_000);
    agent.client().call(12, &produce_request("wide", (0..10_000).map(|index| (index, Batch::of(["x"])))));
    turn_on(&agent, "wide");
    let table = Files::OnDisk.load(&agent, "wide");
    assert!(table.rows.iter().map(|row| row["_kafka"]["partition"].as_i64().unwrap()).eq(0..10_000));
    // A slow machine may run out of time once or twice.
    assert!(table.metadata["snapshots"].as_array().unwrap().len() < 10);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_large_backfill_is_uploaded_in_parts_under_the_buckets_prefix() {
    let cluster = Cluster::new();
    let launch = cluster.launch().flag("--bucket", format!("s3://{}/a/b", cluster.bucket)).flag("--put-budget", 0);
    let agent = launch.flag("--upkeep-memory", "48MiB").start();
    let (mut client, mut noise) = (agent.client(), vec![0u8; 500_000]);
    client.create_topic_with(TOPIC, 1, &[("retention.ms", "-1")]);
    for number in 0..14 {
        rand::fill(&mut noise[..]);
        client.produce(TOPIC, 0, Batch::new([Record::new(&noise[..]).at(number / 12 * 86_400_000)])).unwrap();
    }
    turn_on(&agent, TOPIC);
    let table = Files::Of(&cluster).load(&agent, TOPIC);
    assert!(table.rows.len() == 14 && table.rows[13]["value"] == cells::bytes(&noise));
    let folder = format!("s3://{}/a/b/tables/payments/", cluster.bucket);
    assert!(table.files.iter().all(|url| url.starts_with(&folder)), "{:?}", table.files);
    assert!(cluster.objects().iter().any(|it| it.location.as_ref().ends_with(".parquet") && it.size > 5 << 20));
}
