//! Tells quickly that the displayed form of a payload cannot hold a text. Writing that form takes ten times as long as
//! walking over the payload, and a search would do it for millions of records that do not match.
//!
//! A piece of the text without JSON's punctuation must lie within one name or one value. Names are in the schema, and
//! strings are in the payload as they are. Of the other values, only those are written that could spell the piece.
//! The one match that this loses begins inside an escape, as `nb` does in `a\nb`.

use std::cmp::Reverse;

use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;

use super::decode::walk;
use super::display::{self, DECIMAL_BYTES};
use super::output::{Json, Output, Step};
use super::{Logical, Type, Types};
use crate::pure::schema::{Effort, Invalid, Rendering};

/// A longer piece would rule out no more, and so would trying more of them.
const PIECE_CHARS: usize = 32;
const PIECES: usize = 4;

pub struct Sieve {
    piece: Regex,
    /// How many digits the piece has, and how many of them in a row.
    digits: usize,
    longest_run: usize,
    /// The least number that has so many digits.
    least: u64,
    /// Whether all its characters occur in such values.
    fits_number: bool,
    fits_time: bool,
    fits_bytes: bool,
}

impl Sieve {
    /// `None` if the text has no piece that could rule a payload out, such as when it is the name of a field.
    pub fn new(types: &Types, text: &str, ignores_case: bool) -> Option<Sieve> {
        // What follows a backslash may be an escape, which the payload spells differently.
        let unescaped = text.split('\\').next().unwrap_or_default();
        let pieces = unescaped.split(|char: char| char.is_control() || "\"{}[],:".contains(char));
        let mut pieces = Vec::from_iter(pieces.map(str::trim).filter(|piece| !piece.is_empty()));
        pieces.sort_by_key(|piece| Reverse(piece.len()));
        pieces.into_iter().take(PIECES).find_map(|piece| {
            let sieve = Sieve::of(&String::from_iter(piece.chars().take(PIECE_CHARS)), ignores_case)?;
            (!sieve.is_in_a_name(types)).then_some(sieve)
        })
    }

    fn of(piece: &str, ignores_case: bool) -> Option<Sieve> {
        let digits = piece.bytes().filter(u8::is_ascii_digit).count();
        let has_only = |others: &str| piece.chars().all(|char| char.is_ascii_digit() || others.contains(char));
        Some(Sieve {
            piece: RegexBuilder::new(&regex::escape(piece)).case_insensitive(ignores_case).build().ok()?,
            digits,
            longest_run: piece.split(|char: char| !char.is_ascii_digit()).map(str::len).max().unwrap_or(0),
            least: if digits > 1 { 10_u64.saturating_pow(digits as u32 - 1) } else { 0 },
            fits_number: has_only("+-.eE"),
            fits_time: has_only("+-.TtZz"),
            fits_bytes: piece.chars().all(|char| char.is_alphanumeric() || "+/=-".contains(char)),
        })
    }

    fn is_in_a_name(&self, types: &Types) -> bool {
        let has_it = |name: &str| self.piece.is_match(name.as_bytes());
        let names_it = |kind: &Type| match kind {
            Type::Record { fields, .. } => fields.iter().any(|field| has_it(&field.name)),
            Type::Enum { in_order, .. } => in_order.iter().any(|symbol| has_it(symbol)),
            _ => false,
        };
        ["null", "true", "false"].into_iter().any(has_it) || types.all.iter().any(names_it)
    }

    /// Whether the payload is worth displaying. It fails if the payload does not fit the schema.
    pub fn passes(
        &self,
        types: &Types,
        payload: &[u8],
        scratch: &mut Rendering,
        effort: &mut Effort,
    ) -> Result<bool, Invalid> {
        if self.piece.is_match(payload) {
            return Ok(true);
        }
        walk(types, payload, Candidates { sieve: self, json: scratch }, effort)?;
        Ok(!scratch.written().is_empty() && self.piece.is_match(scratch.written()))
    }
}

/// Writes the values that could hold the piece, one after another.
struct Candidates<'a> {
    sieve: &'a Sieve,
    json: &'a mut Rendering,
}

impl Output for Candidates<'_> {
    fn plain(&mut self, value: impl Serialize) -> Step<()> {
        if self.sieve.fits_number { self.json.value(value) } else { Ok(()) }
    }

    #[inline]
    fn number(&mut self, logical: Option<Logical>, number: i64) -> Step<()> {
        let Sieve { fits_number, fits_time, least, longest_run, .. } = *self.sieve;
        let as_number = fits_number && number.unsigned_abs() >= least;
        let could_hold_it = match logical.map(|logical| display::longest_run(logical, number)) {
            None => as_number,
            Some(Some(longest)) => fits_time && longest_run <= longest,
            Some(None) => as_number || fits_time,
        };
        if could_hold_it { Json { json: self.json, displays: true }.number(logical, number) } else { Ok(()) }
    }

    #[inline]
    fn bytes(&mut self, logical: Option<Logical>, bytes: &[u8]) -> Step<()> {
        let could_hold_it = match logical {
            // A byte adds fewer than two and a half digits.
            Some(Logical::Decimal { scale, .. }) if (1..=DECIMAL_BYTES).contains(&bytes.len()) => {
                self.sieve.fits_number && self.sieve.digits <= (5 * bytes.len()).div_ceil(2).max(usize::from(scale) + 1)
            }
            _ => self.sieve.fits_bytes,
        };
        if could_hold_it { Json { json: self.json, displays: true }.bytes(logical, bytes) } else { Ok(()) }
    }
}
