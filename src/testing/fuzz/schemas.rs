//! What clients register, and the keys and values that are checked against it or shown.

use serde::de::IgnoredAny;

use super::samples::{self, SAMPLES};
use super::{Target, on_deep_stack};
use crate::pure::limits::MIB;
use crate::pure::schema::{Contract, Effort, Rendering, Schema};

pub const SCHEMAS: Target = Target { name: "schemas", run: |input| on_deep_stack(|| schemas(input)), examples: texts };
pub const PAYLOADS: Target =
    Target { name: "payloads", run: |input| on_deep_stack(|| payloads(input)), examples: samples::payloads };
pub const CONTRACTS: Target = Target { name: "contracts", run: contracts, examples: || vec![CONTRACT.into()] };

/// Far fewer steps than an agent allows, so that an input which uses them all is still quick.
const STEPS: usize = 100_000;

const EDITION: &str = r#"edition = "2023"; option features.message_encoding = DELIMITED;
message M { int32 a = 1 [features.field_presence = LEGACY_REQUIRED, (custom).b = "c"]; M m = 2; reserved old; }"#;

const CONTRACT: &str = r#"{"metadata": {"tags": {"a": ["PII"]}, "properties": {"confluent:version": 2},
"sensitive": ["b"]},
"ruleSet": {"domainRules": [{"name": "r", "disabled": false, "doc": null}], "enableAt": "ALL"}}"#;

/// The input's first byte chooses the format.
fn schemas(input: &[u8]) -> bool {
    let Some((sample, text)) = samples::chosen(input) else { return false };
    let Ok(text) = str::from_utf8(text) else { return false };
    let Ok(schema) = Schema::parse(sample.format, text, &[]) else { return false };
    // The registry stores one of these two texts, and every agent must be able to parse it again.
    for stored in [&schema.text, &schema.normal].into_iter().filter(|stored| *stored != text) {
        assert_eq!(Schema::parse(sample.format, stored, &[]).err(), None, "{text} is stored as {stored}");
    }
    _ = schema.reads(&sample.schema, &mut Effort::of(STEPS));
    _ = sample.schema.reads(&schema, &mut Effort::of(STEPS));
    _ = schema.serialized();
    show(&schema, &sample.payload);
    #[cfg(feature = "tables")]
    crate::pure::columnar::fuzz::convert(&schema, &sample.payload);
    true
}

fn texts() -> Vec<Vec<u8>> {
    let [avro, json, protobuf] = &*SAMPLES;
    let descriptor = protobuf.schema.serialized().unwrap();
    let texts = [(0, avro.text), (1, json.text), (2, protobuf.text), (2, descriptor.as_str()), (2, EDITION)];
    texts.into_iter().map(|(choice, text)| [vec![choice], text.as_bytes().to_vec()].concat()).collect()
}

/// The input's first byte chooses the schema.
fn payloads(input: &[u8]) -> bool {
    samples::chosen(input).is_some_and(|(sample, payload)| show(&sample.schema, payload))
}

/// Says whether the payload passes the schema's check and can be shown.
fn show(schema: &Schema, payload: &[u8]) -> bool {
    let mut displayed = Rendering::within(MIB);
    if schema.display(payload, &mut displayed, &mut Effort::of(STEPS)).is_ok() {
        assert_is_json(&displayed.finish());
    }
    let Ok(json) = schema.render(payload, MIB, &mut Effort::of(STEPS)) else { return false };
    assert_is_json(&json);
    true
}

fn assert_is_json(text: &str) {
    assert!(serde_json::from_str::<IgnoredAny>(text).is_ok(), "this is shown as JSON: {text}");
}

fn contracts(input: &[u8]) -> bool {
    let Ok(contract) = serde_json::from_slice::<Contract>(input) else { return false };
    let stored = serde_json::to_string(&contract.clone().tidy()).unwrap();
    assert!(serde_json::from_str::<Contract>(&stored).is_ok(), "this is stored: {stored}");
    assert_eq!(contract.clone().numbered(7).terms(), contract.terms());
    _ = contract.over(serde_json::from_str(CONTRACT).unwrap());
    true
}
