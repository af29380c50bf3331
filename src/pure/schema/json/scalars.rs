//! Compares the keywords that hold no schema: types, values, bounds and patterns.

use std::collections::HashSet;

use serde_json::Value;

use crate::pure::schema::Break;

/// A set of JSON's types, as bits.
pub type Types = u8;

pub const OBJECT: Types = 1;
pub const ARRAY: Types = 1 << 1;
pub const STRING: Types = 1 << 2;
const INTEGER: Types = 1 << 3;
const FRACTION: Types = 1 << 4;
const BOOLEAN: Types = 1 << 5;
const NULL: Types = 1 << 6;
const NUMBER: Types = INTEGER | FRACTION;
pub const ANY: Types = (1 << 7) - 1;

const NAMES: [(&str, Types); 7] = [
    ("object", OBJECT),
    ("array", ARRAY),
    ("string", STRING),
    ("integer", INTEGER),
    ("number", NUMBER),
    ("boolean", BOOLEAN),
    ("null", NULL),
];

/// The types of the values that a schema's own keywords allow.
pub fn types(schema: &Value) -> Types {
    let named = |name: &Value| NAMES.iter().find(|(known, _)| name == known).map_or(0, |(_, types)| *types);
    let declared = match schema.get("type") {
        _ if schema == false => 0,
        Some(Value::Array(names)) => names.iter().map(named).fold(0, |all, one| all | one),
        Some(name) => named(name),
        None => ANY,
    };
    declared & values(schema).map_or(ANY, |values| values.iter().map(type_of).fold(0, |all, one| all | one))
}

fn type_of(value: &Value) -> Types {
    match value {
        Value::Null => NULL,
        Value::Bool(_) => BOOLEAN,
        Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() == 0.0) => INTEGER,
        Value::Number(_) => FRACTION,
        Value::String(_) => STRING,
        Value::Array(_) => ARRAY,
        Value::Object(_) => OBJECT,
    }
}

/// The only values that a schema allows, if it lists them.
pub fn values(schema: &Value) -> Option<&[Value]> {
    schema.get("const").map(std::slice::from_ref).or_else(|| Some(schema.get("enum")?.as_array()?))
}

/// Checks that the reader's keywords allow every value that the writer's do, among values of the types `written`.
pub fn compare(reader: &Value, writer: &Value, written: Types) -> Result<(), Break> {
    if let Some(known) = values(reader) {
        let (known, listed) = (HashSet::<_>::from_iter(known), values(writer));
        let listed = listed.ok_or_else(|| Break::new("ENUM_ARRAY_NARROWED", "only the reader lists its values"))?;
        if let Some(value) = listed.iter().find(|value| type_of(value) & written != 0 && !known.contains(value)) {
            return Err(Break::new("ENUM_ARRAY_NARROWED", format!("the reader does not allow {value}")));
        }
    }
    if let Some((name, _)) = NAMES.iter().find(|(_, named)| named & written & !types(reader) != 0) {
        return Err(Break::new("TYPE_NARROWED", format!("the writer allows type {name}, and the reader does not")));
    }
    let number = |schema: &Value, keyword: &str| schema.get(keyword).and_then(Value::as_f64);
    let narrowed =
        |keyword: &str| Err(Break::new("CONSTRAINT_NARROWED", format!("the reader's {keyword} is stricter")));
    let counts = [
        (STRING, "minLength", "maxLength"),
        (ARRAY, "minItems", "maxItems"),
        (OBJECT, "minProperties", "maxProperties"),
    ];
    for (_, least, most) in counts.into_iter().filter(|(types, ..)| types & written != 0) {
        if number(reader, least).unwrap_or(0.0) > number(writer, least).unwrap_or(0.0) {
            return narrowed(least);
        }
        if number(reader, most).unwrap_or(f64::INFINITY) < number(writer, most).unwrap_or(f64::INFINITY) {
            return narrowed(most);
        }
    }
    if written & NUMBER != 0 {
        for (inclusive, exclusive, sign) in
            [("minimum", "exclusiveMinimum", 1.0), ("maximum", "exclusiveMaximum", -1.0)]
        {
            if bound(reader, inclusive, exclusive, sign) > bound(writer, inclusive, exclusive, sign) {
                return narrowed(inclusive);
            }
        }
        let step = number(writer, "multipleOf").or((written & FRACTION == 0).then_some(1.0));
        if number(reader, "multipleOf").is_some_and(|read| step.is_none_or(|step| (step / read).fract() != 0.0)) {
            return narrowed("multipleOf");
        }
    }
    for (types, keyword) in [(STRING, "pattern"), (ARRAY, "uniqueItems")] {
        if written & types != 0 && reader.get(keyword).is_some_and(|read| read != false && *read != writer[keyword]) {
            return narrowed(keyword);
        }
    }
    Ok(())
}

/// A schema's minimum or maximum, as a pair that compares greater when the bound is stricter. In draft 4, the keyword
/// `exclusive` is a boolean that modifies `inclusive`; in later drafts it is a number.
fn bound(schema: &Value, inclusive: &str, exclusive: &str, sign: f64) -> (f64, bool) {
    let limit = |keyword: &str| schema[keyword].as_f64().map(|limit| limit * sign);
    let closed = limit(inclusive).map_or((f64::NEG_INFINITY, false), |limit| (limit, schema[exclusive] == true));
    limit(exclusive).map(|limit| (limit, true)).filter(|open| *open > closed).unwrap_or(closed)
}
