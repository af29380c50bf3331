use super::*;

fn convert(schema: Value, values: &[Value]) -> Outcome {
    Append::with(Format::Json, &[schema]).values(values.iter().map(|value| (1, value.to_string())))
}

#[test]
fn json_has_columns_wherever_its_schema_gives_types() {
    let schema = json!({
        "type": "object",
        "definitions": {"part": {"properties": {"n": {"type": "number"}, "in": {"$ref": "#/definitions/part"}}}},
        "allOf": [{"properties": {"at": {"type": "string", "format": "date-time"}}}],
        "properties": {
            "any": {},
            "day": {"oneOf": [{"type": "null"}, {"type": "string", "format": "date"}]},
            "either": {"type": ["integer", "string", "null"]},
            "kind": {"enum": ["a", "b"]},
            "list": {"type": "array", "items": {"type": "boolean"}},
            "map": {"type": "object", "additionalProperties": {"type": "integer"}},
            "part": {"$ref": "#/definitions/part"},
        },
    });
    let value = json!({
        "any": [1, {}], "at": "1970-01-01T01:00:01.5+01:00", "day": "1970-01-03", "either": 2.0, "kind": "a",
        "list": [true, null], "map": {"k": 1}, "part": {"n": 1, "in": {"n": 2}}, "unnamed": "kept",
    });
    let wrong = [json!({"map": {"k": 1.5}}), json!({"at": "yesterday"}), json!({"either": u64::MAX}), json!([])];
    let outcome = convert(schema, &[&[value, json!({"either": "x", "day": null})], &wrong[..]].concat());
    let row = json!({
        "any": "[1,{}]", "at": 1_500_000, "day": 2, "either": {"integer": 2}, "kind": "a", "list": [true, null],
        "map": {"k": 1}, "part": {"n": "1.0", "in": r#"{"n":2}"#}, "_additional": r#"{"unnamed":"kept"}"#,
    });
    assert_eq!(outcome.rows[..2], [Ok(row), Ok(json!({"either": {"string": "x"}}))]);
    for (offset, reason) in (2..).zip(["in field map, a value is not", "RFC 3339", "64 bits", "not of the type"]) {
        outcome.assert_rejected(offset, reason);
    }
}

#[test]
fn a_value_that_would_take_too_much_memory_is_not_parsed() {
    let (objects, text) = (format!("[{}0]", r#"{"a":0},"#.repeat(70_000)), json!(["{".repeat(70_000)]).to_string());
    let outcome = Append::with(Format::Json, &[json!({})]).values([(1, objects), (1, text)]);
    outcome.assert_rejected(0, "too many objects");
    assert!(outcome.rows[1].is_ok());
}

#[test]
fn names_of_any_spelling_get_columns_that_readers_can_tell_apart() {
    let names = ["", "ID", "_file", "_kafka", "a.b", "a_b", "id", "x\"; DROP --", "名前"];
    let properties = Value::from_iter(names.map(|name| (name, json!({"type": "integer"}))));
    let values = [Value::from_iter(names.into_iter().zip(0..)), json!({"other": 1})];
    let outcome = convert(json!({"properties": properties, "additionalProperties": false}), &values);
    let columns = ["value", "ID", "value_file", "value_kafka", "a_b", "a_b_2", "id_2", "x\"; DROP --", "名前"];
    assert_eq!(outcome.rows[0], Ok(Value::from_iter(columns.into_iter().zip(0..))));
    outcome.assert_rejected(1, "a property that the schema forbids");
}
