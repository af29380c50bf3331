//! Manifests, which list data files.
//!
//! They are read with the `iceberg` crate, but written here. Its writer leaks the name of each partition field for every
//! entry, which in a process that commits for months adds up without bound.

use std::collections::BTreeMap;

use anyhow::Context;
use iceberg::spec::{
    ByteBuf, FieldSummary, Manifest, ManifestContentType, ManifestFile, ManifestStatus, PartitionSpec, Schema,
};
use serde_json::{Value, json};

use super::columns::Columns;
use super::files::{ColumnStatistics, DataFile, FileName};
use super::partitions::{Division, PartitionValue, TablePartition};
use super::shape::Kind;
use crate::pure::varint::put_zigzag;

/// What all manifests of one snapshot share.
pub struct Writer<'a> {
    pub columns: &'a Columns,
    pub schema: &'a Schema,
    /// The table's folder, as readers call it.
    pub location: &'a str,
    pub snapshot: i64,
    pub sequence: i64,
}

/// The files that a manifest has as part of its snapshot.
pub fn read(bytes: &[u8]) -> anyhow::Result<Vec<DataFile>> {
    let manifest = Manifest::parse_avro(bytes)?;
    let by: Option<Vec<_>> = manifest.metadata().partition_spec.fields().iter().map(Division::of).collect();
    let each = manifest.entries().iter().filter(|entry| entry.is_alive()).map(|entry| {
        let file = entry.data_file();
        let values = file.partition().iter().map(|value| PartitionValue::of(value?.as_primitive_literal()?));
        let statistics = file.null_value_counts().iter().map(|(id, nulls)| {
            let bounds = file.lower_bounds().get(id).cloned().zip(file.upper_bounds().get(id).cloned());
            (*id, ColumnStatistics { nulls: *nulls, bounds })
        });
        Some(DataFile {
            name: FileName::of(file.file_path())?,
            partition: TablePartition { by: by.clone()?, values: values.collect() },
            rows: file.record_count(),
            bytes: file.file_size_in_bytes(),
            statistics: statistics.collect(),
            added: Some((entry.snapshot_id()?, entry.sequence_number()?)),
        })
    });
    each.collect::<Option<_>>().context("a manifest was not written by Virga")
}

impl Writer<'_> {
    /// A manifest of files that are all partitioned by `spec`, and its line in the snapshot's list. Those that have
    /// been committed before are carried over, unless they are `removed`.
    pub fn write(
        &self,
        name: FileName,
        spec: &PartitionSpec,
        files: &[DataFile],
        are_removed: bool,
    ) -> anyhow::Result<(Vec<u8>, ManifestFile)> {
        let by = files.first().map_or(&[][..], |file| &file.partition.by);
        let kinds = Vec::from_iter(by.iter().map(|division| division.kind(self.columns)));
        let status = |file: &DataFile| match file.added {
            _ if are_removed => ManifestStatus::Deleted,
            Some(_) => ManifestStatus::Existing,
            None => ManifestStatus::Added,
        };
        let mut entries = Avro::default();
        for file in files {
            self.entry(&mut entries, file, status(file), &kinds)?;
        }
        let header = BTreeMap::from([
            ("avro.codec", "null".to_owned()),
            ("avro.schema", entry_schema(spec, &kinds).to_string()),
            ("content", "data".into()),
            ("format-version", "2".into()),
            ("partition-spec", serde_json::to_string(spec.fields())?),
            ("partition-spec-id", spec.spec_id().to_string()),
            ("schema", serde_json::to_string(self.schema)?),
            ("schema-id", self.schema.schema_id().to_string()),
        ]);
        // An Avro container of one block. Any bytes serve as the marker that follows the header and each block.
        let (mut avro, marker) = (Avro(b"Obj\x01".to_vec()), name.nonce.to_le_bytes().repeat(2));
        avro.items(header.iter(), |avro, (key, value)| _ = avro.bytes(key.as_bytes()).bytes(value.as_bytes()));
        avro.raw(&marker).long(files.len() as i64).bytes(&entries.0).raw(&marker);

        let having = |wanted| files.iter().filter(move |file| status(file) == wanted);
        let count = |status| Some(having(status).count() as u32);
        let rows = |status| Some(having(status).map(|file| file.rows).sum());
        let sequences = having(ManifestStatus::Existing).filter_map(|file| Some(file.added?.1));
        let line = ManifestFile {
            manifest_path: name.manifest_key(self.location),
            manifest_length: avro.0.len() as i64,
            partition_spec_id: spec.spec_id(),
            content: ManifestContentType::Data,
            sequence_number: self.sequence,
            min_sequence_number: sequences.min().unwrap_or(self.sequence),
            added_snapshot_id: self.snapshot,
            added_files_count: count(ManifestStatus::Added),
            existing_files_count: count(ManifestStatus::Existing),
            deleted_files_count: count(ManifestStatus::Deleted),
            added_rows_count: rows(ManifestStatus::Added),
            existing_rows_count: rows(ManifestStatus::Existing),
            deleted_rows_count: rows(ManifestStatus::Deleted),
            partitions: Some(kinds.iter().enumerate().map(|(place, kind)| summary(files, place, *kind)).collect()),
            key_metadata: None,
            first_row_id: None,
        };
        Ok((avro.0, line))
    }

    /// In the order of `entry_schema`. An optional field begins with 1, or is only 0.
    fn entry(&self, avro: &mut Avro, file: &DataFile, status: ManifestStatus, kinds: &[Kind]) -> anyhow::Result<()> {
        let (added_by, sequence) = file.added.unwrap_or((self.snapshot, self.sequence));
        let snapshot = if status == ManifestStatus::Existing { added_by } else { self.snapshot };
        avro.long(status as i64).long(1).long(snapshot).long(1).long(sequence).long(1).long(sequence);
        avro.long(0).bytes(file.name.data_key(self.location).as_bytes()).bytes(b"PARQUET");
        for (value, kind) in file.partition.values.iter().zip(kinds) {
            match (value, kind) {
                (None, _) => avro.long(0),
                (Some(PartitionValue::Number(number)), Kind::Boolean) => avro.long(1).raw(&[*number as u8]),
                (Some(PartitionValue::Number(number)), _) => avro.long(1).long(*number),
                (Some(PartitionValue::Text(text)), _) => avro.long(1).bytes(text.as_bytes()),
            };
        }
        avro.long(file.rows as i64).long(file.bytes as i64).long(0);
        let all = || file.statistics.iter().map(|(id, statistics)| (i64::from(*id), statistics));
        avro.long(1).items(all(), |avro, (id, _)| _ = avro.long(id).long(file.rows as i64));
        avro.long(1).items(all(), |avro, (id, it)| _ = avro.long(id).long(it.nulls as i64)).long(0);
        for side in 0..2 {
            let bounds = all().filter_map(|(id, it)| {
                let (lower, upper) = it.bounds.as_ref()?;
                Some([lower, upper][side].to_bytes().map(|bytes| (id, bytes)))
            });
            let bounds = bounds.collect::<Result<Vec<_>, _>>()?;
            avro.long(1).items(bounds.into_iter(), |avro, (id, bytes)| _ = avro.long(id).bytes(&bytes));
        }
        avro.long(0).long(0).long(0).long(0);
        Ok(())
    }
}

