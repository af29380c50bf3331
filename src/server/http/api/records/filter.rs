//! Whether a record is one that a search wants. It goes by keys, values and headers as they are displayed.

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::bytes::{Regex, RegexBuilder};
use serde_json::json;

use super::displayer::{Displayed, Displayer, Sought, TOO_LARGE};
use super::parameters::Parameters;
use super::schemas::Schemas;
use crate::pure::record::{Contents, Part};
use crate::pure::schema::Effort;
use crate::pure::schema::json_text::compact;

/// What a search asks for. Each thread needs a clone of its own, or they would contend for the patterns' memory.
#[derive(Clone)]
pub struct Filter {
    key: Option<Key>,
    text: Option<Patterns>,
    /// `None` if nothing is to be decoded.
    schemas: Option<Schemas>,
}

#[derive(Clone)]
struct Key {
    exact: String,
    /// The displayed forms that count as this key. There are none unless the caller asked for that.
    displayed: Vec<String>,
}

/// The text, in the spellings that it has in each form. They hold only literals, which the library finds by `memmem`.
#[derive(Clone)]
struct Patterns {
    sought: Sought,
    plain: Regex,
    json: Regex,
    /// The bytes that the text stands for if it is in hexadecimal, as the console displays bytes.
    hexadecimal: Option<Regex>,
    may_be_base64: bool,
}

pub enum Verdict {
    Match,
    NoMatch,
    /// There is no match in what could be read. It has the reason why the rest could not.
    Unsearched(&'static str),
}

impl Filter {
    pub fn new(asked: &Parameters, schemas: Schemas) -> Result<Filter, regex::Error> {
        let text = asked.contains.as_deref().map(|text| Patterns::new(text, asked.ignore_case)).transpose()?;
        let key = asked.key.as_deref().map(|key| Key::new(key, asked.display));
        Ok(Filter { key, text, schemas: asked.decode.then_some(schemas) })
    }
}

impl Key {
    fn new(key: &str, displays: bool) -> Key {
        // A string may lack its quotes, and an object or an array may have been copied from JSON that was indented.
        let unindented = if key.starts_with(['{', '[']) { compact(key) } else { key.to_owned() };
        let displayed = if displays { vec![unindented, json!(key).to_string()] } else { Vec::new() };
        Key { exact: key.to_owned(), displayed }
    }
}

impl Patterns {
    fn new(text: &str, ignores_case: bool) -> Result<Patterns, regex::Error> {
        let any_of = |texts: &[&str]| {
            let mut texts = Vec::from_iter(texts.iter().copied().map(regex::escape));
            texts.sort_unstable();
            texts.dedup();
            RegexBuilder::new(&texts.join("|")).case_insensitive(ignores_case).build()
        };
        // A person may type a string as it is meant, or copy it from JSON that was indented.
        let quoted = json!(text).to_string();
        let mut in_json = vec![text, &quoted[1..quoted.len() - 1]];
        // Spaces count only within strings, and nothing says whether the copy began in one.
        let (from_outside, from_inside) = (compact(text), compact(&format!("\"{text}")));
        if text.contains("\": ") {
            in_json.extend([from_outside.as_str(), &from_inside[1..]]);
        }
        let is_byte = |word: &str| word.len() == 2 && word.bytes().all(|digit| digit.is_ascii_hexdigit());
        let words = Vec::from_iter(text.split_ascii_whitespace());
        let is_hexadecimal = words.len() > 1 && words.iter().copied().all(is_byte);
        let hexadecimal = is_hexadecimal.then(|| Regex::new(&format!(r"(?-u)\x{}", words.join(r"\x"))));
        Ok(Patterns {
            sought: Sought { text: text.into(), ignores_case },
            plain: any_of(&[text])?,
            json: any_of(&in_json[..])?,
            hexadecimal: hexadecimal.transpose()?,
            may_be_base64: text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)),
        })
    }

    /// Looks into bytes that are not decoded. Text is found even if the bytes around it are not text.
    fn are_in(&self, bytes: &[u8], base64: &mut String) -> bool {
        if self.plain.is_match(bytes) {
            return true;
        }
        if !(self.may_be_base64 || self.hexadecimal.is_some()) || str::from_utf8(bytes).is_ok() {
            return false;
        }
        if let Some(hexadecimal) = &self.hexadecimal {
            return hexadecimal.is_match(bytes);
        }
        base64.clear();
        BASE64_STANDARD.encode_string(bytes, base64);
        self.plain.is_match(base64.as_bytes())
    }
}

/// Applies a filter on one thread, with memory that it uses again for each record.
pub struct Matcher {
    key: Option<Key>,
    text: Option<Patterns>,
    base64: String,
    displayer: Displayer,
}

impl Matcher {
    pub fn new(Filter { key, text, schemas }: Filter, effort: Effort) -> Matcher {
        let displayer = Displayer::new(schemas, text.as_ref().map(|it| it.sought.clone()), effort);
        Matcher { key, text, base64: String::new(), displayer }
    }

    /// What decoding has cost since the last call, in bytes written and steps taken.
    #[inline]
    pub fn take_work(&mut self) -> usize {
        std::mem::take(&mut self.displayer.work)
    }

    pub fn judge(&mut self, record: &Contents<'_>) -> Verdict {
        match self.judge_key(record) {
            Verdict::Match => self.judge_text(record),
            other => other,
        }
    }

    fn judge_key(&mut self, record: &Contents<'_>) -> Verdict {
        let Some(Key { exact, displayed }) = &self.key else { return Verdict::Match };
        if record.key == Some(exact.as_bytes()) {
            return Verdict::Match;
        }
        if displayed.is_empty() {
            return Verdict::NoMatch;
        }
        match self.displayer.display(record, Part::Key, false) {
            Displayed::Json(json) if displayed.iter().any(|form| form.as_bytes() == json) => Verdict::Match,
            Displayed::Failed(reason) => Verdict::Unsearched(reason),
            _ => Verdict::NoMatch,
        }
    }

    fn judge_text(&mut self, record: &Contents<'_>) -> Verdict {
        let Some(text) = &self.text else { return Verdict::Match };
        let mut obstacle = record.is_cut.then_some(TOO_LARGE);
        for (part, bytes) in [(Part::Key, record.key), (Part::Value, record.value)] {
            let is_in = match self.displayer.display(record, part, true) {
                Displayed::Json(json) => text.json.is_match(json),
                Displayed::WithoutText => false,
                undecoded => {
                    if let Displayed::Failed(reason) = undecoded {
                        obstacle = obstacle.or(Some(reason));
                    }
                    bytes.is_some_and(|bytes| text.are_in(bytes, &mut self.base64))
                }
            };
            if is_in {
                return Verdict::Match;
            }
        }
        let mut is_in_header = |(name, value): (&[u8], Option<&[u8]>)| {
            text.plain.is_match(name) || value.is_some_and(|value| text.are_in(value, &mut self.base64))
        };
        match record.headers().any(&mut is_in_header) {
            true => Verdict::Match,
            false => obstacle.map_or(Verdict::NoMatch, Verdict::Unsearched),
        }
    }
}
