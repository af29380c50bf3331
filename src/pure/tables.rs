//! Which topics have an Iceberg table, under what name, how far behind each is, and when it has work to do.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::pure::config::{Configs, REJECTED_SUFFIX, TableConfig};
use crate::pure::ids::{Offset, PartitionId, Timestamp, TopicId};
use crate::pure::ledger::{DocumentKey, IcebergState, IcebergTable, Ledger, Partition, Topic};
use crate::pure::limits::{APPEND_BYTES, MAX_TABLES, TIDY_FAN_IN};

/// A topic whose table is on, or was on and is still there.
#[derive(Clone, Copy)]
pub struct TopicTable<'a> {
    pub topic: &'a Topic,
    pub config: TableConfig<'a>,
    /// `None` until an agent has first seen to it.
    pub row: Option<&'a IcebergTable>,
}

/// What a table lacks of the records that are stable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lag {
    /// Whether there is any offset to pass, if only that of a hole or of a record that is gone.
    pub exists: bool,
    pub records: u64,
    /// An estimate, from the mean size of each partition's records.
    pub bytes: u64,
}

impl Lag {
    /// Adds what the table lacks of one partition.
    pub fn count(&mut self, ledger: &Ledger, id: PartitionId, partition: &Partition) {
        let covered = ledger.iceberg(id.topic).map_or(0, |row| row.covered(id.index));
        let (start, end) = (partition.log_start_offset, partition.last_stable_offset());
        if covered < end {
            let records = ledger.count_records(id, covered.max(start)..end);
            let all = ledger.count_records(id, start..partition.high_watermark).max(1);
            let bytes = u128::from(partition.bytes) * u128::from(records) / u128::from(all);
            self.exists = true;
            self.records = self.records.saturating_add(records);
            self.bytes = self.bytes.saturating_add(bytes as u64);
        }
    }
}

impl<'a> TopicTable<'a> {
    pub fn of(ledger: &'a Ledger, topic: TopicId) -> Option<TopicTable<'a>> {
        let (config, row) = (TableConfig(ledger.document(&DocumentKey::TopicConfig(topic))), ledger.iceberg(topic));
        let table = TopicTable { topic: ledger.topic(topic)?, config, row };
        (config.is_on() || table.state().is_some_and(|state| state.accepted.is_some())).then_some(table)
    }

    /// All tables, sorted by their names. Two agents can each admit the same name at the same moment. The older table
    /// then keeps it, and the other has its topic's id added.
    pub fn named(ledger: &'a Ledger) -> Vec<(String, TopicTable<'a>)> {
        let (mut all, mut taken) = (Vec::from_iter(TopicTable::all(ledger)), BTreeSet::new());
        all.sort_by_key(|table| table.row.map_or(Timestamp(i64::MAX), |row| row.created_at));
        let mut named = Vec::from_iter(all.into_iter().map(|table| match table.wanted_name() {
            name if taken.insert(name.to_ascii_lowercase()) => (name.to_owned(), table),
            name => (format!("{name}_{}", table.topic.id.0.simple()), table),
        }));
        named.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        named
    }

    fn all(ledger: &'a Ledger) -> impl Iterator<Item = TopicTable<'a>> {
        let topics = ledger.topics_with_table_switch().chain(ledger.iceberg_tables().map(|(topic, _)| topic));
        BTreeSet::from_iter(topics).into_iter().filter_map(|topic| TopicTable::of(ledger, topic))
    }

    fn wanted_name(&self) -> &'a str {
        self.config.name(&self.topic.name)
    }

    pub fn state(&self) -> Option<&'a IcebergState> {
        self.row.map(|row| &row.state)
    }

    pub fn covered(&self, index: i32) -> Offset {
        self.row.map_or(0, |row| row.covered(index))
    }

    pub fn is_due_to_append(&self, lag: Lag, now: Timestamp) -> bool {
        let is_due = |state: &IcebergState| {
            let has_waited = now.since(state.appended_at) >= self.config.commit_interval();
            state.accepted.is_none() || (lag.exists && (has_waited || state.is_behind || lag.bytes >= APPEND_BYTES))
        };
        self.config.is_on() && self.state().is_none_or(is_due)
    }

    pub fn is_due_to_tidy(&self, interval: Duration, now: Timestamp) -> bool {
        let is_due = |it: &IcebergState| it.untidiness as usize >= TIDY_FAN_IN || now.since(it.tidied_at) >= interval;
        self.state().is_some_and(|state| state.accepted.is_some() && is_due(state))
    }
}

/// The offset that retention may not pass for now, because the table lacks it.
pub fn awaited_offset(ledger: &Ledger, id: PartitionId, now: Timestamp) -> Option<Offset> {
    let table = TopicTable::of(ledger, id.topic).filter(|table| table.config.is_on())?;
    let waited = table.state().map_or(Duration::ZERO, |state| now.since(state.caught_up_at));
    (waited < table.config.max_wait()).then(|| table.covered(id.index))
}

/// The names that one request has been granted, in lower case, each with its topic. A request's changes are all checked
/// before any is applied.
pub type AdmittedNames = BTreeMap<String, String>;

