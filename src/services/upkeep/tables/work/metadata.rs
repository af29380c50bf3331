//! Assembles an Iceberg table's next metadata. The `iceberg` crate commits only appends, so this uses its builders.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::executor::block_on;
use iceberg::io::FileIO;
use iceberg::spec::*;

use crate::pure::columnar::{self, Columns, Division, FileName, Namer, manifest, tidy};
use crate::pure::ids::Timestamp;
use crate::pure::ledger::IcebergHead;

/// The property that says which field of the topic's schemas each column holds.
const COLUMNS: &str = "virga.columns";
/// Iceberg numbers partition fields from here.
const FIRST_PARTITION_FIELD: i32 = 1000;

/// Each file's key, and its bytes.
type Files = Vec<(String, Vec<u8>)>;

pub struct Table {
    pub folder: String,
    /// The folder, as readers call it.
    location: String,
    head: IcebergHead,
    metadata: TableMetadata,
    pub columns: Columns,
    /// Those of the current snapshot that hold any of its files. A change takes out those that it replaces.
    pub manifests: Vec<ManifestFile>,
}

/// It makes a snapshot only if it has files.
#[derive(Default)]
pub struct Change {
    /// The partitioning from now on, if it is to be set.
    pub by: Option<Vec<Division>>,
    /// The files of each new manifest: new ones, and those that stay of the manifests that were taken out.
    pub manifests: Vec<Vec<columnar::DataFile>>,
    pub removed: Vec<columnar::DataFile>,
    pub operation: Operation,
    pub history: Duration,
}

/// Files that are partitioned alike, as those of one manifest must be.
pub fn by_spec(files: Vec<columnar::DataFile>) -> Vec<Vec<columnar::DataFile>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    files.into_iter().for_each(|file| groups.entry(file.partition.by.clone()).or_default().push(file));
    groups.into_values().collect()
}

/// The columns in a metadata file, without the work of checking the rest.
pub fn columns_in(json: &[u8]) -> Option<Columns> {
    #[derive(serde::Deserialize)]
    struct Outline {
        properties: HashMap<String, String>,
    }
    let outline: Outline = serde_json::from_slice(json).ok()?;
    serde_json::from_str(outline.properties.get(COLUMNS)?).ok()
}

impl Table {
    /// The builder would renumber the fields of a first schema, so that one is empty, and never saved.
    pub fn new(folder: String, location: String) -> anyhow::Result<Table> {
        let (schema, spec, order) =
            (Schema::builder().build()?, UnboundPartitionSpec::default(), SortOrder::unsorted_order());
        let builder =
            TableMetadataBuilder::new(schema, spec, order, location.clone(), FormatVersion::V2, HashMap::new())?;
        let (head, columns, manifests) = Default::default();
        Ok(Table { folder, location, head, metadata: builder.build()?.metadata, columns, manifests })
    }

    /// Its manifests are still to be read.
    pub fn read(folder: String, location: String, head: IcebergHead, json: &[u8]) -> anyhow::Result<Table> {
        let metadata: TableMetadata =
            serde_json::from_slice(json).with_context(|| format!("{} is damaged", head.key))?;
        let columns = serde_json::from_str(metadata.properties().get(COLUMNS).context("it lacks its columns")?)?;
        Ok(Table { folder, location, head, metadata, columns, manifests: Vec::new() })
    }

    pub fn live_manifests(list: &[u8]) -> anyhow::Result<Vec<ManifestFile>> {
        let list = ManifestList::parse_with_version(list, FormatVersion::V2)?;
        Ok(list.consume_entries().into_iter().filter(|manifest| tidy::live_files(manifest) > 0).collect())
    }

    /// The key of a manifest or of a list of them. Only the name in the URL counts, since the bucket may have moved.
    pub fn key_of(&self, url: &str) -> anyhow::Result<String> {
        Ok(FileName::of(url).with_context(|| format!("{url} is none of its files"))?.manifest_key(&self.folder))
    }

