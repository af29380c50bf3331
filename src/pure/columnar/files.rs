//! The names of a table's files, and what a manifest says about a data file.

use std::collections::BTreeMap;
use std::fmt;

use iceberg::spec::{Datum, PrimitiveLiteral};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::Statistics;

use super::columns::{Columns, Content, TIMESTAMP};
use super::partitions::TablePartition;
use super::shape::Kind;
use crate::pure::ids::Timestamp;
use crate::pure::limits::{BOUND_BYTES, BOUNDED_COLUMNS};
use crate::pure::object::Generation;

/// A file's name without its extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileName {
    /// With `version`, the commit that it was written for. No later commit can be the first to use it.
    pub generation: Generation,
    pub version: u64,
    /// For a data file, when its newest rows were appended. For a manifest, the least `newest` of its files, so that
    /// retention can tell without reading it.
    pub time: Timestamp,
    pub nonce: u64,
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}-{:016x}", self.generation, self.version, self.time.0.max(0), self.nonce)
    }
}

impl FileName {
    /// The name at the end of a key or a URL, if it is one of ours.
    pub fn of(path: &str) -> Option<FileName> {
        let (stem, extension) = path.rsplit('/').next()?.split_once('.')?;
        let [generation, version, time, nonce] = Vec::from_iter(stem.split('-'))[..] else { return None };
        let name = FileName {
            generation: generation.parse().ok()?,
            version: version.parse().ok()?,
            time: Timestamp(time.parse().ok()?),
            nonce: u64::from_str_radix(nonce, 16).ok()?,
        };
        (name.to_string() == stem && ["parquet", "avro", "metadata.json"].contains(&extension)).then_some(name)
    }

    pub fn data_key(self, folder: &str) -> String {
        format!("{folder}/data/{self}.parquet")
    }

    pub fn manifest_key(self, folder: &str) -> String {
        format!("{folder}/metadata/{self}.avro")
    }

    pub fn metadata_key(self, folder: &str) -> String {
        format!("{folder}/metadata/{self}.metadata.json")
    }
}

/// Gives names that count on from one whose nonce is random.
pub struct Namer(pub FileName);

impl Namer {
    pub fn name(&mut self) -> FileName {
        self.0.nonce = self.0.nonce.wrapping_add(1);
        self.0
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct DataFile {
    pub name: FileName,
    pub partition: TablePartition,
    pub rows: u64,
    pub bytes: u64,
    /// By column, for those that are in no list or map.
    pub statistics: BTreeMap<i32, ColumnStatistics>,
    /// The id and the sequence number of the snapshot that added it. `None` until it is committed.
    pub added: Option<(i64, i64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnStatistics {
    pub nulls: u64,
    pub bounds: Option<(Datum, Datum)>,
}

impl DataFile {
    /// The timestamp of its newest record. Records without one count as written when they were appended.
    pub fn newest(&self) -> Timestamp {
        let Some(ColumnStatistics { nulls, bounds: Some((_, upper)) }) = self.statistics.get(&(TIMESTAMP as i32))
        else {
            return self.name.time;
        };
        let PrimitiveLiteral::Long(micros) = upper.literal() else { return self.name.time };
        if *nulls == 0 { Timestamp(micros / 1000) } else { Timestamp(micros / 1000).max(self.name.time) }
    }
}

/// The `iceberg` crate's own summary leaves out a row group whose bounds were cut short, and readers would then skip
/// files that have rows which they want. A bound that Parquet has cut is still a bound.
pub(super) fn statistics(columns: &Columns, file: &ParquetMetaData) -> BTreeMap<i32, ColumnStatistics> {
    let leaves = file.file_metadata().schema_descr().columns().iter().enumerate();
    let of_leaf = |place: usize, id: i32| {
        let Content::Leaf(kind) = columns[id as usize].content else { return None };
        let chunks = file.row_groups().iter().map(|group| group.column(place));
        let nulls = |chunk: &ColumnChunkMetaData| chunk.statistics()?.null_count_opt();
        let with_values = chunks.clone().filter(|chunk| nulls(chunk) != Some(chunk.num_values().unsigned_abs()));
        let each: Option<Vec<_>> = with_values.map(|chunk| bounds(kind, chunk.statistics()?)).collect();
        let bounds = each.into_iter().flatten().reduce(|(least, most), (lower, upper)| {
            (if lower < least { lower } else { least }, if upper > most { upper } else { most })
        });
        Some((id, ColumnStatistics { nulls: chunks.map(nulls).sum::<Option<u64>>()?, bounds }))
    };
    let flat = leaves.filter(|(_, leaf)| leaf.max_rep_level() == 0);
    let ids = flat.map(|(place, leaf)| (place, leaf.self_type().get_basic_info().id()));
    ids.filter(|(_, id)| *id as usize <= BOUNDED_COLUMNS).filter_map(|(place, id)| of_leaf(place, id)).collect()
}

/// UUIDs get none, because Iceberg's Java library compares them as signed numbers.
fn bounds(kind: Kind, statistics: &Statistics) -> Option<(Datum, Datum)> {
    let datum = |bytes: Option<&[u8]>| {
        let mut bytes = bytes.filter(|bytes| bytes.len() <= 2 * BOUND_BYTES && kind != Kind::Uuid)?.to_vec();
        // Iceberg writes decimals big-endian, and Parquet keeps the small ones as integers.
        if matches!((kind, statistics), (Kind::Decimal(..), Statistics::Int32(_) | Statistics::Int64(_))) {
            bytes.reverse();
        }
        Datum::try_from_bytes(&bytes, kind.iceberg()).ok().filter(|datum| !datum.is_nan())
    };
    datum(statistics.min_bytes_opt()).zip(datum(statistics.max_bytes_opt()))
}
