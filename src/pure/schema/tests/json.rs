use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::*;

fn modern(mut schema: Value) -> Schema {
    schema["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    parse(Json, &schema.to_string())
}

fn reads(reader: &Schema, writer: &Schema) -> bool {
    reader.reads(writer, &mut Effort::of(10_000_000)).is_ok()
}

#[test]
fn a_change_that_only_allows_more_is_compatible_under_any_keyword() {
    let sealed = |mut schema: Value| {
        schema["unevaluatedProperties"] = false.into();
        schema
    };
    let base = |base: Value| sealed(json!({"$ref": "#/$defs/b", "$defs": {"b": base}, "properties": {"own": {}}}));
    let choice = json!([{"properties": {"x": {}}, "required": ["x"]}, {"properties": {"y": {}}, "required": ["y"]}]);
    let int = json!({"type": "integer"});
    for (narrow, wide) in [
        (sealed(json!({"properties": {"a": int}})), sealed(json!({"properties": {"a": int, "b": int}}))),
        (
            base(json!({"type": "object", "properties": {"a": int}, "required": ["a"]})),
            base(json!({"type": "object", "properties": {"a": int, "b": int}, "required": ["a"]})),
        ),
        (sealed(json!({"oneOf": choice})), sealed(json!({"oneOf": choice, "properties": {"b": int}}))),
        (json!({"additionalProperties": false}), sealed(json!({"properties": {"a": int}}))),
        (sealed(json!({})), json!({"unevaluatedProperties": int})),
        (
            json!({"prefixItems": [int], "unevaluatedItems": false}),
            json!({"prefixItems": [int, int], "unevaluatedItems": false}),
        ),
        (json!({"contains": int}), json!({"contains": {"type": "number"}})),
        (json!({"contains": int, "maxContains": 1}), json!({"contains": int, "maxContains": 2})),
        (json!({"dependentRequired": {"a": ["b"], "c": ["d"]}}), json!({"dependentRequired": {"a": ["b"]}})),
        (
            json!({"dependentSchemas": {"a": {"maxProperties": 1}}}),
            json!({"dependentSchemas": {"a": {"maxProperties": 2}}}),
        ),
        (json!({"type": "string"}), json!({"not": int})),
        (json!({"if": {"type": "number"}, "then": {"minimum": 0}}), json!({"if": int, "then": {"minimum": 0}})),
    ] {
        let (old, new) = (modern(narrow.clone()), modern(wide.clone()));
        assert_eq!([reads(&new, &old), reads(&old, &new)], [true, false], "{narrow} to {wide}");
    }
}

/// A small schema over the names `a` and `b`. It has no `oneOf` and no `default`, for which the comparison is lenient.
fn invent(random: &mut Xoshiro256PlusPlus, depth: usize) -> Value {
    if depth == 0 {
        let leaves = [json!(true), json!(false), json!({"type": "integer"}), json!({"type": "number"})];
        return leaves[random.random_range(0..leaves.len())].clone();
    }
    let mut schema = json!({});
    for _ in 0..random.random_range(1..=3) {
        let (name, count) = (["a", "b"][random.random_range(0..2)], random.random_range(0..3));
        let [one, other] = [(); 2].map(|()| {
            let depth = random.random_range(0..depth);
            invent(random, depth)
        });
        let choices = [
            json!({"properties": {name: one}}),
            json!({"patternProperties": {name: one}}),
            json!({"additionalProperties": one}),
            json!({"unevaluatedProperties": one}),
            json!({"unevaluatedProperties": false, "allOf": [{"properties": {name: one}}]}),
            json!({"unevaluatedProperties": false, "anyOf": [{"properties": {name: one}}, other]}),
            json!({"required": [name]}),
            json!({"propertyNames": {"const": name}}),
            json!({"dependentRequired": {name: ["b"]}}),
            json!({"dependentSchemas": {name: one}}),
            json!({"allOf": [one]}),
            json!({"anyOf": [one, other]}),
            json!({"not": one}),
            json!({"if": one, "then": other}),
            json!({"if": one, "else": other}),
            json!({"prefixItems": [one]}),
            json!({"items": one, "minItems": count}),
            json!({"unevaluatedItems": one}),
            json!({"contains": one, "minContains": count}),
            json!({"contains": one, "maxContains": count}),
        ];
        let chosen = choices[random.random_range(0..choices.len())].as_object().unwrap().clone();
        schema.as_object_mut().unwrap().extend(chosen);
    }
    schema
}

#[test]
fn a_reader_that_is_called_compatible_allows_whatever_its_writer_does() {
    let scalars = [json!(1), json!(0.5), json!("s")];
    let mut values = vec![json!({}), json!([])];
    for one in &scalars {
        values.extend([one.clone(), json!([one]), json!({"a": one}), json!({"b": one}), json!({"c": one})]);
        values.extend(scalars.iter().flat_map(|other| [json!([one, other]), json!({"a": one, "b": other})]));
    }
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    let schemas = Vec::from_iter((0..250).map(|_| {
        let schema = modern(invent(random, 2));
        let allows = |value: &Value| schema.decodes(value.to_string().as_bytes(), &mut Effort::of(100_000)).is_ok();
        (Vec::from_iter(values.iter().map(allows)), schema)
    }));
    let mut compatible = 0;
    for ((read, reader), (written, writer)) in
        schemas.iter().flat_map(|it| schemas.iter().map(move |other| (it, other)))
    {
        let lost = (0..values.len()).find(|index| written[*index] && !read[*index]);
        let verdict = reads(reader, writer);
        assert!(!verdict || lost.is_none(), "{} after {}: {}", reader.text, writer.text, values[lost.unwrap()]);
        compatible += usize::from(verdict);
    }
    assert!(compatible > 2 * schemas.len(), "{compatible}");
}

#[test]
fn a_keyword_that_only_describes_may_be_wrong_in_an_import() {
    let schema = parse(Json, r#"{"type": "string", "examples": "a"}"#);
    assert!(schema.flaw.is_some() && schema.since == Version::V2);
    assert_decodes(&schema, &[(b"\"a\"", "ok"), (b"1", "not of type")]);
}
