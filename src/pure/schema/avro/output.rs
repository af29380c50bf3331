//! What becomes of the values that the decoder passes.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::{Logical, display};
use crate::pure::schema::Rendering;

pub type Step<T> = Result<T, &'static str>;

/// The decoder is compiled once for each of these, so what one of them ignores costs nothing.
pub trait Output {
    /// Whether `text` is to be called for strings.
    const TAKES_TEXT: bool = false;

    /// A bracket or a brace.
    fn punctuation(&mut self, _: &str) -> Step<()> {
        Ok(())
    }

    fn begin_item(&mut self, _key: Option<&str>) -> Step<()> {
        Ok(())
    }

    /// A string, or an enum's symbol.
    fn text(&mut self, _: &str) -> Step<()> {
        Ok(())
    }

    /// A null, a boolean, a float or a double.
    fn plain(&mut self, _: impl Serialize) -> Step<()> {
        Ok(())
    }

    fn number(&mut self, _: Option<Logical>, _: i64) -> Step<()> {
        Ok(())
    }

    fn bytes(&mut self, _: Option<Logical>, _: &[u8]) -> Step<()> {
        Ok(())
    }
}

/// The payload is only checked.
impl Output for () {}

pub struct Json<'a> {
    pub json: &'a mut Rendering,
    /// Whether a logical type is what it means, or the type beneath it.
    pub displays: bool,
}

impl Output for Json<'_> {
    const TAKES_TEXT: bool = true;

    fn punctuation(&mut self, mark: &str) -> Step<()> {
        self.json.raw(mark)
    }

    fn begin_item(&mut self, key: Option<&str>) -> Step<()> {
        self.json.begin_item(key)
    }

    fn text(&mut self, text: &str) -> Step<()> {
        self.json.string(text)
    }

    fn plain(&mut self, value: impl Serialize) -> Step<()> {
        self.json.value(value)
    }

    fn number(&mut self, logical: Option<Logical>, number: i64) -> Step<()> {
        let meant = logical.filter(|_| self.displays).and_then(|it| display::number(it, number, self.json));
        meant.unwrap_or_else(|| self.json.value(number))
    }

    fn bytes(&mut self, logical: Option<Logical>, bytes: &[u8]) -> Step<()> {
        let meant = logical.filter(|_| self.displays).and_then(|it| display::bytes(it, bytes, self.json));
        meant.unwrap_or_else(|| self.json.string(&BASE64_STANDARD.encode(bytes)))
    }
}
