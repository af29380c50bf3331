mod json;
mod protobuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;

use super::Format::{Avro, Json, Protobuf};
use super::*;

const ORDER: &str = r#"{"type": "record", "name": "Order", "namespace": "shop", "fields": [
    {"name": "id", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "tags", "type": {"type": "map", "values": {"type": "enum", "name": "Tag", "symbols": ["A", "B"]}}},
    {"name": "next", "type": ["null", "Order"], "default": null}]}"#;

const PROTO2: &str = r#"
    syntax = "proto2";
    package shop.v1;
    import public "google/protobuf/timestamp.proto";
    import "confluent/meta.proto";
    option java_package = "com.example\n\"é";
    option optimize_for = CODE_SIZE;
    message Order {
        option (confluent.message_meta) = { doc: "d" params: [{key: "b", value: "2"}, {key: "a", value: "1"}] tags: "x" };
        message First {}
        map<string, First> by_name = 7;
        message Second { required int32 number = 1 [default = -4]; }
        repeated group Line = 2 { optional bytes code = 1 [default = "\000\"a", json_name = "CODE"]; }
        oneof payment { string card = 3 [default = "none", deprecated = true]; Kind kind = 4 [default = B]; }
        repeated sint64 amounts = 5 [packed = true];
        optional google.protobuf.Timestamp placed_at = 6;
        optional double rate = 8 [default = inf];
        enum Kind { option allow_alias = true; B = 1; A = -1; C = 1; reserved 7 to max; reserved "D"; }
        extensions 100 to max;
        reserved 9, 11 to 13;
        reserved "old";
    }
    extend Order { optional string note = 100; }
    service Shop { rpc Place(stream Order) returns (Order) { option deprecated = true; } }
"#;

const PROTO3: &str = "syntax = 'proto3'; import 'google/type/date.proto';
    message A { optional int32 x = 1; oneof y { string z = 2; } map<int32, A> m = 3; google.type.Date d = 4; }";

fn parse(format: Format, text: &str) -> Schema {
    Schema::parse(format, text, &[]).unwrap_or_else(|invalid| panic!("{invalid}\n{text}"))
}

#[track_caller]
fn assert_decodes(schema: &Schema, cases: &[(&[u8], &str)]) {
    for (payload, expected) in cases {
        let found =
            schema.decodes(payload, &mut Effort::of(100_000)).map_or_else(|it| it.to_string(), |()| "ok".into());
        assert!(found == *expected || *expected != "ok" && found.contains(expected), "{payload:?}: {found}");
    }
}

