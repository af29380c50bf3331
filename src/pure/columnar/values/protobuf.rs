//! Protobuf as columns. A node's `source` is the place of its field in the plan's list of fields.

use std::borrow::Cow;
use std::collections::HashMap;

use prost_reflect::prost::encoding::WireType;
use prost_reflect::{FieldDescriptor, Kind as Type, MessageDescriptor};

use super::Blame;
use super::wire::{Item, Items};
use crate::pure::columnar::Step;
use crate::pure::columnar::rows::Rows;
use crate::pure::columnar::shape::{Form, Kind, Member, Node, Walk};
use crate::pure::limits::{RENDERED_PAYLOAD_BYTES, TABLE_FIELD_BYTES};
use crate::pure::schema::protobuf::render_message;
use crate::pure::schema::{Invalid, Rendering};
use crate::pure::varint::signed;

const WRONG_WIRE: &str = "the wire type is not that of the field";

/// What decoding needs of a descriptor, which is slow to ask for each record.
pub struct Field {
    number: u32,
    kind: Type,
    wire: WireType,
    /// Whether leaving it out means null, and not zero.
    has_presence: bool,
    /// The number of the first field of its oneof.
    oneof: Option<u32>,
    /// What it holds, if it is a message such as `Int32Value`.
    wrapped: Option<Type>,
}

pub fn shape(message: &MessageDescriptor, fields: &mut Vec<Field>) -> Result<Node, Invalid> {
    Ok(Node::new(members(message, fields, &mut Walk::new())?, 0))
}

type Messages = Walk<MessageDescriptor>;

fn members(message: &MessageDescriptor, fields: &mut Vec<Field>, walk: &mut Messages) -> Result<Form, Invalid> {
    walk.nested(vec![message.clone()], |walk| {
        let members = message.fields().map(|field| {
            let number = Some(format!("{} = {}", message.full_name(), field.number()));
            Ok(Member { number, ..whole(&field, fields, walk)?.named(field.name()) })
        });
        members.collect::<Result<_, Invalid>>().map(Form::of_members)
    })
}

/// A field with all its occurrences.
fn whole(field: &FieldDescriptor, fields: &mut Vec<Field>, walk: &mut Messages) -> Result<Node, Invalid> {
    let source = fields.len();
    let form = match field.kind() {
        Type::Message(entry) if field.is_map() => {
            describe(field, fields, walk)?;
            let [key, value] = [entry.map_entry_key_field(), entry.map_entry_value_field()];
            Form::Map(single(&key, fields, walk)?.into(), single(&value, fields, walk)?.into())
        }
        _ if field.is_list() => Form::List(single(field, fields, walk)?.into()),
        _ => return single(field, fields, walk),
    };
    Ok(Node::new(form, source))
}

fn single(field: &FieldDescriptor, fields: &mut Vec<Field>, walk: &mut Messages) -> Result<Node, Invalid> {
    let source = describe(field, fields, walk)?;
    let form = match fields[source].wrapped.clone().unwrap_or_else(|| field.kind()) {
        Type::Message(message) => match message.full_name().strip_prefix("google.protobuf.") {
            Some("Timestamp") => Form::Leaf(Kind::Timestamptz),
            Some("Struct" | "Value" | "ListValue") => Form::Json,
            _ => members(&message, fields, walk)?,
        },
        Type::Bool => Form::Leaf(Kind::Boolean),
        Type::Int32 | Type::Sint32 | Type::Sfixed32 => Form::Leaf(Kind::Int),
        Type::Int64 | Type::Sint64 | Type::Sfixed64 | Type::Uint32 | Type::Fixed32 => Form::Leaf(Kind::Long),
        Type::Uint64 | Type::Fixed64 => Form::Leaf(Kind::Decimal(20, 0)),
        Type::Float => Form::Leaf(Kind::Float),
        Type::Double => Form::Leaf(Kind::Double),
        Type::String | Type::Enum(_) => Form::Leaf(Kind::String),
        Type::Bytes => Form::Leaf(Kind::Binary),
    };
    Ok(Node::new(form, source))
}