    pub fn manifest_list(&self) -> anyhow::Result<Option<String>> {
        self.metadata.current_snapshot().map(|snapshot| self.key_of(snapshot.manifest_list())).transpose()
    }

    /// Whether snapshots can be expired without making a new one. The builder then dates the metadata by the wall clock,
    /// and refuses if that was set back.
    pub fn can_expire(&self, history: Duration, now: Timestamp, wall: Timestamp) -> bool {
        wall.0 >= self.metadata.last_updated_ms() && tidy::expired_snapshots(&self.times(), history, now) > 0
    }

    /// The next head, and the files that it leads to.
    pub fn changed(mut self, change: Change, mut namer: Namer, now: Timestamp) -> anyhow::Result<(IcebergHead, Files)> {
        let schema = self.schema()?;
        let properties = HashMap::from([(COLUMNS.into(), serde_json::to_string(&self.columns)?)]);
        let builder = self.metadata.clone().into_builder(None).set_location(self.location.clone());
        let mut builder = builder.set_properties(properties)?.add_current_schema(schema.clone())?;

        let mut specs = Vec::from_iter(self.metadata.partition_specs_iter().cloned());
        let removed = by_spec(change.removed);
        let groups =
            change.manifests.iter().map(|files| (files, false)).chain(removed.iter().map(|files| (files, true)));
        let (snapshot, sequence) = ((namer.name().nonce >> 1).cast_signed(), self.metadata.next_sequence_number());
        let writer =
            manifest::Writer { columns: &self.columns, schema: &schema, location: &self.location, snapshot, sequence };
        let mut files = Files::new();
        for (group, are_removed) in groups {
            let spec = spec_for(&group[0].partition.by, &mut specs, &schema)?;
            builder = builder.add_partition_spec(spec.as_ref().clone().into_unbound())?;
            let time = group.iter().map(columnar::DataFile::newest).min().unwrap_or(now);
            let name = FileName { time, ..namer.name() };
            let (bytes, line) = writer.write(name, &spec, group, are_removed)?;
            files.push((name.manifest_key(&self.folder), bytes));
            self.manifests.push(line);
        }
        if let Some(by) = &change.by {
            builder = builder
                .add_default_partition_spec(spec_for(by, &mut specs, &schema)?.as_ref().clone().into_unbound())?;
        }

        let (snapshots, mut times) = (self.snapshots(), self.times());
        if !files.is_empty() {
            let (list, parent) = (namer.name(), self.metadata.current_snapshot_id());
            files.push((list.manifest_key(&self.folder), list_of(&self.manifests, snapshot, parent, sequence)?));
            let added = change.manifests.iter().flatten().filter(|file| file.added.is_none());
            let additional_properties = account(&mut self.head, totals(added), totals(removed.iter().flatten()));
            let time = now.0.max(self.metadata.last_updated_ms() + 1);
            let snapshot = Snapshot::builder()
                .with_snapshot_id(snapshot)
                .with_parent_snapshot_id(parent)
                .with_sequence_number(sequence)
                .with_timestamp_ms(time)
                .with_manifest_list(list.manifest_key(&self.location))
                .with_summary(Summary { operation: change.operation, additional_properties })
                .with_schema_id(schema.schema_id())
                .build();
            builder = builder.set_branch_snapshot(snapshot, MAIN_BRANCH)?;
            times.push(Timestamp(time));
        }
        let (expired, kept) = snapshots.split_at(tidy::expired_snapshots(&times, change.history, now));
        let is_used = |id: i32| id == schema.schema_id() || kept.iter().any(|it| it.schema_id() == Some(id));
        let unused = Vec::from_iter(self.metadata.schemas_iter().map(|it| it.schema_id()).filter(|id| !is_used(*id)));
        builder = builder.remove_snapshots(&Vec::from_iter(expired.iter().map(|snapshot| snapshot.snapshot_id())));

        self.head.key = namer.name().metadata_key(&self.folder);
        files.push((self.head.key.clone(), serde_json::to_vec(&builder.remove_schemas(&unused)?.build()?.metadata)?));
        Ok((self.head, files))
    }

