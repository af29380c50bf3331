//! The `consumer` protocol that classic consumers embed in their metadata and assignments.
//!
//! The bytes are a client's, so no count in them is trusted: items are read one by one until the bytes run out.

use std::collections::BTreeSet;

use bytes::{Buf, BufMut, Bytes};

use super::Catalog;
use crate::pure::ids::PartitionId;

/// The protocol type of groups whose metadata has this form.
pub const CONSUMER: &str = "consumer";

/// Later versions only add fields at the end, so they read as this one.
const LATEST_VERSION: i16 = 3;

#[derive(Debug)]
pub struct Subscription {
    pub topics: BTreeSet<String>,
    pub owned: BTreeSet<PartitionId>,
    pub rack: Option<String>,
}

#[derive(Debug, Default)]
pub struct Assignment {
    pub partitions: BTreeSet<PartitionId>,
    /// A custom assignor is passing along something that the broker could not produce.
    pub has_user_data: bool,
}

impl Subscription {
    /// Partitions that do not exist are left out.
    pub fn decode(metadata: &[u8], catalog: &Catalog) -> Option<Subscription> {
        let mut reader = Reader(metadata);
        let version = reader.version()?;
        let topics = reader.topics()?;
        reader.user_data()?;
        let owned = if version >= 1 { reader.partitions(catalog)? } else { BTreeSet::new() };
        let _generation = if version >= 2 { reader.int()? } else { 0 };
        let rack = if version >= 3 { reader.string()? } else { "" };
        Some(Subscription { topics, owned, rack: (!rack.is_empty()).then(|| rack.to_owned()) })
    }

    /// Reads only as far as the topics, which every client gets right.
    pub fn decode_topics(metadata: &[u8]) -> Option<BTreeSet<String>> {
        let mut reader = Reader(metadata);
        reader.version()?;
        reader.topics()
    }
}

impl Assignment {
    /// Partitions that do not exist are left out.
    pub fn decode(assignment: &[u8], catalog: &Catalog) -> Option<Assignment> {
        if assignment.is_empty() {
            return Some(Assignment::default());
        }
        let mut reader = Reader(assignment);
        reader.version()?;
        Some(Assignment { partitions: reader.partitions(catalog)?, has_user_data: !reader.user_data()?.is_empty() })
    }

    /// Writes sorted `partitions` in the version of the member's own `subscription`.
    pub fn encode(partitions: &[PartitionId], subscription: &[u8], catalog: &Catalog) -> Bytes {
        let topics: Vec<(&str, &[PartitionId])> = partitions
            .chunk_by(|a, b| a.topic == b.topic)
            .filter_map(|run| Some((catalog.name(run.first()?.topic)?, run)))
            .collect();
        let count = |length: usize| i32::try_from(length).unwrap_or(i32::MAX);
        let mut out = Vec::new();
        out.put_i16(Reader(subscription).version().unwrap_or(0).min(LATEST_VERSION));
        out.put_i32(count(topics.len()));
        for (name, run) in topics {
            out.put_i16(i16::try_from(name.len()).unwrap_or(i16::MAX));
            out.put_slice(name.as_bytes());
            out.put_i32(count(run.len()));
            run.iter().for_each(|partition| out.put_i32(partition.index));
        }
        out.put_i32(-1);
        out.into()
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn version(&mut self) -> Option<i16> {
        self.0.try_get_i16().ok().filter(|version| *version >= 0)
    }

    fn int(&mut self) -> Option<i32> {
        self.0.try_get_i32().ok()
    }

    /// A negative length means null, which reads as empty.
    fn take(&mut self, length: i32) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).unwrap_or(0))
    }

    fn string(&mut self) -> Option<&'a str> {
        let length = self.0.try_get_i16().ok()?;
        str::from_utf8(self.take(length.into())?).ok()
    }

    fn user_data(&mut self) -> Option<&'a [u8]> {
        let length = self.int()?;
        self.take(length)
    }

    fn topics(&mut self) -> Option<BTreeSet<String>> {
        let mut topics = BTreeSet::new();
        for _ in 0..self.int()? {
            topics.insert(self.string()?.to_owned());
        }
        Some(topics)
    }

    fn partitions(&mut self, catalog: &Catalog) -> Option<BTreeSet<PartitionId>> {
        let mut partitions = BTreeSet::new();
        for _ in 0..self.int()? {
            let known = catalog.find(self.string()?);
            for _ in 0..self.int()? {
                let index = self.int()?;
                let existing = known.filter(|(_, count)| (0..*count).contains(&index));
                partitions.extend(existing.map(|(topic, _)| PartitionId { topic, index }));
            }
        }
        Some(partitions)
    }
}
