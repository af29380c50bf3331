//! Joins small data files into one. They may have been written with earlier columns than the table has now.

use std::sync::Arc;

use anyhow::{Context, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ListArray, MapArray, RecordBatch, StructArray, new_null_array};
use arrow_schema::{DataType, Fields, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::RowGroupMetaData;

use super::columns::Columns;
use super::files::{DataFile, Namer};
use super::layout::{Layout, column_of};
use super::partitions::TablePartition;
use super::sink::{Piece, Sink};

const BATCH_ROWS: usize = 8192;
/// The most that a null takes in an array.
const NULL_BYTES: usize = 16;

pub struct Rewrite {
    schema: SchemaRef,
    column_count: usize,
    partition: TablePartition,
    sink: Sink,
    /// The file that is being read, and its next row group.
    input: Option<(Bytes, ArrowReaderMetadata, usize)>,
}

impl Rewrite {
    /// `like` is any of the files, which are all of one partition.
    pub fn new(columns: Columns, like: &DataFile, namer: Namer, room: usize) -> anyhow::Result<Rewrite> {
        let (column_count, partition) = (columns.count(), like.partition.clone());
        let layout = Layout::of(columns)?;
        Ok(Rewrite {
            schema: layout.arrow.clone(),
            column_count,
            partition,
            sink: Sink::new(layout, namer, room),
            input: None,
        })
    }

    pub fn open(&mut self, file: Bytes) -> anyhow::Result<()> {
        let metadata = ArrowReaderMetadata::load(&file, Default::default())?;
        self.input = Some((file, metadata, 0));
        Ok(())
    }

    /// Copies the next row group of the open file, and says whether it has more. A row group fitted in memory when it
    /// was written, however large its rows are.
    pub fn copy(&mut self) -> anyhow::Result<bool> {
        let (file, metadata, group) = self.input.take().context("no file is open")?;
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone());
        let rows = self.batch_rows(metadata.metadata().row_group(group));
        for batch in reader.with_row_groups(vec![group]).with_batch_size(rows).build()? {
            let columns = fields(&batch?.into(), self.schema.fields())?;
            self.sink.add(self.partition.clone(), RecordBatch::try_new(self.schema.clone(), columns)?)?;
        }
        self.input = (group + 1 < metadata.metadata().num_row_groups()).then_some((file, metadata, group + 1));
        Ok(self.input.is_some())
    }

    /// The table may have gained columns since, and each takes a null for every row, or for every item of a list.
    fn batch_rows(&self, group: &RowGroupMetaData) -> usize {
        let values = group.columns().iter().map(|chunk| chunk.num_values().unsigned_abs()).max().unwrap_or(0);
        let items = values.div_ceil(group.num_rows().unsigned_abs().max(1)).max(1) as usize;
        (self.sink.room / 4 / (items * self.column_count * NULL_BYTES)).clamp(1, BATCH_ROWS)
    }

    pub fn pieces(&mut self) -> Vec<Piece> {
        std::mem::take(&mut self.sink.pieces)
    }

    /// Ends the new files. Their last pieces are still to be taken.
    pub fn finish(&mut self) -> anyhow::Result<Vec<DataFile>> {
        self.sink.finish()?;
        Ok(std::mem::take(&mut self.sink.files))
    }
}

/// Fields are found by their ids, and one that the old file lacks is null.
fn fields(old: &StructArray, wanted: &Fields) -> anyhow::Result<Vec<ArrayRef>> {
    let ids = Vec::from_iter(old.fields().iter().map(|field| column_of(field)));
    let each = wanted.iter().map(|field| {
        let id = column_of(field);
        match ids.iter().position(|old| *old == id) {
            Some(place) => conformed(old.column(place), field.data_type()),
            None => Ok(new_null_array(field.data_type(), old.len())),
        }
    });
    each.collect()
}

fn conformed(old: &ArrayRef, wanted: &DataType) -> anyhow::Result<ArrayRef> {
    let nulls = old.nulls().cloned();
    Ok(match (old.data_type(), wanted) {
        (DataType::Struct(_), DataType::Struct(inner)) => {
            Arc::new(StructArray::try_new(inner.clone(), fields(old.as_struct(), inner)?, nulls)?)
        }
        (DataType::List(_), DataType::List(element)) => {
            let list = old.as_list::<i32>();
            let elements = conformed(list.values(), element.data_type())?;
            Arc::new(ListArray::try_new(element.clone(), list.offsets().clone(), elements, nulls)?)
        }
        (DataType::Map(..), DataType::Map(entry, _)) => {
            let entries = conformed(&(Arc::new(old.as_map().entries().clone()) as ArrayRef), entry.data_type())?;
            let offsets = old.as_map().offsets().clone();
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries.as_struct().clone(), nulls, false)?)
        }
        (DataType::Int32, DataType::Int64) => {
            Arc::new(old.as_primitive::<Int32Type>().unary::<_, Int64Type>(i64::from))
        }
        (DataType::Float32, DataType::Float64) => {
            Arc::new(old.as_primitive::<Float32Type>().unary::<_, Float64Type>(f64::from))
        }
        (DataType::Decimal128(..), DataType::Decimal128(..)) => {
            Arc::new(old.as_primitive::<Decimal128Type>().clone().with_data_type(wanted.clone()))
        }
        (found, _) if found == wanted => old.clone(),
        (found, _) => bail!("a data file has {found} where the table has {wanted}"),
    })
}
