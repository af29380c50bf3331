//! Walks over a payload in Avro's binary encoding. `apache_avro`'s decoder is not used, because it builds the whole
//! value in memory, and trusts the counts in the payload when it allocates.

use super::binary;
use super::output::{Json, Output, Step};
use super::types::{Type, TypeId, Types};
use crate::pure::limits::PAYLOAD_DEPTH;
use crate::pure::schema::{Effort, Invalid, Rendering};
use crate::pure::varint;

const NOT_UTF8: &str = "a string is not UTF-8";

pub fn decode(types: &Types, payload: &[u8], effort: &mut Effort) -> Result<(), Invalid> {
    walk(types, payload, (), effort)
}

/// Checks a payload, and gives each of its values to `output`.
pub fn walk(types: &Types, payload: &[u8], output: impl Output, effort: &mut Effort) -> Result<(), Invalid> {
    Decoder { types, rest: payload, effort, field: None, output }.all()
}

/// A union is its plain value, bytes are in Base64, and a logical type is the type beneath it.
pub fn render(types: &Types, payload: &[u8], json: &mut Rendering, effort: &mut Effort) -> Result<(), Invalid> {
    walk(types, payload, Json { json, displays: false }, effort)
}

/// Like `render`, but a logical type is what it means, such as 19.99 or a date.
pub fn display(types: &Types, payload: &[u8], json: &mut Rendering, effort: &mut Effort) -> Result<(), Invalid> {
    walk(types, payload, Json { json, displays: true }, effort)
}

/// Renders the value of type `kind` that `rest` begins with, and moves `rest` past it.
pub fn render_front(
    types: &Types,
    kind: TypeId,
    rest: &mut &[u8],
    json: &mut Rendering,
    effort: &mut Effort,
) -> Step<()> {
    let mut decoder = Decoder { types, rest, effort, field: None, output: Json { json, displays: false } };
    decoder.value(kind, 0)?;
    let taken = rest.len() - decoder.rest.len();
    *rest = &rest[taken..];
    Ok(())
}

struct Decoder<'a, O> {
    types: &'a Types,
    rest: &'a [u8],
    effort: &'a mut Effort,
    /// The innermost field that failed to decode, for the error message.
    field: Option<&'a str>,
    output: O,
}

impl<'a, O: Output> Decoder<'a, O> {
    fn all(mut self) -> Result<(), Invalid> {
        // If the whole schema is `bytes`, serializers write the payload as it is, without a length.
        if matches!(self.types.all[self.types.root], Type::Bytes) {
            return self.output.bytes(self.types.logical[self.types.root], self.rest).map_err(Invalid::new);
        }
        match (self.value(self.types.root, 0), self.field) {
            (Ok(()), _) if self.rest.is_empty() => Ok(()),
            (Ok(()), _) => Err(Invalid::new("bytes follow its end")),
            (Err(reason), Some(field)) => Err(Invalid::new(format!("in field {field}, {reason}"))),
            (Err(reason), None) => Err(Invalid::new(reason)),
        }
    }

    fn value(&mut self, kind: TypeId, depth: usize) -> Step<()> {
        if depth > PAYLOAD_DEPTH || !self.effort.spend(1) {
            return Err("it is nested too deeply");
        }
        match &self.types.all[kind] {
            Type::Null => self.output.plain(()),
            Type::Boolean => match binary::array(&mut self.rest)? {
                [byte @ (0 | 1)] => self.output.plain(byte == 1),
                _ => Err("a boolean is neither 0 nor 1"),
            },
            Type::Int => {
                let int = i32::try_from(self.long()?).or(Err("an int is out of range"))?;
                self.output.number(self.types.logical[kind], int.into())
            }
            Type::Long => self.long().and_then(|long| self.output.number(self.types.logical[kind], long)),
            Type::Float => binary::array(&mut self.rest).and_then(|bytes| self.output.plain(f32::from_le_bytes(bytes))),
            Type::Double => {
                binary::array(&mut self.rest).and_then(|bytes| self.output.plain(f64::from_le_bytes(bytes)))
            }
            Type::Fixed { size, .. } => {
                binary::take(&mut self.rest, *size).and_then(|bytes| self.output.bytes(self.types.logical[kind], bytes))
            }
            Type::Bytes => {
                binary::sized(&mut self.rest).and_then(|bytes| self.output.bytes(self.types.logical[kind], bytes))
            }
            // `from_utf8` is slow to start, and most strings are short and ASCII.
            Type::String if !O::TAKES_TEXT => match binary::sized(&mut self.rest)? {
                bytes if bytes.is_ascii() => Ok(()),
                bytes => str::from_utf8(bytes).map(drop).or(Err(NOT_UTF8)),
            },
            Type::String => self.string().and_then(|text| self.output.text(text)),
            Type::Enum { in_order, .. } => binary::index(&mut self.rest, in_order.len(), "an enum has no such symbol")
                .and_then(|index| self.output.text(&in_order[index])),
            Type::Union(branches) => {
                let branch = binary::index(&mut self.rest, branches.len(), "a union has no such branch")?;
                self.value(branches[branch], depth)
            }
            Type::Array(item) => self.between("[", "]", |this| this.blocks(|this| this.item(None, *item, depth))),
            Type::Map(item) => self.between("{", "}", |this| {
                this.blocks(|this| this.string().and_then(|key| this.item(Some(key), *item, depth)))
            }),
            Type::Record { fields, .. } => self.between("{", "}", |this| {
                fields.iter().try_for_each(|field| {
                    let item = this.item(Some(&field.name), field.kind, depth);
                    item.inspect_err(|_| _ = this.field.get_or_insert(&field.name))
                })
            }),
        }
    }

    fn item(&mut self, key: Option<&str>, kind: TypeId, depth: usize) -> Step<()> {
        self.output.begin_item(key)?;
        self.value(kind, depth + 1)
    }

    fn between(&mut self, open: &str, close: &str, items: impl FnOnce(&mut Self) -> Step<()>) -> Step<()> {
        self.output.punctuation(open)?;
        items(self)?;
        self.output.punctuation(close)
    }

    fn blocks(&mut self, mut item: impl FnMut(&mut Self) -> Step<()>) -> Step<()> {
        loop {
            let count = self.long()?;
            if count == 0 {
                return Ok(());
            }
            let size = if count < 0 { Some(self.long()?) } else { None };
            let before = self.rest.len();
            (0..count.unsigned_abs()).try_for_each(|_| item(self))?;
            if size.is_some_and(|size| usize::try_from(size) != Ok(before - self.rest.len())) {
                return Err("a block is not of the size that it states");
            }
        }
    }

    fn string(&mut self) -> Step<&'a str> {
        str::from_utf8(binary::sized(&mut self.rest)?).or(Err(NOT_UTF8))
    }

    fn long(&mut self) -> Step<i64> {
        varint::zigzag(&mut self.rest)
    }
}
