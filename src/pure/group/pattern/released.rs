//! Patterns as agents of format 1 read them: in the syntax of the `regex` crate, with Java's quoting.

use regex::bytes::Regex;

use super::bounded;
use crate::pure::limits::UNICODE_PATTERN_BYTES;

pub fn compile(source: &str) -> Option<Regex> {
    let source = unquote(source);
    // On its own first, or `a)(b` would borrow the anchors' parentheses.
    let anchored = |unicode| bounded(&source, unicode).and_then(|_| bounded(&format!("^(?:{source})$"), unicode)).ok();
    if has_foreign_flag(&source) {
        return None;
    }
    anchored(false).or_else(|| (source.len() <= UNICODE_PATTERN_BYTES).then(|| anchored(true))?)
}

/// `(?u)` would turn Unicode on at any length, and `(?x)` could hide that.
fn has_foreign_flag(source: &str) -> bool {
    let mut flags = source.split("(?").skip(1).flat_map(|rest| rest.chars().take_while(|&c| "imsURux-".contains(c)));
    flags.any(|flag| matches!(flag, 'u' | 'x'))
}

/// Rewrites `\Q…\E`, which Java's `Pattern.quote` produces and the `regex` crate lacks.
fn unquote(mut source: &str) -> String {
    let mut plain = String::new();
    while let Some((before, escaped)) = source.split_once('\\') {
        plain.push_str(before);
        let (escape, after) = escaped.split_at(escaped.ceil_char_boundary(1));
        source = after;
        if escape == "Q" {
            let (quoted, rest) = after.split_once("\\E").unwrap_or((after, ""));
            plain.push_str(&regex::escape(quoted));
            source = rest;
        } else {
            plain.extend(["\\", escape]);
        }
    }
    plain + source
}
