//! A payload's JSON while it is written, within a size and a depth.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::Formatter;

use crate::pure::limits::PAYLOAD_DEPTH;

const TOO_LARGE: &str = "its JSON is too large to show";

type Step = Result<(), &'static str>;

pub struct Rendering {
    json: Vec<u8>,
    room: usize,
}

impl Rendering {
    pub fn within(room: usize) -> Rendering {
        Rendering { json: Vec::new(), room }
    }

    /// Begins anew in the same memory.
    #[inline]
    pub fn restart(&mut self, room: usize) {
        self.json.clear();
        self.room = room;
    }

    #[inline]
    pub fn written(&self) -> &[u8] {
        &self.json
    }

    #[inline]
    pub fn raw(&mut self, json: &str) -> Step {
        self.write_all(json.as_bytes()).or(Err(TOO_LARGE))
    }

    /// Writes `before`, and then a number with zeros in front up to `width`, which is from 1 to 20.
    #[inline]
    pub fn digits(&mut self, before: &str, mut number: u64, width: usize) -> Step {
        let mut digits = [b'0'; 20];
        let mut start = digits.len();
        while number > 0 {
            start -= 1;
            digits[start] += (number % 10) as u8;
            number /= 10;
        }
        self.raw(before)?;
        self.write_all(&digits[start.min(digits.len() - width)..]).or(Err(TOO_LARGE))
    }

    /// As `value`, and quicker if the text needs no escape.
    #[inline]
    pub fn string(&mut self, text: &str) -> Step {
        if text.bytes().fold(false, |any, byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
            return self.value(text);
        }
        self.raw("\"")?;
        self.raw(text)?;
        self.raw("\"")
    }

    pub fn value(&mut self, value: impl Serialize) -> Step {
        serde_json::to_writer(self, &value).or(Err(TOO_LARGE))
    }

    /// Begins an item of the array or object that is open.
    #[inline]
    pub fn begin_item(&mut self, key: Option<&str>) -> Step {
        if !matches!(self.json.last(), Some(b'[' | b'{')) {
            self.raw(",")?;
        }
        key.map_or(Ok(()), |key| self.string(key).and_then(|()| self.raw(":")))
    }

    pub fn serializer(&mut self) -> Serializer<&mut Rendering, impl Formatter> {
        Serializer::with_formatter(self, Shallow(0))
    }

    pub fn finish(self) -> String {
        String::from_utf8_lossy(&self.json).into()
    }
}

impl Write for Rendering {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room = self.room.checked_sub(bytes.len()).ok_or_else(|| io::Error::other(TOO_LARGE))?;
        self.json.write(bytes)
    }

    /// The default would loop over `write`, which shows when a search renders millions of small pieces.
    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write(bytes).map(drop)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Limits the depth of the JSON by counting open objects. The contents of a Protobuf `Any` are decoded only while they
/// are rendered, so the earlier check of the payload has not seen their depth.
struct Shallow(usize);

impl Formatter for Shallow {
    fn begin_object<W: ?Sized + Write>(&mut self, json: &mut W) -> io::Result<()> {
        self.0 += 1;
        if self.0 > PAYLOAD_DEPTH { Err(io::Error::other("it is nested too deeply")) } else { json.write_all(b"{") }
    }

    fn end_object<W: ?Sized + Write>(&mut self, json: &mut W) -> io::Result<()> {
        self.0 -= 1;
        json.write_all(b"}")
    }
}
