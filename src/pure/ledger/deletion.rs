//! Deleting a topic, and with it its partitions, their producers and the groups' offsets in them.

use std::ops::RangeInclusive;

use super::table::{Row, Table};
use super::{DeleteTopic, DocumentKey, GroupId, Ledger, TopicRefusal};
use crate::pure::format::Apply;
use crate::pure::ids::{PartitionId, ProducerId, TopicId};

impl Apply<Ledger> for DeleteTopic {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        let topic = ledger.remove_topic(self.id).ok_or(TopicRefusal::Missing)?;
        ledger.remove_document(DocumentKey::TopicConfig(self.id));
        ledger.deleted.insert(self.id);
        let mut unlimited = usize::MAX;
        ledger.purge_partitions(self.id, &mut unlimited);
        ledger.purge_offsets(self.id, &mut GroupId::from(""), &mut unlimited);
        ledger.partition_count -= topic.partition_count;
        Ok(())
    }
}

/// The first and the last partition that a topic can have.
fn bounds(topic: TopicId) -> (PartitionId, PartitionId) {
    (PartitionId { topic, index: 0 }, PartitionId { topic, index: i32::MAX })
}

/// Removes rows of a range until `steps` runs out, and gives them.
fn take<R: Row>(table: &mut Table<R>, keys: RangeInclusive<R::Key>, steps: &mut usize) -> Vec<(R::Key, R)> {
    let keys = Vec::from_iter(table.range(keys).map(|(key, _)| key.clone()).take(*steps));
    *steps -= keys.len();
    keys.into_iter().filter_map(|key| table.remove(&key).map(|row| (key, row))).collect()
}

impl Ledger {
    /// A topic that is created later may have the same name. Producers then go on counting where they were, so the
    /// header keeps the newest one that wrote here.
    fn purge_partitions(&mut self, topic: TopicId, steps: &mut usize) {
        let (first, last) = bounds(topic);
        let producers = take(&mut self.tables.producers, (first, ProducerId::MIN)..=(last, ProducerId::MAX), steps);
        let partitions = take(&mut self.tables.partitions, first..=last, steps);
        let live = producers.iter().map(|((_, producer), _)| self.if_issued(*producer));
        let newest = live.chain(partitions.iter().map(|(_, partition)| partition.forgotten_producer)).max().flatten();
        self.header.forgotten_producer = self.header.forgotten_producer.max(newest);
    }

    /// Goes through the groups from `next_group` on, which it moves along. Each group and each offset takes a step.
    fn purge_offsets(&mut self, topic: TopicId, next_group: &mut GroupId, steps: &mut usize) {
        let (first, last) = bounds(topic);
        let groups =
            Vec::from_iter(self.tables.groups.range(next_group.clone()..).map(|(id, _)| id.clone()).take(*steps));
        for id in groups {
            if *steps == 0 {
                return;
            }
            take(&mut self.tables.offsets, (id.clone(), first)..=(id.clone(), last), steps);
            *steps = steps.saturating_sub(1);
            *next_group = id;
        }
    }
}
