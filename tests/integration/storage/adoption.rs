//! Large extents stay where they were written, and what is deleted still leaves the bucket.

use super::compaction::set_config;
use super::*;
use crate::support::Agent;

const ROUNDS: usize = 3;

fn large(round: usize) -> String {
    format!("large value {round} ").repeat(20_000)
}

/// Each object has a large batch for both partitions of `busy`, and a small one for `quiet`.
fn write_shared_objects(launch: Launch) {
    let writer = idle(launch).start();
    let mut client = writer.client();
    client.create_topic("busy", 2);
    client.create_topic("quiet", 1);
    for round in 0..ROUNDS {
        let busy = produce_request(
            "busy",
            [0, 1].map(|index| (index, Batch::of([format!("partition {index} {}", large(round))]))),
        );
        let small = Record::new(format!("small secret {round}")).key("k");
        write(&mut client, together(busy, produce_request("quiet", [(0, Batch::new([small]))])));
    }
    writer.terminate();
}

/// An agent that has adopted the objects, merged their small extents, and then looked at them again and again.
fn adopter(cluster: &Cluster) -> Agent {
    write_shared_objects(cluster.launch());
    let agent = hasty(cluster.launch()).start();
    eventually("the small extents are merged", || agent.metric("virga_upkeep_swaps_total", &[("job", "merge")]) > 0.0);
    let checks = || agent.metric("virga_upkeep_seconds_count", &[("job", "copies")]);
    let before = checks();
    eventually("--purge-after has passed several times", || checks() > before + 5.0);
    agent
}

#[track_caller]
fn assert_busy_from(agent: &Agent, partition: i32, first: usize) {
    let expected = Vec::from_iter((first..ROUNDS).map(|round| format!("partition {partition} {}", large(round))));
    assert!(agent.client().fetch_values("busy", partition) == expected);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn large_extents_are_uploaded_once_and_leave_when_they_expire() {
    let cluster = Cluster::new();
    let agent = adopter(&cluster);
    assert!(agent.metric("virga_adopted_bytes_total", &[]) > (2 * ROUNDS * large(0).len()) as f64);
    assert!(agent.metric("virga_upkeep_written_bytes_total", &[]) < 1000.0);
    assert_eq!([keys(&cluster, "ingest/").len(), keys(&cluster, "segments/").len()], [ROUNDS, 1]);
    (0..2).for_each(|partition| assert_busy_from(&agent, partition, 0));
    assert_eq!(agent.client().fetch_all("quiet", 0).len(), ROUNDS);
    verify(&cluster).success();

    set_config(&mut agent.client(), "busy", "retention.ms", "1");
    await_merged(&cluster);
    eventually("the note of copies goes too", || cluster.number("SELECT count(*) FROM virga.copies") == 0);
    assert_eq!(agent.client().fetch_all("quiet", 0).len(), ROUNDS);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn deleted_records_leave_an_adopted_object_and_its_neighbours_stay() {
    let cluster = Cluster::new();
    let agent = adopter(&cluster);
    agent.client().delete_records("busy", 1);
    eventually("the batch is out of the bucket", || !holds(&cluster, "partition 0 large value 0"));
    assert_eq!(keys(&cluster, "ingest/").len(), ROUNDS - 1);
    assert_busy_from(&agent, 0, 1);
    assert_busy_from(&agent, 1, 0);
    verify(&cluster).success();
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_copy_of_a_merged_record_leaves_with_the_record() {
    let removals: [fn(&mut Client); 3] = [
        |client| purge_topic(client, "quiet"),
        |client| _ = client.delete_records("quiet", 1),
        |client| set_config(client, "quiet", "cleanup.policy", "compact"),
    ];
    for remove in removals {
        let cluster = Cluster::new();
        let agent = adopter(&cluster);
        remove(&mut agent.client());
        eventually("it is out of the bucket", || !holds(&cluster, "small secret 0"));
        (0..2).for_each(|partition| assert_busy_from(&agent, partition, 0));
    }
}

/// The first release would never purge an adopted object.
#[test]
#[cfg(debug_assertions)]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn nothing_is_adopted_at_format_1() {
    let cluster = Cluster::new();
    write_shared_objects(cluster.launch().env("VIRGA_PRETEND", "FoundedAtFormat1"));
    let agent = hasty(cluster.launch()).start();
    await_merged(&cluster);
    assert_eq!(agent.metric("virga_adopted_bytes_total", &[]), 0.0);
    assert_busy_from(&agent, 0, 0);
}
