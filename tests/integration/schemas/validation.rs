//! Topics that hold their records to schemas.

use bytes::Bytes;
use kafka_protocol::ResponseError::InvalidRecord;

use super::bad_input::chain;
use super::*;
use crate::support::{Batch, Client, Codec, Dev, Record, produce_request};

pub const KEYS: &str = "virga.schema.validation.key";
pub const VALUES: &str = "virga.schema.validation.value";

/// The index of the first record that is refused, and the reason.
#[track_caller]
pub fn refusal(client: &mut Client, topic: &str, batch: Batch) -> (i32, String) {
    let answer =
        client.call(12, &produce_request(topic, [(0, batch)])).responses.remove(0).partition_responses.remove(0);
    assert_eq!(answer.error_code, InvalidRecord.code());
    let blamed = &answer.record_errors[0];
    (blamed.batch_index, blamed.batch_index_error_message.as_ref().unwrap().to_string())
}

#[test]
fn ids_must_belong_to_the_subject_in_every_codec() {
    let dev = Dev::new();
    let agent = dev.launch().start();
    let (rest, mut client) = (Rest::of(&agent), agent.client());
    client.create_topic_with("t", 1, &[(KEYS, "id"), (VALUES, "id")]);
    let key = framed(rest.register("t-key", &record("K", &[])).unwrap(), b"not checked");
    // Of a length that makes some ids straddle two pieces of a decompressed stream.
    let value = framed(rest.register("t-value", &record("V", &[])).unwrap(), b"");
    let good = || Record::new(&value).key(&key);
    let mut written = 0;
    for codec in [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd] {
        let batch = |last| Batch::new([good(), Record::null().key(&key), Record::new(&value), last]).codec(codec);
        assert_eq!(client.produce("t", 0, batch(good())), Ok(written));
        written += 4;
        for (bad, reason) in [
            (
                Record::new(&key),
                "the value of record 3 of the batch is invalid: schema 1 is not a version of subject t-value",
            ),
            (
                good().key(&value),
                "the key of record 3 of the batch is invalid: schema 2 is not a version of subject t-key",
            ),
            (Record::new(framed(9, b"")), "schema 9 is not"),
            (Record::new("plain text"), "does not begin with a zero byte"),
            (Record::new(&value[..4]), "does not begin with a zero byte"),
            (Record::null().key(""), "does not begin with a zero byte"),
        ] {
            let (index, message) = refusal(&mut client, "t", batch(bad));
            assert!(index == 3 && message.contains(reason), "{index}: {message}");
        }
    }
    let many = Batch::new((0..30_000).map(|_| good())).codec(Codec::Zstd);
    assert_eq!(client.produce("t", 0, many), Ok(written));
    assert_eq!(refusal(&mut client, "t", Batch::of([&value[..], &key, b"plain"])).0, 1);
    assert_eq!(refusal(&mut client, "t", Batch::of([&value[..], b"plain", &key])).0, 1);
    rest.delete("/subjects/t-value").unwrap();
    assert_eq!(refusal(&mut client, "t", Batch::new([good()])).0, 0);
}

#[test]
fn a_bad_batch_spoils_no_other_of_its_request() {
    let dev = Dev::new();
    let agent = dev.start();
    let (rest, mut client) = (Rest::of(&agent), agent.client());
    client.create_topic("plain", 1);
    client.create_topic_with("t", 4, &[(VALUES, "payload")]);
    let id = rest.register("t-value", &record("V", &["a"])).unwrap();
    let values = [framed(id, b""), framed(id, b"\x02"), framed(id + 1, b"\x02"), framed(id, b"\x04")];
    let batches =
        (0..).zip(&values).map(|(index, value)| (index, Bytes::from(Batch::new([Record::new(value).key("k")]))));
    let mut request = produce_request("plain", [(7, Batch::of(["lost"])), (0, Batch::of(["anything"]))]);
    request.topic_data.extend(produce_request("t", batches).topic_data);
    let answers = client.call(12, &request).responses.into_iter().flat_map(|topic| topic.partition_responses);
    assert_eq!(Vec::from_iter(answers.map(|answer| answer.error_code)), [3, 0, 87, 0, 87, 0]);
    for (partition, value) in (0..).zip(values) {
        let stored = Vec::from_iter(client.fetch_all("t", partition).into_iter().map(|record| record.value.unwrap()));
        assert_eq!(stored, Vec::from_iter((partition % 2 == 1).then_some(value)));
    }
}

