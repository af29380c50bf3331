//! Says in a sentence what is wrong with JSON, a query or a flag that somebody wrote.
//!
//! The parsers' own messages name Rust's types and a column, and quote the value, which may be a password. The sentences
//! here name the field. They quote a value only if it is a number and the field takes numbers.

use std::fmt::Display;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use url::form_urlencoded;

#[derive(Debug, thiserror::Error)]
pub enum JsonMistake {
    #[error("{0}")]
    NotJson(String),
    /// It is JSON, but not what was asked for.
    #[error("{0}")]
    WrongForm(String),
}

/// `whole` is what the sentence calls all of `json`, such as "the body".
pub fn read_json<'a, T: Deserialize<'a>>(json: &'a [u8], whole: &dyn Display) -> Result<T, JsonMistake> {
    let mut parser = serde_json::Deserializer::from_slice(json);
    let value = serde_path_to_error::deserialize(&mut parser).map_err(|error| explain(json, &error, whole))?;
    parser.end().map(|()| value).map_err(|error| not_json(&error, whole))
}

pub fn read_query<T: DeserializeOwned>(query: &str) -> Result<T, String> {
    let pairs = || form_urlencoded::parse(query.as_bytes());
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs())).map_err(|error| {
        let (name, message) = (name_of(error.path(), &"the query"), error.inner().to_string());
        let given = pairs().find(|(key, _)| *key == name).map(|(_, value)| value).unwrap_or_default();
        match of_text(&given, &message) {
            Some(rule) => format!("{name} {rule}"),
            None => sentence(&name, &message, "parameter"),
        }
    })
}

/// Rewords what Rust or clap says about text that is not the number or the boolean that was wanted. The result follows
/// the name of the field.
pub fn of_text(given: &str, message: &str) -> Option<String> {
    let range = message.strip_prefix(given).and_then(|rest| rest.strip_prefix(" is not in ")?.split_once(".."));
    if let Some((least, most)) = range {
        return Some(match most.strip_prefix('=') {
            _ if given.parse::<i128>().ok() < least.parse().ok() => format!("must be at least {least}"),
            Some(most) => format!("must be at most {most}"),
            None => format!("must be less than {most}"),
        });
    }
    let rule = match message {
        "invalid digit found in string" if given.parse::<i128>().is_ok() => "cannot be negative",
        "invalid digit found in string" | "cannot parse integer from empty string" => "must be a whole number",
        "number too large to fit in target type" => "is too large",
        "number too small to fit in target type" => "is too small",
        "number would be zero for non-zero type" => "cannot be 0",
        "invalid float literal" | "cannot parse float from empty string" => "must be a number",
        "provided string was not `true` or `false`" => "must be true or false",
        _ => return None,
    };
    Some(rule.into())
}

fn not_json(error: &serde_json::Error, whole: &dyn Display) -> JsonMistake {
    JsonMistake::NotJson(format!("{whole} is not JSON: {error}"))
}

fn explain(json: &[u8], error: &serde_path_to_error::Error<serde_json::Error>, whole: &dyn Display) -> JsonMistake {
    // The error's own category will not do: the parser calls a number in place of an enum a mistake of syntax.
    if let Err(error) = serde_json::from_slice::<IgnoredAny>(json) {
        return not_json(&error, whole);
    }
    let message = error.inner().to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
    JsonMistake::WrongForm(sentence(&name_of(error.path(), whole), message, "field"))
}

/// Such as `add[2].operation`.
fn name_of(path: &serde_path_to_error::Path, whole: &dyn Display) -> String {
    if path.iter().next().is_none() { whole.to_string() } else { path.to_string() }
}

/// Rewords one of serde's messages. `noun` is "field" or "parameter".
fn sentence(field: &str, message: &str, noun: &str) -> String {
    let after = |prefix: &str| message.strip_prefix(prefix);
    // What was found comes first, and may itself hold these words.
    let (found, expected) = message.rsplit_once(", expected ").unwrap_or((message, ""));
    let names = expected.replace('`', "");
    if let Some(name) = after("missing field ") {
        format!("{field} needs the {noun} {}", name.trim_matches('`'))
    } else if let Some(name) = after("duplicate field ") {
        format!("the {noun} {} is given twice", name.trim_matches('`'))
    } else if after("unknown field ").is_some() {
        let known = if names.is_empty() { "none is taken".into() } else { format!("use {names}") };
        format!("there is no {noun} {field}; {known}")
    } else if after("unknown variant ").is_some() {
        format!("{field} must be {names}")
    } else if after("invalid ").is_some() && !expected.is_empty() {
        format!("{field} {}", mismatch(found, expected))
    } else if message == "expected value" {
        format!("{field} must name one of its choices")
    } else if message == "number out of range" {
        format!("{field} is out of range")
    } else {
        format!("{field} is refused: {message}")
    }
}

/// `found` is such as "invalid value: integer `-1`", and `expected` such as "u64".
fn mismatch(found: &str, expected: &str) -> String {
    let is_integer = expected.strip_prefix(['i', 'u']).is_some_and(|bits| bits == "size" || bits.parse::<u8>().is_ok());
    if is_integer {
        return not_integer(found, expected.starts_with('u'));
    }
    let form = match expected {
        "f32" | "f64" => "a number",
        "a boolean" => "true or false",
        "a string" => "a string, in quotes",
        "a sequence" => "a list",
        "a map" => "an object",
        "unit" => "null",
        "newtype variant" => r#"given a value, as in {"CHOICE": VALUE}"#,
        _ if expected.starts_with("struct ") => "an object",
        _ => expected,
    };
    format!("must be {form}")
}

fn not_integer(found: &str, is_unsigned: bool) -> String {
    let digits = |prefix: &str| found.strip_prefix(prefix).map(|rest| rest.trim_matches('`'));
    // The parser reads a whole number of more than 64 bits as a float.
    let huge = digits("invalid type: floating point ").filter(|it| it.parse().is_ok_and(|it: f64| it.abs() > 9e18));
    match digits("invalid value: integer ").or(huge) {
        Some(number) if !number.starts_with('-') => format!("is too large: {number}"),
        Some(number) if is_unsigned => format!("cannot be negative: {number}"),
        Some(number) => format!("is too small: {number}"),
        None if digits("invalid type: string ").is_some() => "must be a whole number, without quotes".into(),
        None => "must be a whole number".into(),
    }
}
