//! Decodes values into rows, in each of the formats that schemas have.

mod avro;
mod json;
mod protobuf;
mod wire;

use prost_reflect::MessageDescriptor;

use super::rows::Rows;
use super::shape::Node;
use crate::pure::limits::{PAYLOAD_BYTES, SCHEMA_STEPS};
use crate::pure::schema::{self, Effort, Invalid, Model, Schema};

/// How the values of one schema become columns.
pub struct Plan {
    pub root: Node,
    fields: Vec<protobuf::Field>,
}

/// The innermost field in which decoding has failed.
#[derive(Default)]
struct Blame<'a>(Option<&'a str>);

impl<'a> Blame<'a> {
    fn within<T>(&mut self, field: &'a str, outcome: super::Step<T>) -> super::Step<T> {
        outcome.inspect_err(|_| _ = self.0.get_or_insert(field))
    }

    fn explain(&self, reason: &str) -> Invalid {
        self.0.map_or_else(|| Invalid::new(reason), |field| Invalid::new(format!("in field {field}, {reason}")))
    }
}

/// Which of a Protobuf schema's messages a payload is. That is said at the start of one that names its schema, and a
/// bare one is the first. `None` for the other formats.
pub fn message(schema: &Schema, payload: &mut &[u8], is_bare: bool) -> Result<Option<MessageDescriptor>, Invalid> {
    let Model::Protobuf(file, _) = &schema.model else { return Ok(None) };
    let mut first: &[u8] = &[0];
    let mut effort = Effort::of(SCHEMA_STEPS);
    let message = match is_bare {
        true => schema::protobuf::named_message(file, &mut first, &mut effort),
        false => schema::protobuf::named_message(file, payload, &mut effort),
    };
    message.map(Some).map_err(Invalid::new)
}

impl Plan {
    pub fn of(schema: &Schema, message: Option<&MessageDescriptor>) -> Result<Plan, Invalid> {
        let mut fields = Vec::new();
        let root = match (&schema.model, message) {
            (Model::Avro(types), _) => avro::shape(types)?,
            (Model::Json(compiled), _) => json::shape(compiled.described())?,
            (Model::Protobuf(..), Some(message)) => protobuf::shape(message, &mut fields)?,
            (Model::Protobuf(..), None) => return Err(Invalid::new("it names no message")),
        };
        Ok(Plan { root, fields })
    }

    /// `schema` is the one that the plan was made of.
    pub fn decode(&self, schema: &Schema, payload: &[u8], rows: &mut Rows) -> Result<(), Invalid> {
        if payload.len() > PAYLOAD_BYTES {
            return Err(Invalid::new(format!("it is larger than the {PAYLOAD_BYTES} bytes that are decoded")));
        }
        // The work counts even if little comes of it.
        rows.spent += payload.len();
        match &schema.model {
            Model::Avro(types) => avro::decode(types, &self.root, payload, rows),
            Model::Json(_) => json::decode(&self.root, payload, rows),
            Model::Protobuf(..) => protobuf::decode(&self.fields, &self.root, payload, rows),
        }
    }
}
