//! Refuses a file before linking, if linking it could overflow the stack or use too much memory.

use prost_reflect::{DynamicMessage, ReflectMessage, Value};

use crate::pure::limits::{PROTOBUF_OPTION_PARTS, PROTOBUF_PARTS, SCHEMA_NAME_BYTES};
use crate::pure::schema::Invalid;

/// `file` is a `FileDescriptorProto`. Decoding it has already bounded its depth.
pub fn check(file: &DynamicMessage) -> Result<(), Invalid> {
    visit(file, text_length(file, "package"), &mut 0)
}

fn visit(part: &DynamicMessage, scope_bytes: usize, parts: &mut usize) -> Result<(), Invalid> {
    *parts += 1;
    if *parts > PROTOBUF_PARTS {
        return Err(Invalid::new(format!("it has more than {PROTOBUF_PARTS} declarations")));
    }
    let name_bytes = scope_bytes + text_length(part, "name");
    if name_bytes.max(text_length(part, "type_name")) > SCHEMA_NAME_BYTES {
        return Err(Invalid::new(format!("a full name is longer than {SCHEMA_NAME_BYTES} bytes")));
    }
    if part.descriptor().name() == "UninterpretedOption" && option_parts(part) > PROTOBUF_OPTION_PARTS {
        return Err(Invalid::new("an option is nested too deeply"));
    }
    for (_, value) in part.fields() {
        let values = value.as_list().unwrap_or(std::slice::from_ref(value));
        values.iter().filter_map(Value::as_message).try_for_each(|inner| visit(inner, name_bytes, parts))?;
    }
    Ok(())
}

/// An upper bound on the nesting depth of the value that an option sets.
fn option_parts(option: &DynamicMessage) -> usize {
    let path = option.get_field_by_name("name").and_then(|name| name.as_list().map(<[_]>::len));
    let value = option.get_field_by_name("aggregate_value");
    path.unwrap_or(0) + value.and_then(|value| Some(value.as_str()?.matches(['{', '<', '[']).count())).unwrap_or(0)
}

fn text_length(message: &DynamicMessage, field: &str) -> usize {
    message.get_field_by_name(field).and_then(|value| value.as_str().map(str::len)).unwrap_or(0)
}
