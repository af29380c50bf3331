//! Checks map entries. Java's serializer writes a map as a message with `option map_entry = true`. The compiler accepts
//! that option on any message, so a client can send an entry of any shape.

use prost_reflect::{FieldDescriptor, MessageDescriptor};

use crate::pure::schema::Invalid;

/// Printing and comparing assume that an entry has exactly a key and a value, and that neither is an entry itself.
/// Otherwise they could panic or recurse for ever.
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
