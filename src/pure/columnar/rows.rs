//! Rows while they are decoded, in the buffers of Arrow's arrays. Arrow's own builders cannot take back the half of a
//! row that was written before its value turned out to be bad.

use std::collections::HashSet;
use std::mem::take;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::bail;
use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Fields};
use iceberg::spec::Datum;

use super::Step;
use super::columns::{Content, ROOT};
use super::layout::{Layout, column_of};
use super::shape::Kind;
use crate::pure::limits::TABLE_ROW_BYTES;

pub const DAY_MICROS: i64 = 86_400_000_000;
/// The years 1 to 9999. Readers in Python fail on a whole file that holds another.
const DAYS: RangeInclusive<i64> = -719_162..=2_932_896;
/// About what a value takes, apart from the bytes of a string.
const SLOT_BYTES: usize = 8;
const MISFIT: &str = "it does not fit its column";

pub struct Rows {
    pub layout: Arc<Layout>,
    /// One for each column.
    buffers: Vec<Buffer>,
    /// What the row that is being written may still take.
    left: usize,
    /// The size of all rows so far, also of those that were taken back or handed on.
    pub spent: usize,
}

/// A column uses the few of these vectors that its type needs. A null takes a place in them too.
#[derive(Default)]
struct Buffer {
    valid: Vec<bool>,
    /// What a value takes together with those of its fields, even if it is null.
    weight: usize,
    integers: Vec<i64>,
    reals: Vec<f64>,
    decimals: Vec<i128>,
    bytes: Vec<u8>,
    /// Where each value ends, in `bytes` or in its children.
    ends: Vec<i32>,
}

impl Buffer {
    fn end_of(&self, values: usize) -> usize {
        values.checked_sub(1).map_or(0, |last| self.ends[last] as usize)
    }

    fn value(&self, row: usize) -> &[u8] {
        &self.bytes[self.end_of(row)..self.end_of(row + 1)]
    }
}

impl Rows {
    pub fn new(layout: Arc<Layout>) -> Rows {
        let columns = &layout.columns;
        let mut buffers = Vec::from_iter((0..columns.count()).map(|_| Buffer::default()));
        // Children come after their parents.
        for index in (0..columns.count()).rev() {
            let fields = columns[index].children.iter().filter(|_| columns[index].content == Content::Struct);
            buffers[index].weight = SLOT_BYTES + fields.map(|child| buffers[*child].weight).sum::<usize>();
        }
        Rows { layout, buffers, left: 0, spent: 0 }
    }

    pub fn count(&self) -> usize {
        self.buffers[ROOT].valid.len()
    }

    /// Adds a row, unless `write` fails. What it leaves out is null.
    pub fn add<E>(&mut self, write: impl FnOnce(&mut Rows) -> Result<(), E>) -> Result<(), E> {
        let count = self.count();
        self.left = TABLE_ROW_BYTES - self.buffers[ROOT].weight;
        let outcome = write(self);
        self.spent += TABLE_ROW_BYTES - self.left;
        if outcome.is_ok() {
            self.pad(ROOT, count + 1);
        } else {
            self.truncate(ROOT, count);
        }
        outcome
    }

    pub fn charge(&mut self, bytes: usize) -> Step {
        self.left = self.left.checked_sub(bytes).ok_or("it is too large as a row")?;
        Ok(())
    }

    pub fn null(&mut self, column: usize) {
        self.pad(column, self.buffers[column].valid.len() + 1);
    }

    /// Booleans are 0 and 1, dates are days, times are microseconds, and decimals are unscaled.
    pub fn integer(&mut self, column: usize, value: impl Into<i128>) -> Step {
        let (value, buffer) = (value.into(), &mut self.buffers[column]);
        let long = i64::try_from(value).or(Err("a number is out of range"));
        match self.layout.columns[column].content {
            Content::Leaf(Kind::Decimal(digits, _)) if value.unsigned_abs() >= 10_u128.pow(digits.into()) => {
                return Err("a decimal has more digits than its type");
            }
            Content::Leaf(Kind::Decimal(..)) => buffer.decimals.push(value),
            Content::Leaf(Kind::Double) => buffer.reals.push(value as f64),
            Content::Leaf(Kind::Int) if i32::try_from(value).is_err() => return Err("an int is out of range"),
            Content::Leaf(Kind::Date) if !DAYS.contains(&long?) => return Err("a date is outside the years 1 to 9999"),
            Content::Leaf(Kind::Time) if !(0..DAY_MICROS).contains(&long?) => return Err("a time is outside the day"),
            Content::Leaf(Kind::Timestamp | Kind::Timestamptz) if !DAYS.contains(&long?.div_euclid(DAY_MICROS)) => {
                return Err("a timestamp is outside the years 1 to 9999");
            }
            Content::Leaf(Kind::Float | Kind::String | Kind::Uuid | Kind::Binary) => return Err(MISFIT),
            Content::Leaf(_) => buffer.integers.push(long?),
            _ => return Err(MISFIT),
        }
        buffer.valid.push(true);
        Ok(())
    }