/// The range of one partition field over a manifest's files, by which readers skip the manifest.
fn summary(files: &[DataFile], place: usize, kind: Kind) -> FieldSummary {
    let values = files.iter().map(|file| file.partition.values[place].as_ref());
    let bytes = |value: &PartitionValue| match (value, kind) {
        (PartitionValue::Text(text), _) => ByteBuf::from(text.as_bytes()),
        (PartitionValue::Number(number), Kind::Long) => ByteBuf::from(number.to_le_bytes()),
        (PartitionValue::Number(number), Kind::Boolean) => ByteBuf::from([*number as u8]),
        (PartitionValue::Number(number), _) => ByteBuf::from((*number as i32).to_le_bytes()),
    };
    FieldSummary {
        contains_null: values.clone().any(|value| value.is_none()),
        contains_nan: Some(false),
        lower_bound: values.clone().flatten().min().map(bytes),
        upper_bound: values.flatten().max().map(bytes),
    }
}

/// `manifest_entry` of format 2, with the ids that Iceberg's specification gives its fields.
fn entry_schema(spec: &PartitionSpec, kinds: &[Kind]) -> Value {
    let required = |id: i32, name: &str, kind: Value| json!({"name": name, "type": kind, "field-id": id});
    let optional = |id: i32, name: &str, kind: Value| json!({"name": name, "type": ["null", kind], "default": null, "field-id": id});
    let record = |name: &str, fields: Vec<Value>| json!({"type": "record", "name": name, "fields": fields});
    let list = |id: i32, items: &str| json!({"type": "array", "items": items, "element-id": id});
    let by_column = |key: i32, values: &str| {
        let fields = vec![required(key, "key", "int".into()), required(key + 1, "value", values.into())];
        json!({"type": "array", "logicalType": "map", "items": record(&format!("k{key}_v{}", key + 1), fields)})
    };
    let partition = spec.fields().iter().zip(kinds).map(|(field, kind)| {
        let kind = match kind {
            Kind::Date => json!({"type": "int", "logicalType": "date"}),
            plain => plain.iceberg().to_string().into(),
        };
        optional(field.field_id, &field.name, kind)
    });
    let file = vec![
        required(134, "content", "int".into()),
        required(100, "file_path", "string".into()),
        required(101, "file_format", "string".into()),
        required(102, "partition", record("r102", partition.collect())),
        required(103, "record_count", "long".into()),
        required(104, "file_size_in_bytes", "long".into()),
        optional(108, "column_sizes", by_column(117, "long")),
        optional(109, "value_counts", by_column(119, "long")),
        optional(110, "null_value_counts", by_column(121, "long")),
        optional(137, "nan_value_counts", by_column(138, "long")),
        optional(125, "lower_bounds", by_column(126, "bytes")),
        optional(128, "upper_bounds", by_column(129, "bytes")),
        optional(131, "key_metadata", "bytes".into()),
        optional(132, "split_offsets", list(133, "long")),
        optional(135, "equality_ids", list(136, "int")),
        optional(140, "sort_order_id", "int".into()),
    ];
    let entry = vec![
        required(0, "status", "int".into()),
        optional(1, "snapshot_id", "long".into()),
        optional(3, "sequence_number", "long".into()),
        optional(4, "file_sequence_number", "long".into()),
        required(2, "data_file", record("r2", file)),
    ];
    record("manifest_entry", entry)
}

/// Avro's binary encoding.
#[derive(Default)]
struct Avro(Vec<u8>);

impl Avro {
    fn raw(&mut self, bytes: &[u8]) -> &mut Avro {
        self.0.extend_from_slice(bytes);
        self
    }

    fn long(&mut self, number: i64) -> &mut Avro {
        put_zigzag(&mut self.0, number);
        self
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Avro {
        self.long(bytes.len() as i64).raw(bytes)
    }

    fn items<T>(&mut self, items: impl ExactSizeIterator<Item = T>, mut write: impl FnMut(&mut Avro, T)) -> &mut Avro {
        if items.len() > 0 {
            self.long(items.len() as i64);
        }
        items.for_each(|item| write(self, item));
        self.long(0)
    }
}
