//! A schema's types, with every name resolved.

use std::collections::{BTreeMap, HashMap, HashSet};

use apache_avro::Schema as Parsed;
use apache_avro::schema::{Name as ParsedName, RecordSchema};
use serde_json::Value;

use super::logical::Logical;
use super::names::Names;
use super::outline::{ALIASES, DEFAULT};
use crate::pure::schema::{Invalid, json_text};

/// A place in `Types::all`.
pub type TypeId = usize;
type Attributes = BTreeMap<String, Value>;

pub struct Types {
    pub all: Vec<Type>,
    /// For each of `all`.
    pub logical: Vec<Option<Logical>>,
    pub root: TypeId,
}

pub enum Type {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Array(TypeId),
    Map(TypeId),
    Union(Vec<TypeId>),
    Record { name: Box<Name>, fields: Vec<Field> },
    Enum { name: Box<Name>, symbols: HashSet<String>, in_order: Box<[String]>, has_default: bool },
    Fixed { name: Box<Name>, size: usize },
}

pub struct Name {
    pub full: String,
    /// The aliases, as full names.
    pub aliases: HashSet<String>,
}

pub struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    pub default: Option<Value>,
    pub kind: TypeId,
}

impl Type {
    pub fn name(&self) -> Option<&Name> {
        match self {
            Type::Record { name, .. } | Type::Enum { name, .. } | Type::Fixed { name, .. } => Some(name),
            _ => None,
        }
    }

    /// What to call it in a message.
    pub fn label(&self) -> &str {
        match self {
            Type::Null => "null",
            Type::Boolean => "boolean",
            Type::Int => "int",
            Type::Long => "long",
            Type::Float => "float",
            Type::Double => "double",
            Type::Bytes => "bytes",
            Type::String => "string",
            Type::Array(_) => "array",
            Type::Map(_) => "map",
            Type::Union(_) => "union",
            Type::Record { name, .. } | Type::Enum { name, .. } | Type::Fixed { name, .. } => &name.full,
        }
    }
}

impl Types {
    /// `schemas` is a record with a field for each import, and lastly one for the schema itself. `written` has
    /// them as they were written, since the parser is not shown logical types.
    pub(super) fn of<'a>(
        schemas: &Parsed,
        written: impl Iterator<Item = &'a Value>,
        names: Names,
    ) -> Result<Types, Invalid> {
        let Parsed::Record(schemas) = schemas else { return Err(Invalid::new("it is not an Avro schema")) };
        let (mut builder, mut root) = (Builder { names, ..Builder::default() }, 0);
        for (field, written) in schemas.fields.iter().zip(written) {
            builder.first_of_schema = builder.all.len();
            root = builder.add(&field.schema, written)?;
        }
        Ok(Types { all: builder.all, logical: builder.logical, root })
    }

    /// With their namespaces spelled out, names can take more memory than the text does.
    pub(super) fn name_bytes(&self) -> usize {
        self.all
            .iter()
            .filter_map(Type::name)
            .flat_map(|name| name.aliases.iter().chain([&name.full]))
            .map(String::len)
            .sum()
    }
}

#[derive(Default)]
struct Builder {
    names: Names,
    all: Vec<Type>,
    logical: Vec<Option<Logical>>,
    named: HashMap<String, TypeId>,
    /// The first type of the schema that is being added. A schema may redefine a name from an import, whose type comes
    /// before this one, but may not define a name twice itself.
    first_of_schema: TypeId,
}

impl Builder {
    fn add(&mut self, parsed: &Parsed, mut written: &Value) -> Result<TypeId, Invalid> {
        if let Parsed::Ref { name } = parsed {
            let name = self.names.unescape(&name.fullname(None));
            return self.named.get(&name).copied().ok_or_else(|| Invalid::new(format!("{name} is not defined")));
        }
        let id = self.all.len();
        while written["type"].is_object() || written["type"].is_array() {
            written = &written["type"];
        }
        self.all.push(Type::Null);
        self.logical.push(Logical::of(written));
        self.all[id] = match parsed {
            Parsed::Null => Type::Null,
            Parsed::Boolean => Type::Boolean,
            Parsed::Int => Type::Int,
            Parsed::Long => Type::Long,
            Parsed::Float => Type::Float,
            Parsed::Double => Type::Double,
            Parsed::Bytes => Type::Bytes,
            Parsed::String => Type::String,
            Parsed::Array(array) => Type::Array(self.add(&array.items, &written["items"])?),
            Parsed::Map(map) => Type::Map(self.add(&map.types, &written["values"])?),
            Parsed::Union(union) => {
                let branches = union.variants().iter().enumerate();
                Type::Union(
                    branches.map(|(place, branch)| self.add(branch, &written[place])).collect::<Result<_, _>>()?,
                )
            }
            Parsed::Record(record) => Type::Record {
                name: self.define(&record.name, &record.attributes, id)?,
                fields: self.fields(record, &written["fields"])?,
            },
            Parsed::Enum(parsed) => {
                let name = self.define(&parsed.name, &parsed.attributes, id)?;
                let in_order = Box::<[_]>::from_iter(parsed.symbols.iter().map(|symbol| self.names.unescape(symbol)));
                let symbols = HashSet::from_iter(in_order.iter().cloned());
                let default = default(&parsed.attributes)?.filter(|default| !default.is_null());
                if default.as_ref().is_some_and(|default| !default.as_str().is_some_and(|it| symbols.contains(it))) {
                    return Err(Invalid::new(format!("the default of {} is not one of its symbols", name.full)));
                }
                Type::Enum { name, symbols, in_order, has_default: default.is_some() }
            }
            Parsed::Fixed(fixed) => {
                Type::Fixed { name: self.define(&fixed.name, &fixed.attributes, id)?, size: fixed.size }
            }
            _ => return Err(Invalid::new("it has a type that Avro does not define")),
        };
        Ok(id)
    }

    fn fields(&mut self, record: &RecordSchema, written: &Value) -> Result<Vec<Field>, Invalid> {
        let fields = record.fields.iter().enumerate().map(|(place, field)| {
            Ok(Field {
                name: self.names.unescape(&field.name),
                aliases: aliases(&field.custom_attributes).map(str::to_owned).collect(),
                default: default(&field.custom_attributes)?,
                kind: self.add(&field.schema, &written[place]["type"])?,
            })
        });
        fields.collect()
    }

    fn define(&mut self, name: &ParsedName, attributes: &Attributes, id: TypeId) -> Result<Box<Name>, Invalid> {
        let full = self.names.unescape(&name.fullname(None));
        if self.named.insert(full.clone(), id).is_some_and(|earlier| earlier >= self.first_of_schema) {
            return Err(Invalid::new(format!("{full} is defined twice")));
        }
        let namespace = self.names.unescape(name.namespace().unwrap_or_default());
        let aliases = aliases(attributes).map(|alias| qualified(alias, &namespace));
        Ok(Box::new(Name { full, aliases: aliases.collect() }))
    }
}

/// The full name that `name` stands for inside `namespace`.
pub fn qualified(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.trim_start_matches('.').to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

fn aliases(attributes: &Attributes) -> impl Iterator<Item = &str> {
    attributes.get(ALIASES).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

fn default(attributes: &Attributes) -> Result<Option<Value>, Invalid> {
    attributes.get(DEFAULT).and_then(Value::as_str).map(|json| json_text::parse(json.as_bytes())).transpose()
}
