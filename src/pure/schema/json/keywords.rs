//! What each keyword holds.

use jsonschema::Draft;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    /// A schema, or a list of them.
    Schemas,
    /// Schemas by name. Under `dependencies`, a name may have a list of names instead.
    NamedSchemas,
    Data,
}

/// The keywords whose subschemas apply to the value itself, and not to a property or an item of it.
pub const IN_PLACE: [&str; 9] =
    ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependencies", "dependentSchemas"];

/// `None` for a keyword on which neither validity nor compatibility depends.
pub fn holds(keyword: &str) -> Option<Holds> {
    match keyword {
        "allOf"
        | "anyOf"
        | "oneOf"
        | "not"
        | "if"
        | "then"
        | "else"
        | "items"
        | "prefixItems"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames" => Some(Holds::Schemas),
        "properties" | "patternProperties" | "dependencies" | "dependentSchemas" => Some(Holds::NamedSchemas),
        "type" | "enum" | "const" | "default" | "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum"
        | "multipleOf" | "minLength" | "maxLength" | "pattern" | "minItems" | "maxItems" | "uniqueItems"
        | "minContains" | "maxContains" | "minProperties" | "maxProperties" | "required" | "dependentRequired" => {
            Some(Holds::Data)
        }
        _ => None,
    }
}

/// The draft that introduced a keyword. Earlier drafts ignore it.
pub fn first_draft(keyword: &str) -> Draft {
    match keyword {
        "const" | "contains" | "propertyNames" => Draft::Draft6,
        "if" | "then" | "else" => Draft::Draft7,
        "dependentRequired"
        | "dependentSchemas"
        | "minContains"
        | "maxContains"
        | "unevaluatedItems"
        | "unevaluatedProperties" => Draft::Draft201909,
        "prefixItems" => Draft::Draft202012,
        _ => Draft::Draft4,
    }
}

/// The schemas that a keyword's value holds.
pub fn schemas<'a>(keyword: &str, value: &'a Value) -> Vec<&'a Value> {
    match (holds(keyword), value) {
        (Some(Holds::Schemas), Value::Array(schemas)) => schemas.iter().collect(),
        (Some(Holds::Schemas), _) => vec![value],
        (Some(Holds::NamedSchemas), Value::Object(named)) => named.values().filter(|it| !it.is_array()).collect(),
        _ => Vec::new(),
    }
}

/// Roughly the steps that it takes to copy or compare a value.
pub fn size(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 64,
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(members) => members.iter().map(|(name, member)| name.len() / 64 + size(member)).sum(),
        _ => 0,
    }
}
