//! JSON Schema as columns. A node's `source` is the set of JSON types that it takes, apart from null.
//!
//! Only what a schema says about types is used. A value that breaks its other rules, such as `minimum`, is still a row.

use std::collections::BTreeMap;

use iceberg::spec::{Datum, PrimitiveLiteral};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::Blame;
use crate::pure::columnar::Step;
use crate::pure::columnar::rows::Rows;
use crate::pure::columnar::shape::{Form, Kind, Member, Node, Walk};
use crate::pure::limits::{JSON_PARTS, TABLE_ROW_BYTES};
use crate::pure::schema::json::Bundle;
use crate::pure::schema::{Invalid, json_text};

const BOOLEAN: usize = 1;
const INTEGER: usize = 2;
const NUMBER: usize = INTEGER | 4;
const STRING: usize = 8;
const ARRAY: usize = 16;
const OBJECT: usize = 32;
const ANY: usize = 63;
const TYPES: [(&str, usize); 6] = [
    ("boolean", BOOLEAN),
    ("number", NUMBER),
    ("integer", INTEGER),
    ("string", STRING),
    ("array", ARRAY),
    ("object", OBJECT),
];
/// The `source` of the member that holds the properties which an object's schema does not name.
const ADDITIONAL: usize = 64;

/// What serde_json allocates for an object with any property, and for each further value.
const OBJECT_BYTES: usize = 640;
const ITEM_BYTES: usize = 64;

type Objects = Walk<*const Value>;

pub fn shape(bundle: &Bundle) -> Result<Node, Invalid> {
    Shaper { bundle, steps: 0 }.node(&[&bundle.document], "", &mut Walk::new())
}

struct Shaper<'a> {
    bundle: &'a Bundle,
    steps: usize,
}

