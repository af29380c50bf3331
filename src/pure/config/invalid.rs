//! Why configs are refused.

/// How much of a user's text a message repeats. No config has a longer name.
const QUOTED_CHARS: usize = 60;
/// How many slips of the finger still count as a near miss.
const MAX_TYPOS: usize = 3;

/// Why configs are refused, by the error that Apache Kafka gives.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidConfig {
    /// INVALID_CONFIG: a topic's names or values are wrong, or an operation does not suit its config.
    #[error("{0}")]
    Config(String),
    /// INVALID_REQUEST: the alterations are malformed, or the cluster's names or values are wrong.
    #[error("{0}")]
    Request(String),
}

/// A user's text, escaped and cut short.
pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}

/// Says that `name` is not `what`. Each of `spellings` is something the user may have aimed at, and its right name.
pub(super) fn unknown(name: &str, what: &str, spellings: impl Iterator<Item = (&'static str, &'static str)>) -> String {
    let typed: String = name.chars().take(QUOTED_CHARS).map(|char| char.to_ascii_lowercase()).collect();
    let distances = spellings.map(|(spelling, right)| (strsim::osa_distance(&typed, spelling), right));
    match distances.min().filter(|&(typos, _)| typos <= MAX_TYPOS) {
        Some((_, right)) => format!("{} is not {what}; did you mean {right}?", quoted(name)),
        None => format!("{} is not {what}", quoted(name)),
    }
}
