//! Walks over a payload in Avro's binary encoding. `apache_avro`'s decoder is not used, because it builds the whole
//! value in memory, and trusts the counts in the payload when it allocates.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::Logical;
use super::types::{Type, TypeId, Types};
use crate::pure::limits::PAYLOAD_DEPTH;
use crate::pure::schema::{Effort, Invalid, Rendering, varint};

pub fn decode(types: &Types, payload: &[u8], effort: &mut Effort) -> Result<(), Invalid> {
    Decoder { types, rest: payload, effort, field: None, json: None, logical: &[] }.all()
}

/// A union is its plain value, bytes are in Base64, and a logical type is the type beneath it.
pub fn render(types: &Types, payload: &[u8], json: &mut Rendering, effort: &mut Effort) -> Result<(), Invalid> {
    Decoder { types, rest: payload, effort, field: None, json: Some(json), logical: &[] }.all()
}

/// Like `render`, but a logical type is what it means, such as 19.99 or a date.
pub fn display(types: &Types, payload: &[u8], json: &mut Rendering, effort: &mut Effort) -> Result<(), Invalid> {
    Decoder { types, rest: payload, effort, field: None, json: Some(json), logical: &types.logical }.all()
}

/// Renders the value of type `kind` that `rest` begins with, and moves `rest` past it.
pub fn render_front(
    types: &Types,
    kind: TypeId,
    rest: &mut &[u8],
    json: &mut Rendering,
    effort: &mut Effort,
) -> Step<()> {
    let mut decoder = Decoder { types, rest, effort, field: None, json: Some(json), logical: &[] };
    decoder.value(kind, 0)?;
    let taken = rest.len() - decoder.rest.len();
    *rest = &rest[taken..];
    Ok(())
}

type Step<T> = Result<T, &'static str>;

struct Decoder<'a> {
    types: &'a Types,
    rest: &'a [u8],
    effort: &'a mut Effort,
    /// The innermost field that failed to decode, for the error message.
    field: Option<&'a str>,
    json: Option<&'a mut Rendering>,
    /// The logical type of each type, or nothing if they are to be shown as the types beneath them.
    logical: &'a [Option<Logical>],
}

impl<'a> Decoder<'a> {
    fn all(mut self) -> Result<(), Invalid> {
        // If the whole schema is `bytes`, serializers write the payload as it is, without a length.
        if matches!(self.types.all[self.types.root], Type::Bytes) {
            return self.show_bytes(self.types.root, self.rest).map_err(Invalid::new);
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
            Type::Null => self.show(()),
            Type::Boolean => match self.array()? {
                [byte @ (0 | 1)] => self.show(byte == 1),
                _ => Err("a boolean is neither 0 nor 1"),
            },
            Type::Int => {
                let int = i32::try_from(self.long()?).or(Err("an int is out of range"))?;
                self.show_number(kind, int.into())
            }
            Type::Long => self.long().and_then(|long| self.show_number(kind, long)),
            Type::Float => self.array().and_then(|bytes| self.show(f32::from_le_bytes(bytes))),
            Type::Double => self.array().and_then(|bytes| self.show(f64::from_le_bytes(bytes))),
            Type::Fixed { size, .. } => self.take(*size).and_then(|bytes| self.show_bytes(kind, bytes)),
            Type::Bytes => self.bytes().and_then(|bytes| self.show_bytes(kind, bytes)),
            Type::String => self.string().and_then(|text| self.show(text)),
            Type::Enum { in_order, .. } => {
                self.index(in_order.len(), "an enum has no such symbol").and_then(|index| self.show(&in_order[index]))
            }
            Type::Union(branches) => {
                let branch = self.index(branches.len(), "a union has no such branch")?;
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
        self.write(|json| json.begin_item(key))?;
        self.value(kind, depth + 1)
    }

    fn between(&mut self, open: &str, close: &str, items: impl FnOnce(&mut Self) -> Step<()>) -> Step<()> {
        self.write(|json| json.raw(open))?;
        items(self)?;
        self.write(|json| json.raw(close))
    }

    fn show(&mut self, value: impl Serialize) -> Step<()> {
        self.write(|json| json.value(value))
    }

    fn show_number(&mut self, kind: TypeId, number: i64) -> Step<()> {
        let logical = self.logical.get(kind).copied().flatten();
        self.write(|json| {
            let meant = logical.and_then(|logical| super::display::number(logical, number, json));
            meant.unwrap_or_else(|| json.value(number))
        })
    }

    fn show_bytes(&mut self, kind: TypeId, bytes: &[u8]) -> Step<()> {
        let logical = self.logical.get(kind).copied().flatten();
        self.write(|json| {
            let meant = logical.and_then(|logical| super::display::bytes(logical, bytes, json));
            meant.unwrap_or_else(|| json.value(BASE64_STANDARD.encode(bytes)))
        })
    }

    fn write(&mut self, write: impl FnOnce(&mut Rendering) -> Step<()>) -> Step<()> {
        self.json.as_deref_mut().map_or(Ok(()), write)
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

    fn index(&mut self, count: usize, otherwise: &'static str) -> Step<usize> {
        usize::try_from(self.long()?).ok().filter(|index| *index < count).ok_or(otherwise)
    }

    fn string(&mut self) -> Step<&'a str> {
        str::from_utf8(self.bytes()?).or(Err("a string is not UTF-8"))
    }

    fn bytes(&mut self) -> Step<&'a [u8]> {
        let length = usize::try_from(self.long()?).or(Err("a length is negative"))?;
        self.take(length)
    }

    fn long(&mut self) -> Step<i64> {
        varint::zigzag(&mut self.rest)
    }

    fn array<const N: usize>(&mut self) -> Step<[u8; N]> {
        self.take(N)?.try_into().or(Err("it ends too soon"))
    }

    fn take(&mut self, length: usize) -> Step<&'a [u8]> {
        self.rest.split_off(..length).ok_or("it ends too soon")
    }
}