    pub fn real(&mut self, column: usize, value: f64) -> Step {
        let Content::Leaf(Kind::Float | Kind::Double) = self.layout.columns[column].content else { return Err(MISFIT) };
        self.buffers[column].reals.push(value);
        self.buffers[column].valid.push(true);
        Ok(())
    }

    pub fn text(&mut self, column: usize, bytes: &[u8]) -> Step {
        str::from_utf8(bytes).or(Err("a string is not UTF-8"))?;
        self.bytes(column, bytes)
    }

    pub fn bytes(&mut self, column: usize, bytes: &[u8]) -> Step {
        match self.layout.columns[column].content {
            Content::Leaf(Kind::String | Kind::Binary) => {}
            Content::Leaf(Kind::Uuid) if bytes.len() == 16 => {}
            _ => return Err(MISFIT),
        }
        self.charge(bytes.len())?;
        let buffer = &mut self.buffers[column];
        buffer.bytes.extend_from_slice(bytes);
        buffer.ends.push(buffer.bytes.len() as i32);
        buffer.valid.push(true);
        Ok(())
    }

    /// Call it before each element of a list, and each entry of a map.
    pub fn begin_item(&mut self, column: usize) -> Step {
        self.charge(self.layout.columns[column].children.iter().map(|child| self.buffers[*child].weight).sum())
    }

    /// Call it after the contents of a struct, a list or a map.
    pub fn end(&mut self, column: usize) -> Step {
        let (content, count) = (self.layout.columns[column].content, self.buffers[column].valid.len());
        if content == Content::Struct {
            self.buffers[column].valid.push(true);
            self.pad(column, count + 1);
            return Ok(());
        }
        let items = &self.buffers[self.layout.columns[column].children[0]];
        let (start, end) = (self.buffers[column].end_of(count), items.valid.len());
        // Some readers fail on a whole file that has such a map.
        if content == Content::Map && end - start > 1 {
            let key =
                |row| (items.integers.get(row), items.decimals.get(row), items.ends.get(row).map(|_| items.value(row)));
            if HashSet::<_>::from_iter((start..end).map(key)).len() < end - start {
                return Err("a map has the same key twice");
            }
        }
        self.buffers[column].ends.push(end as i32);
        self.buffers[column].valid.push(true);
        Ok(())
    }

    /// The value that a row has in a column which is in no list or map.
    pub fn value(&self, column: usize, row: usize) -> Option<Datum> {
        let buffer = Some(&self.buffers[column]).filter(|buffer| buffer.valid.get(row) == Some(&true))?;
        let Content::Leaf(kind) = self.layout.columns[column].content else { return None };
        match kind {
            Kind::Boolean => Some(Datum::bool(buffer.integers[row] != 0)),
            Kind::Int => Some(Datum::int(buffer.integers[row] as i32)),
            Kind::Date => Some(Datum::date(buffer.integers[row] as i32)),
            Kind::String | Kind::Uuid | Kind::Binary => Datum::try_from_bytes(buffer.value(row), kind.iceberg()).ok(),
            _ => Datum::try_from_bytes(&buffer.integers.get(row)?.to_le_bytes(), kind.iceberg()).ok(),
        }
    }

    /// Hands on all rows.
    pub fn finish(&mut self) -> anyhow::Result<RecordBatch> {
        let schema = self.layout.arrow.clone();
        self.buffers[ROOT].valid.clear();
        Ok(RecordBatch::try_new(schema.clone(), self.arrays(schema.fields())?)?)
    }

