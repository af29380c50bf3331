//! Records that expire or are deleted leave the log, and then the bucket.

use kafka_protocol::ResponseError::OffsetOutOfRange;

use super::*;
use crate::support::{Batch, EARLIEST, LATEST, produce_request};

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn old_records_expire_and_the_others_stay() {
    let cluster = Cluster::new();
    let agent = hasty(cluster.launch()).flag("--merge-after", "1h").start();
    let mut client = agent.client();
    let timed = |time| Batch::new([Record::new("x").at(time)]);
    client.create_topic("untimed", 1);
    client.produce("untimed", 0, timed(-1)).unwrap();
    client.create_topic_with("compacted", 1, &[("cleanup.policy", "compact")]);
    client.produce("compacted", 0, Batch::new([Record::new("x").key("k").at(1)])).unwrap();
    client.create_topic("z", 2);
    for (partition, batch) in [(0, timed(1)), (0, timed(2)), (0, Batch::of(["young"])), (0, timed(3)), (1, timed(1))] {
        client.produce("z", partition, batch).unwrap();
    }

    eventually("old records expire", || [0, 1].map(|index| client.offset("z", index, EARLIEST)) == [2, 1]);
    assert_eq!(client.fetch("z", 0, 1).error_code, OffsetOutOfRange.code());
    eventually("their objects are deleted", || keys(&cluster, "ingest/").len() == 4);
    assert_eq!(client.fetch_values("z", 0), ["young", "x"]);
    assert_eq!((client.offset("z", 1, LATEST), client.produce("z", 1, Batch::of(["next"]))), (1, Ok(1)));
    assert_eq!([client.fetch_values("untimed", 0), client.fetch_values("compacted", 0)], [["x"], ["x"]]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_partition_shrinks_to_its_limit_and_no_further() {
    let cluster = Cluster::new();
    let agent = hasty(cluster.launch()).start();
    let mut client = agent.client();
    client.create_topic_with("t", 1, &[("retention.bytes", "2000000")]);
    let batch = Batch::of([vec![7; 600_000]]);
    (0..9).for_each(|_| _ = client.produce("t", 0, batch.clone()).unwrap());

    let kept = 4 * batch.encode().0.len() as i64;
    eventually("the size is that of four batches", || size(&mut client, "t") == Some(kept));
    assert_eq!(offsets(&client.fetch_all("t", 0)), [5, 6, 7, 8]);
    eventually("the bucket holds no more", || {
        cluster.objects().iter().map(|it| it.size as i64).sum::<i64>() < kept + 9999
    });
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn what_is_deleted_leaves_the_segment_that_it_shared() {
    let cluster = Cluster::new();
    let writer = idle(cluster.launch()).start();
    let mut client = writer.client();
    let [stays, goes] = [("stays", "first secret"), ("goes", "second secret")]
        .map(|(topic, value)| produce_request(topic, [(0, Batch::of([value]))]));
    ["stays", "goes"].iter().for_each(|topic| client.create_topic(topic, 1));
    write(&mut client, together(stays, goes));
    client.produce("stays", 0, Batch::of(["kept"])).unwrap();
    writer.terminate();
    let agent = hasty(cluster.launch()).start();
    let mut client = agent.client();
    await_merged(&cluster);
    assert!(keys(&cluster, "segments/").len() == 1 && holds(&cluster, "first secret"));

    purge_topic(&mut client, "goes");
    eventually("the topic is out of the bucket", || !holds(&cluster, "second secret"));
    client.delete_records("stays", 1);
    eventually("the batch is out of the bucket", || !holds(&cluster, "first secret"));
    assert_eq!(client.fetch_values("stays", 0), ["kept"]);
    assert_eq!(size(&mut client, "stays"), Some(Batch::of(["kept"]).encode().0.len() as i64));

    purge_topic(&mut client, "stays");
    let rows = |table| cluster.number(&format!("SELECT count(*) FROM virga.{table}"));
    eventually("the tables are empty", || ["extents", "objects", "partitions"].map(rows) == [0; 3]);
    assert_eq!(keys(&cluster, "segments/"), [""; 0]);
}
