//! The partitions of a table, which have nothing to do with those of its topic.

use iceberg::spec::{self, Datum, PrimitiveLiteral};
use iceberg::transform::{BoxedTransformFunction, create_transform_function};

use super::Step;
use super::columns::{Columns, Content};
use super::rows::{DAY_MICROS, Rows};
use super::shape::Kind;
use crate::pure::config::{Term, Transform};
use crate::pure::limits::PARTITION_VALUE_BYTES;

/// A term of the partitioning, once its column is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Division {
    pub column: usize,
    pub transform: Transform,
}

/// All numbers are alike here, so a partition stays the same when its column is widened.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PartitionValue {
    Number(i64),
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TablePartition {
    pub by: Vec<Division>,
    pub values: Vec<Option<PartitionValue>>,
}

impl PartitionValue {
    pub fn of(literal: PrimitiveLiteral) -> Option<PartitionValue> {
        match literal {
            PrimitiveLiteral::Boolean(boolean) => Some(PartitionValue::Number(boolean.into())),
            PrimitiveLiteral::Int(int) => Some(PartitionValue::Number(int.into())),
            PrimitiveLiteral::Long(long) => Some(PartitionValue::Number(long)),
            PrimitiveLiteral::String(text) => Some(PartitionValue::Text(text)),
            _ => None,
        }
    }
}

impl Division {
    pub fn of(field: &spec::PartitionField) -> Option<Division> {
        let transform = match field.transform {
            spec::Transform::Identity => Transform::Identity,
            spec::Transform::Year => Transform::Year,
            spec::Transform::Month => Transform::Month,
            spec::Transform::Day => Transform::Day,
            spec::Transform::Hour => Transform::Hour,
            spec::Transform::Bucket(count) => Transform::Bucket(count),
            spec::Transform::Truncate(width) => Transform::Truncate(width),
            _ => return None,
        };
        Some(Division { column: field.source_id.try_into().ok()?, transform })
    }

    /// Its name is one that Avro allows and that no column can have, whatever its own column is called.
    pub fn field(self, field_id: i32) -> spec::PartitionField {
        let name = format!("_kafka_{}_{}", self.transform, self.column);
        spec::PartitionField { source_id: self.column as i32, field_id, name, transform: self.iceberg() }
    }

    /// The type of its values.
    pub(super) fn kind(self, columns: &Columns) -> Kind {
        match (self.transform, columns[self.column].content) {
            (Transform::Identity | Transform::Truncate(_), Content::Leaf(kind)) => kind,
            (Transform::Day, _) => Kind::Date,
            _ => Kind::Int,
        }
    }

    fn iceberg(self) -> spec::Transform {
        match self.transform {
            Transform::Identity => spec::Transform::Identity,
            Transform::Year => spec::Transform::Year,
            Transform::Month => spec::Transform::Month,
            Transform::Day => spec::Transform::Day,
            Transform::Hour => spec::Transform::Hour,
            Transform::Bucket(count) => spec::Transform::Bucket(count),
            Transform::Truncate(width) => spec::Transform::Truncate(width),
        }
    }
}

/// Finds the partition of each row.
pub struct Partitioner {
    pub by: Vec<Division>,
    functions: Vec<BoxedTransformFunction>,
    /// Why some terms are left out, or divide nothing.
    pub notices: Vec<String>,
}

impl Partitioner {
    pub fn new(columns: &Columns, terms: &[Term]) -> anyhow::Result<Partitioner> {
        let (mut by, mut notices) = (Vec::<Division>::new(), Vec::new());
        for Term { transform, column: path } in terms {
            let repeats = |column| by.iter().any(|other| other.column == column && other.transform.repeats(*transform));
            match columns.find(path) {
                None => notices.push(format!("there is no column {path:?} to partition by")),
                Some(column) if !suits(*transform, columns[column].content) || repeats(column) => {
                    notices.push(format!("the column {path:?} cannot be partitioned by {transform}"));
                }
                Some(column) => {
                    if columns.is_left_behind(column) {
                        notices
                            .push(format!("the column {path:?} is not in the newest schema, whose rows leave it null"));
                    }
                    by.push(Division { column, transform: *transform });
                }
            }
        }
        let functions = by.iter().map(|division| create_transform_function(&division.iceberg()));
        Ok(Partitioner { functions: functions.collect::<Result<_, _>>()?, by, notices })
    }

    pub fn values(&self, rows: &Rows, row: usize) -> Step<Vec<Option<PartitionValue>>> {
        let value = |(division, function): (&Division, &BoxedTransformFunction)| {
            let Some(mut datum) = rows.value(division.column, row) else { return Ok(None) };
            // The library puts the last second of each day before 1970 into the day after.
            if let (Transform::Day, PrimitiveLiteral::Long(micros)) = (division.transform, datum.literal()) {
                datum = Datum::date(micros.div_euclid(DAY_MICROS) as i32);
            }
            if division.transform != Transform::Identity {
                datum = function.transform_literal_result(&datum).or(Err("it belongs to no partition of the table"))?;
            }
            match PartitionValue::of(datum.into()) {
                Some(PartitionValue::Text(text)) if text.len() > PARTITION_VALUE_BYTES => {
                    Err("a string that the table is partitioned by is too long")
                }
                value => Ok(value),
            }
        };
        self.by.iter().zip(&self.functions).map(value).collect()
    }
}

fn suits(transform: Transform, content: Content) -> bool {
    let Content::Leaf(kind) = content else { return false };
    match transform {
        Transform::Identity => matches!(kind, Kind::Boolean | Kind::Int | Kind::Long | Kind::Date | Kind::String),
        Transform::Hour => matches!(kind, Kind::Timestamp | Kind::Timestamptz),
        Transform::Year | Transform::Month | Transform::Day => {
            matches!(kind, Kind::Date | Kind::Timestamp | Kind::Timestamptz)
        }
        Transform::Bucket(_) => !matches!(kind, Kind::Boolean | Kind::Float | Kind::Double | Kind::Decimal(..)),
        Transform::Truncate(_) => kind == Kind::String,
    }
}
