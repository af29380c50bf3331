//! Records that name their schemas in headers, or by GUID.

use kafka_protocol::ResponseError::InvalidRecord;
use uuid::Uuid;

use super::validation::{KEYS, VALUES, refusal};
use super::*;
use crate::api::Api;
use crate::support::{Batch, Codec, Dev, Record};

/// Registers a schema, and gives its GUID as a serializer writes it.
fn guid(rest: &Rest, subject: &str, body: &Value) -> Vec<u8> {
    let answer = rest.post(&format!("/subjects/{subject}/versions"), body).unwrap();
    [&[1][..], answer["guid"].as_str().unwrap().parse::<Uuid>().unwrap().as_bytes()].concat()
}

fn named(mut record: Record, part: &str, name: &[u8]) -> Record {
    record.headers.push((format!("__{part}_schema_id"), Some(name.to_vec().into())));
    record
}

#[test]
fn a_header_names_the_schema_for_validation_and_decoding() {
    let agent = Dev::new().start();
    let (rest, mut client) = (Rest::of(&agent), agent.client());
    client.create_topic_with("t", 1, &[(KEYS, "payload"), (VALUES, "payload")]);
    let key = guid(&rest, "t-key", &record("K", &["k"]));
    let proto =
        guid(&rest, "t-value", &schema("PROTOBUF", "syntax = 'proto3'; message A {} message B { bool b = 1; }"));
    let stranger = guid(&rest, "other", &record("O", &[]));
    let value = [&proto[..], b"\x02\x02"].concat();
    let body = || Record::new(b"\x08\x01").header("__value_schema_ie", Some("x"));
    let good = || named(named(body().key(b"\x02"), "value", &value), "key", &key);
    let spellings = || {
        let null_header = Record::new(framed(2, b"\x02\x02\x08\x01")).header("__value_schema_id", None);
        let second = named(named(body(), "value", &stranger), "value", &framed(2, b"\x02\x02"));
        [good(), null_header, second, Record::new([&value[..], b"\x08\x01"].concat())]
    };
    for (codec, written) in [Codec::None, Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd].into_iter().zip(0..) {
        assert_eq!(client.produce("t", 0, Batch::new(spellings()).codec(codec)), Ok(4 * written));
    }
    for (bad, reason) in [
        (named(body(), "value", &stranger), "is not a version of subject t-value"),
        (named(body(), "value", &key), "is not a version of subject t-value"),
        (named(body(), "key", &value), "__value_schema_id names no schema"),
        (named(body(), "value", &value[..9]), "__value_schema_id names no schema"),
        (named(Record::new(b"\x08"), "value", &value), "does not decode"),
    ] {
        let (index, message) = refusal(&mut client, "t", Batch::new([good(), bad, good()]));
        assert!(index == 1 && message.contains(reason), "{index}: {message}");
    }
    let shown = Api::of(&agent).read_all("t", "", "");
    assert!(shown.iter().all(|record| record["value"]["json"] == json!({"b": true})), "{shown:?}");
    assert_eq!([&shown[0]["key"]["json"], &shown[0]["key"]["schema_id"]], [&json!({"k": 1}), &json!(1)]);
    // So many that some headers straddle two pieces of the decompressed stream.
    assert_eq!(client.produce("t", 0, Batch::new((0..10_000).map(|_| good())).codec(Codec::Zstd)), Ok(20));
}

#[test]
fn a_topics_subject_may_be_in_a_context() {
    let agent = Dev::new().start();
    let (rest, mut client) = (Rest::of(&agent), agent.client());
    client.create_topic_with("t", 1, &[(VALUES, "payload")]);
    let elsewhere = guid(&rest, "other", &record("O", &[]));
    let staged = guid(&rest, ":.staging:t-value", &record("S", &["s"]));
    let records = [Record::new(framed(1, b"\x02")), named(Record::new(b"\x02"), "value", &staged)];
    assert_eq!(client.produce("t", 0, Batch::new(records)), Ok(0));
    assert_eq!(client.produce("t", 0, Batch::of([elsewhere])), Err(InvalidRecord));
    let shown = Api::of(&agent).read_all("t", "", "");
    assert_eq!(Vec::from_iter(shown.iter().map(|record| &record["value"]["json"])), [&json!({"s": 1}); 2]);
}
