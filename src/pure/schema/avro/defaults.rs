//! Whether each field's default is of the field's type.

use serde_json::Value;

use super::types::{Type, TypeId, Types};
use crate::pure::limits::SCHEMA_STEPS;
use crate::pure::schema::{Effort, Invalid};

pub fn check(types: &Types) -> Result<(), Invalid> {
    let mut effort = Effort::of(SCHEMA_STEPS);
    for kind in &types.all {
        let Type::Record { name, fields } = kind else { continue };
        for field in fields {
            if let Some(default) = field.default.as_ref().filter(|it| !fits(types, field.kind, it, &mut effort)) {
                let (record, field) = (&name.full, &field.name);
                return Err(Invalid::new(format!("the default of {record}.{field} is not of its type: {default}")));
            }
        }
    }
    Ok(())
}

fn fits(types: &Types, kind: TypeId, value: &Value, effort: &mut Effort) -> bool {
    if !effort.spend(4) {
        return false;
    }
    match (&types.all[kind], value) {
        (Type::Null, Value::Null) | (Type::Boolean, Value::Bool(_)) => true,
        (Type::Int, _) => value.as_i64().is_some_and(|number| i32::try_from(number).is_ok()),
        (Type::Long, _) => value.is_i64(),
        (Type::Float | Type::Double, Value::String(text)) => ["NaN", "Infinity", "-Infinity"].contains(&text.as_str()),
        (Type::Float | Type::Double, _) => value.is_number(),
        (Type::Bytes | Type::String | Type::Fixed { .. }, _) => value.is_string(),
        (Type::Enum { symbols, .. }, Value::String(symbol)) => effort.spend(symbol.len()) && symbols.contains(symbol),
        (Type::Array(item), Value::Array(items)) => items.iter().all(|it| fits(types, *item, it, effort)),
        (Type::Map(item), Value::Object(entries)) => entries.values().all(|it| fits(types, *item, it, effort)),
        (Type::Union(branches), _) => branches.iter().any(|branch| fits(types, *branch, value, effort)),
        (Type::Record { fields, .. }, Value::Object(members)) => {
            fields.iter().all(|field| match members.get(&field.name) {
                Some(member) => fits(types, field.kind, member, effort),
                None => field.default.is_some() && effort.spend(4),
            })
        }
        _ => false,
    }
}
