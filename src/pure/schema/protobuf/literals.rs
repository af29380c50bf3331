//! Prints options and their values.

use std::collections::HashSet;

use prost_reflect::{DescriptorPool, DynamicMessage, Kind, Value};

use super::options;

/// Each option as `name = value`. A name that begins with one of the words in `hidden` gets a dot in front, which makes
/// it resolve from the outermost scope.
pub fn settings(options: &DynamicMessage, hidden: &HashSet<String>) -> Vec<String> {
    let setting = |(name, value): (String, String)| match name.strip_prefix('(') {
        Some(rest) if rest.split(['.', ')']).next().is_some_and(|first| hidden.contains(first)) => {
            format!("(.{rest} = {value}")
        }
        _ => format!("{name} = {value}"),
    };
    let mut unresolved = options::unresolved(options);
    // The items of a repeated option keep their order.
    unresolved.sort_by_cached_key(|setting| setting.split(' ').next().map(String::from));
    members(options, ('(', ')')).into_iter().map(setting).chain(unresolved).collect()
}

/// The words that name something inside a package or a message. Names are looked for from the innermost scope outwards,
/// so in `package org.confluent.depot`, `confluent.field_meta` means `org.confluent.field_meta`.
pub fn inner_names(pool: &DescriptorPool) -> HashSet<String> {
    let mut names = HashSet::new();
    let mut note = |full_name: &str| names.extend(full_name.split('.').skip(1).map(String::from));
    pool.files().for_each(|file| note(file.package_name()));
    pool.all_messages().for_each(|message| note(message.full_name()));
    pool.all_enums().for_each(|declared| note(declared.full_name()));
    pool.all_extensions().for_each(|extension| note(extension.full_name()));
    pool.services().for_each(|service| note(service.full_name()));
    names
}

/// A message's fields, with a list as one member for each item. An extension's name goes between `brackets`.
fn members(message: &DynamicMessage, (open, close): (char, char)) -> Vec<(String, String)> {
    let fields = message.fields().map(|(field, value)| (field.name().to_owned(), field.kind(), value));
    let extensions =
        message.extensions().map(|(it, value)| (format!("{open}{}{close}", it.full_name()), it.kind(), value));
    let mut members = Vec::new();
    for (name, kind, value) in fields.chain(extensions) {
        let items = match (value, &kind) {
            (Value::Map(entries), Kind::Message(entry)) => {
                let (keys, values) = (entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind());
                let spell = |(key, value): (&prost_reflect::MapKey, _)| {
                    format!("{{ key: {} value: {} }}", literal(&key.clone().into(), &keys), literal(value, &values))
                };
                let mut entries = Vec::from_iter(entries.iter().map(spell));
                entries.sort_unstable();
                entries
            }
            (Value::List(items), _) => items.iter().map(|item| literal(item, &kind)).collect(),
            _ => vec![literal(value, &kind)],
        };
        members.extend(items.into_iter().map(|item| (name.clone(), item)));
    }
    members
}

fn literal(value: &Value, kind: &Kind) -> String {
    match value {
        Value::Message(message) => {
            let members = members(message, ('[', ']')).into_iter().map(|(name, value)| format!("{name}: {value} "));
            format!("{{ {}}}", String::from_iter(members))
        }
        Value::EnumNumber(number) => {
            let named = kind.as_enum().and_then(|declared| declared.get_value(*number));
            named.map_or_else(|| number.to_string(), |value| value.name().to_owned())
        }
        Value::String(text) => quoted(text.as_bytes()),
        Value::Bytes(bytes) => quoted(bytes),
        scalar => scalar.to_string(),
    }
}

pub fn quoted(bytes: &[u8]) -> String {
    format!("\"{}\"", bytes.escape_ascii())
}
