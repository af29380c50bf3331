//! The catalog of Iceberg tables. Elsewhere in the ledger a table is one of its own maps, so here they are "iceberg".
//!
//! One row holds a table's metadata pointer and the offsets of all its partitions. A commit thus replaces both in one
//! step, and a checkpoint writes one row for it, however wide the topic is.

#[cfg(test)]
mod tests;

use super::table::{ROW_BYTES, Row};
use super::{Baseline, CommitIceberg, DropIceberg, IcebergState, IcebergTable, Ledger, SetIcebergBaselines};
use crate::pure::format::Apply;
use crate::pure::ids::{Offset, PartitionId, Timestamp, TopicId};

impl Row for IcebergTable {
    type Key = TopicId;

    fn bytes(&self, _: &TopicId) -> usize {
        ROW_BYTES + size_of_val(&self.covered[..])
    }
}

impl IcebergTable {
    /// The first offset of a partition that the table lacks.
    pub fn covered(&self, index: i32) -> Offset {
        usize::try_from(index).ok().and_then(|index| self.covered.get(index)).copied().unwrap_or(0)
    }
}

impl Ledger {
    pub fn iceberg(&self, topic: TopicId) -> Option<&IcebergTable> {
        self.tables.iceberg.get(&topic)
    }

    /// Some may be of topics that are deleted.
    pub fn iceberg_tables(&self) -> impl Iterator<Item = (TopicId, &IcebergTable)> {
        self.tables.iceberg.iter().map(|(topic, table)| (*topic, table))
    }

    pub fn last_jump(&self) -> Option<Timestamp> {
        self.header.jumped
    }

    /// For a topic that has just been undeleted. Its table counts as new, so that it takes no name from a table that
    /// was created meanwhile. The time for which it was deleted does not count as time that retention has waited for it.
    /// Its new stamp stops a commit that began earlier, and may have found the topic missing.
    pub(super) fn resume_iceberg(&mut self, topic: TopicId, deleted_at: Timestamp) {
        let now = self.time();
        self.tables.iceberg.update(&topic, |table| {
            (table.created_at, table.stamp) = (now, table.stamp.wrapping_add(1));
            table.state.caught_up_at = table.state.caught_up_at + now.since(deleted_at);
        });
    }

    /// Empties a table, and says whether it had any metadata. The row stays, because the table's files are found and
    /// deleted through its baselines. It gets a new stamp, so that commits which are under way fail.
    pub(super) fn drop_iceberg(&mut self, topic: TopicId) -> bool {
        let empty = IcebergState { caught_up_at: self.time(), ..IcebergState::default() };
        let emptied = self.tables.iceberg.update(&topic, |table| {
            (table.version, table.stamp) = (table.version.saturating_add(1), table.stamp.wrapping_add(1));
            table.covered = Vec::new();
            std::mem::replace(&mut table.state, empty).accepted.is_some()
        });
        emptied == Some(true)
    }
}

impl Apply<Ledger> for CommitIceberg {
    fn apply(self, ledger: &mut Ledger) -> bool {
        let CommitIceberg { topic, expected, stamp, jumped, state, covered } = self;
        let (Some(name), table) = (ledger.topic(topic).map(|it| &it.name), ledger.iceberg(topic)) else { return false };
        let is_onward = |&(index, offset): &(i32, Offset)| {
            let end = ledger.partition(PartitionId { topic, index }).map(|partition| partition.high_watermark);
            table.map_or(0, |table| table.covered(index)) <= offset && Some(offset) <= end
        };
        if table.map(|table| table.stamp) != expected || ledger.last_jump() != jumped || !covered.iter().all(is_onward)
        {
            return false;
        }
        if table.is_none() {
            // The name lets a bucket's policy tell topics apart, and the id tells a topic from an earlier one of that name.
            let (folder, created_at) = (format!("tables/{name}/{}", topic.0), ledger.time());
            let (state, covered) = Default::default();
            let new = IcebergTable { folder, created_at, version: 0, stamp, state, covered, baseline: None };
            ledger.tables.iceberg.insert(topic, new);
        }
        ledger.tables.iceberg.update(&topic, |table| {
            (table.version, table.stamp, table.state) = (table.version.saturating_add(1), stamp, state);
            for (index, offset) in covered {
                let index = index.unsigned_abs() as usize;
                table.covered.resize(table.covered.len().max(index + 1), 0);
                table.covered[index] = offset;
            }
        });
        true
    }
}

impl Apply<Ledger> for DropIceberg {
    fn apply(self, ledger: &mut Ledger) -> bool {
        ledger.drop_iceberg(self.topic)
    }
}

impl Apply<Ledger> for SetIcebergBaselines {
    fn apply(self, ledger: &mut Ledger) {
        let (time, generation) = (ledger.time(), self.generation);
        for (topic, swept) in self.tables {
            if !ledger.keeps_topic(topic) && ledger.iceberg(topic).is_some_and(|it| Some(it.version) == swept) {
                ledger.tables.iceberg.remove(&topic);
            }
            ledger.tables.iceberg.update(&topic, |table| {
                let heads = table.state.accepted.iter().chain(&table.state.rejected).map(|head| head.key.clone());
                table.baseline = Some(Baseline { time, generation, version: table.version, heads: heads.collect() });
            });
        }
    }
}
