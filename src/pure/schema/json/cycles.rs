//! Limits how many subschemas can apply to a single value, and refuses cycles among them. A schema may still refer to
//! itself for a property or an item: that recursion ends, because the payload is finite.

use std::collections::HashMap;

use serde_json::Value;

use super::bundle::Bundle;
use super::keywords::{self, IN_PLACE};
use crate::pure::limits::{JSON_IN_PLACE_DEPTH, JSON_IN_PLACE_SCHEMAS};
use crate::pure::schema::Invalid;

pub fn check(bundle: &Bundle) -> Result<(), Invalid> {
    let (mut waiting, mut known) = (Vec::from_iter(bundle.definitions()), HashMap::new());
    while let Some(schema) = waiting.pop() {
        measure(bundle, schema, 0, &mut known)?;
        let members = schema.as_object().into_iter().flatten();
        waiting.extend(members.flat_map(|(keyword, value)| keywords::schemas(keyword, value)));
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Reach {
    depth: usize,
    schemas: usize,
}

fn measure(
    bundle: &Bundle,
    schema: &Value,
    above: usize,
    known: &mut HashMap<*const Value, Reach>,
) -> Result<Reach, Invalid> {
    let found = known.get(&std::ptr::from_ref(schema)).copied();
    if above + found.map_or(1, |reach| reach.depth) > JSON_IN_PLACE_DEPTH {
        return Err(Invalid::new(format!(
            "its references form a cycle, or a chain of more than {JSON_IN_PLACE_DEPTH}, without entering a property or an item"
        )));
    }
    if let Some(reach) = found {
        return Ok(reach);
    }
    let applied = IN_PLACE.iter().filter_map(|keyword| Some(keywords::schemas(keyword, schema.get(keyword)?)));
    let mut reach = Reach { depth: 1, schemas: 1 };
    for inner in applied.flatten().chain(bundle.target(schema)) {
        let inner = measure(bundle, inner, above + 1, known)?;
        reach = Reach { depth: reach.depth.max(inner.depth + 1), schemas: reach.schemas + inner.schemas };
    }
    if reach.schemas > JSON_IN_PLACE_SCHEMAS {
        return Err(Invalid::new(format!("it applies more than {JSON_IN_PLACE_SCHEMAS} schemas to one value")));
    }
    known.insert(schema, reach);
    Ok(reach)
}
