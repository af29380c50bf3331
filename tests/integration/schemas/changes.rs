//! The table of changes. Each gives the rule and the field that it breaks backwards and forwards, or "" for none.

use serde_json::{Value, json};

pub struct Change {
    pub name: &'static str,
    pub old: String,
    pub new: String,
    pub backward: &'static str,
    pub forward: &'static str,
}

fn changes<T>(rows: Vec<(&'static str, T, T, &'static str, &'static str)>, text: impl Fn(T) -> String) -> Vec<Change> {
    let change =
        |(name, old, new, backward, forward)| Change { name, old: text(old), new: text(new), backward, forward };
    rows.into_iter().map(change).collect()
}

#[rustfmt::skip]
pub fn avro() -> Vec<Change> {
    const NO_DEFAULT: &str = "READER_FIELD_MISSING_DEFAULT_VALUE at /a";
    const MISMATCH: &str = "TYPE_MISMATCH at /a";
    let a = |kind: Value| json!([{"name": "a", "type": kind}]);
    let (none, int, string) = (|| json!([]), || a(json!("int")), || a(json!("string")));
    let defaulted = || json!([{"name": "a", "type": "int", "default": 0}]);
    let symbols = |symbols: &[&str]| json!({"type": "enum", "name": "E", "symbols": symbols});
    let lenient = |symbols: &[&str]| a(json!({"type": "enum", "name": "E", "symbols": symbols, "default": "X"}));
    let inner = |name, aliases: &[&str], fields: Value| a(json!({"type": "record", "name": name, "aliases": aliases, "fields": fields}));
    let fixed = |size| a(json!({"type": "fixed", "name": "F", "size": size}));
    let list = |kind| json!([{"name": "next", "type": ["null", "R"]}, {"name": "a", "type": kind}]);
    let of = |container, key: &str, kind| a(json!({"type": container, key: kind}));
    changes(vec![
        ("Add a field with a default", none(), defaulted(), "", ""),
        ("Add a field without a default", none(), int(), NO_DEFAULT, ""),
        ("Remove a field with a default", defaulted(), none(), "", ""),
        ("Remove a field without a default", int(), none(), "", NO_DEFAULT),
        ("Rename a field", int(), json!([{"name": "b", "type": "int"}]), "READER_FIELD_MISSING_DEFAULT_VALUE at /b", NO_DEFAULT),
        ("Rename a field, with an alias", int(), json!([{"name": "b", "type": "int", "aliases": ["a"]}]), "", NO_DEFAULT),
        ("Widen `int` to `long`", int(), a(json!("long")), "", MISMATCH),
        ("Narrow `double` to `float`", a(json!("double")), a(json!("float")), MISMATCH, ""),
        ("Change `int` to `string`", int(), string(), MISMATCH, MISMATCH),
        ("Change `string` to `bytes`", string(), a(json!("bytes")), "", ""),
        ("Add a logical type", int(), a(json!({"type": "int", "logicalType": "date"})), "", ""),
        ("Make a field optional", int(), a(json!(["null", "int"])), "", MISMATCH),
        ("Make a field required", a(json!(["null", "int"])), int(), MISMATCH, ""),
        ("Add a branch to a union", a(json!(["null", "int"])), a(json!(["null", "int", "string"])), "", "MISSING_UNION_BRANCH at /a"),
        ("Add a symbol to an enum", a(symbols(&["X"])), a(symbols(&["X", "Y"])), "", "MISSING_ENUM_SYMBOLS at /a"),
        ("Add a symbol to an enum with a default", lenient(&["X"]), lenient(&["X", "Y"]), "", ""),
        ("Resize a `fixed`", fixed(4), fixed(8), "FIXED_SIZE_MISMATCH at /a", "FIXED_SIZE_MISMATCH at /a"),
        ("Rename a record", inner("I", &[], none()), inner("J", &[], none()), "NAME_MISMATCH at /a", "NAME_MISMATCH at /a"),
        ("Rename a record, with an alias", inner("I", &[], none()), inner("J", &["I"], none()), "", "NAME_MISMATCH at /a"),
        ("Move a record to another namespace", inner("x.I", &[], none()), inner("y.I", &[], none()), "", ""),
        ("Add a nested field without a default", inner("I", &[], none()), inner("I", &[], int()), "READER_FIELD_MISSING_DEFAULT_VALUE at /a/a", ""),
        ("Widen the items of an array", of("array", "items", "int"), of("array", "items", "double"), "", MISMATCH),
        ("Change an array to a map", of("array", "items", "int"), of("map", "values", "int"), MISMATCH, MISMATCH),
        ("Widen a field of a recursive record", list("int"), list("long"), "", MISMATCH),
    ], |fields| json!({"type": "record", "name": "R", "fields": fields}).to_string())
}

#[rustfmt::skip]
pub fn protobuf() -> Vec<Change> {
    const SCALAR: &str = "FIELD_SCALAR_KIND_CHANGED at /M/a";
    const LABEL: &str = "FIELD_NUMERIC_LABEL_CHANGED at /M/a";
    let (none, int) = ("message M {}", "message M { optional int32 a = 1; }");
    let (string, required) = ("message M { optional string a = 1; }", "message M { required int32 a = 1; }");
    let choice = "message M { oneof o { int32 a = 1; int32 b = 2; } }";
    changes(vec![
        ("Add a field", none, int, "", ""),
        ("Add a field with a default", none, "message M { optional int32 a = 1 [default = 7]; }", "", ""),
        ("Remove a field", int, none, "", ""),
        ("Rename a field", int, "message M { optional int32 b = 1; }", "", ""),
        ("Change `int32` to `uint64`", int, "message M { optional uint64 a = 1; }", "", ""),
        ("Change `int32` to an enum", int, "message M { optional E a = 1; enum E { X = 0; } }", "", ""),
        ("Change `string` to `bytes`", string, "message M { optional bytes a = 1; }", "", ""),
        ("Change `int32` to `sint32`", int, "message M { optional sint32 a = 1; }", SCALAR, SCALAR),
        ("Change `int32` to `string`", int, string, SCALAR, SCALAR),
        ("Change `string` to a message", string, "message M { optional M a = 1; }", "FIELD_KIND_CHANGED at /M/a", "FIELD_KIND_CHANGED at /M/a"),
        ("Give a field another message", "message M { optional M a = 1; } message N {}", "message M { optional N a = 1; } message N {}", "FIELD_NAMED_TYPE_CHANGED at /M/a", "FIELD_NAMED_TYPE_CHANGED at /M/a"),
        ("Give a field a message with the same fields", "message M { optional N a = 1; } message N {} message O {}", "message M { optional O a = 1; } message N {} message O {}", "", ""),
        ("The same, with a field of another type", "message M { optional N a = 1; } message N { optional int32 a = 1; } message O { optional bytes a = 1; }", "message M { optional O a = 1; } message N { optional int32 a = 1; } message O { optional bytes a = 1; }", "FIELD_SCALAR_KIND_CHANGED at /N/a", "FIELD_SCALAR_KIND_CHANGED at /O/a"),
        ("Make a string repeated", string, "message M { repeated string a = 1; }", "", ""),
        ("Make a number repeated", int, "message M { repeated int32 a = 1; }", LABEL, LABEL),
        ("Change the values of a map from `int32` to `string`", "message M { map<string, int32> a = 1; }", "message M { map<string, string> a = 1; }", SCALAR, SCALAR),
        ("Make a field required", int, required, "REQUIRED_FIELD_ADDED at /M/a", ""),
        ("Add a required field", none, required, "REQUIRED_FIELD_ADDED at /M/a", "REQUIRED_FIELD_REMOVED at /M/a"),
        ("Add a message", none, "message M { message N {} }", "", "MESSAGE_REMOVED at /M.N"),
        ("Rename a message", none, "message N {}", "MESSAGE_REMOVED at /M", "MESSAGE_REMOVED at /N"),
        ("Change the package", none, "package p; message M {}", "PACKAGE_CHANGED at /", "PACKAGE_CHANGED at /"),
        ("Move one field into a new `oneof`", int, "message M { oneof o { int32 a = 1; } }", "", ""),
        ("Move two fields into a `oneof`", "message M { optional int32 a = 1; optional int32 b = 2; }", choice, "MULTIPLE_FIELDS_MOVED_TO_ONEOF at /M/b", ""),
        ("Add a field to a `oneof`", "message M { oneof o { int32 a = 1; } }", choice, "", "ONEOF_FIELD_REMOVED at /M/b"),
        ("Rename a `oneof`", choice, "message M { oneof p { int32 a = 1; int32 b = 2; } }", "", ""),
        ("Rename a `oneof`, and remove a field from it", choice, "message M { oneof p { int32 a = 1; } }", "ONEOF_FIELD_REMOVED at /M/b", ""),
    ], |body| format!("syntax = 'proto2'; {body}"))
}

#[rustfmt::skip]
pub fn json() -> Vec<Change> {
    const OPEN: &str = "PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL at /a";
    const CLOSED: &str = "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL at /a";
    const REQUIRED: &str = "REQUIRED_ATTRIBUTE_ADDED at /a";
    const TYPE: &str = "TYPE_NARROWED at /a";
    const CONSTRAINT: &str = "CONSTRAINT_NARROWED at /a";
    let open = |properties: Value| json!({"type": "object", "properties": properties});
    let closed = |properties: Value| super::with(open(properties), "additionalProperties", false);
    let required = |object| super::with(object, "required", json!(["a"]));
    let a = |schema: Value| closed(json!({"a": schema}));
    let of = |kind: &str| a(json!({"type": kind}));
    let (none, int) = (|| json!({}), || json!({"a": {"type": "integer"}}));
    let tree = |kind| closed(json!({"a": {"type": kind}, "kids": {"type": "array", "items": {"$ref": "#"}}}));
    let modern = |schema: Value| super::with(schema, "$schema", "https://json-schema.org/draft/2020-12/schema");
    let sealed = |base: Value| modern(json!({"allOf": [open(base)], "unevaluatedProperties": false}));
    let counted = |least: u8| modern(a(json!({"contains": {"type": "string"}, "minContains": least})));
    let defined = super::with(a(json!({"$ref": "#/definitions/n"})), "definitions", json!({"n": {"type": "integer"}}));
    changes(vec![
        ("Add a property to a closed object", closed(none()), closed(int()), "", CLOSED),
        ("Add a property to an open object", open(none()), open(int()), OPEN, ""),
        ("Remove a property from a closed object", closed(int()), closed(none()), CLOSED, ""),
        ("Remove a property from an open object", open(int()), open(none()), "", OPEN),
        ("Add a required property to a closed object", closed(none()), required(closed(int())), REQUIRED, CLOSED),
        ("The same, with a default", closed(none()), required(a(json!({"type": "integer", "default": 0}))), "", CLOSED),
        ("Rename a property of a closed object", closed(int()), closed(json!({"b": {"type": "integer"}})), CLOSED, "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL at /b"),
        ("Make a property required", closed(int()), required(closed(int())), REQUIRED, ""),
        ("Close an object", open(int()), closed(int()), "ADDITIONAL_PROPERTIES_NARROWED at /", ""),
        ("Widen `integer` to `number`", of("integer"), of("number"), "", TYPE),
        ("Change `integer` to `string`", of("integer"), of("string"), TYPE, TYPE),
        ("Allow `null`", of("string"), a(json!({"type": ["string", "null"]})), "", TYPE),
        ("Write a list of types as `oneOf`", a(json!({"type": ["string", "null"]})), a(json!({"oneOf": [{"type": "null"}, {"type": "string"}]})), "", ""),
        ("Add a branch to `anyOf`", a(json!({"anyOf": [{"type": "null"}]})), a(json!({"anyOf": [{"type": "null"}, {"type": "string"}]})), "", "SUM_TYPE_NARROWED at /a"),
        ("Add a value to an `enum`", a(json!({"enum": [1]})), a(json!({"enum": [1, 2]})), "", "ENUM_ARRAY_NARROWED at /a"),
        ("Raise `maxLength`", a(json!({"maxLength": 1})), a(json!({"maxLength": 2})), "", CONSTRAINT),
        ("Make a minimum exclusive", a(json!({"minimum": 1})), a(json!({"exclusiveMinimum": 1})), CONSTRAINT, ""),
        ("Add a `pattern`", of("string"), a(json!({"type": "string", "pattern": "x"})), CONSTRAINT, ""),
        ("Add a `not`", a(none()), a(json!({"not": {"const": 1}})), "KEYWORD_CHANGED at /a", ""),
        ("Exclude less with `not`", a(json!({"not": {"enum": [1, 2]}})), a(json!({"not": {"enum": [1]}})), "", "KEYWORD_CHANGED at /a"),
        ("Widen a `then`", a(json!({"if": {"type": "string"}, "then": {"maxLength": 1}})), a(json!({"if": {"type": "string"}, "then": {"maxLength": 2}})), "", "KEYWORD_CHANGED at /a"),
        ("Lower `minContains`", counted(3), counted(2), "", "KEYWORD_CHANGED at /a"),
        ("Widen `propertyNames`", a(json!({"propertyNames": {"maxLength": 1}})), a(json!({"propertyNames": {"maxLength": 2}})), "", "KEYWORD_CHANGED at /a"),
        ("Drop a name from `dependencies`", a(json!({"dependencies": {"x": ["y", "z"]}})), a(json!({"dependencies": {"x": ["y"]}})), "", "KEYWORD_CHANGED at /a"),
        ("Add a property under `unevaluatedProperties: false`", sealed(none()), sealed(int()), "", CLOSED),
        ("Widen the items of an array", a(json!({"items": {"type": "integer"}})), a(json!({"items": {"type": "number"}})), "", "TYPE_NARROWED at /a/*"),
        ("Move a schema behind a `$ref`", of("integer"), defined, "", ""),
        ("Widen a property of a recursive object", tree("integer"), tree("number"), "", TYPE),
        ("Add a description", of("string"), a(json!({"type": "string", "description": "x"})), "", ""),
    ], |schema| schema.to_string())
}
