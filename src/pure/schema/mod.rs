//! Avro, Protobuf and JSON Schema: parsing, normal forms, compatibility, and checking payloads.
//!
//! Everything here recurses only to a bounded depth, which needs a stack of `limits::SCHEMA_STACK_BYTES`.

pub mod avro;
mod comparison;
mod contract;
mod effort;
mod frame;
pub mod json;
pub mod json_text;
mod level;
pub mod protobuf;
mod rendering;
pub mod subject;
#[cfg(test)]
mod tests;

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::pure::format::Version;
use crate::pure::limits::{SCHEMA_BYTES, SCHEMA_REASON_BYTES};

pub use comparison::Break;
pub use contract::{Contract, Metadata, RuleSet};
pub use effort::Effort;
pub use frame::{Frame, Framer, Judge, SchemaName};
pub use level::Compatibility;
pub use rendering::Rendering;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Format {
    #[default]
    Avro,
    Json,
    Protobuf,
}

/// A schema that another one refers to, under the name that it is known by there.
pub struct Import {
    pub name: String,
    pub text: String,
}

/// Why a schema or a payload is refused. It may quote them, so it is cut to a length.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

impl Invalid {
    pub fn new(reason: impl Display) -> Invalid {
        Invalid(clip(reason.to_string()))
    }
}

fn clip(mut text: String) -> String {
    if text.len() > SCHEMA_REASON_BYTES {
        text.truncate(text.floor_char_boundary(SCHEMA_REASON_BYTES));
        text.push('…');
    }
    text
}

pub struct Schema {
    /// As it was written, but for JSON's whitespace. A Protobuf descriptor becomes source text.
    pub text: String,
    /// The normal form: a valid schema text that is the same for all ways of writing this schema.
    pub normal: String,
    /// What makes it this schema and no other. It is the normal form, except that Protobuf's declarations are not sorted.
    pub identity: String,
    /// The first format whose agents can parse it.
    pub since: Version,
    /// A fault that other registries accept, such as an Avro default of the wrong type. Such a schema may be imported,
    /// so that a migration works, but not newly registered.
    pub flaw: Option<Invalid>,
    /// An estimate of the memory that it takes.
    pub weight: usize,
    pub model: Model,
}

pub enum Model {
    Avro(avro::Types),
    Json(json::Compiled),
    Protobuf(protobuf::File, Option<protobuf::Edition>),
}

impl Schema {
    /// `imports` holds every schema that `text` refers to, directly or indirectly, each after its own dependencies.
    pub fn parse(format: Format, text: &str, imports: &[Import]) -> Result<Schema, Invalid> {
        /// How much larger a parsed schema is than its text, roughly.
        const GROWTH: usize = 24;
        let check_size = |text: &str| match text.len() {
            ..=SCHEMA_BYTES => Ok(()),
            bytes => Err(Invalid::new(format!("it has {bytes} bytes, and the limit is {SCHEMA_BYTES}"))),
        };
        check_size(text)?;
        let mut schema = match format {
            Format::Avro => avro::parse(text, imports),
            Format::Json => json::parse(text, imports),
            Format::Protobuf => protobuf::parse(text, imports),
        }?;
        // Either text may be stored, and a stored text must pass the size check when it is parsed again.
        check_size(&schema.text).and_then(|()| check_size(&schema.normal))?;
        schema.weight += GROWTH * (text.len() + imports.iter().map(|import| import.text.len()).sum::<usize>());
        Ok(schema)
    }

    /// Whether this schema reads whatever was written with `writer`. If not, gives the first reason.
    pub fn reads(&self, writer: &Schema, effort: &mut Effort) -> Result<(), Break> {
        let verdict = match (&self.model, &writer.model) {
            (Model::Avro(reader), Model::Avro(writer)) => avro::reads(reader, writer, effort),
            (Model::Json(reader), Model::Json(writer)) => json::reads(reader, writer, effort),
            (Model::Protobuf(reader, _), Model::Protobuf(writer, _)) => protobuf::reads(reader, writer, effort),
            _ => Err(Break::new("SCHEMA_TYPE_CHANGED", "the schemas are in different formats")),
        };
        if effort.is_spent() { Err(Break::too_complex()) } else { verdict }
    }

    /// Checks what follows the schema id in a key or a value.
    pub fn decodes(&self, payload: &[u8], effort: &mut Effort) -> Result<(), Invalid> {
        let verdict = match &self.model {
            Model::Avro(types) => avro::decode(types, payload, effort),
            Model::Json(compiled) => json::decode(compiled, payload, effort),
            Model::Protobuf(file, _) => protobuf::decode(file, payload, effort),
        };
        if effort.is_spent() { Err(Invalid::new("checking it takes too long")) } else { verdict }
    }

    /// What follows the schema id, as at most `room` bytes of JSON.
    pub fn render(&self, payload: &[u8], room: usize, effort: &mut Effort) -> Result<String, Invalid> {
        self.decodes(payload, effort)?;
        let mut json = Rendering::within(room);
        match &self.model {
            Model::Avro(types) => avro::render(types, payload, &mut json, effort)?,
            Model::Json(_) => json.raw(&json_text::compact(&String::from_utf8_lossy(payload))).map_err(Invalid::new)?,
            Model::Protobuf(file, _) => protobuf::render(file, payload, &mut json, effort)?,
        }
        Ok(json.finish())
    }

    /// Writes the same for people: on one line, with Avro's logical types as what they mean. A search calls this for
    /// every record, so it checks only what it must. JSON is not held against its schema.
    pub fn display(&self, payload: &[u8], json: &mut Rendering, effort: &mut Effort) -> Result<(), Invalid> {
        match &self.model {
            Model::Avro(types) => avro::display(types, payload, json, effort),
            Model::Json(_) => json_text::display(payload, json),
            Model::Protobuf(file, _) => {
                protobuf::decode(file, payload, effort)?;
                protobuf::render(file, payload, json, effort)
            }
        }
    }

    /// A Protobuf schema's descriptor, in Base64.
    pub fn serialized(&self) -> Option<String> {
        if let Model::Protobuf(file, edition) = &self.model { protobuf::serialized(file, *edition) } else { None }
    }
}
