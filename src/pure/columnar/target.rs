//! One table while a commit adds rows to it.

use std::collections::BTreeMap;

use arrow_array::UInt32Array;
use arrow_select::take::take_record_batch;

use super::Step;
use super::columns::*;
use super::files::{DataFile, Namer};
use super::layout::Layout;
use super::partitions::{Division, PartitionValue, Partitioner, TablePartition};
use super::rows::Rows;
use super::shape::Node;
use super::sink::Sink;
use crate::pure::config::Term;
use crate::pure::ids::{Offset, SchemaId};
use crate::pure::limits::{APPEND_WAITING, PARTITION_BATCH_BYTES, TABLE_BATCH_BYTES};
use crate::pure::record::{Field, Shown};
use crate::pure::schema::Invalid;

pub struct Record<'a> {
    pub partition: i32,
    pub offset: Offset,
    pub shown: &'a Shown,
}

pub struct Target {
    /// It may know more about its fields than the layout's copy does.
    columns: Columns,
    terms: Vec<Term>,
    partitioner: Partitioner,
    pub rows: Rows,
    /// Which of `rows` each partition has.
    partitions: BTreeMap<Vec<Option<PartitionValue>>, Vec<u32>>,
    /// What `rows` had spent when it was last empty.
    handed_on: usize,
    pub sink: Sink,
}

/// What a commit adds to one table.
pub struct Written {
    pub columns: Columns,
    pub by: Vec<Division>,
    /// Why some terms of the partitioning have no effect.
    pub notices: Vec<String>,
    pub files: Vec<DataFile>,
}

impl Target {
    pub fn new(columns: Columns, terms: Vec<Term>, namer: Namer, room: usize) -> anyhow::Result<Target> {
        let layout = Layout::of(columns.clone())?;
        Ok(Target {
            partitioner: Partitioner::new(&columns, &terms)?,
            rows: Rows::new(layout.clone()),
            partitions: BTreeMap::new(),
            handed_on: 0,
            sink: Sink::new(layout, namer, room),
            columns,
            terms,
        })
    }

    /// Makes the table hold a schema's values. The inner error says why it cannot.
    pub fn bind(&mut self, value: &mut Node, schema: SchemaId) -> anyhow::Result<Result<(), Invalid>> {
        self.columns = match self.columns.holding(value, schema) {
            Ok(columns) => columns,
            Err(reason) => return Ok(Err(reason)),
        };
        if !self.columns.looks_like(&self.rows.layout.columns) {
            self.hand_on()?;
            let (layout, spent) = (Layout::of(self.columns.clone())?, self.rows.spent);
            self.sink.change_layout(layout.clone())?;
            (self.rows, self.partitioner) = (Rows::new(layout), Partitioner::new(&self.columns, &self.terms)?);
            self.rows.spent = spent;
        }
        Ok(Ok(()))
    }

    /// Adds a row, whose value `write` fills in. The inner error says why the record cannot be one.
    pub fn add(
        &mut self,
        record: &Record<'_>,
        write: impl FnOnce(&mut Rows) -> Result<(), Invalid>,
    ) -> anyhow::Result<Result<(), Invalid>> {
        let row = self.rows.count();
        let outcome = self.rows.add(|rows| {
            write_kafka(rows, record).map_err(Invalid::new)?;
            write(rows)?;
            let values = self.partitioner.values(rows, row).map_err(Invalid::new)?;
            self.partitions.entry(values).or_default().push(row as u32);
            Ok(())
        });
        let enough = (self.partitions.len() * PARTITION_BATCH_BYTES).min(self.sink.room / 2).max(TABLE_BATCH_BYTES);
        if self.rows.spent - self.handed_on >= enough || self.partitions.len() >= APPEND_WAITING {
            self.hand_on()?;
        }
        Ok(outcome)
    }

    pub fn finish(&mut self) -> anyhow::Result<Written> {
        self.hand_on()?;
        self.sink.finish()?;
        // A field that was removed changes no layout, so the partitioner in use does not know of it.
        let (by, notices) = (self.partitioner.by.clone(), Partitioner::new(&self.columns, &self.terms)?.notices);
        Ok(Written { columns: self.columns.clone(), by, notices, files: std::mem::take(&mut self.sink.files) })
    }

    fn hand_on(&mut self) -> anyhow::Result<()> {
        self.handed_on = self.rows.spent;
        let batch = self.rows.finish()?;
        for (values, rows) in std::mem::take(&mut self.partitions) {
            let is_all = rows.len() == batch.num_rows();
            let part = if is_all { batch.clone() } else { take_record_batch(&batch, &UInt32Array::from(rows))? };
            self.sink.add(TablePartition { by: self.partitioner.by.clone(), values }, part)?;
        }
        Ok(())
    }
}

fn write_kafka(rows: &mut Rows, &Record { partition, offset, shown }: &Record<'_>) -> Step {
    rows.integer(PARTITION, partition)?;
    rows.integer(OFFSET, offset)?;
    // Kafka's -1 means no timestamp. One beyond the year 9999 stays null too, and does not cost the record its row.
    if shown.timestamp.0 >= 0 {
        _ = rows.integer(TIMESTAMP, i128::from(shown.timestamp.0) * 1000);
    }
    optional(rows, KEY, shown.key.as_ref())?;
    for (name, value) in &shown.headers {
        rows.begin_item(HEADERS)?;
        rows.bytes(HEADER_KEY, String::from_utf8_lossy(&name.start).as_bytes())?;
        optional(rows, HEADER_VALUE, value.as_ref())?;
        rows.end(HEADER)?;
    }
    rows.end(HEADERS)?;
    rows.end(KAFKA)
}

pub fn optional(rows: &mut Rows, column: usize, field: Option<&Field>) -> Step {
    field.map_or(Ok(()), |field| rows.bytes(column, &field.start))
}
