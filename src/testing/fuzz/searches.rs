//! A search skips the Avro payloads that its sieve rules out. So the sieve must pass each for any part of what it shows.

use std::sync::LazyLock;

use prost::encoding::encode_varint;
use serde_json::{Value, json};

use super::Target;
use crate::pure::limits::MIB;
use crate::pure::schema::avro::Sieve;
use crate::pure::schema::{Effort, Format, Model, Rendering, Schema};

pub const SEARCHES: Target = Target { name: "searches", run, examples };

const STEPS: usize = 100_000;

/// Each kind of value that is displayed in another form than it is stored in, with an example of the latter.
fn kinds() -> Vec<(Value, Vec<u8>)> {
    let long = |number: u64| {
        let mut bytes = Vec::new();
        encode_varint(2 * number, &mut bytes);
        bytes
    };
    let number = |kind: &str, logical: &str, value| (json!({"type": kind, "logicalType": logical}), long(value));
    let fixed = |logical: &str, size: u8| {
        (json!({"type": "fixed", "name": logical, "size": size, "logicalType": logical}), Vec::from_iter(1..=size))
    };
    let decimal = |scale: u8| {
        (json!({"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": scale}), vec![4, 0xfe, 7])
    };
    vec![
        number("int", "date", 20_000),
        number("int", "time-millis", 45_296_789),
        number("long", "time-micros", 45_296_789_012),
        number("long", "timestamp-millis", 1_700_000_000_123),
        number("long", "timestamp-nanos", 1_700_000_000_123_456_789),
        number("long", "local-timestamp-micros", 1_700_000_000_123_456),
        fixed("uuid", 16),
        fixed("duration", 12),
        decimal(0),
        decimal(12),
        (json!("long"), long(481_516_234)),
        (json!("float"), 2.5e-9_f32.to_le_bytes().into()),
        (json!("double"), 1.25e30_f64.to_le_bytes().into()),
        (json!("bytes"), vec![6, 0xff, 0, 0x80]),
        (json!({"type": "map", "values": "string"}), [&[2, 2, b'k', 12][..], "Zoë 7".as_bytes(), &[0]].concat()),
    ]
}

static SCHEMAS: LazyLock<Vec<Schema>> = LazyLock::new(|| {
    let record = |kind| json!({"type": "record", "name": "R", "fields": [{"name": "v", "type": kind}]}).to_string();
    Vec::from_iter(kinds().into_iter().map(|(kind, _)| Schema::parse(Format::Avro, &record(kind), &[]).unwrap()))
});

/// The input's first three bytes choose the kind, and the start and the length of the text that is sought.
fn run(input: &[u8]) -> bool {
    let Some((&[kind, start, length], payload)) = input.split_first_chunk() else { return false };
    let schema = &SCHEMAS[usize::from(kind) % SCHEMAS.len()];
    let Model::Avro(types) = &schema.model else { unreachable!() };
    let mut json = Rendering::within(MIB);
    if schema.display(payload, &mut json, &mut Effort::of(STEPS)).is_err() {
        return false;
    }
    // The sieve may lose a text that begins inside an escape, so only what comes before the first one is used.
    let displayed = json.finish();
    let chars = Vec::from_iter(displayed.chars().take_while(|char| *char != '\\'));
    let text = String::from_iter(chars.iter().skip(usize::from(start) % chars.len()).take(usize::from(length)));
    for (text, ignores_case) in [(text.to_ascii_lowercase(), true), (text, false)] {
        let Some(sieve) = Sieve::new(types, &text, ignores_case) else { continue };
        let passes = sieve.passes(types, payload, &mut Rendering::within(MIB), &mut Effort::of(STEPS));
        assert!(matches!(passes, Ok(true)), "{text} is not found in {displayed}");
    }
    true
}

fn examples() -> Vec<Vec<u8>> {
    Vec::from_iter((0..).zip(kinds()).map(|(kind, (_, payload))| [vec![kind, 6, 8], payload].concat()))
}
