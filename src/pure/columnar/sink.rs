//! Writes rows into Parquet files, one partition to a file, in bounded memory however many partitions they have.
//!
//! Rows wait as Arrow's arrays. When they take too much memory, those of the fullest partition become a row group. Only
//! one file is open, so a table whose rows come in the order of their partitions gets large files, and another gets
//! smaller ones, which compaction joins later.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use arrow_array::RecordBatch;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use super::files::{self, DataFile, FileName, Namer};
use super::layout::Layout;
use super::partitions::TablePartition;
use crate::pure::limits::{APPEND_FILES, APPEND_WAITING, BOUND_BYTES, DATA_FILE_BYTES, DICTIONARY_BYTES, MIB};

/// The next bytes of a data file.
pub struct Piece {
    pub name: FileName,
    pub bytes: Vec<u8>,
    pub is_first: bool,
    pub is_last: bool,
}

pub struct Sink {
    layout: Arc<Layout>,
    namer: Namer,
    /// What the waiting rows may take.
    pub room: usize,
    waiting: BTreeMap<TablePartition, Waiting>,
    waiting_bytes: usize,
    open: Option<Open>,
    /// For the caller to take and upload, in this order.
    pub pieces: Vec<Piece>,
    pub files: Vec<DataFile>,
}

#[derive(Default)]
struct Waiting {
    batches: Vec<RecordBatch>,
    bytes: usize,
}

struct Open {
    name: FileName,
    partition: TablePartition,
    writer: SerializedFileWriter<Vec<u8>>,
    has_given_piece: bool,
}

impl Open {
    fn piece(&mut self, is_last: bool) -> Piece {
        let is_first = !std::mem::replace(&mut self.has_given_piece, true);
        Piece { name: self.name, bytes: std::mem::take(self.writer.inner_mut()), is_first, is_last }
    }
}

impl Sink {
    pub fn new(layout: Arc<Layout>, namer: Namer, room: usize) -> Sink {
        let (waiting, pieces, files) = Default::default();
        Sink { layout, namer, room, waiting, waiting_bytes: 0, open: None, pieces, files }
    }

    /// Whether it has, or will have, as many files as one commit should.
    pub fn is_full(&self) -> bool {
        self.files.len() >= APPEND_FILES || self.waiting.len() >= APPEND_WAITING
    }

    pub fn add(&mut self, partition: TablePartition, batch: RecordBatch) -> anyhow::Result<()> {
        let (waiting, bytes) = (self.waiting.entry(partition).or_default(), batch.get_array_memory_size());
        waiting.batches.push(batch);
        waiting.bytes += bytes;
        self.waiting_bytes += bytes;
        while self.waiting_bytes > self.room {
            let fullest = self.waiting.iter().max_by_key(|(_, waiting)| waiting.bytes);
            self.write(fullest.context("no rows are waiting")?.0.clone())?;
        }
        Ok(())
    }

    /// Ends all files, since each has one schema.
    pub fn change_layout(&mut self, layout: Arc<Layout>) -> anyhow::Result<()> {
        self.finish()?;
        self.layout = layout;
        Ok(())
    }

    pub fn finish(&mut self) -> anyhow::Result<()> {
        let of_open_file = self.open.as_ref().map(|open| open.partition.clone());
        for partition in Vec::from_iter(of_open_file.into_iter().chain(self.waiting.keys().cloned())) {
            self.write(partition)?;
        }
        self.close()
    }

    fn write(&mut self, partition: TablePartition) -> anyhow::Result<()> {
        let Some(Waiting { batches, bytes }) = self.waiting.remove(&partition) else { return Ok(()) };
        self.waiting_bytes -= bytes;
        let is_over = |open: &Open| open.partition != partition || open.writer.bytes_written() >= DATA_FILE_BYTES;
        if self.open.as_ref().is_some_and(is_over) {
            self.close()?;
        }
        let open = match &mut self.open {
            Some(open) => open,
            none => {
                let writer = SerializedFileWriter::new(Vec::new(), self.layout.parquet.clone(), properties().into())?;
                none.insert(Open { name: self.namer.name(), partition, writer, has_given_piece: false })
            }
        };
        write_row_group(&mut open.writer, &self.layout, &batches)?;
        // A small file goes in one piece, so that it can be uploaded beside others.
        if open.writer.inner().len() >= MIB {
            self.pieces.push(open.piece(false));
        }
        Ok(())
    }

    fn close(&mut self) -> anyhow::Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        let metadata = open.writer.finish()?;
        self.pieces.push(open.piece(true));
        self.files.push(DataFile {
            name: open.name,
            rows: metadata.file_metadata().num_rows().unsigned_abs(),
            bytes: open.writer.bytes_written() as u64,
            statistics: files::statistics(&self.layout.columns, &metadata),
            partition: open.partition,
            added: None,
        });
        Ok(())
    }
}

fn properties() -> WriterProperties {
    WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_statistics_truncate_length(Some(BOUND_BYTES))
        .build()
}

/// It writes one column after another. Each has a compressor of its own, and a wide table's would take much memory if
/// they were all in use at once.
fn write_row_group(
    file: &mut SerializedFileWriter<Vec<u8>>,
    layout: &Layout,
    batches: &[RecordBatch],
) -> anyhow::Result<()> {
    let factory = ArrowRowGroupWriterFactory::new(file, layout.arrow.clone());
    let mut writers = factory.create_column_writers(file.flushed_row_groups().len())?.into_iter();
    let mut group = file.next_row_group()?;
    for (place, field) in layout.arrow.fields().iter().enumerate() {
        let leaves = batches.iter().map(|batch| compute_leaves(field, batch.column(place)));
        let leaves = leaves.collect::<Result<Vec<_>, _>>()?;
        for (leaf, mut writer) in (0..leaves.first().map_or(0, Vec::len)).zip(&mut writers) {
            leaves.iter().try_for_each(|of_batch| writer.write(&of_batch[leaf]))?;
            writer.close()?.append_to_row_group(&mut group)?;
        }
    }
    group.close()?;
    Ok(())
}
