//! Avro. The crate parses it, into a graph of types on which the rest works with bounded effort.

pub mod binary;
mod compare;
mod decode;
mod defaults;
mod display;
mod logical;
mod names;
mod normal;
mod outline;
mod output;
mod sieve;
mod types;

use serde_json::{Value, json};

use super::{Import, Invalid, Model, Schema, json_text};
use crate::pure::format::Version;
use names::Names;
use outline::Outliner;

pub use compare::reads;
pub use decode::{decode, display, render, render_front};
pub use logical::Logical;
pub use sieve::Sieve;
pub use types::{Type, TypeId, Types};

pub fn parse(text: &str, imports: &[Import]) -> Result<Schema, Invalid> {
    let value = json_text::parse(text.as_bytes())?;
    let (types, flaw, since) = match types(&value, imports, Names::Strict) {
        Ok((types, _)) => (types, None, Version::V1),
        Err(reason) => {
            let (types, defines_odd_name) = types(&value, imports, Names::Any).map_err(|_| reason.clone())?;
            (types, defines_odd_name.then_some(reason), Version::V2)
        }
    };
    let normal = normal::form(value, "").to_string();
    Ok(Schema {
        text: json_text::compact(text),
        identity: normal.clone(),
        normal,
        flaw: flaw.or_else(|| defaults::check(&types).err()),
        since,
        weight: types.name_bytes(),
        model: Model::Avro(types),
    })
}

/// Also says whether the schema itself, and not only an import, defines a name that the specification forbids.
fn types(schema: &Value, imports: &[Import], names: Names) -> Result<(Types, bool), Invalid> {
    // As fields of one record, each schema sees the names that those before it define.
    let (mut outliner, mut fields) = (Outliner::new(names), Vec::new());
    let mut imported = Vec::new();
    for import in imports {
        let written = json_text::parse(import.text.as_bytes())?;
        let outline = outliner.schema(&written, 1)?;
        imported.push(written);
        fields.push(json!({"name": format!("import{}", fields.len()), "type": outline}));
    }
    outliner.defines_odd_name = false;
    fields.push(json!({"name": "schema", "type": outliner.schema(schema, 1)?}));
    let all = json!({"type": "record", "name": "__Schemas", "fields": fields});
    let parsed = apache_avro::Schema::parse(all).map_err(Invalid::new)?;
    Ok((Types::of(&parsed, imported.iter().chain([schema]), names)?, outliner.defines_odd_name))
}
