//! Topics with `virga.latency=low`: which path a batch takes, and that neither order nor records are lost between them.

use kafka_protocol::ResponseError::KafkaStorageError;

use super::{LOW, TOPIC, checkpoint_and_trim, through, with_low_topic, without_upkeep};
use crate::backup::{await_backup, successor};
use crate::storage::verify;
use crate::support::{Agent, Batch, Cluster, Dev, eventually, request};
use crate::transactions::producer::{Producer, TransactionVersion};
use crate::transactions::{self, all_committed};

/// Whether an agent has committed bytes inline, and through objects.
fn paths(agent: &Agent) -> [bool; 2] {
    ["inline", "object"].map(|path| agent.metric("virga_path_bytes_total", &[("path", path)]) > 0.0)
}

fn ingest_objects(cluster: &Cluster) -> usize {
    cluster.objects().iter().filter(|object| object.location.as_ref().starts_with("ingest/")).count()
}

/// More than a budget of 4 KiB can save up.
fn large() -> String {
    "x".repeat(100_000)
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn records_are_shown_before_the_bucket_has_them_and_outlast_the_journal() {
    let cluster = Cluster::new();
    let [writer, reader] = [(); 2].map(|()| without_upkeep(&cluster).start());
    let mut client = with_low_topic(&writer);
    let producer = client.init_producer();
    for (sequence, value) in [(0, "a"), (1, "b"), (1, "b"), (2, "c")] {
        assert_eq!(client.produce(TOPIC, 0, Batch::of([value]).producer(producer, 0, sequence)), Ok(sequence.into()));
    }
    assert_eq!(reader.client().fetch_values(TOPIC, 0), ["a", "b", "c"]);
    assert_eq!((paths(&writer), ingest_objects(&cluster)), ([true, false], 0));
    [writer, reader].into_iter().for_each(Agent::kill);
    verify(&cluster).success();

    checkpoint_and_trim(&cluster);
    assert_eq!(ingest_objects(&cluster), 1);
    let agent = without_upkeep(&cluster).start();
    assert_eq!(agent.client().fetch_values(TOPIC, 0), ["a", "b", "c"]);
    assert_eq!(agent.metric("virga_inline_held_bytes", &[]), 0.0);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn no_checkpoint_passes_records_that_the_bucket_refuses() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    s3.slow_down(Some(["PUT ", "/ingest/"]));
    let agent = through(&s3, cluster.launch().flag("--upkeep-interval", "100ms")).start();
    assert_eq!(with_low_topic(&agent).produce(TOPIC, 0, Batch::of(["kept"])), Ok(0));
    eventually("a spill has failed", || agent.metric("virga_bucket_errors_total", &[("operation", "put")]) > 0.0);
    assert_eq!(cluster.number("SELECT count(*) FROM virga.extents"), 0);

    s3.slow_down(None);
    eventually("the record is spilled", || cluster.number("SELECT count(*) FROM virga.extents") == 1);
    agent.kill();
    assert_eq!(cluster.start().client().fetch_values(TOPIC, 0), ["kept"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn another_agent_spills_what_the_first_cannot() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let first = through(&s3, cluster.launch().flag("--upkeep-interval", "100ms")).start();
    let mut client = with_low_topic(&first);
    eventually("the first has written a checkpoint", || first.metric("virga_checkpoints_total", &[]) > 0.0);
    s3.slow_down(Some(["PUT ", "/ingest/"]));
    assert_eq!(client.produce(TOPIC, 0, Batch::of(["kept"])), Ok(0));
    let _second = cluster.launch().flag("--upkeep-interval", "100ms").start();
    eventually("the record is spilled", || cluster.number("SELECT count(*) FROM virga.extents") == 1);
}

#[test]
fn a_duplicate_counts_against_the_budget() {
    let agent = Dev::new().launch().flag("--upkeep-interval", "1h").start();
    let mut client = with_low_topic(&agent);
    let producer = client.init_producer();
    for _ in 0..3 {
        assert_eq!(client.produce(TOPIC, 0, Batch::of([large()]).producer(producer, 0, 0)), Ok(0));
    }
    eventually("all three are counted", || agent.metric("virga_inline_held_bytes", &[]) > 300_000.0);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_small_batch_fails_with_the_object_before_it() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let agent = through(&s3, without_upkeep(&cluster)).flag("--low-latency-budget", "4KiB").start();
    let mut client = with_low_topic(&agent);
    s3.stall_next_object();
    let pending = [large(), "behind".into()].map(|value| client.start_produce(TOPIC, 0, Batch::of([value])));
    assert_eq!(agent.client().produce(TOPIC, 0, Batch::of(["other"])), Ok(0));
    assert_eq!(pending.map(|write| client.finish_produce(write)), [Err(KafkaStorageError); 2]);
    assert_eq!(client.produce(TOPIC, 0, Batch::of(["again"])), Ok(1));
    assert_eq!(paths(&agent), [true, false]);
    assert_eq!(agent.metric("virga_inline_overflows_total", &[]), 2.0);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_budget_is_shared_and_bounds_what_no_checkpoint_has_taken() {
    let cluster = Cluster::new();
    let generous = without_upkeep(&cluster).start();
    with_low_topic(&generous).produce(TOPIC, 0, Batch::of([large()])).unwrap();
    let frugal = without_upkeep(&cluster).flag("--low-latency-budget", "2KiB").start();
    assert_eq!(frugal.client().produce(TOPIC, 0, Batch::of(["small"])), Ok(1));
    assert_eq!([paths(&generous), paths(&frugal)], [[true, false], [false, true]]);
}

#[test]
fn the_cluster_has_a_default_which_a_topic_can_override() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = agent.client();
    client.create_topic_with("normal", 1, &[("virga.latency", "normal")]);
    client.create_topic(TOPIC, 1);
    for (value, is_valid) in [("lowest", false), ("low", true)] {
        let alter = request!(IncrementalAlterConfigsRequest { resources: [
            { resource_type: 4_i8, configs: [{ name: "virga.latency", value: value }] }
        ] });
        assert_eq!(client.call(1, &alter).responses[0].error_code == 0, is_valid);
    }
    client.produce("normal", 0, Batch::of(["a"])).unwrap();
    assert_eq!(paths(&agent), [false, true]);
    client.produce(TOPIC, 0, Batch::of(["a"])).unwrap();
    assert_eq!(paths(&agent), [true, true]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_restore_brings_back_transactions_that_never_reached_an_object() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    s3.slow_down(Some(["PUT ", "/ingest/"]));
    let agent = through(&s3, cluster.launch().flag("--upkeep-interval", "200ms")).start();
    let client = &mut agent.client();
    client.create_topic_with(transactions::TOPIC, 1, &LOW);
    let mut producer = Producer::init(client, "id", TransactionVersion::V2);
    for (value, commits) in [("first", true), ("aborted", false), ("last", true)] {
        producer.send(client, 0, value);
        producer.end(client, commits).unwrap();
    }
    assert_eq!(all_committed(client, 0), ["first", "last"]);
    await_backup(&cluster);
    agent.kill();

    cluster.restore().arg("--drill").run().success();
    assert_eq!(ingest_objects(&cluster), 0);
    let successor = successor(&cluster);
    successor.restore().run().success();
    assert_eq!(all_committed(&mut successor.start().client(), 0), ["first", "last"]);
}