#[test]
fn payloads_must_decode_in_each_format() {
    let dev = Dev::new();
    let agent = dev.start();
    let (rest, mut client) = (Rest::of(&agent), agent.client());
    let protobuf = schema("PROTOBUF", "syntax = 'proto3'; message M { string a = 1; }");
    let json = schema("JSON", json!({"properties": {"a": {"type": "string"}}}));
    let large = [&br#"{"a": ""#[..], &[b'x'; 300_000], br#""}"#].concat();
    let cases: [(_, _, &[u8], &[u8], _); 4] = [
        ("avro", record("R", &["a", "b"]), b"\x02\x04", b"\x02", "in field b, it ends too soon"),
        ("protobuf", protobuf, b"\x00\x0a\x01x", b"\x00\x08\x01", "in field M.a, the wire type"),
        ("json", json.clone(), br#"{"a": "x"}"#, br#"{"a": 1}"#, "at /a, "),
        ("large", json, &large, &vec![b' '; 5 << 20], "larger than the 4194304 bytes"),
    ];
    for (topic, body, good, bad, reason) in cases {
        client.create_topic_with(topic, 1, &[(KEYS, "payload"), (VALUES, "payload")]);
        let [id, _] = ["key", "value"].map(|part| rest.register(&format!("{topic}-{part}"), &body).unwrap());
        let (good, bad) = (framed(id, good), framed(id, bad));
        let batch = |last| Batch::new([Record::new(&good).key(&good), Record::null(), last]).codec(Codec::Zstd);
        assert_eq!(client.produce(topic, 0, batch(Record::new(&good))), Ok(0));
        for (last, part) in [(Record::new(&bad), "the value"), (Record::new(&good).key(&bad), "the key")] {
            let (index, message) = refusal(&mut client, topic, batch(last));
            assert!(index == 2 && message.starts_with(part) && message.contains(reason), "{index}: {message}");
        }
    }
}

#[test]
fn no_payload_overflows_the_stack_or_takes_for_ever() {
    let dev = Dev::new();
    let agent = dev.start();
    let (rest, mut client) = (Rest::of(&agent), agent.client());
    client.create_topic_with("t", 1, &[(VALUES, "payload")]);
    rest.set_level("t-value", "NONE");
    let batch = |body: Value, payload: &[u8]| Batch::of([framed(rest.register("t-value", &body).unwrap(), payload)]);
    let arrays = |depth, core: &str| ["[".repeat(depth), core.into(), "]".repeat(depth)].concat().into_bytes();

    // As many schemas around each level of the payload as are allowed, and as many levels.
    let end = json!({"type": "array", "items": {"$ref": "#/definitions/0"}});
    let deepest = schema("JSON", chain(15, |next| json!({"anyOf": [next, {"type": "null"}]}), end));
    assert_eq!(client.produce("t", 0, batch(deepest.clone(), &arrays(127, ""))), Ok(0));
    let doubling = schema("JSON", chain(100, |next| json!({"items": next, "contains": next}), json!({"minimum": 0})));
    assert_eq!(client.produce("t", 0, batch(doubling, &arrays(100, "1"))), Ok(1));
    let bounds = Value::from_iter((0..5000).rev().map(|least| json!({"minimum": least})));
    let zeros = json!(vec![0; 100_000]).to_string();
    let wide = batch(schema("JSON", json!({"items": {"anyOf": bounds}})), zeros.as_bytes()).codec(Codec::Zstd);
    let endless = schema("AVRO", json!({"type": "record", "name": "R", "fields": [{"name": "a", "type": "R"}]}));
    for (batch, reason) in [
        (batch(deepest.clone(), &arrays(127, "1")), "does not decode"),
        (batch(deepest, &arrays(100_000, "")), "nested more than"),
        (wide, "takes too long"),
        (batch(endless, b""), "nested too deeply"),
        (batch(schema("PROTOBUF", "message M {}"), &[&[0][..], &[0x0b; 500_000]].concat()), "nested too deeply"),
    ] {
        let (_, message) = refusal(&mut client, "t", batch);
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn every_bad_record_is_named_and_no_good_one() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    for (check, expected) in [("id", &[1, 3, 5][..]), ("payload", &[1, 3, 4, 5])] {
        client.create_topic_with(check, 1, &[(VALUES, check)]);
        let id = Rest::of(&agent).register(&format!("{check}-value"), &super::schema("JSON", "{}")).unwrap();
        let good = framed(id, b"7");
        let values: [&[u8]; 7] = [&good, b"plain", &good, &framed(99, b"7"), &framed(id, b"{"), b"plain", &good];
        let response = client.call(12, &produce_request(check, [(0, Batch::of(values))]));
        let named = response.responses[0].partition_responses[0].record_errors.iter().map(|it| it.batch_index);
        assert_eq!(Vec::from_iter(named), expected, "{check}");
    }
}