#[test]
fn spellings_of_one_schema_share_a_normal_form_which_is_its_own() {
    let respelled = r#"{"fields": [
        {"type": {"logicalType": "timestamp-millis", "type": "long"}, "name": "id", "order": "ascending"},
        {"name": "tags", "type": {"type": "map", "values": {"type": "enum", "name": "shop.Tag", "symbols": ["A", "B"]}}},
        {"name": "next", "type": [{"type": "null"}, "shop.Order"], "default": null}], "name": "shop.Order", "type": "record"}"#;
    let commented = PROTO3.replace("map<int32, A>", "/* why */ map < int32 , .A >");
    let pairs = [
        (Avro, ORDER, respelled),
        (Avro, "\"string\"", r#"{"type": "string"}"#),
        (Json, r#"{"type": "string", "title": "a b"}"#, r#"{"title":"a b","type":"string"}"#),
        (Protobuf, PROTO3, &commented),
        (
            Protobuf,
            "syntax = 'proto3'; message M { map<string, M> tags = 1; }",
            "syntax = 'proto3'; message M { repeated TagsEntry tags = 1;
                message TagsEntry { option map_entry = true; string key = 1; M value = 2; } }",
        ),
    ];
    for (format, one, other) in pairs {
        let normal = parse(format, one).normal;
        assert_eq!(parse(format, other).normal, normal);
        assert_eq!(parse(format, &normal).normal, normal);
    }
    assert_ne!(parse(Avro, &ORDER.replace(r#", "default": null"#, "")).normal, parse(Avro, ORDER).normal);
}

#[test]
fn only_the_whitespace_outside_strings_is_dropped() {
    let schema = parse(Json, "{ \"title\" : \"a \\\" b \\\\\" ,\n \"default\": \" \" }");
    assert_eq!(schema.text, r#"{"title":"a \" b \\","default":" "}"#);
}

#[test]
fn a_descriptor_prints_as_text_that_gives_the_same_descriptor() {
    use prost_reflect::prost::Message;
    let decoded = |schema: &Schema| {
        let bytes = BASE64_STANDARD.decode(schema.serialized().unwrap()).unwrap();
        prost_reflect::prost_types::FileDescriptorProto::decode(bytes.as_slice()).unwrap()
    };
    for source in [PROTO2, PROTO3] {
        let original = parse(Protobuf, source);
        let printed = parse(Protobuf, &original.serialized().unwrap());
        assert_eq!((&printed.text, &printed.normal), (&original.identity, &original.normal));
        let [original, printed] = [&original, &printed].map(decoded);
        assert_eq!(printed.message_type, original.message_type);
        assert_eq!(
            (printed.extension, printed.service, printed.options),
            (original.extension, original.service, original.options)
        );
    }
    let custom = r#"(confluent.message_meta) = { doc: "d" params: { key: "a" value: "1" } params: { key: "b" value: "2" } tags: "x" }"#;
    assert!(parse(Protobuf, PROTO2).normal.contains(custom));
}

#[test]
fn avro_payloads_are_checked_to_their_last_byte() {
    assert_decodes(
        &parse(Avro, ORDER),
        &[
            (b"\x02\x02\x02k\x02\x00\x00", "ok"),
            (b"\x02\x01\x06\x02k\x02\x00\x02\x04\x00\x00", "ok"),
            (b"\x02\x01\x08\x02k\x02\x00\x00", "not of the size that it states"),
            (b"\x02\x02\x02k\x04\x00\x00", "in field tags, an enum has no such symbol"),
            (b"\x02\x02\x02\xff\x02\x00\x00", "not UTF-8"),
            (b"\x02\x00\x04", "in field next, a union has no such branch"),
            (b"\x02\x00\x00\x00", "bytes follow"),
            (b"\x02\x00", "ends too soon"),
            (&b"\x02\x00\x02".repeat(200), "nested too deeply"),
        ],
    );
    let endless = b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f\x00";
    assert_decodes(&parse(Avro, r#"{"type": "array", "items": "null"}"#), &[(endless, "takes too long")]);
    assert_decodes(&parse(Avro, "\"int\""), &[(&endless[..9], "out of range")]);
}

#[test]
fn names_that_avro_forbids_are_a_flaw_and_decode_as_they_are_written() {
    let schema = parse(
        Avro,
        r#"{"type": "record", "name": "1st", "namespace": "depot-north..é", "fields": [
            {"name": "in.stock?>>", "type": {"type": "enum", "name": "_xE", "symbols": ["", "a b"], "default": ""}},
            {"name": "next", "type": ["null", "depot-north..é.1st"]},
            {"name": "_x", "type": {"type": "error", "name": "Oops", "fields": []}}]}"#,
    );
    assert!(schema.flaw.is_some() && schema.since == Version::V2);
    let json = schema.render(b"\x02\x02\x00\x00", 1000, &mut Effort::of(1000)).unwrap();
    assert_eq!(json, r#"{"in.stock?>>":"a b","next":{"in.stock?>>":"","next":null,"_x":{}},"_x":{}}"#);
    assert_eq!(parse(Avro, &schema.normal).normal, schema.normal);
    assert_eq!(parse(Avro, ORDER).since, Version::V1);
}

#[test]
fn protobuf_payloads_name_their_message() {
    assert_decodes(
        &parse(Protobuf, PROTO2),
        &[
            (b"\x00", "ok"),
            (b"\x00\x1a\x01a\x13\x0a\x01\xff\x14\x2a\x02\x01\x02\x28\x01\xf8\x01\x07", "ok"),
            (b"\x04\x00\x04\x08\x01", "ok"),
            (b"\x04\x00\x04", "in field shop.v1.Order.Second.number, a required value is missing"),
            (b"\x02\x02", "name no message"),
            (b"\x00\x1a\x01\xff", "in field shop.v1.Order.card, a string is not UTF-8"),
            (b"\x00\x18\x01", "wire type"),
            (b"\x00\x13\x0a\x00", "ends too soon"),
            (b"\x00\x14", "wire type"),
            (b"\x00\x00", "a tag is invalid"),
            (&[&[0][..], &[0x7b; 500]].concat(), "nested too deeply"),
        ],
    );
}

#[test]
fn json_payloads_follow_references_of_every_kind() {
    let imports = [Import { name: "name.json".into(), text: r#"{"type": "string", "pattern": "^(?!x)"}"#.into() }];
    let text = r##"{"$schema": "https://json-schema.org/draft/2020-12/schema", "$id": "https://example.com/a/tree",
        "properties": {"name": {"$ref": "name.json", "maxLength": 3}, "size": {"$ref": "#size"},
            "kids": {"items": {"$ref": "tree"}}, "flag": {"$ref": "#/$defs/a%20b"}},
        "$defs": {"size": {"$anchor": "size", "minimum": 0}, "a b": {"type": "boolean"}}, "unevaluatedProperties": false}"##;
    assert_decodes(
        &Schema::parse(Json, text, &imports).unwrap(),
        &[
            (br#"{"name": "a", "size": 1, "flag": true, "kids": [{"kids": []}]}"#, "ok"),
            (br#"{"name": "xy"}"#, "at /name"),
            (br#"{"name": "long"}"#, "at /name"),
            (br#"{"flag": 1}"#, "at /flag"),
            (br#"{"kids": [{"size": -1}]}"#, "at /kids/0/size"),
            (br#"{"other": 1}"#, "other"),
            (b"{", "not JSON"),
            (&[b'['; 5000], "nested more than"),
        ],
    );
}

#[test]
fn only_draft_4_takes_id_for_a_base() {
    let text =
        r##"{"items": {"id": "item", "not": {"$ref": "#/definitions/a"}}, "definitions": {"a": {"type": "null"}}}"##;
    assert_decodes(&parse(Json, text), &[(b"[1]", "ok"), (b"[null]", "at /0")]);
    let old = text.replacen('{', r#"{"$schema": "http://json-schema.org/draft-04/schema#", "#, 1);
    assert!(Schema::parse(Json, &old, &[]).is_err_and(|invalid| invalid.to_string().contains("names nothing")));
}

#[test]
fn a_map_entry_is_a_key_and_a_value() {
    for (fields, reason) in [
        ("E value = 2;", "E.value holds a map entry"),
        ("repeated E value = 2;", "just a key and a value"),
        ("repeated int32 value = 2;", "just a key and a value"),
        ("", "just a key and a value"),
        ("int32 value = 3;", "just a key and a value"),
        ("int32 value = 2; int32 more = 3;", "just a key and a value"),
    ] {
        let text = format!("syntax = 'proto3'; message E {{ option map_entry = true; string key = 1; {fields} }}");
        assert!(Schema::parse(Protobuf, &text, &[]).is_err_and(|it| it.to_string().contains(reason)), "{fields}");
    }
}

#[test]
fn json_schemas_are_compared_as_the_validator_reads_them() {
    let closed = |properties, pattern| {
        format!(
            r#"{{"properties": {{{properties}}}, "patternProperties": {{"{pattern}": {{}}}}, "additionalProperties": false}}"#
        )
    };
    let tuple = |draft| format!(r#"{{"$schema": "https://json-schema.org/{draft}/schema", "prefixItems": [false]}}"#);
    for (reader, writer, record, is_read) in [
        (closed("", "^(?!a)"), closed(r#""a": {}"#, "^(?!a)"), r#"{"a": 1}"#, false),
        (closed("", "^(?!b)"), closed(r#""a": {}"#, "^(?!b)"), r#"{"a": 1}"#, true),
        (closed("", r"^\\w+$"), closed(r#""é": {}"#, r"^\\w+$"), r#"{"é": 1}"#, false),
        (tuple("draft/2020-12"), tuple("draft-07"), "[1]", false),
        (tuple("draft-07"), "{}".into(), "[1]", true),
    ] {
        let (read, written, effort) = (parse(Json, &reader), parse(Json, &writer), &mut Effort::of(1_000_000));
        written.decodes(record.as_bytes(), effort).unwrap();
        let verdicts = [read.decodes(record.as_bytes(), effort).is_ok(), read.reads(&written, effort).is_ok()];
        assert_eq!(verdicts, [is_read; 2], "{reader} after {writer}");
    }
}

#[test]
fn each_piece_of_a_pattern_that_backtracks_counts() {
    let of = |piece: &str, count| {
        Schema::parse(Json, &serde_json::json!({"pattern": piece.repeat(count)}).to_string(), &[]).map(drop)
    };
    assert_eq!([of("(?:a{2})b", 129), of("(?!a{2})b", 128)], [Ok(()), Ok(())]);
    for piece in ["(?!a{2})b", r"\ba{2}", r"(a{2})\1", r"(?!\p{L})", "(?=a)"] {
        assert!(of(piece, 129).is_err_and(|it| it.to_string().contains("128 patterns")), "{piece}");
    }
}

proptest! {
    #[test]
    fn no_payload_panics_a_decoder(payload in prop::collection::vec(prop_oneof![0..32u8, any::<u8>()], 0..40)) {
        static SCHEMAS: std::sync::LazyLock<[Schema; 2]> = std::sync::LazyLock::new(|| [parse(Avro, ORDER), parse(Protobuf, PROTO2)]);
        for schema in &*SCHEMAS {
            _ = schema.decodes(&payload, &mut Effort::of(10_000));
        }
    }
}
