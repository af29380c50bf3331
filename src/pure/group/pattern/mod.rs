//! Regular expressions in the syntax of RE2/J, which is the library that Kafka compiles them with.
//!
//! The `regex` crate's syntax is close to it, but each takes what the other refuses, and some patterns mean different
//! things to the two. So a pattern is translated, and the crate only does the matching.

mod class;
mod escape;
mod released;
mod translate;

use regex::bytes::{Regex, RegexBuilder};

use super::GroupError;
use crate::pure::limits;

/// Why RE2/J would refuse a pattern.
type Mistake = &'static str;

const BEYOND_THE_CRATE: Mistake =
    "it is too large, names an unknown script, or is too long to have a class beyond ASCII";

#[derive(Debug)]
pub struct Pattern(Regex);

impl Pattern {
    pub fn compile(source: &str) -> Result<Pattern, GroupError> {
        if source.len() > limits::PATTERN_BYTES {
            return Err(GroupError::InvalidPattern(format!("it is longer than {} bytes", limits::PATTERN_BYTES)));
        }
        let translated = translate::translate(source).map_err(|mistake| GroupError::InvalidPattern(mistake.into()))?;
        Pattern::build(&translated, source.len())
    }

    /// For the pattern of a member that is in its group already. An earlier release may have admitted it by the syntax
    /// of the `regex` crate, and the member must not lose its topics in an upgrade.
    pub(super) fn admitted(source: &str) -> Result<Pattern, GroupError> {
        Pattern::compile(source).or_else(|error| released::compile(source).map(Pattern).ok_or(error))
    }

    /// Whether it is right, but an agent of format 1 could not compile it. Such an agent would take all of a member's
    /// topics away without a word.
    pub fn needs_format_2(source: &str) -> bool {
        Pattern::compile(source).is_ok() && released::compile(source).is_none()
    }

    /// Classes of Unicode are slow to compile, so only a short pattern is compiled for characters. A long one is
    /// compiled for bytes, which is the same for the names of topics, and fails if it has such a class.
    fn build(regex: &str, source_bytes: usize) -> Result<Pattern, GroupError> {
        let build = |unicode| bounded(&format!("^(?:{regex})$"), unicode);
        let for_characters = if source_bytes <= limits::UNICODE_PATTERN_BYTES { build(true).ok() } else { None };
        // The crate's own message would quote the translation, which the client has never seen.
        let too_much = |_| GroupError::InvalidPattern(BEYOND_THE_CRATE.into());
        for_characters.map_or_else(|| build(false), Ok).map(Pattern).map_err(too_much)
    }

    /// Whether the whole name matches.
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name.as_bytes())
    }
}

fn bounded(regex: &str, unicode: bool) -> Result<Regex, regex::Error> {
    let mut builder = RegexBuilder::new(regex);
    builder.size_limit(limits::COMPILED_PATTERN_BYTES).dfa_size_limit(limits::COMPILED_PATTERN_BYTES);
    builder.unicode(unicode).build()
}

/// Takes `prefix` off the front of `rest`, and says whether it was there.
fn eat(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn next(rest: &mut &str) -> Option<char> {
    let mut chars = rest.chars();
    let first = chars.next()?;
    *rest = chars.as_str();
    Some(first)
}
