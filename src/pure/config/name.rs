//! What a topic may be called.

/// Kafka's limit, which leaves room for a partition number in a folder's name.
pub const MAX_NAME_CHARS: usize = 249;

/// INVALID_TOPIC_EXCEPTION.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidName {
    #[error("a topic's name cannot be empty")]
    Empty,
    #[error("a topic cannot be named \".\" or \"..\"")]
    Dots,
    #[error("a topic's name may hold only ASCII letters, digits, '.', '_' and '-', not {0:?}")]
    Character(char),
    #[error("a topic's name may have at most {MAX_NAME_CHARS} characters, not {0}")]
    TooLong(usize),
}

pub fn validate_topic_name(name: &str) -> Result<(), InvalidName> {
    if let Some(illegal) = name.chars().find(|&char| !char.is_ascii_alphanumeric() && !"._-".contains(char)) {
        return Err(InvalidName::Character(illegal));
    }
    match name {
        "" => Err(InvalidName::Empty),
        "." | ".." => Err(InvalidName::Dots),
        _ if name.len() > MAX_NAME_CHARS => Err(InvalidName::TooLong(name.len())),
        _ => Ok(()),
    }
}
