//! Storage that looks after itself.

mod adoption;
pub mod compaction;
mod damage;
mod deletion;
mod encryption;
mod kills;
mod merging;
mod retention;
mod sets;
mod undelete;

use kafka_protocol::messages::{DeleteTopicsRequest, DescribeLogDirsRequest, ProduceRequest};

use crate::support::{Agent, Batch, Client, Cluster, Exit, Launch, Record, eventually, produce_request, topic_name};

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

/// Sixteen objects of extents that are too small to be adopted, and eight records in each partition. With 48 MiB of
/// upkeep memory, their segment comes in parts.
pub fn write_for_parts(client: &mut Client, topic: &str) {
    client.create_topic(topic, 8);
    for round in 0..16 {
        let batches = (i32::from(round % 2)..8).step_by(2).map(|index| (index, Batch::of([vec![round; 225_000]])));
        write(client, produce_request(topic, batches));
    }
}

#[track_caller]
fn write(client: &mut Client, request: ProduceRequest) {
    let topics = client.call(12, &request).responses;
    assert!(topics.iter().flat_map(|topic| &topic.partition_responses).all(|partition| partition.error_code == 0));
}

/// Its batches share an object.
fn together(mut first: ProduceRequest, second: ProduceRequest) -> ProduceRequest {
    first.topic_data.extend(second.topic_data);
    first
}

fn holds(cluster: &Cluster, text: &str) -> bool {
    let has_it = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(text);
    // An object that goes while this looks may have been copied to one that was not listed.
    keys(cluster, "").iter().any(|key| cluster.read_object(key).is_none_or(has_it))
}

pub fn keys(cluster: &Cluster, folder: &str) -> Vec<String> {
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

/// Deletes a topic that cannot be undeleted, so that its records leave the bucket.
pub fn purge_topic(client: &mut Client, topic: &str) {
    compaction::set_config(client, topic, "virga.undelete.ms", "0");
    delete_topic(client, topic);
}

/// Runs `virga topic` with these words.
pub fn topic_command(agent: &Agent, words: &str) -> Exit {
    let words = Vec::from_iter(["topic"].into_iter().chain(words.split(' ')));
    Launch::new(&words).env("VIRGA_URL", format!("http://{}", agent.http)).run()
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
