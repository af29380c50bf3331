//! The parts of Kafka's rules for naming users, which are written for Java's regular expressions.

use regex::{Captures, Regex};

/// Splits a list of rules that each match `rule`. Commas separate them, but may also stand inside one.
pub fn split_rules<'a>(rule: &str, mut text: &'a str) -> Option<Vec<Captures<'a>>> {
    let (next, mut rules) = (Regex::new(&format!(r"^\s*(?:{rule})\s*(?:,\s*|$)")).ok()?, Vec::new());
    while rules.is_empty() || !text.is_empty() {
        let found = next.captures(text)?;
        text = &text[found[0].len()..];
        rules.push(found);
    }
    Some(rules)
}

/// Matches a whole text.
#[derive(Clone)]
pub struct Pattern(Regex);

impl Pattern {
    pub fn new(pattern: &str) -> Result<Pattern, String> {
        compile(&format!("^(?:{pattern})$")).map(Pattern)
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text)
    }
}

#[derive(Clone)]
pub struct Substitution {
    pattern: Regex,
    replacement: String,
    repeats: bool,
}

impl Substitution {
    pub fn new(pattern: &str, replacement: &str, repeats: bool) -> Result<Substitution, String> {
        let pattern = compile(pattern)?;
        Ok(Substitution { replacement: translate(replacement, pattern.captures_len()), pattern, repeats })
    }

    pub fn apply(&self, text: &str) -> String {
        self.pattern.replacen(text, usize::from(!self.repeats), &self.replacement).into()
    }
}

#[derive(Clone, Copy)]
pub enum Case {
    Kept,
    Lower,
    Upper,
}

impl Case {
    pub fn of(flag: &str) -> Case {
        match flag {
            "L" => Case::Lower,
            "U" => Case::Upper,
            _ => Case::Kept,
        }
    }

    pub fn apply(self, text: &str) -> String {
        match self {
            Case::Kept => text.into(),
            Case::Lower => text.to_lowercase(),
            Case::Upper => text.to_uppercase(),
        }
    }
}

fn compile(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| error.to_string())
}

/// In Java, `\` escapes, and a group's number takes as many digits as still name a group.
fn translate(replacement: &str, groups: usize) -> String {
    let (mut translated, mut chars) = (String::new(), replacement.chars().peekable());
    while let Some(char) = chars.next() {
        let mut group = None;
        while char == '$'
            && let Some(digit) = chars.peek().and_then(|next| next.to_digit(10))
            && let longer = group.unwrap_or(0) * 10 + digit as usize
            && longer < groups
        {
            group = Some(longer);
            chars.next();
        }
        match (char, group) {
            (_, Some(group)) => translated += &format!("${{{group}}}"),
            ('$', _) if chars.peek() == Some(&'{') => translated.push('$'),
            _ => match if char == '\\' { chars.next().unwrap_or(char) } else { char } {
                '$' => translated += "$$",
                plain => translated.push(plain),
            },
        }
    }
    translated
}
