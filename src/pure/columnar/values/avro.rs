//! Avro as columns. A node's `source` is its type.

use uuid::Uuid;

use super::Blame;
use crate::pure::columnar::Step;
use crate::pure::columnar::rows::Rows;
use crate::pure::columnar::shape::{Form, Kind, Member, Node, Walk};
use crate::pure::limits::{COLUMN_ALIASES, TABLE_FIELD_BYTES};
use crate::pure::schema::avro::{Logical, Type, TypeId, Types, binary, render_front};
use crate::pure::schema::{Effort, Invalid, Rendering};
use crate::pure::varint;

const MICROS: i64 = 1_000_000;

pub fn shape(types: &Types) -> Result<Node, Invalid> {
    node(types, types.root, "", &mut Walk::new())
}

fn node(types: &Types, id: TypeId, name: &str, walk: &mut Walk<TypeId>) -> Result<Node, Invalid> {
    let values = |branches: &[TypeId]| {
        Vec::from_iter(branches.iter().copied().filter(|branch| !matches!(types.all[*branch], Type::Null)))
    };
    if let Type::Union(branches) = &types.all[id]
        && let [only] = values(branches)[..]
    {
        return node(types, only, name, walk);
    }
    walk.count(name)?;
    let form = match &types.all[id] {
        Type::Record { fields, .. } => walk.nested(vec![id], |walk| {
            let members = fields.iter().map(|field| {
                let aliases = field.aliases.iter().take(COLUMN_ALIASES).cloned().collect();
                Ok(Member { aliases, ..node(types, field.kind, &field.name, walk)?.named(&field.name) })
            });
            members.collect::<Result<_, Invalid>>().map(Form::of_members)
        })?,
        // It has a field for each branch, of which one is set.
        Type::Union(branches) => walk.nested(Vec::new(), |walk| {
            let members = values(branches).into_iter().map(|branch| {
                let label = types.all[branch].label();
                let name = label.rsplit('.').next().unwrap_or_default();
                Ok(Member { number: Some(format!("branch {label}")), ..node(types, branch, name, walk)?.named(name) })
            });
            members.collect::<Result<_, Invalid>>().map(Form::of_members)
        })?,
        Type::Array(item) => walk.nested(Vec::new(), |walk| Ok(Form::List(node(types, *item, "", walk)?.into())))?,
        Type::Map(value) => walk.nested(Vec::new(), |walk| {
            Ok(Form::Map(Node::leaf(Kind::String).into(), node(types, *value, "", walk)?.into()))
        })?,
        plain => Form::Leaf(kind(plain, types.logical[id])),
    };
    Ok(Node::new(form, id))
}

/// Format 2 of Iceberg has no times finer than microseconds, so those in nanoseconds stay numbers.
fn kind(plain: &Type, logical: Option<Logical>) -> Kind {
    match (plain, logical) {
        (Type::Int, Some(Logical::Date)) => Kind::Date,
        (Type::Int, Some(Logical::Time(1000))) | (Type::Long, Some(Logical::Time(MICROS))) => Kind::Time,
        (Type::Long, Some(Logical::Timestamp(..=MICROS))) => Kind::Timestamptz,
        (Type::Long, Some(Logical::LocalTimestamp(..=MICROS))) => Kind::Timestamp,
        (Type::Bytes | Type::Fixed { .. }, Some(Logical::Decimal { precision: precision @ ..=38, scale })) => {
            Kind::Decimal(precision, scale)
        }
        (Type::String | Type::Fixed { size: 16, .. }, Some(Logical::Uuid)) => Kind::Uuid,
        (Type::Boolean, _) => Kind::Boolean,
        (Type::Int, _) => Kind::Int,
        (Type::Long, _) => Kind::Long,
        (Type::Float, _) => Kind::Float,
        (Type::Double, _) => Kind::Double,
        (Type::Bytes | Type::Fixed { .. }, _) => Kind::Binary,
        _ => Kind::String,
    }
}

pub fn decode(types: &Types, root: &Node, payload: &[u8], rows: &mut Rows) -> Result<(), Invalid> {
    let mut decoder = Decoder { types, rest: payload, rows, blame: Blame::default() };
    // If the whole schema is `bytes`, serializers write the payload as it is, without a length.
    if matches!(types.all[types.root], Type::Bytes) {
        return decoder.bytes(root, payload).map_err(Invalid::new);
    }
    match decoder.value(types.root, root) {
        Ok(()) if decoder.rest.is_empty() => Ok(()),
        Ok(()) => Err(Invalid::new("bytes follow its end")),
        Err(reason) => Err(decoder.blame.explain(reason)),
    }
}

struct Decoder<'a> {
    types: &'a Types,
    rest: &'a [u8],
    rows: &'a mut Rows,
    blame: Blame<'a>,
}

