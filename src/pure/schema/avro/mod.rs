//! Avro. The crate parses it, into a graph of types on which the rest works with bounded effort.

mod compare;
mod decode;
mod defaults;
mod normal;
mod outline;
mod types;

use serde_json::json;

use super::{Import, Invalid, Model, Schema, json_text};
use outline::Outliner;

pub use compare::reads;
pub use decode::{decode, render};
pub use types::Types;

pub fn parse(text: &str, imports: &[Import]) -> Result<Schema, Invalid> {
    let value = json_text::parse(text.as_bytes())?;
    // As fields of one record, each schema sees the names that those before it define.
    let (mut outliner, mut fields) = (Outliner::default(), Vec::new());
    for import in imports {
        let outline = outliner.schema(&json_text::parse(import.text.as_bytes())?, 1)?;
        fields.push(json!({"name": format!("import{}", fields.len()), "type": outline}));
    }
    fields.push(json!({"name": "schema", "type": outliner.schema(&value, 1)?}));
    let all = json!({"type": "record", "name": "__Schemas", "fields": fields});
    let types = Types::of(&apache_avro::Schema::parse(all).map_err(Invalid::new)?)?;
    Ok(Schema {
        text: json_text::compact(text),
        normal: normal::form(value, "").to_string(),
        flaw: defaults::check(&types).err(),
        weight: types.name_bytes(),
        model: Model::Avro(types),
    })
}
