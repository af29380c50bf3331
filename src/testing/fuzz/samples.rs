//! A schema of each format with most of its kinds of field, and a payload that fits it.
//!
//! All three have the fields `name`, `count` and `at`, by which a table can be partitioned.

use std::sync::LazyLock;

use prost::encoding::encode_varint;

use crate::pure::schema::{Format, Schema};

pub struct Sample {
    pub format: Format,
    pub text: &'static str,
    pub schema: Schema,
    /// What follows the schema's id in a value.
    pub payload: Vec<u8>,
}

pub static SAMPLES: LazyLock<[Sample; 3]> = LazyLock::new(|| {
    let sample =
        |format, text, payload| Sample { format, text, schema: Schema::parse(format, text, &[]).unwrap(), payload };
    [
        sample(Format::Avro, AVRO, avro_payload()),
        sample(Format::Json, JSON, JSON_PAYLOAD.into()),
        sample(Format::Protobuf, PROTOBUF, protobuf_payload()),
    ]
});

/// The sample that an input's first byte chooses, and the rest of the input.
pub fn chosen(input: &[u8]) -> Option<(&'static Sample, &[u8])> {
    let (choice, rest) = input.split_first()?;
    Some((&SAMPLES[usize::from(*choice) % SAMPLES.len()], rest))
}

/// Each sample's payload, behind the byte that chooses the sample.
pub fn payloads() -> Vec<Vec<u8>> {
    (0..).zip(SAMPLES.iter()).map(|(choice, sample)| [vec![choice], sample.payload.clone()].concat()).collect()
}

const AVRO: &str = r#"{"type": "record", "name": "Order", "namespace": "shop", "fields": [
{"name": "name", "type": "string", "aliases": ["title"], "default": ""},
{"name": "count", "type": "int"},
{"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
{"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": ["A", "B"], "default": "A"}},
{"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
{"name": "tags", "type": {"type": "map", "values": {"type": "array", "items": "boolean"}}},
{"name": "either", "type": ["null", "float", {"type": "fixed", "name": "Pair", "size": 2}]},
{"name": "part", "type": {"type": "record", "name": "Part", "fields": [
{"name": "next", "type": ["null", "Part"]}]}}]}"#;

fn avro_payload() -> Vec<u8> {
    // Avro writes a number that is not negative as twice its value.
    let longs = |numbers: &[u64]| {
        let mut bytes = Vec::new();
        numbers.iter().for_each(|number| encode_varint(2 * number, &mut bytes));
        bytes
    };
    let sized = |bytes: &[u8]| [longs(&[bytes.len() as u64]), bytes.to_vec()].concat();
    let (name, count_at_and_kind, price) = (sized(b"first"), longs(&[7, 1_700_000_000_000, 1]), sized(&[1, 2]));
    let tag = |key: &[u8]| [sized(key), longs(&[2]), vec![1, 0], longs(&[0])].concat();
    let tags = [longs(&[2]), tag(b"a"), tag(b"b"), longs(&[0])].concat();
    let (either, part) = ([longs(&[2]), vec![3, 4]].concat(), longs(&[1, 1, 0]));
    [name, count_at_and_kind, price, tags, either, part].concat()
}

const JSON: &str = r##"{"type": "object", "required": ["name"], "properties": {
"name": {"type": "string", "pattern": "^[a-z]+$", "maxLength": 9},
"count": {"type": "integer", "minimum": 0},
"at": {"type": "string", "format": "date-time"},
"id": {"oneOf": [{"type": "null"}, {"type": "string", "format": "uuid"}]},
"either": {"type": ["number", "string"], "not": {"const": 1}},
"tags": {"type": "object", "additionalProperties": {"type": "array", "items": {"enum": [true, false]}}},
"part": {"$ref": "#/definitions/part"}},
"definitions": {"part": {"properties": {"next": {"$ref": "#/definitions/part"}}, "additionalProperties": false}}}"##;

const JSON_PAYLOAD: &str = r#"{"name":"first","count":7,"at":"2023-11-14T22:13:20Z","either":2.5,
"id":"00000000-0000-0000-0000-000000000001","tags":{"a":[true,false],"b":[]},"part":{"next":{}},"other":[1]}"#;

const PROTOBUF: &str = r#"syntax = "proto2"; package shop; import "google/protobuf/timestamp.proto";
message Order {
required string name = 1; optional sint32 count = 2 [default = 1]; optional google.protobuf.Timestamp at = 3;
repeated Kind kinds = 4 [packed = true]; map<int32, string> tags = 5;
oneof either { float real = 6; uint64 big = 7; }
optional group Note = 8 { optional bytes text = 1; }
optional Order next = 9; reserved 10 to 12;
enum Kind { A = 0; B = 1; }
}"#;

fn protobuf_payload() -> Vec<u8> {
    let varint = |field: u8, value: u8| vec![field << 3, value];
    let sized = |field: u8, bytes: &[u8]| [vec![(field << 3) | 2, bytes.len() as u8], bytes.to_vec()].concat();
    let tag = |key| sized(5, &[varint(1, key), sized(2, b"x")].concat());
    let note = [vec![(8 << 3) | 3], sized(1, b"note"), vec![(8 << 3) | 4]].concat();
    let scalars = [sized(1, b"first"), varint(2, 14), sized(3, &varint(1, 100)), sized(4, &[1, 0]), varint(7, 9)];
    // The 0 in front names the file's first message.
    [vec![0], scalars.concat(), tag(1), tag(2), note, sized(9, &sized(1, b"second"))].concat()
}