impl<'a> Shaper<'a> {
    /// `schemas` all describe the same value, as when several branches of a `oneOf` have a property.
    fn node(&mut self, schemas: &[&'a Value], name: &str, walk: &mut Objects) -> Result<Node, Invalid> {
        walk.count(name)?;
        let (mut parts, mut known) = (Vec::new(), None);
        for schema in schemas {
            let types = self.types(schema, &mut parts)?;
            if types != ANY {
                known = Some(known.unwrap_or(0) | types);
            }
        }
        let types = known.unwrap_or(ANY);
        let is_choice = |(_, one): &(&str, usize)| types & one == *one && (*one != INTEGER || types & NUMBER != NUMBER);
        let form = match Vec::from_iter(TYPES.into_iter().filter(is_choice))[..] {
            _ if types == ANY => Form::Json,
            [] => Form::Leaf(Kind::String),
            [(_, only)] => self.form(only, &parts, walk)?,
            // It has a field for each type, of which one is set.
            ref choices => walk.nested(Vec::new(), |walk| {
                let members = choices.iter().map(|&(name, one)| {
                    walk.count(name)?;
                    Ok(Node::new(self.form(one, &parts, walk)?, one).named(name))
                });
                members.collect::<Result<_, Invalid>>().map(Form::Struct)
            })?,
        };
        Ok(Node::new(form, types))
    }

    /// The types that a schema allows. It and all that apply along with it are added to `parts`.
    fn types(&mut self, schema: &'a Value, parts: &mut Vec<&'a Value>) -> Result<usize, Invalid> {
        self.spend(1)?;
        if let Some(target) = self.bundle.target(schema) {
            return self.types(target, parts);
        }
        parts.push(schema);
        self.spend(list(&schema["enum"]).len())?;
        let mut types = own_types(schema);
        for inner in list(&schema["allOf"]) {
            types &= self.types(inner, parts)?;
        }
        for branches in ["anyOf", "oneOf"].map(|keyword| list(&schema[keyword])).into_iter().filter(|it| !it.is_empty())
        {
            types &= branches.iter().try_fold(0, |any, branch| Ok::<_, Invalid>(any | self.types(branch, parts)?))?;
        }
        Ok(types)
    }

    fn form(&mut self, one: usize, parts: &[&'a Value], walk: &mut Objects) -> Result<Form, Invalid> {
        let parts = Vec::from_iter(parts.iter().copied().filter(|part| own_types(part) & one != 0));
        let all = |keyword: &str| Vec::from_iter(parts.iter().filter_map(|part| part.get(keyword)));
        let identity = parts.iter().map(|part| std::ptr::from_ref(*part)).collect();
        match one {
            BOOLEAN => Ok(Form::Leaf(Kind::Boolean)),
            INTEGER => Ok(Form::Leaf(Kind::Long)),
            NUMBER => Ok(Form::Leaf(Kind::Double)),
            STRING => {
                let mut formats =
                    parts.iter().filter(|part| own_types(part) != ANY).map(|part| part["format"].as_str());
                Ok(Form::Leaf(match formats.next().flatten().filter(|first| formats.all(|it| it == Some(first))) {
                    Some("date-time") => Kind::Timestamptz,
                    Some("date") => Kind::Date,
                    Some("uuid") => Kind::Uuid,
                    _ => Kind::String,
                }))
            }
            ARRAY if all("prefixItems").is_empty() && !all("items").iter().any(|items| items.is_array()) => {
                walk.nested(identity, |walk| Ok(Form::List(self.node(&all("items"), "", walk)?.into())))
            }
            OBJECT => walk.nested(identity, |walk| self.object(&parts, walk)),
            _ => Ok(Form::Json),
        }
    }

    fn object(&mut self, parts: &[&'a Value], walk: &mut Objects) -> Result<Form, Invalid> {
        let mut properties = BTreeMap::<&str, Vec<&Value>>::new();
        for (name, schema) in parts.iter().filter_map(|part| part["properties"].as_object()).flatten() {
            self.spend(1)?;
            properties.entry(name).or_default().push(schema);
        }
        let has_patterns = parts.iter().any(|part| part.get("patternProperties").is_some());
        if properties.is_empty() {
            let values = Vec::from_iter(parts.iter().filter_map(|part| part.get("additionalProperties")));
            if has_patterns || !values.iter().any(|schema| schema.is_object()) {
                return Ok(Form::Json);
            }
            return Ok(Form::Map(Node::leaf(Kind::String).into(), self.node(&values, "", walk)?.into()));
        }
        let members = properties.iter().map(|(name, schemas)| Ok(self.node(schemas, name, walk)?.named(name)));
        let mut members = members.collect::<Result<Vec<_>, Invalid>>()?;
        let is_open = |part: &&Value| part.get("properties").is_some() && part["additionalProperties"] != false;
        if has_patterns || parts.iter().any(is_open) {
            members.push(Node::new(Form::Json, ADDITIONAL).named("_additional"));
        }
        Ok(Form::Struct(members))
    }

    fn spend(&mut self, steps: usize) -> Result<(), Invalid> {
        self.steps += steps;
        if self.steps > 2 * JSON_PARTS { Err(Invalid::new("it has too many parts")) } else { Ok(()) }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn own_types(schema: &Value) -> usize {
    let named = |name: &Value| TYPES.iter().find(|(known, _)| name == known).map_or(0, |(_, types)| *types);
    match (schema.get("type"), schema.get("const"), schema.get("enum")) {
        (Some(Value::Array(names)), ..) => names.iter().map(named).fold(0, |all, one| all | one),
        (Some(name), ..) => named(name),
        (_, Some(value), _) => type_of(value),
        (.., Some(values)) => list(values).iter().map(type_of).fold(0, |all, one| all | one),
        _ if schema.get("properties").is_some() => OBJECT,
        _ => ANY,
    }
}

fn type_of(value: &Value) -> usize {
    match value {
        Value::Null => 0,
        Value::Bool(_) => BOOLEAN,
        Value::Number(number) if number.as_f64().is_some_and(|real| real.fract() == 0.0) => INTEGER,
        Value::Number(_) => NUMBER,
        Value::String(_) => STRING,
        Value::Array(_) => ARRAY,
        Value::Object(_) => OBJECT,
    }
}

pub fn decode(root: &Node, payload: &[u8], rows: &mut Rows) -> Result<(), Invalid> {
    if payload.len() > TABLE_ROW_BYTES / OBJECT_BYTES && parsed_bytes(payload) > TABLE_ROW_BYTES {
        return Err(Invalid::new("it has too many objects and items to be parsed"));
    }
    let mut decoder = Decoder { rows, blame: Blame::default() };
    decoder.value(root, &json_text::parse(payload)?).map_err(|reason| decoder.blame.explain(reason))
}

/// About how much memory a text takes once it is parsed, apart from its strings.
fn parsed_bytes(json: &[u8]) -> usize {
    let (mut in_string, mut escaped) = (false, false);
    let weight = |byte: &u8| {
        in_string ^= *byte == b'"' && !escaped;
        escaped = *byte == b'\\' && !escaped;
        match byte {
            b'{' if !in_string => OBJECT_BYTES,
            b'[' | b',' | b':' if !in_string => ITEM_BYTES,
            _ => 0,
        }
    };
    json.iter().map(weight).sum()
}

struct Decoder<'a> {
    rows: &'a mut Rows,
    blame: Blame<'a>,
}

impl<'a> Decoder<'a> {
    fn value(&mut self, node: &'a Node, value: &Value) -> Step {
        const WRONG_TYPE: &str = "a value is not of the type that the schema gives";
        let column = node.column;
        match (&node.form, value) {
            (_, Value::Null) => {
                self.rows.null(column);
                Ok(())
            }
            (Form::Json, _) => self.rows.bytes(column, value.to_string().as_bytes()),
            (Form::Struct(choices), _) if node.source != OBJECT => {
                let choice = choices.iter().find(|choice| choice.node.source & type_of(value) == type_of(value));
                self.value(&choice.ok_or(WRONG_TYPE)?.node, value)?;
                self.rows.end(column)
            }
            (Form::Struct(members), Value::Object(object)) => {
                self.members(members, object)?;
                self.rows.end(column)
            }
            (Form::List(element), Value::Array(items)) => {
                for item in items {
                    self.rows.begin_item(column)?;
                    self.value(element, item)?;
                }
                self.rows.end(column)
            }
            (Form::Map(key, inner), Value::Object(object)) => {
                for (name, item) in object {
                    self.rows.begin_item(column)?;
                    self.rows.bytes(key.column, name.as_bytes())?;
                    self.value(inner, item)?;
                }
                self.rows.end(column)
            }
            (Form::Leaf(Kind::Boolean), Value::Bool(boolean)) => self.rows.integer(column, *boolean),
            (Form::Leaf(Kind::Long), Value::Number(number)) if type_of(value) == INTEGER => {
                // Beyond 2^53, a number that was written with a point may already have lost digits.
                let exact = number.as_f64().filter(|real| real.abs() < 9e15).map(|real| real as i64);
                self.rows.integer(column, number.as_i64().or(exact).ok_or("an integer does not fit in 64 bits")?)
            }
            (Form::Leaf(Kind::Double), Value::Number(number)) => {
                self.rows.real(column, number.as_f64().ok_or(WRONG_TYPE)?)
            }
            (Form::Leaf(Kind::String), Value::String(text)) => self.rows.bytes(column, text.as_bytes()),
            (Form::Leaf(Kind::Uuid), Value::String(text)) => {
                self.rows.bytes(column, Uuid::try_parse(text).or(Err("a string is no UUID"))?.as_bytes())
            }
            (Form::Leaf(kind @ (Kind::Date | Kind::Timestamptz)), Value::String(text)) => {
                let parsed =
                    if *kind == Kind::Date { Datum::date_from_str(text) } else { Datum::timestamptz_from_str(text) };
                match parsed.map(PrimitiveLiteral::from) {
                    Ok(PrimitiveLiteral::Int(days)) => self.rows.integer(column, days),
                    Ok(PrimitiveLiteral::Long(micros)) => self.rows.integer(column, micros),
                    _ => Err("a date or time is not as RFC 3339 writes it"),
                }
            }
            _ => Err(WRONG_TYPE),
        }
    }

    fn members(&mut self, members: &'a [Member], object: &Map<String, Value>) -> Step {
        let (named, additional) = members.split_at(members.partition_point(|member| member.node.source != ADDITIONAL));
        let mut found = 0;
        for (member, value) in named.iter().filter_map(|member| Some((member, object.get(&member.name)?))) {
            let outcome = self.value(&member.node, value);
            self.blame.within(&member.name, outcome)?;
            found += 1;
        }
        if found == object.len() {
            return Ok(());
        }
        let column = additional.first().ok_or("an object has a property that the schema forbids")?.node.column;
        let is_named = |name: &String| named.binary_search_by(|member| member.name.cmp(name)).is_ok();
        let others = BTreeMap::from_iter(object.iter().filter(|(name, _)| !is_named(name)));
        self.rows.bytes(column, &serde_json::to_vec(&others).or(Err("it cannot become JSON"))?)
    }
}