/// Checks that a topic, which need not exist yet, may have the table that `configs` ask for. Names must differ in more
/// than case, because many readers ignore that.
pub fn check_name(ledger: &Ledger, topic: &str, configs: &Configs, admitted: &mut AdmittedNames) -> Result<(), String> {
    let present = ledger.topic_named(topic).and_then(|topic| TopicTable::of(ledger, topic.id));
    let name = TableConfig(configs).name(topic);
    if present.map_or(!TableConfig(configs).is_on(), |table| table.wanted_name() == name) {
        return Ok(());
    }
    let others = Vec::from_iter(TopicTable::all(ledger).filter(|other| other.topic.name != topic));
    let stored = others.iter().map(|other| other.topic.name.as_str());
    let count =
        BTreeSet::from_iter(stored.chain(admitted.values().map(String::as_str)).filter(|it| *it != topic)).len();
    let lower = name.to_ascii_lowercase();
    let is_granted = admitted.get(&lower).is_some_and(|other| other != topic);
    if lower.ends_with(REJECTED_SUFFIX) {
        Err(format!("a table's name cannot end in {REJECTED_SUFFIX}; choose another with virga.table.name"))
    } else if is_granted || others.iter().any(|other| other.wanted_name().eq_ignore_ascii_case(name)) {
        Err(format!("another topic's table is named {name}; choose another name with virga.table.name"))
    } else if present.is_none() && count >= MAX_TABLES {
        Err(format!("a cluster may have up to {MAX_TABLES} tables"))
    } else {
        admitted.insert(lower, topic.to_owned());
        Ok(())
    }
}

/// Checks that a deleted topic's table, if it has one, may come back with the topic under this name. A table whose name
/// has been taken does, with its topic's id added, because nobody can change the configs of a deleted topic.
pub fn check_undelete(ledger: &Ledger, id: TopicId, topic: &str) -> Result<(), String> {
    let has_rows = ledger.iceberg(id).is_some_and(|row| row.state.accepted.is_some());
    match ledger.retained_topic(id).map(|it| TableConfig(&it.configs)).filter(|config| config.is_on() || has_rows) {
        Some(config) if config.name(topic).to_ascii_lowercase().ends_with(REJECTED_SUFFIX) => {
            Err(format!("the topic has a table, whose name cannot end in {REJECTED_SUFFIX}"))
        }
        Some(_) if TopicTable::all(ledger).count() >= MAX_TABLES => {
            Err(format!("the topic has a table, and a cluster may have up to {MAX_TABLES}; delete one first"))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::ledger::SetDocument;
    use crate::pure::ledger::testing::Harness;

    fn configs(text: &str) -> Configs {
        text.split(' ').filter_map(|pair| pair.split_once('=')).map(|(name, it)| (name.into(), it.into())).collect()
    }

    fn configure(harness: &mut Harness, topic: TopicId, text: &str) {
        let key = DocumentKey::TopicConfig(topic);
        assert!(harness.run(SetDocument {
            expected: harness.ledger.document_version(&key),
            key,
            fields: configs(text)
        }));
    }

    #[test]
    fn a_name_belongs_to_one_table_even_while_that_is_off() {
        let mut harness = Harness::newest();
        let [older, newer] = ["Orders", "b"].map(|name| harness.create_topic(name, 1).topic);
        harness.run(harness.iceberg_commit(older, "head", Vec::new()));
        let check = |topic, text| check_name(&harness.ledger, topic, &configs(text), &mut AdmittedNames::new());
        assert!(check("orders", "virga.table=true").is_err_and(|why| why.contains("another topic's")));
        assert!(check("b", "virga.table=true virga.table.name=b__Rejected").is_err());
        assert_eq!([check("orders", "virga.table=false"), check("Orders", "virga.table=true")], [Ok(()), Ok(())]);

        configure(&mut harness, newer, "virga.table=true virga.table.name=orders");
        harness.restart();
        let names = Vec::from_iter(TopicTable::named(&harness.ledger).into_iter().map(|(name, _)| name));
        assert_eq!(names, ["Orders".to_owned(), format!("orders_{}", newer.0.simple())]);
    }

    #[test]
    fn one_request_gets_no_name_twice_and_no_more_tables_than_a_cluster_may_have() {
        let (harness, on, mut admitted) = (Harness::newest(), configs("virga.table=true"), AdmittedNames::new());
        let mut check = |topic: &str| check_name(&harness.ledger, topic, &on, &mut admitted).is_ok();
        assert_eq!(["Orders", "orders", "Orders"].map(&mut check), [true, false, true]);
        assert_eq!((0..MAX_TABLES).filter(|number| check(&format!("t{number}"))).count(), MAX_TABLES - 1);
    }

    #[test]
    fn retention_waits_for_a_table_that_is_on_and_only_so_long() {
        let mut harness = Harness::newest();
        let id = harness.create_topic("t", 1);
        harness.commit(id, &[(10, None)]);
        configure(&mut harness, id.topic, "virga.table=true virga.table.max.wait.ms=1000");
        assert_eq!(awaited_offset(&harness.ledger, id, Timestamp(5000)), Some(0));
        harness.run(harness.iceberg_commit(id.topic, "head", vec![(0, 4)]));
        assert_eq!([999, 1000].map(|now| awaited_offset(&harness.ledger, id, Timestamp(now))), [Some(4), None]);

        let table = TopicTable::of(&harness.ledger, id.topic).unwrap();
        let mut lag = Lag::default();
        lag.count(&harness.ledger, id, harness.ledger.partition(id).unwrap());
        assert_eq!(lag, Lag { exists: true, records: 6, bytes: 60 });
        assert_eq!([59_999, 60_000].map(|now| table.is_due_to_append(lag, Timestamp(now))), [false, true]);
        configure(&mut harness, id.topic, "");
        assert_eq!(awaited_offset(&harness.ledger, id, Timestamp(0)), None);
    }
}
