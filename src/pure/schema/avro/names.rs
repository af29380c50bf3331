//! Names that the specification forbids, such as `depot-north`. Java's library took them for years, so registries hold
//! them. `apache_avro` refuses them, so they pass it in Base64, with letters for its two signs.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

/// Begins an escaped name. A valid name that begins with it is escaped too.
const MARK: &str = "_x";
const DIGITS: [(&str, &str); 2] = [("+", "_p"), ("/", "_s")];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Names {
    #[default]
    Strict,
    Any,
}

impl Names {
    /// For a field or a symbol.
    pub fn escape(self, name: &str) -> String {
        if self == Names::Strict || is_valid(name) && !name.starts_with(MARK) {
            return name.to_owned();
        }
        let encoded = BASE64_STANDARD_NO_PAD.encode(name);
        MARK.to_owned() + &DIGITS.iter().fold(encoded, |text, (digit, letters)| text.replace(digit, letters))
    }

    /// For a type or a namespace, whose dots separate names. A dot in front stands for no namespace.
    pub fn escape_dotted(self, full: &str) -> String {
        let escape = |(place, name): (usize, &str)| if place + name.len() == 0 { "".into() } else { self.escape(name) };
        Vec::from_iter(full.split('.').enumerate().map(escape)).join(".")
    }

    pub fn unescape(self, full: &str) -> String {
        let decode = |name: &str| {
            let encoded = name.strip_prefix(MARK).filter(|_| self == Names::Any)?.to_owned();
            let encoded = DIGITS.iter().fold(encoded, |text, (digit, letters)| text.replace(letters, digit));
            String::from_utf8(BASE64_STANDARD_NO_PAD.decode(encoded).ok()?).ok()
        };
        Vec::from_iter(full.split('.').map(|name| decode(name).unwrap_or_else(|| name.to_owned()))).join(".")
    }
}

fn is_valid(name: &str) -> bool {
    let is_letter = |character: char| character.is_ascii_alphabetic() || character == '_';
    name.starts_with(is_letter) && name.chars().all(|character| is_letter(character) || character.is_ascii_digit())
}