fn describe(field: &FieldDescriptor, fields: &mut Vec<Field>, walk: &mut Messages) -> Result<usize, Invalid> {
    walk.count(field.name())?;
    let (number, kind) = (field.number(), field.kind());
    let is_wrapper = |it: &&MessageDescriptor| it.package_name() == "google.protobuf" && it.name().ends_with("Value");
    let wrapped = kind.as_message().filter(is_wrapper).and_then(|wrapper| wrapper.get_field_by_name("value"));
    let oneof = field.containing_oneof().filter(|oneof| !oneof.is_synthetic());
    fields.push(Field {
        number,
        wire: if field.is_group() { WireType::StartGroup } else { kind.wire_type() },
        has_presence: field.supports_presence() && !field.parent_message().is_map_entry(),
        oneof: oneof.and_then(|oneof| oneof.fields().next()).map(|first| first.number()),
        wrapped: wrapped.map(|value| value.kind()).filter(|kind| kind.as_message().is_none()),
        kind,
    });
    Ok(fields.len() - 1)
}

pub fn decode(fields: &[Field], root: &Node, payload: &[u8], rows: &mut Rows) -> Result<(), Invalid> {
    let mut decoder = Decoder { fields, rows, blame: Blame::default() };
    decoder.message(root, payload).map_err(|reason| decoder.blame.explain(reason))
}

struct Decoder<'a> {
    fields: &'a [Field],
    rows: &'a mut Rows,
    blame: Blame<'a>,
}

impl<'a> Decoder<'a> {
    fn message(&mut self, node: &'a Node, bytes: &[u8]) -> Step {
        let items = Items::of(bytes, self.rows)?;
        let Form::Struct(members) = &node.form else { return self.rows.integer(node.column, true) };
        for member in members {
            let field = &self.fields[member.node.source];
            let mut own = items.numbered(field.number);
            if !own.is_empty() && field.oneof.is_some() {
                // Setting a field of a oneof clears the others.
                let all = members.iter().map(|member| &self.fields[member.node.source]);
                let rivals = all.filter(|other| other.oneof == field.oneof && other.number != field.number);
                let cleared = rivals.filter_map(|rival| Some(items.numbered(rival.number).last()?.place)).max();
                own = &own[own.partition_point(|item| Some(item.place) < cleared)..];
            }
            let outcome = self.whole(&member.node, own);
            self.blame.within(&member.name, outcome)?;
        }
        self.rows.end(node.column)
    }

