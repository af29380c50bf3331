//! Java's serializer spells a map as a message with `option map_entry = true`, and the compiler lets any message say so.

use prost_reflect::{FieldDescriptor, MessageDescriptor};

use crate::pure::schema::Invalid;

/// Printing and comparing rely on an entry being a key and a value, neither of which is an entry.
pub fn check(message: &MessageDescriptor) -> Result<(), Invalid> {
    let is_single = |number| message.get_field(number).is_some_and(|field| !field.is_list() && !field.is_map());
    if message.is_map_entry() && !(message.fields().len() == 2 && is_single(1) && is_single(2)) {
        return Err(Invalid::new(format!("map entry {} must have just a key and a value", message.full_name())));
    }
    let is_lone_entry =
        |field: &FieldDescriptor| !field.is_map() && field.kind().as_message().is_some_and(|it| it.is_map_entry());
    match message.fields().find(is_lone_entry) {
        Some(field) => Err(Invalid::new(format!("{} holds a map entry, and is not a map", field.full_name()))),
        None => Ok(()),
    }
}
