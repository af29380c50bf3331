use proptest::prelude::{any, proptest};
use prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage, Value as Proto};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::pure::schema::Model;

const EVERYTHING: &str = "syntax = 'proto3';
    message All {
        int32 a = 1; int64 b = 2; uint32 c = 3; uint64 d = 4; sint32 e = 5; sint64 f = 6; fixed32 g = 7; fixed64 h = 8;
        sfixed32 i = 9; sfixed64 j = 10; float k = 11; double l = 12; bool m = 13; string n = 14; bytes o = 15;
        Colour p = 16; optional int32 q = 17; Part r = 18;
        repeated sint32 s = 19; repeated double t = 20 [packed = false]; repeated string u = 21; repeated Part v = 22;
        map<string, int64> w = 23; map<uint64, Part> x = 24;
        oneof choice { string y = 25; Part z = 26; bool zz = 27; }
    }
    message Part { string name = 1; repeated Colour colours = 2; }
    enum Colour { RED = 0; GREEN = 1; }";

fn invent(descriptor: &MessageDescriptor, random: &mut Xoshiro256PlusPlus) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    for field in descriptor.fields() {
        let count = random.random_range(0..3);
        let value = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let key = |number: u64| match entry.map_entry_key_field().kind() {
                    Kind::String => MapKey::String(number.to_string()),
                    _ => MapKey::U64(number.wrapping_neg()),
                };
                Proto::Map((0..count).map(|it| (key(it), one(&entry.map_entry_value_field(), random))).collect())
            }
            _ if field.is_list() => Proto::List((0..count).map(|_| one(&field, random)).collect()),
            _ if count == 0 => continue,
            _ => one(&field, random),
        };
        message.set_field(&field, value);
    }
    message
}

fn one(field: &FieldDescriptor, random: &mut Xoshiro256PlusPlus) -> Proto {
    let bits = random.random::<u64>() >> (random.random_range(0..3) * 31);
    match field.kind() {
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Proto::I32(bits as i32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Proto::I64(bits as i64),
        Kind::Uint32 | Kind::Fixed32 => Proto::U32(bits as u32),
        Kind::Uint64 | Kind::Fixed64 => Proto::U64(bits),
        Kind::Float => Proto::F32(f32::from_bits(bits as u32)),
        Kind::Double => Proto::F64(f64::from_bits(bits)),
        Kind::Bool => Proto::Bool(bits % 2 == 1),
        Kind::String => Proto::String("é".repeat(bits as usize % 3)),
        Kind::Bytes => Proto::Bytes(bits.to_le_bytes().to_vec().into()),
        Kind::Enum(_) => Proto::EnumNumber((bits % 3) as i32),
        Kind::Message(inner) => Proto::Message(invent(&inner, random)),
    }
}

/// What the manual says that a value becomes.
fn expected(value: &Proto) -> Value {
    match value {
        Proto::Bool(it) => (*it).into(),
        Proto::I32(it) => (*it).into(),
        Proto::I64(it) => (*it).into(),
        Proto::U32(it) => (*it).into(),
        Proto::U64(it) => it.to_string().into(),
        Proto::F32(it) => cells::real(*it),
        Proto::F64(it) => cells::real(*it),
        Proto::String(it) => it.as_str().into(),
        Proto::Bytes(it) => cells::bytes(it),
        Proto::EnumNumber(it) => ["RED", "GREEN", "2"][*it as usize].into(),
        Proto::List(items) => items.iter().map(expected).collect(),
        Proto::Map(entries) => {
            entries.iter().map(|(key, it)| (cells::text(expected(&key.clone().into())), expected(it))).collect()
        }
        Proto::Message(message) => {
            let fields = Vec::from_iter(message.descriptor().fields());
            let fields = fields.iter().filter(|field| !field.supports_presence() || message.has_field(field));
            fields.map(|field| (field.name(), expected(&message.get_field(field)))).collect()
        }
    }
}

proptest! {
    #![proptest_config(cases(30))]

    /// A payload is up to three messages one after the other, which Protobuf reads as one that merges them.
    #[test]
    fn protobuf_rows_are_what_an_independent_decoder_reads(seed in any::<u64>()) {
        let (append, mut random) = (Append::with(Format::Protobuf, &[EVERYTHING]), Xoshiro256PlusPlus::seed_from_u64(seed));
        let Model::Protobuf(file, _) = &append.schemas[0].model else { panic!() };
        let all = file.messages().next().unwrap();
        let payload = |number| Vec::from_iter((0..number % 4).flat_map(|_| invent(&all, &mut random).encode_to_vec()));
        let payloads = Vec::from_iter((0..20).map(payload));
        let outcome = append.values(payloads.iter().map(|payload| (1, [&[0], &payload[..]].concat())));
        let decoded = payloads.iter().map(|payload| DynamicMessage::decode(all.clone(), &payload[..]).unwrap());
        assert_eq!(outcome.rows, Vec::from_iter(decoded.map(|message| Ok(expected(&Proto::Message(message))))));
    }
}

#[test]
fn known_types_groups_other_messages_and_recursion_have_their_columns() {
    let schema = "syntax = 'proto2';
        import 'google/protobuf/timestamp.proto'; import 'google/protobuf/wrappers.proto';
        message First {
            optional google.protobuf.Timestamp at = 1; optional google.protobuf.Int32Value count = 2;
            optional group Inner = 3 { optional int32 n = 4; }
            optional First again = 5;
        }
        message Second { optional string word = 1; }";
    let first = [0, 0x0a, 5, 0x08, 2, 0x10, 0xe8, 0x07, 0x12, 0, 0x1b, 0x20, 7, 0x1c, 0x2a, 4, 0x12, 2, 0x08, 9];
    let values: [&[u8]; 5] =
        [&first, &[2, 2, 0x0a, 1, b'w'], &[0, 0x08, 1], &[2, 8], &[[0].as_slice(), &[0x1b; 999]].concat()];
    let outcome = Append::with(Format::Protobuf, &[schema]).values(values.map(|value| (1, value)));
    let row = outcome.rows[0].as_ref().unwrap();
    assert_eq!([&row["at"], &row["count"], &row["inner"]], [&json!(2_000_001), &json!(0), &json!({"n": 7})]);
    assert_eq!(serde_json::from_str::<Value>(row["again"].as_str().unwrap()).unwrap()["count"], 9);
    assert_eq!(outcome.rows[1], Ok(json!({"word": "w"})));
    outcome.assert_rejected(2, "in field at, the wire type");
    outcome.assert_rejected(3, "name no message");
    outcome.assert_rejected(4, "nested too deeply");
}
