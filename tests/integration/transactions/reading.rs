//! The last stable offset, and the aborted transactions that a fetch lists.

use std::time::Duration;

use kafka_protocol::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{DeleteRecordsRequest, ListOffsetsRequest};

use super::producer::{Producer, TransactionVersion};
use super::{READ_COMMITTED, TOPIC, await_checkpoint, committed_fetch, fetch, read_committed, start_with_upkeep};
use crate::storage::purge_topic;
use crate::support::{Batch, Client, Cluster, Dev, LATEST, Record, eventually, topic_name};

fn committed_offset(client: &mut Client, timestamp: i64) -> i64 {
    let partition = ListOffsetsPartition::default().with_timestamp(timestamp);
    let topic = ListOffsetsTopic::default().with_name(topic_name(TOPIC)).with_partitions(vec![partition]);
    let request = ListOffsetsRequest::default().with_isolation_level(READ_COMMITTED).with_topics(vec![topic]);
    client.call(7, &request).topics[0].partitions[0].offset
}

/// More aborted transactions than one look-up finds, within one that spans them all. Gives the committed offsets.
fn write_history(client: &mut Client) -> Vec<i64> {
    client.create_topic(TOPIC, 1);
    let [mut long, mut short] = ["long", "short"].map(|name| Producer::init(client, name, TransactionVersion::V2));
    long.send(client, 0, "void");
    let mut committed = Vec::new();
    for round in 0..290 {
        let (offset, commits) = (1 + 2 * round, round % 10 == 0);
        short.send(client, 0, &if commits { offset.to_string() } else { "void".into() });
        short.end(client, commits).unwrap();
        committed.extend(commits.then_some(offset));
    }
    long.send(client, 0, "void");
    long.abort(client).unwrap();
    long.send(client, 0, "583");
    long.commit(client).unwrap();
    committed.push(583);
    committed
}

fn check_history(client: &mut Client, committed: &[i64], starts: &[i64]) {
    for (&start, max_bytes) in starts.iter().zip([1_000, i32::MAX].into_iter().cycle()) {
        let expected: Vec<_> = committed.iter().filter(|offset| **offset >= start).map(i64::to_string).collect();
        assert_eq!(read_committed(client, 0, start, max_bytes), expected, "from {start}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn aborted_transactions_are_found_by_overlap_until_the_log_start_passes_them() {
    let cluster = Cluster::new();
    let writer = start_with_upkeep(&cluster);
    let committed = write_history(&mut writer.client());
    check_history(&mut writer.client(), &committed, &[0, 3]);
    await_checkpoint(&cluster);
    let reader = cluster.start();
    let client = &mut reader.client();
    check_history(client, &committed, &[0, 0, 4, 300, 581, 582]);
    let listed = fetch(client, &committed_fetch(0, 3).with_max_bytes(1)).aborted_transactions.unwrap();
    assert_eq!(Vec::from_iter(listed.iter().map(|aborted| aborted.first_offset)), [0, 3]);

    let rows = || cluster.number("SELECT count(*) FROM virga.aborted");
    assert_eq!(rows(), 262);
    let partitions = vec![DeleteRecordsPartition::default().with_offset(581)];
    let topic = DeleteRecordsTopic::default().with_name(topic_name(TOPIC)).with_partitions(partitions);
    client.call(2, &DeleteRecordsRequest::default().with_topics(vec![topic]));
    eventually("only the long transaction's row is left", || rows() == 1);
    check_history(&mut cluster.start().client(), &committed, &[581]);
    purge_topic(client, TOPIC);
    eventually("no row is left", || rows() == 0);
}

#[test]
fn a_waiting_fetch_is_answered_by_the_commit_and_not_before() {
    let dev = Dev::new();
    let agent = dev.start();
    let (client, consumer) = (&mut agent.client(), &mut agent.client());
    client.create_topic(TOPIC, 1);
    client.produce(TOPIC, 0, Batch::new([Record::new("plain").at(10)])).unwrap();
    let mut producer = Producer::init(client, "teller", TransactionVersion::V1);
    producer.send_record(client, 0, Record::new("first").at(20));
    assert_eq!([LATEST, 10, 20].map(|time| committed_offset(client, time)), [1, 0, -1]);

    let opened = consumer.call(12, &committed_fetch(0, 1).with_session_epoch(0));
    let told = &opened.responses[0].partitions[0];
    assert_eq!((told.last_stable_offset, told.high_watermark, told.records.as_deref()), (1, 2, Some(&[][..])));
    let unchanged = committed_fetch(0, 1).with_topics(Vec::new()).with_session_id(opened.session_id);
    let pending = consumer.send(12, &unchanged.with_session_epoch(1).with_max_wait_ms(60_000));
    producer.send(client, 0, "second");
    assert!(consumer.is_silent_for(Duration::from_millis(300)));

    producer.commit(client).unwrap();
    let told = consumer.receive(pending).responses.remove(0).partitions.remove(0);
    assert_eq!((told.last_stable_offset, Batch::parse_all(&told.records.unwrap()).len()), (4, 3));
    assert_eq!([LATEST, 20].map(|time| committed_offset(client, time)), [4, 1]);
}