impl<'a> Decoder<'a> {
    fn value(&mut self, id: TypeId, node: &'a Node) -> Step {
        let (types, column) = (self.types, node.column);
        match (&types.all[id], &node.form) {
            (Type::Null, _) => {
                self.rows.null(column);
                Ok(())
            }
            (Type::Union(branches), form) => {
                let branch = branches[binary::index(&mut self.rest, branches.len(), "a union has no such branch")?];
                match form {
                    Form::Struct(members) if node.source == id && !matches!(types.all[branch], Type::Null) => {
                        let member = members.iter().find(|member| member.node.source == branch);
                        self.value(branch, &member.ok_or("a union has no such branch")?.node)?;
                        self.rows.end(column)
                    }
                    _ => self.value(branch, node),
                }
            }
            (_, Form::Json) => self.json(id, column),
            (Type::Record { fields, .. }, Form::Struct(members)) => {
                for (field, member) in fields.iter().zip(members) {
                    let outcome = self.value(field.kind, &member.node);
                    self.blame.within(&field.name, outcome)?;
                }
                self.rows.end(column)
            }
            (Type::Record { .. }, _) => self.rows.integer(column, true),
            (Type::Array(item), Form::List(element)) => self.blocks(column, |this| this.value(*item, element)),
            (Type::Map(item), Form::Map(key, value)) => self.blocks(column, |this| {
                let text = binary::sized(&mut this.rest)?;
                this.rows.text(key.column, text)?;
                this.value(*item, value)
            }),
            (Type::Array(_) | Type::Map(_), _) => Err("it does not fit its column"),
            (Type::Boolean, _) => match binary::array(&mut self.rest)? {
                [byte @ (0 | 1)] => self.rows.integer(column, byte),
                _ => Err("a boolean is neither 0 nor 1"),
            },
            (plain @ (Type::Int | Type::Long), form) => {
                let number = varint::zigzag(&mut self.rest)?;
                if matches!(plain, Type::Int) && i32::try_from(number).is_err() {
                    return Err("an int is out of range");
                }
                let micros_each = match (form, types.logical[id]) {
                    (Form::Leaf(Kind::Int | Kind::Long), _) => 1,
                    (_, Some(Logical::Time(units) | Logical::Timestamp(units) | Logical::LocalTimestamp(units))) => {
                        MICROS / units
                    }
                    _ => 1,
                };
                self.rows.integer(column, i128::from(number) * i128::from(micros_each))
            }
            (Type::Float, _) => {
                binary::array(&mut self.rest).and_then(|bytes| self.rows.real(column, f32::from_le_bytes(bytes).into()))
            }
            (Type::Double, _) => {
                binary::array(&mut self.rest).and_then(|bytes| self.rows.real(column, f64::from_le_bytes(bytes)))
            }
            (Type::Enum { in_order, .. }, _) => {
                let symbol = &in_order[binary::index(&mut self.rest, in_order.len(), "an enum has no such symbol")?];
                self.rows.bytes(column, symbol.as_bytes())
            }
            (Type::String, Form::Leaf(Kind::Uuid)) => {
                let uuid = Uuid::try_parse_ascii(binary::sized(&mut self.rest)?).or(Err("a string is no UUID"))?;
                self.rows.bytes(column, uuid.as_bytes())
            }
            (Type::String, _) => binary::sized(&mut self.rest).and_then(|text| self.rows.text(column, text)),
            (Type::Bytes, _) => binary::sized(&mut self.rest).and_then(|bytes| self.bytes(node, bytes)),
            (Type::Fixed { size, .. }, _) => {
                binary::take(&mut self.rest, *size).and_then(|bytes| self.bytes(node, bytes))
            }
        }
    }

    fn bytes(&mut self, node: &Node, bytes: &[u8]) -> Step {
        let Form::Leaf(Kind::Decimal(..)) = node.form else { return self.rows.bytes(node.column, bytes) };
        let sign = -i128::from(*bytes.first().ok_or("a decimal has no bytes")? >= 0x80);
        let number = bytes.iter().try_fold(sign, |high, low| Some(high.checked_mul(256)? + i128::from(*low)));
        self.rows.integer(node.column, number.ok_or("a decimal has more digits than its type")?)
    }

    fn json(&mut self, id: TypeId, column: usize) -> Step {
        // Every value writes at least a byte, so the room runs out before the steps do.
        let (mut json, mut effort) = (Rendering::within(TABLE_FIELD_BYTES), Effort::of(usize::MAX));
        let rendered = render_front(self.types, id, &mut self.rest, &mut json, &mut effort);
        self.rows.bytes(column, json.finish().as_bytes()).and(rendered)
    }

    fn blocks(&mut self, column: usize, mut item: impl FnMut(&mut Self) -> Step) -> Step {
        loop {
            let count = varint::zigzag(&mut self.rest)?;
            if count == 0 {
                return self.rows.end(column);
            }
            if count < 0 {
                // The block's size, which serves only those who skip it.
                varint::zigzag(&mut self.rest)?;
            }
            for _ in 0..count.unsigned_abs() {
                self.rows.begin_item(column)?;
                item(self)?;
            }
        }
    }
}
