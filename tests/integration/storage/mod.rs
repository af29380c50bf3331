//! Storage that looks after itself.

pub mod compaction;
mod damage;
mod deletion;
mod encryption;
mod kills;
mod merging;
mod retention;

use kafka_protocol::messages::{DeleteTopicsRequest, DescribeLogDirsRequest};

use crate::support::{Batch, Client, Cluster, Exit, Launch, Record, eventually, topic_name};

/// Makes every step of upkeep follow at once.
pub fn hasty(launch: Launch) -> Launch {
    let waits = ["--upkeep-interval", "--merge-after", "--purge-after", "--delete-after"];
    // A backup would keep the objects that these tests wait to see deleted.
    let launch = launch.env("VIRGA_BACKUP", false).env("VIRGA_BACKUP_KEEP", "200ms");
    waits.into_iter().fold(launch, |launch, flag| launch.flag(flag, "200ms"))
}

/// Leaves even the first checkpoint to a later agent, which thus finds all records in one period.
pub fn idle(launch: Launch) -> Launch {
    launch.flag("--upkeep-interval", "1h").flag("--put-budget", 0).env("VIRGA_BACKUP", false)
}

/// More than 48 MiB of upkeep memory sorts at once, in runs that are worth joining. The joined segment comes in parts.
pub fn write_for_parts(client: &mut Client, topic: &str) {
    client.create_topic(topic, 2);
    for round in 0..16 {
        client.produce(topic, (round % 2).into(), Batch::of([vec![round; 900_000]])).unwrap();
    }
}

fn keys(cluster: &Cluster, folder: &str) -> Vec<String> {
    cluster
        .objects()
        .into_iter()
        .map(|object| object.location.into())
        .filter(|key: &String| key.starts_with(folder))
        .collect()
}

#[track_caller]
fn await_merged(cluster: &Cluster) {
    eventually("the ingest objects are merged and deleted", || keys(cluster, "ingest/").is_empty());
}

pub fn delete_topic(client: &mut Client, topic: &str) {
    let request = DeleteTopicsRequest::default().with_topic_names(vec![topic_name(topic)]);
    assert_eq!(client.call(5, &request).responses[0].error_code, 0);
}

fn offsets(records: &[Record]) -> Vec<i64> {
    records.iter().map(|record| record.offset).collect()
}

/// What the ledger says of the first partition, if clients are sent to this agent for it.
fn size(client: &mut Client, topic: &str) -> Option<i64> {
    let mut folder = client.call(4, &DescribeLogDirsRequest::default().with_topics(None)).results.remove(0);
    folder.topics.retain(|found| found.name == topic_name(topic));
    Some(folder.topics.first()?.partitions.first()?.partition_size)
}

pub fn verify(cluster: &Cluster) -> Exit {
    cluster.point(Launch::new(&["verify"])).run()
}
