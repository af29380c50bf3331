//! Reduces a schema to what `apache_avro` can parse in bounded time and memory.
//!
//! That crate expands defaults without limit, and copies a type once for each alias and for each record around it. So
//! defaults and aliases are renamed to attributes that the crate passes through untouched. Logical types are dropped,
//! because they do not change the encoding.

use serde_json::{Map, Value};

use super::names::Names;
use crate::pure::limits::{AVRO_NESTED_PARTS, SCHEMA_NAME_BYTES};
use crate::pure::schema::Invalid;

pub const ALIASES: &str = "_aliases";
/// Holds the default's JSON as a string, which is cheap to copy.
pub const DEFAULT: &str = "_default";

pub struct Outliner {
    names: Names,
    /// Whether a name of a type, a field or a symbol had to be escaped.
    pub defines_odd_name: bool,
    /// Each part counts once for every level that it lies below.
    parts: usize,
}

impl Outliner {
    pub fn new(names: Names) -> Outliner {
        Outliner { names, defines_odd_name: false, parts: 0 }
    }

    pub fn schema(&mut self, schema: &Value, depth: usize) -> Result<Value, Invalid> {
        self.count(1, depth)?;
        match schema {
            Value::Array(branches) => branches.iter().map(|branch| self.schema(branch, depth)).collect(),
            Value::Object(members) => self.members(members, depth + 1, false).map(Value::Object),
            name => respelled(name, |name| self.names.escape_dotted(name)),
        }
    }

    /// Reduces the JSON object that describes a type or a field.
    fn members(
        &mut self,
        members: &Map<String, Value>,
        depth: usize,
        is_field: bool,
    ) -> Result<Map<String, Value>, Invalid> {
        let mut outline = Map::new();
        for (key, value) in members {
            let (key, value) = match (key.as_str(), value) {
                // An error is a record that a protocol can throw.
                ("type", _) if self.names == Names::Any && value == "error" && members.contains_key("fields") => {
                    ("type", "record".into())
                }
                ("type" | "items" | "values", _) => (key.as_str(), self.schema(value, depth)?),
                ("name" | "namespace" | "size", Value::Null) => continue,
                ("name", _) if is_field => ("name", self.define(value, Names::escape)?),
                ("name" | "namespace", _) => (key.as_str(), self.define(value, Names::escape_dotted)?),
                ("size", _) => ("size", checked_name(value)?),
                ("fields", Value::Array(fields)) => {
                    ("fields", fields.iter().map(|field| self.field(field, depth)).collect::<Result<_, _>>()?)
                }
                ("symbols" | "aliases", Value::Array(names)) if names.iter().all(Value::is_string) => {
                    self.count(names.len(), depth)?;
                    if key == "aliases" {
                        (ALIASES, names.iter().map(checked_name).collect::<Result<_, _>>()?)
                    } else {
                        ("symbols", names.iter().map(|it| self.define(it, Names::escape)).collect::<Result<_, _>>()?)
                    }
                }
                ("aliases", _) => return Err(Invalid::new("aliases must be a list of names")),
                ("default", _) => (DEFAULT, value.to_string().into()),
                _ => continue,
            };
            outline.insert(key.to_owned(), value);
        }
        Ok(outline)
    }

    fn field(&mut self, field: &Value, depth: usize) -> Result<Value, Invalid> {
        let Value::Object(members) = field else { return self.schema(field, depth) };
        self.count(1, depth)?;
        self.members(members, depth + 1, true).map(Value::Object)
    }

    fn define(&mut self, name: &Value, escape: fn(Names, &str) -> String) -> Result<Value, Invalid> {
        let escaped = respelled(name, |name| escape(self.names, name))?;
        self.defines_odd_name |= escaped != *name;
        Ok(escaped)
    }

    fn count(&mut self, parts: usize, depth: usize) -> Result<(), Invalid> {
        self.parts += parts * depth;
        if self.parts > AVRO_NESTED_PARTS { Err(Invalid::new("it has too many parts for its depth")) } else { Ok(()) }
    }
}

fn respelled(name: &Value, spell: impl FnOnce(&str) -> String) -> Result<Value, Invalid> {
    checked_name(name).map(|checked| name.as_str().map_or(checked, |name| spell(name).into()))
}

fn checked_name(name: &Value) -> Result<Value, Invalid> {
    match name {
        Value::String(name) if name.len() > SCHEMA_NAME_BYTES => {
            Err(Invalid::new(format!("a name is longer than {SCHEMA_NAME_BYTES} bytes")))
        }
        Value::Array(_) | Value::Object(_) => Err(Invalid::new(format!("expected a name or a size, not {name}"))),
        _ => Ok(name.clone()),
    }
}
