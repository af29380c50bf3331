//! What a restore brings back, and what it refuses.

use std::thread::sleep;
use std::time::Duration;

use kafka_protocol::ResponseError::UnknownMemberId;

use super::*;
use crate::groups::member::Member;
use crate::groups::{at, committed};
use crate::support::{Batch, LATEST, Moment, Record, Tripwire};
use crate::transactions::producer::{Producer, TransactionVersion};
use crate::transactions::{self, all_committed};

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn with_default_settings_all_but_the_last_fifteen_seconds_come_back() {
    let cluster = Cluster::new();
    let agent = cluster.start();
    let mut client = agent.client();
    client.create_topic_with(TOPIC, 1, &[("max.message.bytes", "1000")]);
    await_backup(&cluster);
    client.produce(TOPIC, 0, Batch::of(["a", "b"])).unwrap();
    let members = Member::of_each_protocol(&mut client);
    members.iter().for_each(|member| member.commit(&mut client, 1).unwrap());
    let records = client.fetch_all(TOPIC, 0);
    sleep(Duration::from_secs(15));
    agent.kill();
    let node = cluster.number("SELECT max(id) FROM virga.nodes");
    lose_database(&cluster);

    assert_fails(cluster.launch(), "virga restore");
    let report = cluster.restore().run().success();
    assert!(report.contains("topics: 1, partitions: 1, groups: 2") && report.contains("no later records"), "{report}");
    let agent = cluster.start();
    let mut client = agent.client();
    assert_eq!(client.fetch_data(TOPIC, 0), records);
    assert!(client.produce(TOPIC, 0, Batch::of([[0; 2000]])).is_err(), "the topic has its config");
    assert!(cluster.number("SELECT max(id) FROM virga.nodes") > node + 1000);
    for member in &members {
        assert_eq!(committed(&mut client, &member.group), Ok(vec![at(TOPIC, 1)]));
        assert_eq!(member.commit(&mut client, 0), Err(UnknownMemberId));
    }
    for mut member in members {
        member.group = "lost".into();
        assert_eq!(member.heartbeat(&mut client), Err(UnknownMemberId));
    }
    assert!(Member::of_each_protocol(&mut client).iter().all(|member| (10_000..1 << 24).contains(&member.epoch)));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn records_come_back_whether_merged_before_the_snapshot_or_after() {
    let cluster = Cluster::new();
    let agent = merging(&cluster).flag("--backup-interval", "200ms").flag("--backup-keep", "200ms").start();
    agent.client().create_topic(TOPIC, 1);
    agent.client().produce(TOPIC, 0, Batch::of(["merged before"])).unwrap();
    eventually("the ingest object is merged and deleted", || keys(&cluster, "ingest/").is_empty());
    agent.terminate();

    let agent = merging(&cluster).start();
    agent.client().produce(TOPIC, 0, Batch::of(["merged after"])).unwrap();
    let is_unused =
        "SELECT count(*) FROM virga.objects WHERE key LIKE 'ingest/%' AND used = 0 AND since < virga.now_ms() - 2000";
    eventually("only the backup keeps the ingest object", || cluster.number(is_unused) == 1);
    let records = agent.client().fetch_all(TOPIC, 0);
    await_backup(&cluster);
    agent.kill();
    lose_database(&cluster);

    cluster.restore().run().success();
    let agent = merging(&cluster).flag("--backup-interval", "200ms").flag("--backup-keep", "200ms").start();
    let mut client = agent.client();
    assert_eq!(client.fetch_data(TOPIC, 0), records);
    let offset = client.produce(TOPIC, 0, Batch::of(["new"])).unwrap();
    eventually("the hole is merged, and the old backups and objects go", || {
        keys(&cluster, "ingest/").is_empty() && keys(&cluster, "backups/").iter().all(|key| key.contains("/1-"))
    });
    await_backup(&cluster);
    agent.kill();
    cluster.point(Launch::new(&["verify"])).run().success();

    let again = successor(&cluster);
    again.restore().run().success();
    let agent = again.start();
    let mut client = agent.client();
    let found = Vec::from_iter(client.fetch_data(TOPIC, 0).iter().map(|record| (record.offset, record.text())));
    assert_eq!(found, [(0, "merged before".into()), (1, "merged after".into()), (offset, "new".into())]);
    let from_the_hole = Batch::parse_all(&client.fetch(TOPIC, 0, 1000).records.unwrap());
    assert_eq!(from_the_hole[0].next_offset(), offset);
    assert!(client.offset(TOPIC, 0, LATEST) > offset + 1 && client.offset(TOPIC, 0, 0) == 0);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn ended_transactions_stand_and_open_ones_are_aborted() {
    let cluster = Cluster::new();
    let agent = prompt(&cluster).flag("--backup-interval", "200ms").start();
    let client = &mut agent.client();
    client.create_topic(transactions::TOPIC, 1);
    let mut producer = Producer::init(client, "id", TransactionVersion::V1);
    for (value, commits) in [("committed", true), ("aborted", false)] {
        producer.send(client, 0, value);
        producer.end(client, commits).unwrap();
    }
    producer.send(client, 0, "open");
    let is_copied = "SELECT count(*) FROM virga.aborted, virga.backup, virga.head WHERE snapshot_head = number";
    eventually("a snapshot holds it all", || cluster.number(is_copied) == 1);
    agent.kill();
    lose_database(&cluster);

    cluster.restore().run().success();
    let agent = cluster.start();
    let client = &mut agent.client();
    assert!(producer.commit(client).is_err());
    let mut restarted = Producer::init(client, "id", TransactionVersion::V1);
    restarted.send(client, 0, "new");
    restarted.commit(client).unwrap();
    assert_eq!(all_committed(client, 0), ["committed", "new"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_drill_and_a_refused_restore_change_nothing() {
    let cluster = Cluster::new();
    assert_fails(cluster.restore(), "holds no cluster");
    assert!(reckless(&cluster).start().terminate().success());
    assert_fails(cluster.restore().arg("--drill"), "holds no backup");
    let agent = prompt(&cluster).start();
    agent.client().create_topic(TOPIC, 1);
    eventually("there is a snapshot", || !keys(&cluster, "backups/snapshots").is_empty());
    agent.client().produce(TOPIC, 0, Batch::of(["a"])).unwrap();
    await_backup(&cluster);

    let s3 = cluster.s3_proxy();
    let drill = cluster.restore().arg("--drill").without("--metadata").env("AWS_ENDPOINT_URL", s3.url());
    assert!(drill.clone().run().success().contains(&format!("through entry {},", head(&cluster))));
    assert!(s3.requests().iter().all(|request| request.starts_with("GET ")), "{:?}", s3.requests());
    assert_fails(cluster.restore(), "the database is not empty");
    let empty = successor(&cluster);
    assert_fails(empty.restore().flag("--until", 1000), "before --until");
    assert_fails(empty.restore().flag("--until", "2001-01-01T00:00:00Z"), "choose a later --until");
    assert_fails(empty.restore().flag("--until", "yesterday"), "give an entry's number");

    let object = keys(&cluster, "ingest/").remove(0);
    cluster.delete_object(&object);
    let exit = drill.run();
    assert!(!exit.status.success() && exit.stdout.contains(&object), "{exit:?}");
    let file = keys(&cluster, "backups/journal").pop().unwrap();
    let mut bytes = cluster.read_object(&file).unwrap();
    bytes[30] ^= 1;
    cluster.write_object(&file, bytes);
    assert_fails(empty.restore(), &format!("{file}: it is damaged"));
    assert_eq!(keys(&cluster, "generations/"), [""; 0]);
    assert_eq!(agent.client().produce(TOPIC, 0, Batch::of(["b"])), Ok(1));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_restore_that_died_is_repeated_and_stops_where_it_is_told() {
    let cluster = Cluster::new();
    let agent = cluster.launch().flag("--upkeep-interval", "1h").start();
    agent.client().create_topic(TOPIC, 1);
    agent.client().produce(TOPIC, 0, Batch::of(["wanted"])).unwrap();
    let wanted = head(&cluster);
    agent.client().produce(TOPIC, 0, Batch::of(["regretted"])).unwrap();
    eventually("there is a snapshot", || !keys(&cluster, "backups/snapshots").is_empty());
    // Stopping backs up the rest.
    agent.terminate();

    let new = successor(&cluster);
    let wire = Tripwire::to(new.database.address(), Moment::Before, &["SELECT setval('nodes_id_seq'"]);
    let doomed = new.restore().flag("--metadata", new.database.url_via(&wire.proxy)).spawn();
    eventually("the restore is about to commit", || wire.is_tripped());
    drop((doomed, wire));
    assert_eq!(head(&new), 0);

    let report = new.restore().flag("--until", wanted).run().success();
    assert!(report.contains("records went on arriving until") && report.contains("ingest objects: 1"), "{report}");
    let agent = new.start();
    assert_eq!(Vec::from_iter(agent.client().fetch_data(TOPIC, 0).iter().map(|record| record.text())), ["wanted"]);
    assert_fails(new.restore(), "the database is not empty");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn compaction_gets_past_a_hole() {
    let cluster = Cluster::new();
    let agent = prompt(&cluster).start();
    let configs = [("cleanup.policy", "compact"), ("min.cleanable.dirty.ratio", "0"), ("delete.retention.ms", "0")];
    agent.client().create_topic_with(TOPIC, 1, &configs);
    let write = |agent: &Agent, key: &'static str, value: &str| {
        agent.client().produce(TOPIC, 0, Batch::new([Record::new(value).key(key)])).unwrap()
    };
    write(&agent, "kept", "old");
    write(&agent, "changed", "old");
    await_backup(&cluster);
    agent.kill();

    let new = successor(&cluster);
    new.restore().run().success();
    let agent = merging(&new).start();
    let offset = write(&agent, "changed", "new");
    eventually("the old value is gone", || {
        Vec::from_iter(agent.client().fetch_data(TOPIC, 0).iter().map(|record| record.offset)) == [0, offset]
    });
    let from_the_hole = Batch::parse_all(&agent.client().fetch(TOPIC, 0, 1000).records.unwrap());
    assert!(from_the_hole[0].next_offset() >= offset);
}
