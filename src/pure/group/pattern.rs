//! Subscriptions by regular expression, in the RE2 syntax that KIP-848 prescribes.

use regex::bytes::{Regex, RegexBuilder};

use super::GroupError;
use crate::pure::limits;

#[derive(Debug)]
pub struct Pattern(Regex);

impl Pattern {
    pub fn compile(source: &str) -> Result<Pattern, GroupError> {
        if source.len() > limits::PATTERN_BYTES {
            return Err(GroupError::InvalidPattern(format!("it is longer than {} bytes", limits::PATTERN_BYTES)));
        }
        let source = unquote(source);
        if has_foreign_flag(&source) {
            return Err(GroupError::InvalidPattern("RE2 has no flag u or x".to_owned()));
        }
        // On its own first, or `a)(b` would borrow the anchors' parentheses.
        let anchored = |unicode| build(&source, unicode).and_then(|_| build(&format!("^(?:{source})$"), unicode));
        // RE2's `\w` and `\d` are ASCII, which also compiles far faster. Only classes such as `\pL` need Unicode.
        let may_use_unicode = source.len() <= limits::UNICODE_PATTERN_BYTES;
        anchored(false)
            .or_else(|error| if may_use_unicode { anchored(true) } else { Err(error) })
            .map(Pattern)
            .map_err(|error| GroupError::InvalidPattern(error.to_string()))
    }

    /// Whether the whole name matches.
    pub fn matches(&self, topic: &str) -> bool {
        self.0.is_match(topic.as_bytes())
    }
}

fn build(source: &str, unicode: bool) -> Result<Regex, regex::Error> {
    let mut builder = RegexBuilder::new(source);
    builder.size_limit(limits::COMPILED_PATTERN_BYTES).dfa_size_limit(limits::COMPILED_PATTERN_BYTES);
    builder.unicode(unicode).build()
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
