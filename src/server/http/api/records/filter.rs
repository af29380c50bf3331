//! Whether a record is one that a search wants. It goes by keys, values and headers as they are displayed.

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::bytes::{Regex, RegexBuilder};
use serde_json::json;

use super::parameters::Parameters;
use super::schemas::{Decoder, Schemas};
use crate::pure::limits::{RENDERED_PART_BYTES, RENDERED_PAYLOAD_BYTES};
use crate::pure::record::{Contents, Part};
use crate::pure::schema::{Effort, Frame, Rendering, SchemaName};

/// Binary keys and values can look as if each named another schema, so only so many names are remembered.
const KNOWN_NAMES: usize = 16;
const TOO_LARGE: &str = "too_large";
const UNDECODABLE: &str = "undecodable";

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
    /// The same as a JSON string, if the key's displayed form counts too.
    quoted: Option<String>,
}

/// The text, in the spellings that it has in each form. They hold only literals, which the library finds by `memmem`.
#[derive(Clone)]
struct Patterns {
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
        let key = |key: &String| Key { exact: key.clone(), quoted: asked.display.then(|| json!(key).to_string()) };
        let text = asked.contains.as_deref().map(|text| Patterns::new(text, asked.ignore_case)).transpose()?;
        Ok(Filter { key: asked.key.as_ref().map(key), text, schemas: asked.decode.then_some(schemas) })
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
        let (quoted, unindented) = (json!(text).to_string(), text.replace("\": ", "\":"));
        let is_byte = |word: &str| word.len() == 2 && word.bytes().all(|digit| digit.is_ascii_hexdigit());
        let is_hexadecimal = text.contains(' ') && text.split(' ').all(is_byte);
        let hexadecimal = is_hexadecimal.then(|| Regex::new(&format!(r"(?-u)\x{}", text.replace(' ', r"\x"))));
        Ok(Patterns {
            plain: any_of(&[text])?,
            json: any_of(&[text, &quoted[1..quoted.len() - 1], &unindented])?,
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
        let displayer = Displayer { schemas, known: Vec::new(), effort, json: Rendering::within(0), bytes: 0 };
        Matcher { key, text, base64: String::new(), displayer }
    }

    /// How much JSON it has written since the last call.
    pub fn take_decoded_bytes(&mut self) -> usize {
        std::mem::take(&mut self.displayer.bytes)
    }

    pub fn judge(&mut self, record: &Contents<'_>) -> Verdict {
        match self.judge_key(record) {
            Verdict::Match => self.judge_text(record),
            other => other,
        }
    }

    fn judge_key(&mut self, record: &Contents<'_>) -> Verdict {
        let Some(Key { exact, quoted }) = &self.key else { return Verdict::Match };
        if record.key == Some(exact.as_bytes()) {
            return Verdict::Match;
        }
        let Some(quoted) = quoted else { return Verdict::NoMatch };
        match self.displayer.decode(record, Part::Key) {
            Ok(Some(json)) if json == exact.as_bytes() || json == quoted.as_bytes() => Verdict::Match,
            Ok(_) => Verdict::NoMatch,
            Err(reason) => Verdict::Unsearched(reason),
        }
    }

    fn judge_text(&mut self, record: &Contents<'_>) -> Verdict {
        let Some(text) = &self.text else { return Verdict::Match };
        let mut obstacle = record.is_cut.then_some(TOO_LARGE);
        for (part, bytes) in [(Part::Key, record.key), (Part::Value, record.value)] {
            let is_in = match self.displayer.decode(record, part) {
                Ok(Some(json)) => text.json.is_match(json),
                undecoded => {
                    obstacle = obstacle.or(undecoded.err());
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

struct Displayer {
    schemas: Option<Schemas>,
    known: Vec<((Part, SchemaName), Decoder)>,
    effort: Effort,
    json: Rendering,
    bytes: usize,
}

impl Displayer {
    /// The part's JSON, or `None` if it is displayed without a schema. An error is a reason for [`Verdict::Unsearched`].
    fn decode(&mut self, record: &Contents<'_>, part: Part) -> Result<Option<&[u8]>, &'static str> {
        let frame = record.part(part).and_then(|(bytes, header)| Frame::of(header, bytes));
        let Some((schemas, frame)) = self.schemas.as_ref().zip(frame) else { return Ok(None) };
        let name = (part, frame.name);
        let place = self.known.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
            self.known.truncate(KNOWN_NAMES - 1);
            self.known.insert(0, (name, schemas.decoder(part, frame.name, &mut self.effort.clone())));
            0
        });
        let schema = match &self.known[place].1 {
            Decoder::None => return Ok(None),
            Decoder::Broken => return Err(UNDECODABLE),
            Decoder::Schema(schema) => schema,
        };
        let payload = frame.payload();
        if payload.len() > RENDERED_PAYLOAD_BYTES {
            return Err(TOO_LARGE);
        }
        self.json.restart(RENDERED_PART_BYTES);
        let written = schema.display(&payload, &mut self.json, &mut self.effort.clone());
        self.bytes += self.json.written().len();
        written.map(|()| Some(self.json.written())).or(Err(UNDECODABLE))
    }
}
