//! What keeps a table's files and metadata from piling up: which files are joined, which manifests are read and
//! written, and which snapshots go.

use std::collections::BTreeMap;
use std::time::Duration;

use iceberg::spec::ManifestFile;

use super::files::{DataFile, FileName};
use super::partitions::TablePartition;
use crate::pure::ids::Timestamp;
use crate::pure::limits::{
    GROUP_FILES, MAX_SNAPSHOTS, QUIET_PARTITION, SEALED_FILES, TIDY_FAN_IN, TIDY_FILES, TIDY_MANIFESTS,
};

/// Under a settled file's size there are four tiers, each for files an eighth as large as the one above.
const TIERS: u32 = 4;

pub fn live_files(manifest: &ManifestFile) -> usize {
    (manifest.added_files_count.unwrap_or(0) + manifest.existing_files_count.unwrap_or(0)) as usize
}

fn is_sealed(manifest: &ManifestFile) -> bool {
    manifest.existing_files_count.unwrap_or(0) as usize >= SEALED_FILES
}

pub struct Opened {
    pub read: Vec<ManifestFile>,
    pub carried: Vec<ManifestFile>,
    /// Whether more should have been read than memory allows.
    pub is_partial: bool,
}

/// Chooses the manifests to read: those that hold a file from before `horizon`, and all that are not sealed.
pub fn open(mut manifests: Vec<ManifestFile>, horizon: Option<Timestamp>) -> Opened {
    let has_expired = |it: &ManifestFile| FileName::of(&it.manifest_path).is_some_and(|name| Some(name.time) < horizon);
    manifests.sort_by_key(|manifest| (!has_expired(manifest), is_sealed(manifest), live_files(manifest)));
    let wanted = manifests.iter().take_while(|manifest| has_expired(manifest) || !is_sealed(manifest));
    let mut files = 0;
    let fits = |manifest: &&ManifestFile| {
        let has_room = files < TIDY_FILES;
        files += live_files(manifest);
        has_room
    };
    let count = wanted.clone().take(TIDY_MANIFESTS).take_while(fits).count();
    let is_partial = count < wanted.count();
    let carried = manifests.split_off(count);
    Opened { read: manifests, carried, is_partial }
}

fn by_partition(files: Vec<DataFile>) -> BTreeMap<TablePartition, Vec<DataFile>> {
    let mut partitions = BTreeMap::<_, Vec<_>>::new();
    files.into_iter().for_each(|file| partitions.entry(file.partition.clone()).or_default().push(file));
    partitions
}

fn is_quiet(files: &[DataFile], now: Timestamp) -> bool {
    files.iter().all(|file| now.since(file.name.time) >= QUIET_PARTITION)
}

/// The groups of files that are each to become one, and the files that stay. Only files of like size are joined while
/// their partition still grows, so a row is rewritten a few times at most.
pub fn groups(files: Vec<DataFile>, settled: u64, now: Timestamp) -> (Vec<Vec<DataFile>>, Vec<DataFile>) {
    let (mut groups, mut rest) = (Vec::new(), Vec::new());
    for files in by_partition(files).into_values() {
        let (is_quiet, mut tiers) = (is_quiet(&files, now), BTreeMap::<u32, Vec<DataFile>>::new());
        for file in files {
            match (settled / file.bytes.max(1)).checked_ilog(TIDY_FAN_IN as u64) {
                None => rest.push(file),
                Some(_) if is_quiet => tiers.entry(0).or_default().push(file),
                Some(tier) => tiers.entry(tier.min(TIERS - 1)).or_default().push(file),
            }
        }
        for mut files in tiers.into_values() {
            files.sort_by_key(|file| file.name);
            let (mut group, mut bytes) = (Vec::new(), 0);
            for file in files {
                bytes += file.bytes;
                group.push(file);
                if bytes > 2 * settled || group.len() == GROUP_FILES {
                    groups.push(std::mem::take(&mut group));
                    bytes = 0;
                }
            }
            if group.len() >= if is_quiet { 2 } else { TIDY_FAN_IN } {
                groups.push(group);
            } else {
                rest.extend(group);
            }
        }
    }
    (groups, rest)
}

/// Shares committed files out among manifests. Those that compaction is done with are sealed once they fill one. If
/// there are too many others to read each time, and `is_compacted` says that no more can be joined, the oldest go too.
pub fn manifests(files: Vec<DataFile>, settled: u64, now: Timestamp, is_compacted: bool) -> Vec<Vec<DataFile>> {
    let is_crowded = is_compacted && files.len() > TIDY_FILES / 2;
    let mut by_spec = BTreeMap::<_, [Vec<DataFile>; 2]>::new();
    for (partition, files) in by_partition(files) {
        let is_finished = is_quiet(&files, now) && files.iter().filter(|file| file.bytes <= settled).count() <= 1;
        let [done, open] = by_spec.entry(partition.by).or_default();
        for file in files {
            if is_finished || file.bytes > settled { done.push(file) } else { open.push(file) }
        }
    }
    let mut manifests = Vec::new();
    for [mut done, mut open] in by_spec.into_values() {
        if is_crowded {
            open.sort_by_key(|file| file.name.time);
            done.extend(open.drain(..open.len() / 2));
        }
        open.extend(done.drain(done.len() / SEALED_FILES * SEALED_FILES..));
        manifests.extend(done.chunks(SEALED_FILES).chain(open.chunks(SEALED_FILES - 1)).map(<[_]>::to_vec));
    }
    manifests
}

/// Whether these manifests are better than the `read` ones that had the same files. Where not all could be read, sealing
/// some makes room for the others.
pub fn is_tidier(manifests: &[Vec<DataFile>], read: usize, is_partial: bool) -> bool {
    manifests.len() < read || (is_partial && manifests.iter().any(|files| files.len() >= SEALED_FILES))
}

/// How many of the oldest snapshots go, given the times of all in order. One stays for as long as it was the current one
/// at some time within `history`.
pub fn expired_snapshots(times: &[Timestamp], history: Duration, now: Timestamp) -> usize {
    let replaced_long_ago = times.iter().skip(1).take_while(|successor| now.since(**successor) >= history).count();
    replaced_long_ago.max(times.len().saturating_sub(MAX_SNAPSHOTS))
}
