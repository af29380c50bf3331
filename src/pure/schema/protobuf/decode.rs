//! Checks a payload: first Confluent's message indexes, which say what message it is, and then the message itself. The
//! check only walks over the bytes, and builds no value in memory.

use prost_reflect::prost::encoding::WireType;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, SerializeOptions, Syntax};

use super::File;
use crate::pure::limits::{PAYLOAD_DEPTH, PROTOBUF_PARTS};
use crate::pure::schema::{Effort, Invalid, Rendering};
use crate::pure::varint;

type Step<T> = Result<T, &'static str>;

pub fn decode(file: &File, mut payload: &[u8], effort: &mut Effort) -> Result<(), Invalid> {
    let message = named_message(file, &mut payload, effort).map_err(Invalid::new)?;
    let mut decoder = Decoder { effort, field: None };
    decoder.message(Some(&message), &mut payload, None, 0).map_err(|reason| match decoder.field {
        Some(field) => Invalid::new(format!("in field {}, {reason}", field.full_name())),
        None => Invalid::new(reason),
    })
}

/// In Protobuf's own JSON mapping, with the schema's names and its default values. The payload has passed [`decode`].
pub fn render(file: &File, mut payload: &[u8], json: &mut Rendering, effort: &mut Effort) -> Result<(), Invalid> {
    let descriptor = named_message(file, &mut payload, effort).map_err(Invalid::new)?;
    render_message(descriptor, payload, json)
}

pub fn render_message(descriptor: MessageDescriptor, payload: &[u8], json: &mut Rendering) -> Result<(), Invalid> {
    let message = DynamicMessage::decode(descriptor, payload).map_err(Invalid::new)?;
    let options = SerializeOptions::new().use_proto_field_name(true).skip_default_fields(false);
    message.serialize_with_options(&mut json.serializer(), &options).map_err(Invalid::new)
}

/// Reads the message indexes: a count, and then the position of each message within the enclosing one. A count of zero
/// means the file's first message.
pub fn named_message(file: &File, payload: &mut &[u8], effort: &mut Effort) -> Step<MessageDescriptor> {
    const UNKNOWN: &str = "its message indexes name no message of the schema";
    let count = usize::try_from(varint::zigzag(payload)?).or(Err(UNKNOWN))?;
    let mut index = || {
        let index = usize::try_from(varint::zigzag(payload)?).ok();
        index.filter(|index| effort.spend((*index).min(PROTOBUF_PARTS))).ok_or(UNKNOWN)
    };
    let mut message = file.messages().nth(if count == 0 { 0 } else { index()? }).ok_or(UNKNOWN)?;
    for _ in 1..count {
        let nested = message.child_messages().nth(index()?);
        message = nested.ok_or(UNKNOWN)?;
    }
    Ok(message)
}

struct Decoder<'a> {
    effort: &'a mut Effort,
    /// The innermost field that failed to decode, for the error message.
    field: Option<FieldDescriptor>,
}

impl Decoder<'_> {
    /// Reads to the end of `bytes`, or to that of the group with the given number. An unknown group has no `message`.
    fn message(
        &mut self,
        message: Option<&MessageDescriptor>,
        bytes: &mut &[u8],
        group: Option<u32>,
        depth: usize,
    ) -> Step<()> {
        let mut required = Vec::new();
        if let Some(message) = message.filter(|message| message.parent_file().syntax() == Syntax::Proto2) {
            self.effort.spend(message.fields().len());
            required.extend(message.fields().filter(FieldDescriptor::is_required));
        }
        while !bytes.is_empty() || group.is_some() {
            if depth > PAYLOAD_DEPTH || !self.effort.spend(2 + required.len()) {
                return Err("it is nested too deeply");
            }
            let (number, wire) = tag(bytes)?;
            if wire == WireType::EndGroup && group == Some(number) {
                break;
            }
            required.retain(|field| field.number() != number);
            let field = message.and_then(|message| message.get_field(number));
            if let Err(reason) = self.value(field.as_ref(), number, wire, bytes, depth) {
                self.field = self.field.take().or(field);
                return Err(reason);
            }
        }
        self.field = required.pop();
        if self.field.is_some() { Err("a required value is missing") } else { Ok(()) }
    }

    fn value(
        &mut self,
        field: Option<&FieldDescriptor>,
        number: u32,
        wire: WireType,
        bytes: &mut &[u8],
        depth: usize,
    ) -> Step<()> {
        let Some(field) = field else {
            return match wire {
                WireType::StartGroup => self.message(None, bytes, Some(number), depth + 1),
                _ => take(wire, bytes).map(drop),
            };
        };
        let kind = field.kind();
        let expected = if field.is_group() { WireType::StartGroup } else { kind.wire_type() };
        match &kind {
            Kind::Message(group) if wire == expected && field.is_group() => {
                self.message(Some(group), bytes, Some(number), depth + 1)
            }
            Kind::Message(inner) if wire == expected => {
                self.message(Some(inner), &mut take(wire, bytes)?, None, depth + 1)
            }
            Kind::String if wire == expected => {
                str::from_utf8(take(wire, bytes)?).map(drop).or(Err("a string is not UTF-8"))
            }
            _ if wire == expected => take(wire, bytes).map(drop),
            _ if wire == WireType::LengthDelimited && field.is_list() => {
                let mut packed = take(wire, bytes)?;
                while !packed.is_empty() {
                    take(expected, &mut packed)?;
                }
                Ok(())
            }
            _ => Err("the wire type is not that of the field"),
        }
    }
}

/// Reads a field's number and wire type.
#[inline]
pub fn tag(bytes: &mut &[u8]) -> Step<(u32, WireType)> {
    const INVALID: &str = "a tag is invalid";
    let tag = u32::try_from(varint::unsigned(bytes)?).ok().filter(|tag| tag >> 3 > 0).ok_or(INVALID)?;
    Ok((tag >> 3, WireType::try_from(u64::from(tag & 7)).or(Err(INVALID))?))
}

/// Steps over one value, and gives its bytes unless it is a varint.
fn take<'a>(wire: WireType, bytes: &mut &'a [u8]) -> Step<&'a [u8]> {
    let length = match wire {
        WireType::Varint => varint::unsigned(bytes).map(|_| 0)?,
        WireType::ThirtyTwoBit => 4,
        WireType::SixtyFourBit => 8,
        WireType::LengthDelimited => usize::try_from(varint::unsigned(bytes)?).unwrap_or(usize::MAX),
        WireType::StartGroup | WireType::EndGroup => return Err("a group begins or ends where none may"),
    };
    bytes.split_off(..length).ok_or("it ends too soon")
}
