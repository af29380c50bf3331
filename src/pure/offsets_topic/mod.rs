//! `__consumer_offsets`: what the topic should hold, for the monitors that read it.
//!
//! Groups live in the ledger, and the topic is only a copy of them. [`Published`] knows the last record of each key in
//! the topic. Comparing that with the ledger gives the records to write next, so the copy mends itself after any
//! failure, and whichever agent wrote last.

mod layout;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use xxhash_rust::xxh3::xxh3_64;

use super::config::Configs;
use super::ids::PartitionId;
use super::ledger::{Ledger, StoredGroup};
use super::limits::{LEDGER_PAGE_ROWS, OFFSETS_TOPIC_WRITE_BYTES};
use layout::Key;

pub const NAME: &str = "__consumer_offsets";
/// Kafka's `offsets.topic.num.partitions`.
pub const PARTITIONS: u32 = 50;

pub fn configs() -> Configs {
    [("cleanup.policy", "compact"), ("compression.type", "producer")]
        .map(|(name, value)| (name.into(), value.into()))
        .into()
}

/// The partition that Kafka would choose for a group. It hashes the id as Java hashes a string.
pub fn partition_of(group: &str) -> i32 {
    let hash = group.encode_utf16().fold(0i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0) % PARTITIONS as i32
}

/// A hash of the last value of each key in the topic, by group.
#[derive(Default)]
pub struct Published(BTreeMap<String, PublishedGroup>);

#[derive(Default)]
struct PublishedGroup {
    metadata: Option<u64>,
    offsets: BTreeMap<String, BTreeMap<i32, u64>>,
}

/// A record that the topic lacks. One without a value is a tombstone.
#[derive(Debug)]
pub struct Missing {
    pub partition: i32,
    pub key: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

impl Missing {
    pub fn bytes(&self) -> usize {
        self.key.len() + self.value.as_ref().map_or(0, Vec::len)
    }
}

/// The result of comparing some of the groups.
#[derive(Default)]
pub struct Page {
    pub records: Vec<Missing>,
    /// The group to go on from, once the records have been written and noted.
    pub next: Option<String>,
    bytes: usize,
    rows: usize,
}

impl Published {
    /// Takes in the next record of a partition.
    pub fn note(&mut self, key: &[u8], value: Option<&[u8]>) {
        let Some(key) = Key::decode(key) else { return };
        let (hash, group) = (value.map(xxh3_64), self.0.entry(key.group.into()).or_default());
        match key.partition {
            None => group.metadata = hash,
            Some((topic, index)) => {
                let partitions = group.offsets.entry(topic.into()).or_default();
                match hash {
                    Some(hash) => partitions.insert(index, hash),
                    None => partitions.remove(&index),
                };
                if partitions.is_empty() {
                    group.offsets.remove(topic);
                }
            }
        }
        if group.metadata.is_none() && group.offsets.is_empty() {
            self.0.remove(key.group);
        }
    }

    /// Compares the groups from `first` on, but only so many that the ledger's lock is soon free again.
    pub fn compare(&self, ledger: &Ledger, first: &str) -> Page {
        let stored = ledger.groups_from(first).map(|group| &**group.id).take(LEDGER_PAGE_ROWS + 1);
        let published = self.0.range::<str, _>((Bound::Included(first), Bound::Unbounded)).map(|(id, _)| id.as_str());
        let (mut page, nothing) = (Page::default(), PublishedGroup::default());
        for id in BTreeSet::from_iter(stored.chain(published.take(LEDGER_PAGE_ROWS + 1))) {
            let published = self.0.get(id).unwrap_or(&nothing);
            if page.rows >= LEDGER_PAGE_ROWS || published.compare(id, ledger, &mut page).is_none() {
                page.next = Some(id.into());
                break;
            }
        }
        page
    }
}

impl PublishedGroup {
    /// Gives `None` if the page fills up before the group's end.
    fn compare(&self, id: &str, ledger: &Ledger, page: &mut Page) -> Option<()> {
        let stored = ledger.group(id);
        // As in Kafka, a group's last record stands while it rebalances.
        if !stored.is_some_and(layout::is_rebalancing) {
            page.add(Key { group: id, partition: None }, self.metadata, stored.and_then(layout::group_metadata))?;
        }
        for (partition, committed) in stored.into_iter().flat_map(StoredGroup::offsets) {
            let Some(topic) = ledger.topic(partition.topic) else { continue };
            let hash = self.offsets.get(&topic.name).and_then(|partitions| partitions.get(&partition.index));
            let key = Key { group: id, partition: Some((&topic.name, partition.index)) };
            page.add(key, hash.copied(), Some(layout::offset_commit(committed)))?;
        }
        for (name, partitions) in &self.offsets {
            let topic = ledger.topic_named(name);
            for (&index, &hash) in partitions {
                let partition = topic.map(|topic| PartitionId { topic: topic.id, index });
                if stored.zip(partition).and_then(|(group, partition)| group.offset(partition)).is_none() {
                    page.add(Key { group: id, partition: Some((name, index)) }, Some(hash), None)?;
                }
            }
        }
        page.rows += 1;
        Some(())
    }
}

impl Page {
    /// Adds a record, unless the topic has that value already. Gives `None` if there is no room.
    fn add(&mut self, key: Key<'_>, published: Option<u64>, value: Option<Vec<u8>>) -> Option<()> {
        self.rows += 1;
        if published != value.as_deref().map(xxh3_64) {
            if self.bytes >= OFFSETS_TOPIC_WRITE_BYTES {
                return None;
            }
            let record = Missing { partition: partition_of(key.group), key: key.encode(), value };
            self.bytes += record.bytes();
            self.records.push(record);
        }
        Some(())
    }
}
