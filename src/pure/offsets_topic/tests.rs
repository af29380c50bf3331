use uuid::Uuid;

use super::*;
use crate::pure::ids::Incarnation;
use crate::pure::ledger::testing::Harness;
use crate::pure::ledger::{Claim, ClaimGroup, CommitOffsets, DeleteGroup, DeleteTopic, OffsetAndMetadata};

fn claim(harness: &mut Harness, group: &str) -> Claim {
    let owner = Incarnation(Uuid::nil());
    harness.run(ClaimGroup { group: group.into(), owner, from: None, may_create: true }).unwrap();
    Claim { group: group.into(), owner, revision: harness.ledger.group(group).unwrap().revision }
}

fn commit(harness: &mut Harness, group: &str, partition: PartitionId, offset: i64, metadata: &str) {
    let offsets = [(partition, OffsetAndMetadata { offset, leader_epoch: None, metadata: metadata.into() })].into();
    let claim = claim(harness, group);
    harness.run(CommitOffsets { claim, offsets, retention: None }).unwrap();
}

/// Runs one pass, and gives its pages.
fn publish(published: &mut Published, ledger: &Ledger) -> Vec<Vec<Missing>> {
    let (mut pages, mut next) = (Vec::new(), Some(String::new()));
    while let Some(first) = next {
        let page = published.compare(ledger, &first);
        page.records.iter().for_each(|record| published.note(&record.key, record.value.as_deref()));
        pages.push(page.records);
        next = page.next;
    }
    pages
}

/// Each record of one pass as `group topic offset`, with -1 for a tombstone.
fn news(published: &mut Published, harness: &Harness) -> Vec<String> {
    let line = |record: Missing| {
        let key = Key::decode(&record.key).unwrap();
        let offset = record.value.as_ref().map_or(-1, |value| i64::from_be_bytes(value[2..10].try_into().unwrap()));
        format!("{} {} {offset}", key.group, key.partition.unwrap().0)
    };
    publish(published, &harness.ledger).into_iter().flatten().map(line).collect()
}

#[test]
fn groups_get_the_partitions_that_kafka_gives_them() {
    // Java hashes these to 97, -862545276, 1772899 and the lowest number, which has no opposite.
    assert_eq!(["a", "Hello World", "\u{1f600}", "polygenelubricants"].map(partition_of), [47, 26, 49, 0]);
}

#[test]
fn only_what_changed_is_written_and_what_goes_gets_a_tombstone() {
    let (mut harness, mut published) = (Harness::newest(), Published::default());
    let [kept, doomed] = ["kept", "doomed"].map(|name| harness.create_topic(name, 1));
    for (group, partition) in [("a", kept), ("a", doomed), ("b", kept)] {
        commit(&mut harness, group, partition, 1, "");
    }
    assert_eq!(news(&mut published, &harness), ["a kept 1", "a doomed 1", "b kept 1"]);
    assert_eq!(news(&mut published, &harness), [""; 0]);

    commit(&mut harness, "a", kept, 2, "");
    harness.run(DeleteTopic { id: doomed.topic }).unwrap();
    let claim = claim(&mut harness, "b");
    harness.run(DeleteGroup { claim, with_offsets: true }).unwrap();
    assert_eq!(news(&mut published, &harness), ["a kept 2", "a doomed -1", "b kept -1"]);
    assert_eq!(Vec::from_iter(published.0.keys()), ["a"]);

    published.note(&Key { group: "a", partition: Some(("kept", 0)) }.encode(), Some(b"another agent's late write"));
    assert_eq!(news(&mut published, &harness), ["a kept 2"]);
}

#[test]
fn many_groups_and_a_large_one_are_written_once_in_bounded_pages() {
    let (mut harness, mut published) = (Harness::newest(), Published::default());
    let first = harness.create_topic("t", 1000);
    (0..LEDGER_PAGE_ROWS * 2).for_each(|group| commit(&mut harness, &format!("small {group}"), first, 1, ""));
    (0..1000).for_each(|index| commit(&mut harness, "large", PartitionId { index, ..first }, 1, &"x".repeat(4000)));
    let pages = publish(&mut published, &harness.ledger);
    for page in &pages {
        assert!(page.iter().map(Missing::bytes).sum::<usize>() < OFFSETS_TOPIC_WRITE_BYTES + 5000);
        assert!(page.len() <= LEDGER_PAGE_ROWS);
    }
    let keys = Vec::from_iter(pages.iter().flatten().map(|record| &record.key));
    assert_eq!([keys.len(), BTreeSet::from_iter(&keys).len()], [LEDGER_PAGE_ROWS * 2 + 1000; 2]);
}
