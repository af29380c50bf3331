//! Decodes keys and values for a search, on one thread and into memory that it uses again for each.

use std::sync::Arc;

use super::schemas::Schemas;
use crate::pure::limits::{RENDERED_PART_BYTES, RENDERED_PAYLOAD_BYTES, SCHEMA_STEPS};
use crate::pure::record::{Contents, Part};
use crate::pure::schema::avro::Sieve;
use crate::pure::schema::{Effort, Frame, Invalid, Model, Rendering, Schema, SchemaName};

/// The reasons why a record was not searched as it is displayed.
pub const TOO_LARGE: &str = "too_large";
const UNDECODABLE: &str = "undecodable";
/// Binary keys and values can look as if each named another schema, so only so many names are remembered.
const KNOWN_NAMES: usize = 64;

#[derive(Clone)]
pub struct Sought {
    pub text: String,
    pub ignores_case: bool,
}

pub enum Displayed<'a> {
    /// It is null, or is displayed as it is stored.
    WithoutSchema,
    Json(&'a [u8]),
    /// It was not written out, since it cannot hold the text that is sought.
    WithoutText,
    Failed(&'static str),
}

pub struct Displayer {
    /// `None` if nothing is to be decoded.
    schemas: Option<Schemas>,
    sought: Option<Sought>,
    /// Making a sieve takes as long as displaying hundreds of records. Where records name more schemas than are
    /// remembered, one would be made for each record, so only this many more are.
    sieves_left: usize,
    known: Vec<((Part, SchemaName), Decoder)>,
    effort: Effort,
    json: Rendering,
    /// The bytes that it has written, and the steps that it has taken.
    pub work: usize,
}

enum Decoder {
    None,
    /// The schema cannot be parsed.
    Broken,
    Schema(Arc<Schema>, Option<Sieve>),
}

impl Displayer {
    pub fn new(schemas: Option<Schemas>, sought: Option<Sought>, effort: Effort) -> Displayer {
        let json = Rendering::within(0);
        Displayer { schemas, sought, sieves_left: KNOWN_NAMES, known: Vec::new(), effort, json, work: 0 }
    }

    /// With `sifts`, it may answer `WithoutText`.
    pub fn display(&mut self, record: &Contents<'_>, part: Part, sifts: bool) -> Displayed<'_> {
        let frame = record.part(part).and_then(|(bytes, header)| Frame::of(header, bytes));
        let Some(frame) = frame else { return Displayed::WithoutSchema };
        let name = (part, frame.name);
        let place = self.known.iter().position(|(known, _)| *known == name).unwrap_or_else(|| self.learn(name));
        let (schema, sieve) = match &self.known[place].1 {
            Decoder::None => return Displayed::WithoutSchema,
            Decoder::Broken => return Displayed::Failed(UNDECODABLE),
            Decoder::Schema(schema, sieve) => (schema, sieve.as_ref().filter(|_| sifts)),
        };
        let payload = frame.payload();
        if payload.len() > RENDERED_PAYLOAD_BYTES {
            return Displayed::Failed(TOO_LARGE);
        }
        let is_written = write(schema, sieve, &payload, &mut self.json, &mut self.effort);
        self.work += self.json.written().len() + SCHEMA_STEPS.saturating_sub(self.effort.renew(SCHEMA_STEPS));
        match is_written {
            Ok(true) => Displayed::Json(self.json.written()),
            Ok(false) => Displayed::WithoutText,
            Err(_) => Displayed::Failed(UNDECODABLE),
        }
    }

    /// Looks a name up, and gives its place among those that are known.
    #[cold]
    fn learn(&mut self, name: (Part, SchemaName)) -> usize {
        if self.known.len() == KNOWN_NAMES {
            self.known.retain(|(_, decoder)| !matches!(decoder, Decoder::None));
            self.known.truncate(KNOWN_NAMES - 1);
        }
        let decoder = match self.schemas.as_ref().and_then(|it| it.parsed(name.0, name.1, &mut self.effort)) {
            None => Decoder::None,
            Some(Err(_)) => Decoder::Broken,
            Some(Ok(schema)) => {
                let sieve = match (&schema.model, &self.sought) {
                    (Model::Avro(types), Some(sought)) if self.sieves_left > 0 => {
                        self.sieves_left -= 1;
                        Sieve::new(types, &sought.text, sought.ignores_case)
                    }
                    _ => None,
                };
                Decoder::Schema(schema, sieve)
            }
        };
        self.known.push((name, decoder));
        self.known.len() - 1
    }
}

/// Writes the displayed form, unless the sieve rules the payload out, and says whether it did.
fn write(
    schema: &Schema,
    sieve: Option<&Sieve>,
    payload: &[u8],
    json: &mut Rendering,
    effort: &mut Effort,
) -> Result<bool, Invalid> {
    if let (Model::Avro(types), Some(sieve)) = (&schema.model, sieve) {
        json.restart(RENDERED_PART_BYTES);
        if !sieve.passes(types, payload, json, effort)? {
            return Ok(false);
        }
    }
    json.restart(RENDERED_PART_BYTES);
    schema.display(payload, json, effort).map(|()| true)
}
