//! The names of subjects. `:.staging:orders-value` is the subject `orders-value` in the context `.staging`.
//!
//! A context is handled as the prefix that its subjects have, such as `:.staging:`. The default context has none.

use crate::pure::limits::SCHEMA_NAME_BYTES;

/// What all prefixes begin with.
pub const ANY_CONTEXT: &str = ":.";
/// Names the default context where a name without a prefix would be in another.
pub const DEFAULT_CONTEXT: &str = ":.:";

/// A subject's context, and its name there. The name is empty if the context itself is meant.
pub fn split(subject: &str) -> (&str, &str) {
    let name = subject.strip_prefix(ANY_CONTEXT).and_then(|rest| rest.split_once(':')).map(|(_, name)| name);
    subject.split_at(name.map_or(0, |name| subject.len() - name.len()))
}

/// The full name of what is called `subject` inside `context`.
pub fn qualified(context: &str, subject: &str) -> String {
    match split(subject) {
        ("", name) => format!("{context}{name}"),
        (DEFAULT_CONTEXT, name) => name.to_owned(),
        _ => subject.to_owned(),
    }
}

/// The context that is called `.staging`, `staging` or `:.staging:`.
pub fn context_named(name: &str) -> String {
    let name = name.trim_matches(':');
    match name.strip_prefix('.').unwrap_or(name) {
        "" => String::new(),
        name => format!("{ANY_CONTEXT}{name}:"),
    }
}

/// What the API calls a context: `.staging`, or `.` for the default one.
pub fn context_name(context: &str) -> &str {
    if context.is_empty() { "." } else { context.trim_matches(':') }
}

/// What a subject's name must be like, if this one is not.
pub fn check(subject: &str) -> Result<(), String> {
    if (1..=SCHEMA_NAME_BYTES).contains(&subject.len()) && !subject.contains(char::is_control) {
        return Ok(());
    }
    Err(format!("a subject has 1 to {SCHEMA_NAME_BYTES} bytes, and no control characters"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_prefix_names_a_context() {
        let names = [":.a:b:c", ":.a:", ":.a", "a:b", ":a:b"];
        assert_eq!(names.map(split), [(":.a:", "b:c"), (":.a:", ""), ("", ":.a"), ("", "a:b"), ("", ":a:b")]);
        assert_eq!(["s", ":.:s", ":.b:s"].map(|subject| qualified(":.a:", subject)), [":.a:s", "s", ":.b:s"]);
        assert_eq!([".a", "a", ":.a:", ".", ":.:"].map(context_named), [":.a:", ":.a:", ":.a:", "", ""]);
    }
}