    /// Adds nulls until a column has so many values, and the fields of a struct too.
    fn pad(&mut self, column: usize, count: usize) {
        let buffer = &mut self.buffers[column];
        let end = buffer.ends.last().copied().unwrap_or(0);
        buffer.valid.resize(count, false);
        match self.layout.columns[column].content {
            Content::Struct => {
                for place in 0..self.layout.columns[column].children.len() {
                    let child = self.layout.columns[column].children[place];
                    if self.buffers[child].valid.len() < count {
                        self.pad(child, count);
                    }
                }
            }
            Content::List | Content::Map | Content::Leaf(Kind::String | Kind::Uuid | Kind::Binary) => {
                buffer.ends.resize(count, end);
            }
            Content::Leaf(Kind::Float | Kind::Double) => buffer.reals.resize(count, 0.0),
            Content::Leaf(Kind::Decimal(..)) => buffer.decimals.resize(count, 0),
            Content::Leaf(_) => buffer.integers.resize(count, 0),
        }
    }

    fn truncate(&mut self, column: usize, count: usize) {
        let buffer = &mut self.buffers[column];
        buffer.valid.truncate(count);
        buffer.integers.truncate(count);
        buffer.reals.truncate(count);
        buffer.decimals.truncate(count);
        buffer.ends.truncate(count);
        let end = buffer.end_of(buffer.ends.len());
        buffer.bytes.truncate(end);
        let inner = if self.layout.columns[column].content == Content::Struct { count } else { end };
        for place in 0..self.layout.columns[column].children.len() {
            self.truncate(self.layout.columns[column].children[place], inner);
        }
    }

    fn arrays(&mut self, fields: &Fields) -> anyhow::Result<Vec<ArrayRef>> {
        fields.iter().map(|field| self.array(column_of(field).unwrap_or(ROOT), field.data_type())).collect()
    }

    fn array(&mut self, column: usize, kind: &DataType) -> anyhow::Result<ArrayRef> {
        let emptied = Buffer { weight: self.buffers[column].weight, ..Buffer::default() };
        let mut it = std::mem::replace(&mut self.buffers[column], emptied);
        it.bytes.shrink_to_fit();
        let nulls = it.valid.contains(&false).then(|| NullBuffer::from(&it.valid[..]));
        let offsets = || OffsetBuffer::<i32>::new([0].into_iter().chain(it.ends.iter().copied()).collect());
        let ints = || it.integers.iter().map(|number| *number as i32).collect();
        let longs = || it.integers.iter().copied().collect();
        Ok(match kind {
            DataType::Boolean => Arc::new(BooleanArray::new(it.integers.iter().map(|it| *it != 0).collect(), nulls)),
            DataType::Int32 => Arc::new(Int32Array::new(ints(), nulls)),
            DataType::Date32 => Arc::new(Date32Array::new(ints(), nulls)),
            DataType::Int64 => Arc::new(Int64Array::new(longs(), nulls)),
            DataType::Time64(_) => Arc::new(Time64MicrosecondArray::new(longs(), nulls)),
            DataType::Timestamp(..) => {
                Arc::new(PrimitiveArray::<TimestampMicrosecondType>::new(longs(), nulls).with_data_type(kind.clone()))
            }
            DataType::Float32 => Arc::new(Float32Array::new(it.reals.iter().map(|it| *it as f32).collect(), nulls)),
            DataType::Float64 => Arc::new(Float64Array::new(take(&mut it.reals).into(), nulls)),
            DataType::Decimal128(..) => {
                Arc::new(Decimal128Array::new(take(&mut it.decimals).into(), nulls).with_data_type(kind.clone()))
            }
            DataType::Utf8 => Arc::new(StringArray::try_new(offsets(), take(&mut it.bytes).into(), nulls)?),
            DataType::Binary => Arc::new(BinaryArray::try_new(offsets(), take(&mut it.bytes).into(), nulls)?),
            DataType::FixedSizeBinary(size) => {
                let values = it.valid.iter().enumerate().map(|(row, is_valid)| is_valid.then(|| it.value(row)));
                Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(values, *size)?)
            }
            DataType::Struct(fields) => Arc::new(StructArray::try_new(fields.clone(), self.arrays(fields)?, nulls)?),
            DataType::List(element) => {
                let elements = self.array(self.layout.columns[column].children[0], element.data_type())?;
                Arc::new(ListArray::try_new(element.clone(), offsets(), elements, nulls)?)
            }
            DataType::Map(entry, _) => {
                let DataType::Struct(fields) = entry.data_type() else { bail!("a map's entry is no struct") };
                let entries = StructArray::try_new(fields.clone(), self.arrays(fields)?, None)?;
                Arc::new(MapArray::try_new(entry.clone(), offsets(), entries, nulls, false)?)
            }
            other => bail!("no column has the type {other}"),
        })
    }
}
