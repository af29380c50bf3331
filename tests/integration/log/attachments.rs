//! Inline batches that lie beside their entries: who gets their bytes, from where, and that none are lost on the way.

use super::{TOPIC, checkpoint_and_trim, with_low_topic, without_upkeep};
use crate::backup::{await_backup, successor};
use crate::support::{Agent, Batch, Client, Cluster, eventually};

const ATTACHMENTS: &str = "SELECT count(attachment) FROM virga.journal";

/// Writes values that are too large to stay inside an entry, around one that is not.
fn write_values(client: &mut Client) -> Vec<String> {
    let values = vec!["a".repeat(1000), "small".into(), "b".repeat(50_000), "c".repeat(3000)];
    for (offset, value) in (0..).zip(&values) {
        assert_eq!(client.produce(TOPIC, 0, Batch::of([value])), Ok(offset));
    }
    values
}

/// The bytes that an agent got from its memory, from peers, and from the database.
fn sources(agent: &Agent) -> [usize; 3] {
    let bytes = |source| agent.metric("virga_inline_read_bytes_total", &[("source", source)]) as usize;
    ["memory", "peer", "database"].map(bytes)
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_bytes_reach_each_zone_with_a_reader_once_and_no_other_zone() {
    let cluster = Cluster::new();
    let agents = ["a", "b", "b", "c"].map(|zone| without_upkeep(&cluster).flag("--zone", zone).start());
    let [writer, first, second, idle] = &agents;
    let mut producer = with_low_topic(writer);
    let batch = Batch::of(["x".repeat(10_000)]).encode();
    // Agents take a moment to learn of each other, and on a busy machine a peer may answer too late.
    eventually("a batch goes from the writer to one reader, and from there to the other", || {
        let before = agents.each_ref().map(sources);
        let offset = producer.produce(TOPIC, 0, batch.0.clone()).unwrap();
        for reader in [first, second, first] {
            assert_eq!(reader.client().fetch(TOPIC, 0, offset).records.unwrap().len(), batch.0.len());
        }
        let copies = |agent: usize| {
            let after = sources(&agents[agent]);
            [0, 1, 2].map(|source| (after[source] - before[agent][source]) / batch.0.len())
        };
        copies(0) == [1, 0, 0] && [1, 2].iter().all(|reader| copies(*reader)[1..] == [1, 0])
    });
    assert_eq!(sources(idle), [0; 3]);
    assert!(cluster.number("SELECT max(octet_length(body)) FROM virga.journal") < 500);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_database_stands_in_for_a_writer_that_is_frozen_or_gone() {
    let cluster = Cluster::new();
    let [writer, reader] = [(); 2].map(|()| without_upkeep(&cluster).start());
    let values = write_values(&mut with_low_topic(&writer));
    writer.freeze();
    assert!(reader.client().fetch_values(TOPIC, 0) == values);
    assert!(matches!(sources(&reader), [_, 0, 54_000..55_000]), "{:?}", sources(&reader));

    [writer, reader].into_iter().for_each(Agent::kill);
    assert!(without_upkeep(&cluster).start().client().fetch_values(TOPIC, 0) == values);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_agent_that_never_had_the_bytes_spills_them_and_readers_find_them_after_the_trim() {
    let cluster = Cluster::new();
    let [writer, fetcher, searcher] = [(); 3].map(|()| without_upkeep(&cluster).start());
    let mut client = with_low_topic(&writer);
    let values = write_values(&mut client);
    client.init_producer();
    writer.kill();
    assert_eq!(cluster.number(ATTACHMENTS), 3);
    for agent in [&fetcher, &searcher] {
        assert_eq!(agent.client().offset(TOPIC, 0, -1), 4);
    }

    // Agents keep what the last checkpoint holds until the next one, which never comes.
    checkpoint_and_trim(&cluster);
    assert_eq!(cluster.number(ATTACHMENTS), 0);
    assert!(fetcher.client().fetch_values(TOPIC, 0) == values);
    assert_eq!(searcher.client().offset(TOPIC, 0, 1), 0);
    assert_eq!(fetcher.metric("virga_read_errors_total", &[]), 0.0);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_restore_brings_back_attachments_that_were_never_spilled() {
    let cluster = Cluster::new();
    let agent = cluster.launch().flag("--upkeep-interval", "1h").flag("--backup-interval", "200ms").start();
    let values = write_values(&mut with_low_topic(&agent));
    await_backup(&cluster);
    agent.kill();
    assert_eq!((cluster.number(ATTACHMENTS), cluster.number("SELECT count(*) FROM virga.extents")), (3, 0));

    let successor = successor(&cluster);
    successor.restore().run().success();
    let restored = successor.start().client().fetch_data(TOPIC, 0);
    assert!(Vec::from_iter(restored.iter().map(|record| record.text())) == values);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn nothing_is_attached_at_format_1() {
    let cluster = Cluster::new();
    let launch = without_upkeep(&cluster).env("VIRGA_PRETEND", "FoundedAtFormat1");
    let [writer, reader] = [(); 2].map(|()| launch.clone().start());
    let values = write_values(&mut with_low_topic(&writer));
    assert!(reader.client().fetch_values(TOPIC, 0) == values);
    assert_eq!((cluster.number(ATTACHMENTS), sources(&reader)), (0, [0; 3]));
}
