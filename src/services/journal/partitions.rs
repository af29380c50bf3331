//! Goes through many partitions, and lets entries be applied in between.
//!
//! There may be a million. While the ledger is held no entry is applied, and every request waits behind the entry. The
//! caller must not hold the ledger.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::Journal;
use crate::pure::ids::{PartitionId, TopicId};
use crate::pure::ledger::{Ledger, Partition};
use crate::pure::limits::LEDGER_PAGE_ROWS;
use crate::pure::tables::Lag;

impl Journal {
    /// Shows `visit` a topic's partitions in order. It passes over those that were never changed, which are empty.
    pub fn visit_partitions(&self, topic: TopicId, visit: impl FnMut(&Ledger, PartitionId, &Partition)) {
        self.visit_topics(topic, topic, visit);
    }

    /// Calls `visit` for each of `items`, such as partitions that may never have been changed. The ledger may move on
    /// between two calls.
    pub fn visit_each<T>(&self, items: impl IntoIterator<Item = T>, mut visit: impl FnMut(&Ledger, T)) {
        let mut items = items.into_iter().peekable();
        while items.peek().is_some() {
            let ledger = self.ledger();
            items.by_ref().take(LEDGER_PAGE_ROWS).for_each(|item| visit(&ledger, item));
        }
    }

    /// The size of all partitions' batches, with those of deleted topics that can be undeleted.
    pub fn stored_bytes(&self) -> u64 {
        self.bytes_where(|_, _| true)
    }

    /// The same without deleted topics.
    pub fn live_bytes(&self) -> u64 {
        self.bytes_where(Ledger::has_partition)
    }

    fn bytes_where(&self, is_counted: impl Fn(&Ledger, PartitionId) -> bool) -> u64 {
        let mut bytes = 0_u64;
        self.visit_topics(TopicId(Uuid::nil()), TopicId(Uuid::max()), |ledger, id, partition| {
            if is_counted(ledger, id) {
                bytes = bytes.saturating_add(partition.bytes);
            }
        });
        bytes
    }

    /// What a topic's Iceberg table lacks.
    pub fn table_lag(&self, topic: TopicId) -> Lag {
        let mut lag = Lag::default();
        self.visit_partitions(topic, |ledger, id, partition| lag.count(ledger, id, partition));
        lag
    }

    /// The same for each topic that was ever written to.
    pub fn stored_bytes_by_topic(&self) -> BTreeMap<TopicId, u64> {
        let mut topics = BTreeMap::<TopicId, u64>::new();
        self.visit_topics(TopicId(Uuid::nil()), TopicId(Uuid::max()), |_, id, partition| {
            *topics.entry(id.topic).or_default() += partition.bytes;
        });
        topics
    }

    fn visit_topics(&self, first: TopicId, last: TopicId, mut visit: impl FnMut(&Ledger, PartitionId, &Partition)) {
        let mut rest = Some(PartitionId { topic: first, index: 0 }..=PartitionId { topic: last, index: i32::MAX });
        while let Some(ids) = rest {
            let ledger = self.ledger();
            rest = ledger.visit_partitions(ids, |id, partition| visit(&ledger, id, partition));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::ids::Incarnation;
    use crate::pure::ledger::testing::{BATCH_LEN, Harness};
    use crate::services::journal::testing::store;

    #[tokio::test]
    async fn every_written_partition_is_visited_once_and_a_page_at_a_time() {
        let (mut harness, count) = (Harness::newest(), 2 * LEDGER_PAGE_ROWS + 1);
        let [before, first, after] = ["a", "b", "c"].map(|name| harness.create_topic(name, 2 * count as u32));
        let written = Vec::from_iter((0..count as i32).map(|number| PartitionId { index: 2 * number, ..first }));
        for id in written.iter().chain([&before, &after]) {
            harness.commit(*id, &[(1, None)]);
        }
        let rest = harness.ledger.visit_partitions(first..=after, |_, _| {});
        assert_eq!(rest, Some(written[LEDGER_PAGE_ROWS]..=after));

        let (store, _folder) = store().await;
        let (journal, _sequencer) = Journal::open(store, Incarnation(Uuid::nil()), Default::default()).await.unwrap();
        *journal.shared.ledger.write() = harness.ledger;
        let mut visited = Vec::new();
        journal.visit_partitions(first.topic, |_, id, _| visited.push(id));
        assert_eq!(visited, written);
        assert_eq!(journal.stored_bytes(), (count as u64 + 2) * u64::from(BATCH_LEN));
    }

    #[tokio::test]
    async fn the_ledger_is_let_go_after_each_page_of_items() {
        let (store, _folder) = store().await;
        let (journal, _sequencer) = Journal::open(store, Incarnation(Uuid::nil()), Default::default()).await.unwrap();
        let items = (0..=2 * LEDGER_PAGE_ROWS).map(|number| (number, journal.shared.ledger.is_locked()));
        let mut visited = Vec::new();
        journal.visit_each(items, |_, item| visited.push(item));
        let expected = (0..=2 * LEDGER_PAGE_ROWS).map(|number| (number, !number.is_multiple_of(LEDGER_PAGE_ROWS)));
        assert_eq!(visited, Vec::from_iter(expected));
    }
}
