//! Parquet files as JSON. The library's own tests use this file too, so it needs nothing else of this folder.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, StructArray};
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

pub fn rows(file: Bytes) -> Vec<Value> {
    let batches = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap();
    batches.flat_map(|batch| cells(&StructArray::from(batch.unwrap()))).collect()
}

pub fn bytes(bytes: &[u8]) -> Value {
    format!("b'{}'", bytes.escape_ascii()).into()
}

/// As text, because JSON has no NaN.
pub fn real(real: impl Into<f64>) -> Value {
    format!("{:?}", real.into()).into()
}

/// A key of a map.
pub fn text(value: Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn cells(array: &dyn Array) -> Vec<Value> {
    (0..array.len()).map(|row| cell(array, row)).collect()
}

/// Dates and times are their numbers, decimals are their digits, and a struct leaves out its nulls.
fn cell(array: &dyn Array, row: usize) -> Value {
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Int32 => array.as_primitive::<Int32Type>().value(row).into(),
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
        DataType::Date32 => array.as_primitive::<Date32Type>().value(row).into(),
        DataType::Time64(_) => array.as_primitive::<Time64MicrosecondType>().value(row).into(),
        DataType::Timestamp(..) => array.as_primitive::<TimestampMicrosecondType>().value(row).into(),
        DataType::Float32 => real(array.as_primitive::<Float32Type>().value(row)),
        DataType::Float64 => real(array.as_primitive::<Float64Type>().value(row)),
        DataType::Decimal128(..) => array.as_primitive::<Decimal128Type>().value(row).to_string().into(),
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::Binary => bytes(array.as_binary::<i32>().value(row)),
        DataType::FixedSizeBinary(_) => bytes(array.as_fixed_size_binary().value(row)),
        DataType::List(_) => cells(&array.as_list::<i32>().value(row)).into(),
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            cells(entries.column(0)).into_iter().map(text).zip(cells(entries.column(1))).collect()
        }
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            members
                .map(|(field, column)| (field.name().clone(), cell(column, row)))
                .filter(|it| !it.1.is_null())
                .collect()
        }
        other => panic!("no column has the type {other}"),
    }
}