    fn whole(&mut self, node: &'a Node, items: &[Item<'_>]) -> Step {
        let wire = self.fields[node.source].wire;
        match &node.form {
            Form::List(element) => {
                for item in items {
                    let is_packed =
                        item.wire == WireType::LengthDelimited && ![item.wire, WireType::StartGroup].contains(&wire);
                    let mut rest = item.bytes;
                    while is_packed && !rest.is_empty() {
                        self.rows.begin_item(node.column)?;
                        self.single(element, &[Item::untagged(wire, &mut rest)?])?;
                    }
                    if !is_packed {
                        self.rows.begin_item(node.column)?;
                        self.single(element, std::slice::from_ref(item))?;
                    }
                }
            }
            Form::Map(key, value) => {
                let entry = |item: &Item<'_>| if item.wire == wire { Ok(()) } else { Err(WRONG_WIRE) };
                items.iter().try_for_each(entry)?;
                let entries = items.iter().map(|item| Items::of(item.bytes, self.rows)).collect::<Step<Vec<_>>>()?;
                let keys = Vec::from_iter(entries.iter().map(|entry| entry.numbered(1).last()));
                let keys = keys.into_iter().map(|key| key.map_or((0, &[][..]), |key| (key.bits, key.bytes)));
                // Of entries with the same key, the last counts.
                let last = HashMap::<_, _>::from_iter(keys.clone().zip(0..));
                for (entry, _) in entries.iter().zip(keys.zip(0..)).filter(|(_, (key, place))| last[key] == *place) {
                    self.rows.begin_item(node.column)?;
                    self.single(key, entry.numbered(1))?;
                    self.single(value, entry.numbered(2))?;
                }
            }
            _ => return self.single(node, items),
        }
        self.rows.end(node.column)
    }

    /// Of several occurrences of a scalar the last counts, and those of a message are merged.
    fn single(&mut self, node: &'a Node, items: &[Item<'_>]) -> Step {
        let (fields, column) = (self.fields, node.column);
        let field = &fields[node.source];
        if items.is_empty() && field.has_presence {
            self.rows.null(column);
            return Ok(());
        }
        let last = last_of(items, field.wire)?;
        let Type::Message(message) = &field.kind else { return self.scalar(&field.kind, column, last) };
        let bytes = match items {
            [] | [_] => Cow::Borrowed(last.bytes),
            _ => items.iter().flat_map(|item| item.bytes).copied().collect(),
        };
        match (&node.form, &field.wrapped) {
            (_, Some(kind)) => {
                let inner = Items::of(&bytes, self.rows)?;
                self.scalar(kind, column, last_of(inner.numbered(1), kind.wire_type())?)
            }
            (Form::Leaf(Kind::Timestamptz), _) => {
                let inner = Items::of(&bytes, self.rows)?;
                let part = |number| last_of(inner.numbered(number), WireType::Varint).map(|it| it.bits.cast_signed());
                self.rows.integer(column, i128::from(part(1)?) * 1_000_000 + i128::from(part(2)? / 1000))
            }
            (Form::Json, _) if bytes.len() > RENDERED_PAYLOAD_BYTES => Err("it is too large to become JSON"),
            (Form::Json, _) => {
                let mut json = Rendering::within(TABLE_FIELD_BYTES);
                let rendered = render_message(message.clone(), &bytes, &mut json).or(Err("it cannot become JSON"));
                self.rows.bytes(column, json.finish().as_bytes()).and(rendered)
            }
            _ => self.message(node, &bytes),
        }
    }

    fn scalar(&mut self, kind: &Type, column: usize, Item { bits, bytes, .. }: Item<'_>) -> Step {
        match kind {
            Type::Bool => self.rows.integer(column, bits != 0),
            Type::Int32 | Type::Sfixed32 => self.rows.integer(column, bits as i32),
            Type::Uint32 | Type::Fixed32 => self.rows.integer(column, bits as u32),
            Type::Int64 | Type::Sfixed64 => self.rows.integer(column, bits.cast_signed()),
            Type::Uint64 | Type::Fixed64 => self.rows.integer(column, bits),
            Type::Sint32 => self.rows.integer(column, signed((bits as u32).into())),
            Type::Sint64 => self.rows.integer(column, signed(bits)),
            Type::Float => self.rows.real(column, f32::from_bits(bits as u32).into()),
            Type::Double => self.rows.real(column, f64::from_bits(bits)),
            Type::String => self.rows.text(column, bytes),
            Type::Bytes | Type::Message(_) => self.rows.bytes(column, bytes),
            Type::Enum(symbols) => match symbols.get_value(bits as i32) {
                Some(symbol) => self.rows.bytes(column, symbol.name().as_bytes()),
                None => self.rows.bytes(column, (bits as i32).to_string().as_bytes()),
            },
        }
    }
}

fn last_of<'a>(items: &[Item<'a>], wire: WireType) -> Step<Item<'a>> {
    let last = items.last().copied().unwrap_or(Item::zero(wire));
    items.iter().all(|item| item.wire == wire).then_some(last).ok_or(WRONG_WIRE)
}
