//! Regular expressions, in the validator's dialect and within its bounds.

use jsonschema::{FancyRegex, PatternOptions};
use serde_json::json;

use crate::pure::limits::{COMPILED_PATTERN_BYTES, JSON_BACKTRACKS};

pub fn options() -> PatternOptions<FancyRegex> {
    PatternOptions::fancy_regex()
        .backtrack_limit(JSON_BACKTRACKS)
        .size_limit(COMPILED_PATTERN_BYTES)
        .dfa_size_limit(COMPILED_PATTERN_BYTES)
}

/// Whether the validator finds `pattern` in `text`, if it can compile it.
pub fn matches(pattern: &str, text: &str) -> Option<bool> {
    let validator = jsonschema::options().offline().with_pattern_options(options()).build(&json!({"pattern": pattern}));
    Some(validator.ok()?.is_valid(&text.into()))
}

/// Estimates how many large automata a pattern compiles to. A pattern that needs backtracking is compiled in pieces,
/// and the size limit applies to each piece separately, so one pattern could take many times the limit. A piece can be
/// large only if it has a counted repetition or a Unicode class.
pub fn automata(pattern: &str) -> usize {
    let count = |is_wanted: fn(&[u8]) -> bool| pattern.as_bytes().windows(2).filter(|pair| is_wanted(pair)).count();
    let cuts = count(|pair| {
        matches!(pair, b"(?" | [b'\\', b'1'..=b'9' | b'b' | b'B' | b'k'] | [b'*' | b'+' | b'?' | b'}', b'+'])
    }) - pattern.matches("(?:").count();
    let large = count(|pair| matches!(pair, [b'{', b'0'..=b'9' | b','] | [b'\\', b'p' | b'P']));
    if cuts == 0 { 1 } else { cuts.max(large) }
}
