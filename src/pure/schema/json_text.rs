//! JSON as text, which is how two of the formats are written.

use serde_json::Value;
use serde_json::value::RawValue;

use super::{Invalid, Rendering};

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

/// Writes JSON without its whitespace, and with the characters themselves where its writer chose escapes like `\u00e9`.
/// Numbers and the order of keys stay as they are.
pub fn display(text: &[u8], json: &mut Rendering) -> Result<(), Invalid> {
    let checked = serde_json::from_slice::<&RawValue>(text);
    let mut rest = checked.map_err(|reason| Invalid::new(format!("it is not JSON: {reason}")))?.get();
    while !rest.is_empty() {
        let is_string = rest.starts_with('"');
        let length = match is_string {
            true => string_length(rest.as_bytes()),
            false => rest.bytes().position(|byte| byte == b'"' || byte.is_ascii_whitespace()).unwrap_or(rest.len()),
        };
        let (piece, after) = rest.split_at(length);
        let unescaped = (is_string && piece.contains('\\')).then(|| serde_json::from_str::<String>(piece));
        let written = match unescaped {
            Some(Ok(text)) => json.value(text),
            _ => json.raw(piece),
        };
        written.map_err(Invalid::new)?;
        rest = after.trim_ascii_start();
    }
    Ok(())
}

/// The length, with both quotes, of the string that `json` begins with.
fn string_length(json: &[u8]) -> usize {
    let mut place = 1;
    while let Some(byte) = json.get(place).filter(|byte| **byte != b'"') {
        place += if *byte == b'\\' { 2 } else { 1 };
    }
    json.len().min(place + 1)
}
