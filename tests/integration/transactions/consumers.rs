//! Real consumers of committed records never see an aborted one, wherever the records have got to.

use std::net::SocketAddr;

use super::producer::{Producer, TransactionVersion};
use super::{TOPIC, all_committed, await_checkpoint, start_with_upkeep};
use crate::clients::driver::{self, Driver};
use crate::support::{Agent, Batch, Client, Cluster, Process, Record, eventually, request};

/// Both partitions get this history, and the second then loses its front.
const COMMITTED: [&str; 7] = ["plain", "a1", "b1", "a2", "c1", "b2", "end"];
/// In the first aborted transaction, and in a committed one.
const MIDDLE: i64 = 3;
const FROM_MIDDLE: [&str; 5] = ["b1", "a2", "c1", "b2", "end"];

/// A value's first letter is its key. Aborted values are the last of keys `a`, `b` and `c`, and `v` has no others.
fn write_history(client: &mut Client) {
    let mut old = Producer::init(client, "old", TransactionVersion::V1);
    let mut new = Producer::init(client, "new", TransactionVersion::V2);
    let record = |value: &str| Record::new(value).key(&value[..1]);
    let send = |producer: &mut Producer, client: &mut Client, values: &[&str]| {
        for value in values {
            (0..2).for_each(|partition| producer.send_record(client, partition, record(value)));
        }
    };
    send(&mut old, client, &["a1"]);
    send(&mut new, client, &["void"]);
    send(&mut old, client, &["b1"]);
    send(&mut new, client, &["void", "a void"]);
    old.commit(client).unwrap();
    send(&mut old, client, &["b void"]);
    new.abort(client).unwrap();
    send(&mut new, client, &["a2", "c1"]);
    old.abort(client).unwrap();
    new.commit(client).unwrap();
    send(&mut old, client, &["b2"]);
    old.commit(client).unwrap();
    send(&mut old, client, &["b void"]);
    (0..2).for_each(|partition| new.send_record(client, partition, Record::null().key("c")));
    send(&mut new, client, &["a void"]);
    old.abort(client).unwrap();
    let mut successor = Producer::init(client, "new", TransactionVersion::V2);
    send(&mut successor, client, &["end"]);
    successor.commit(client).unwrap();
}

/// One consumer of each kind, and what it must read from each partition.
struct Consumers(Vec<Process>, [Vec<&'static str>; 2]);

impl Consumers {
    fn start(broker: SocketAddr, expected: [&[&'static str]; 2]) -> Consumers {
        let (broker, count) = (broker.to_string(), expected.concat().len().to_string());
        let words = ["read", &broker, TOPIC, "2", &count, "isolation.level=read_committed"];
        let drivers = [Driver::java(), Driver::confluent_kafka(), Driver::franz_go()];
        Consumers(drivers.map(|driver| Process::spawn(&mut driver.command(&words))).into(), expected.map(Vec::from))
    }

    #[track_caller]
    fn check(self) {
        for (mut process, client) in self.0.into_iter().zip(["Java", "librdkafka", "franz-go"]) {
            let mut read = [Vec::new(), Vec::new()];
            for (partition, record) in process.wait().success().lines().map(driver::parse) {
                read[partition].push(record.text());
            }
            assert_eq!(read, self.1, "{client}");
        }
    }
}

fn start_hasty(cluster: &Cluster) -> Agent {
    let waits = ["--upkeep-interval", "--merge-after", "--delete-after"];
    waits.into_iter().fold(cluster.launch().flag("--backup", false), |launch, flag| launch.flag(flag, "200ms")).start()
}

#[test]
#[ignore = "needs the clients, PostgreSQL and MinIO; run tests/run"]
fn no_client_sees_an_aborted_record() {
    let cluster = Cluster::new();
    let agents = [start_with_upkeep(&cluster), start_with_upkeep(&cluster)];
    let client = &mut agents[0].client();
    client.create_topic_with(TOPIC, 2, &[("min.cleanable.dirty.ratio", "0"), ("delete.retention.ms", "0")]);
    (0..2).for_each(|partition| {
        _ = client.produce(TOPIC, partition, Batch::new([Record::new("plain").key("p")])).unwrap()
    });

    let mut at_the_tail = Consumers::start(agents[1].kafka, [&COMMITTED; 2]);
    for process in &mut at_the_tail.0 {
        eventually("the consumer is at the tail", || {
            process.assert_running();
            process.stdout().lines().count() == 2
        });
    }
    write_history(client);
    at_the_tail.check();

    let front = request!(DeleteRecordsRequest { topics: [{ name: TOPIC, partitions: [{ partition_index: 1, offset: MIDDLE }] }] });
    assert_eq!(client.call(2, &front).topics[0].partitions[0].low_watermark, MIDDLE);
    await_checkpoint(&cluster);
    agents.into_iter().for_each(|agent| _ = agent.terminate());
    let from_a_cold_cache = |expected: [&[&'static str]; 2]| {
        let agent = cluster.launch().flag("--backup", false).start();
        Consumers::start(agent.kafka, expected).check();
        agent.terminate();
    };
    from_a_cold_cache([&COMMITTED, &FROM_MIDDLE]);

    let merger = start_hasty(&cluster);
    let is_merged = || cluster.objects().iter().all(|object| !object.location.as_ref().starts_with("ingest/"));
    eventually("the ingest objects are merged and deleted", is_merged);
    merger.terminate();
    from_a_cold_cache([&COMMITTED, &FROM_MIDDLE]);

    let compactor = start_hasty(&cluster);
    let client = &mut compactor.client();
    client.call(1, &request!(IncrementalAlterConfigsRequest {
        resources: [{ resource_type: 2, resource_name: TOPIC, configs: [{ name: "cleanup.policy", value: "compact" }] }]
    }));
    let latest = ["plain", "a2", "c1", "b2", "end"];
    for partition in 0..2 {
        eventually("the partition is compacted", || {
            let batches =
                client.fetch_batches(TOPIC, partition).into_iter().filter(|it| it.flags & Batch::CONTROL == 0);
            batches.map(|batch| batch.records.len()).sum::<usize>() <= latest.len() - partition as usize
        });
    }
    assert_eq!(all_committed(client, 0), latest);
    compactor.terminate();
    from_a_cold_cache([&latest, &latest[1..]]);
}