    /// The oldest first.
    pub fn snapshots(&self) -> Vec<SnapshotRef> {
        let mut snapshots = Vec::from_iter(self.metadata.snapshots().cloned());
        snapshots.sort_by_key(|snapshot| snapshot.sequence_number());
        snapshots
    }

    fn times(&self) -> Vec<Timestamp> {
        self.snapshots().iter().map(|snapshot| Timestamp(snapshot.timestamp_ms())).collect()
    }

    /// With the id that the builder will give it.
    fn schema(&self) -> anyhow::Result<Schema> {
        let next = self.metadata.schemas_iter().map(|schema| schema.schema_id() + 1).max().unwrap_or(0);
        let new = self.columns.iceberg_schema(next)?;
        let same = self.metadata.schemas_iter().find(|known| known.as_struct() == new.as_struct());
        Ok(same.map_or(new, |known| known.as_ref().clone()))
    }
}

/// The spec among `specs`, which is added if it is new. It then has the ids that the builder will give it.
fn spec_for(by: &[Division], specs: &mut Vec<PartitionSpecRef>, schema: &Schema) -> anyhow::Result<PartitionSpecRef> {
    let is_it = |spec: &&PartitionSpecRef| spec.fields().iter().map(Division::of).eq(by.iter().copied().map(Some));
    if let Some(known) = specs.iter().find(is_it) {
        return Ok(known.clone());
    }
    let mut known = Vec::from_iter(specs.iter().flat_map(|spec| spec.fields()).cloned());
    let id = specs.iter().map(|spec| spec.spec_id() + 1).max().unwrap_or(0);
    let mut builder = PartitionSpec::builder(schema.clone()).with_spec_id(id);
    for division in by {
        let next = known.iter().map(|field| field.field_id + 1).max().unwrap_or(FIRST_PARTITION_FIELD);
        let same = known.iter().find(|field| Division::of(field) == Some(*division));
        let field = division.field(same.map_or(next, |field| field.field_id));
        known.push(field.clone());
        builder = builder.add_unbound_field(field.into_unbound())?;
    }
    let spec = Arc::new(builder.build()?);
    specs.push(spec.clone());
    Ok(spec)
}

/// The crate writes only to a storage of its own. That in memory never waits.
fn list_of(manifests: &[ManifestFile], snapshot: i64, parent: Option<i64>, sequence: i64) -> anyhow::Result<Vec<u8>> {
    let file = FileIO::new_with_memory().new_output("list")?;
    let mut writer = ManifestListWriter::v2(block_on(file.writer())?, snapshot, parent, sequence);
    writer.add_manifests(manifests.iter().cloned())?;
    block_on(writer.close())?;
    Ok(block_on(file.to_input_file().read())?.into())
}

/// The count of files, their rows, and their bytes.
pub fn totals<'a>(files: impl Iterator<Item = &'a columnar::DataFile>) -> [u64; 3] {
    files.fold([0; 3], |[count, rows, bytes], file| [count + 1, rows + file.rows, bytes + file.bytes])
}

/// Updates a head's totals, and gives the snapshot's summary.
fn account(head: &mut IcebergHead, added: [u64; 3], removed: [u64; 3]) -> HashMap<String, String> {
    let none = ["total-delete-files", "total-position-deletes", "total-equality-deletes"];
    let mut summary = HashMap::from_iter(none.map(|name| (name.to_owned(), "0".to_owned())));
    let totals = [
        (&mut head.files, "data-files", "deleted"),
        (&mut head.rows, "records", "deleted"),
        (&mut head.bytes, "files-size", "removed"),
    ];
    for (place, (total, what, taken)) in totals.into_iter().enumerate() {
        *total = (*total + added[place]).saturating_sub(removed[place]);
        let changes = [("added", added[place]), (taken, removed[place])].into_iter().filter(|(_, count)| *count > 0);
        summary.extend(
            changes.chain([("total", *total)]).map(|(how, count)| (format!("{how}-{what}"), count.to_string())),
        );
    }
    summary
}
