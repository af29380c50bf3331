//! JSON as text, which is how two of the formats are written.

use serde_json::Value;

use super::Invalid;

/// The parser refuses more than 127 levels, which bounds every walk over the value.
pub fn parse(text: &[u8]) -> Result<Value, Invalid> {
    serde_json::from_slice(text).map_err(|error| match error.to_string() {
        reason if reason.starts_with("recursion limit") => Invalid::new("it is nested more than 127 levels deep"),
        reason => Invalid::new(format!("it is not JSON: {reason}")),
    })
}

/// Drops the whitespace from valid JSON. Printing its value instead would reorder the keys.
pub fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let keep = |character: &char| {
        in_string ^= *character == '"' && !escaped;
        escaped = *character == '\\' && !escaped;
        in_string || !character.is_ascii_whitespace()
    };
    json.chars().filter(keep).collect()
}
