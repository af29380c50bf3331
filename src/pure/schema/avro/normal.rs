//! The normal form. Unlike Avro's canonical form it keeps defaults, docs and other attributes, which readers use.

use serde_json::{Map, Value};

use super::types::qualified;

const PRIMITIVES: [&str; 8] = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];

/// The normal form of a valid schema whose enclosing namespace is `namespace`.
pub fn form(schema: Value, namespace: &str) -> Value {
    match schema {
        Value::String(name) if PRIMITIVES.contains(&name.as_str()) => name.into(),
        Value::String(name) if name.contains('.') => name.into(),
        Value::String(name) => qualified(&name, namespace).into(),
        Value::Array(branches) => branches.into_iter().map(|branch| form(branch, namespace)).collect(),
        Value::Object(mut members) => {
            match members.get("type").and_then(Value::as_str) {
                Some("record" | "enum" | "fixed") => named(&mut members, namespace),
                Some("error") if members.contains_key("fields") => named(&mut members, namespace),
                Some("array") => rewrite(&mut members, "items", namespace),
                Some("map") => rewrite(&mut members, "values", namespace),
                _ => rewrite(&mut members, "type", namespace),
            }
            if members.len() == 1 { members.remove("type").unwrap_or_default() } else { members.into() }
        }
        other => other,
    }
}

fn named(members: &mut Map<String, Value>, enclosing: &str) {
    let text = |key| members.get(key).and_then(Value::as_str);
    let full = qualified(text("name").unwrap_or_default(), text("namespace").unwrap_or(enclosing));
    let (namespace, name) = full.rsplit_once('.').unwrap_or(("", &full));
    members.insert("name".into(), name.into());
    members.remove("namespace");
    if namespace != enclosing {
        members.insert("namespace".into(), namespace.into());
    }
    sort_aliases(members, namespace);
    for field in members.get_mut("fields").and_then(Value::as_array_mut).into_iter().flatten() {
        let Value::Object(field) = field else { continue };
        rewrite(field, "type", namespace);
        sort_aliases(field, "");
        if field.get("order").is_some_and(|order| order == "ascending") {
            field.remove("order");
        }
    }
}

fn rewrite(members: &mut Map<String, Value>, key: &str, namespace: &str) {
    if let Some(schema) = members.get_mut(key) {
        *schema = form(schema.take(), namespace);
    }
}

fn sort_aliases(members: &mut Map<String, Value>, namespace: &str) {
    let Some(Value::Array(aliases)) = members.remove("aliases") else { return };
    let spell = |alias: &str| if alias.contains('.') { alias.to_owned() } else { qualified(alias, namespace) };
    let mut aliases = Vec::from_iter(aliases.iter().filter_map(Value::as_str).map(spell));
    aliases.sort_unstable();
    if !aliases.is_empty() {
        members.insert("aliases".into(), aliases.into());
    }
}
