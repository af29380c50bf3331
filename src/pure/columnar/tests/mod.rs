//! Values go through the converter into real Parquet files, and are read back.

mod avro;
#[path = "../../../../tests/integration/tables/cells.rs"]
mod cells;
mod evolution;
mod files;
mod json;
mod protobuf;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::target::Written;
use super::*;
use crate::pure::config::{Configs, TableConfig};
use crate::pure::ids::Timestamp;
use crate::pure::limits::{MIB, SCHEMA_STACK_BYTES};
use crate::pure::record::{self, Draft};
use crate::pure::schema::{Format, Invalid, Schema, SchemaName};

const NAME: FileName = FileName { generation: 0, version: 1, time: Timestamp(5), nonce: 0 };

/// What one append wrote.
struct Outcome {
    written: Written,
    files: BTreeMap<FileName, Vec<u8>>,
    /// For each record, its row without `_kafka`, or why it was rejected.
    rows: Vec<Result<Value, String>>,
    /// How often a schema was looked up.
    lookups: usize,
}

struct Append {
    /// Their ids count from 1.
    schemas: Vec<Arc<Schema>>,
    columns: Columns,
    partitioning: &'static str,
    room: usize,
    /// Whether the last record gets a negative count of headers.
    is_malformed: bool,
}

impl Append {
    fn with(format: Format, schemas: &[impl ToString]) -> Append {
        let schemas =
            schemas.iter().map(|text| Schema::parse(format, &text.to_string(), &[]).unwrap().into()).collect();
        Append { schemas, columns: Columns::default(), partitioning: "none", room: MIB, is_malformed: false }
    }

    /// Each value comes with the id of its schema.
    fn values(self, values: impl IntoIterator<Item = (i32, impl AsRef<[u8]>)>) -> Outcome {
        self.records(values.into_iter().map(|(id, value)| (0, [&[0][..], &id.to_be_bytes(), value.as_ref()].concat())))
    }

    /// Each value comes with its timestamp.
    fn records(self, records: impl Iterator<Item = (i64, Vec<u8>)>) -> Outcome {
        let draft =
            |(time, value)| Draft { timestamp: Timestamp(time), key: None, value: Some(value), headers: Vec::new() };
        let drafts = Vec::from_iter(records.map(draft));
        let deep = std::thread::Builder::new().stack_size(SCHEMA_STACK_BYTES);
        deep.spawn(move || self.run(&drafts)).unwrap().join().unwrap()
    }

    fn run(self, drafts: &[Draft]) -> Outcome {
        let batches = record::build_batches(&Vec::from_iter(drafts), MIB);
        let mut run = Vec::from_iter(batches.into_iter().flat_map(|(_, batch)| batch));
        record::assign_offsets(&mut run, 0).unwrap();
        if self.is_malformed {
            *run.last_mut().unwrap() = 1;
        }
        let lookups = Arc::new(AtomicUsize::new(0));
        let counter = lookups.clone();
        let find = move |name| match name {
            Some(SchemaName::Id(id)) => {
                counter.fetch_add(1, Relaxed);
                Ok(Some((id, self.schemas.get(id as usize - 1).ok_or(Invalid::new("unknown"))?.clone())))
            }
            _ => Ok(None),
        };
        let configs = Configs::from([("virga.table.partition".into(), self.partitioning.into())]);
        let (terms, namers) = (TableConfig(&configs).partitioning(), [Namer(NAME), Namer(NAME)]);
        let mut converter = Converter::new(self.columns, terms, (Box::new(find), true), namers, self.room).unwrap();
        let mut fetched = [Fetched { partition: 0, next: 0, runs: [Bytes::from(run)].into(), aborted: Vec::new() }];
        let mut files = [BTreeMap::<_, Vec<u8>>::new(), BTreeMap::new()];
        let mut keep = |converter: &mut Converter| {
            for (files, pieces) in files.iter_mut().zip(converter.pieces()) {
                pieces.into_iter().for_each(|piece| files.entry(piece.name).or_default().extend(piece.bytes));
            }
        };
        while !fetched[0].runs.is_empty() && !converter.is_full() {
            converter.take(&mut fetched).unwrap();
            keep(&mut converter);
        }
        let [written, _] = converter.finish().unwrap();
        keep(&mut converter);

        let [accepted, rejected] =
            files.each_ref().map(|files| files.values().flat_map(|it| cells::rows(it.clone().into())));
        let mut rows = Vec::from_iter(accepted.map(|row| (row, true)).chain(rejected.map(|row| (row, false))).map(
            |(mut row, is_row)| {
                let offset = row.as_object_mut().unwrap().remove("_kafka").unwrap()["offset"].as_i64().unwrap();
                (offset, if is_row { Ok(row) } else { Err(row["reason"].as_str().unwrap().to_owned()) })
            },
        ));
        rows.sort_by_key(|(offset, _)| *offset);
        assert!(
            rows.iter().map(|(offset, _)| *offset).eq(0..fetched[0].next),
            "each record is in one of the tables, once"
        );
        let [files, _] = files;
        Outcome { written, files, rows: rows.into_iter().map(|(_, row)| row).collect(), lookups: lookups.load(Relaxed) }
    }
}

impl Outcome {
    /// Each column of the values, as `ID NAME: TYPE`.
    fn columns(&self) -> Vec<String> {
        let schema = self.written.columns.iceberg_schema(0).unwrap();
        let leaves = (10..=schema.highest_field_id()).filter_map(|id| {
            Some(format!(
                "{id} {}: {}",
                schema.name_by_field_id(id)?,
                schema.field_by_id(id)?.field_type.as_primitive_type()?
            ))
        });
        leaves.collect()
    }

    #[track_caller]
    fn assert_rejected(&self, offset: usize, reason: &str) {
        assert!(self.rows[offset].as_ref().is_err_and(|why| why.contains(reason)), "{:?}", self.rows[offset]);
    }
}

/// The same cases in every run.
fn cases(cases: u32) -> Config {
    Config { cases, failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..Config::default() }
}

fn row_groups(file: &Bytes) -> usize {
    ArrowReaderMetadata::load(file, Default::default()).unwrap().metadata().num_row_groups()
}

/// An Avro record.
fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields = Vec::from_iter(fields.iter().map(|(name, kind)| json!({"name": name, "type": kind})));
    json!({"type": "record", "name": name, "fields": fields})
}

/// Avro's encoding of numbers.
fn longs(numbers: &[i64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.iter().for_each(|it| crate::pure::varint::put_zigzag(&mut bytes, *it));
    bytes
}

fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&longs(&[bytes.as_ref().len() as i64]), bytes.as_ref()].concat()
}
