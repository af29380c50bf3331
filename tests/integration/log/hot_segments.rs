//! What an agent wrote, or read at the tail, is served from its disk for as long as that holds it.

use tempfile::TempDir;

use super::{TOPIC, through, with_topic, without_upkeep};
use crate::storage::hasty;
use crate::support::{
    Agent, Batch, Client, Cluster, Launch, S3Proxy, eventually, eventually_some, produce_request, tool,
};

fn values(count: usize, bytes: usize) -> Vec<String> {
    Vec::from_iter((0..count).map(|number| format!("{number:>10}").repeat(bytes / 10)))
}

/// Writes a batch for each value, and gives their size.
fn write(client: &mut Client, topic: &str, values: &[String]) -> f64 {
    let batches = values.iter().map(|value| Batch::of([value]).encode().0);
    batches.inspect(|batch| _ = client.produce(topic, 0, batch.clone()).unwrap()).map(|batch| batch.len() as f64).sum()
}

/// An agent whose memory tier holds 4 MB.
fn small(cluster: &Cluster) -> Launch {
    without_upkeep(cluster).flag("--memory", "32MiB").flag("--put-budget", 0)
}

fn downloads(s3: &S3Proxy) -> usize {
    let is_of_records = |line: &&String| line.contains("/ingest/") || line.contains("/segments/");
    s3.requests().iter().filter(|line| line.starts_with("GET ")).filter(is_of_records).count()
}

fn await_no_ingest_objects(cluster: &Cluster) {
    eventually("only segments are left", || {
        cluster.objects().iter().all(|object| !object.location.as_ref().starts_with("ingest/"))
    });
}

fn hot_bytes(agent: &Agent) -> f64 {
    agent.metric("virga_hot_segment_bytes", &[])
}

#[track_caller]
fn assert_read_by_sendfile(agent: &Agent, topic: &str, values: &[String], bytes: f64) {
    let by_sendfile = || agent.metric("virga_sent_bytes_total", &[("by", "sendfile")]);
    let before = by_sendfile();
    assert!(agent.client().fetch_values(topic, 0) == values, "{topic} differs from what was written");
    eventually("all went by sendfile", || by_sendfile() - before == bytes);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_consumer_further_behind_than_memory_reaches_costs_no_get() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let agent = through(&s3, small(&cluster)).start();
    let values = values(20, 300_000);
    let bytes = write(&mut with_topic(&agent, 1), TOPIC, &values);
    eventually("the hot segments have all", || hot_bytes(&agent) == bytes);
    eventually("memory keeps only the last", || agent.metric("virga_tail_cache_bytes", &[]) < bytes / 4.0);

    assert_read_by_sendfile(&agent, TOPIC, &values, bytes);
    assert_eq!(downloads(&s3), 0);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn records_are_still_served_from_hot_segments_once_they_are_spilled_and_merged() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let agent = through(&s3, small(&cluster)).flag("--zone", "a").start();
    let (mut client, values) = (with_topic(&agent, 1), values(12, 10_000));
    client.create_topic_with("inline", 1, &[("virga.latency", "low")]);
    let [bytes, _] = [TOPIC, "inline"].map(|topic| write(&mut client, topic, &values));
    assert!(agent.metric("virga_path_bytes_total", &[("path", "inline")]) > 0.0);
    eventually("the hot segments have all", || hot_bytes(&agent) == 2.0 * bytes);

    let _merger = hasty(cluster.launch()).flag("--zone", "b").start();
    await_no_ingest_objects(&cluster);
    for topic in [TOPIC, "inline"] {
        assert_read_by_sendfile(&agent, topic, &values, bytes);
    }
    assert_eq!(downloads(&s3), 0);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_agent_merges_its_own_writes_without_a_get() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let agent = through(&s3, hasty(small(&cluster))).flag("--merge-after", "2s").start();
    let (mut client, values) = (with_topic(&agent, 4), values(24, 100_000));
    for round in values.chunks(4) {
        client.call(12, &produce_request(TOPIC, (0..).zip(round.iter().map(|value| Batch::of([value])))));
    }
    await_no_ingest_objects(&cluster);
    assert!(!s3.requests().iter().any(|line| line.starts_with("GET ") && line.contains("/ingest/")));
    assert!(agent.metric("virga_hot_segment_read_bytes_total", &[]) > 0.0);
    agent.kill();

    let newcomer = small(&cluster).start();
    for index in 0..4 {
        let fetched = newcomer.client().fetch_values(TOPIC, index as i32);
        assert!(fetched.iter().eq(values.iter().skip(index).step_by(4)), "partition {index} differs");
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_tail_of_another_zone_is_downloaded_before_it_is_fetched_and_then_kept() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let writer = small(&cluster).flag("--zone", "a").start();
    let reader = through(&s3, small(&cluster)).flag("--zone", "b").start();
    let (mut producer, mut consumer, values) = (with_topic(&writer, 1), reader.client(), values(3, 100_000));

    // A starved machine may take so long that the records are no longer the tail.
    let offset = eventually_some("a commit is downloaded without a fetch", || {
        let offset = producer.produce(TOPIC, 0, Batch::of(["first"])).unwrap();
        consumer.fetch(TOPIC, 0, offset);
        let (before, bytes) = (hot_bytes(&reader), write(&mut producer, TOPIC, &values));
        let has_come = |_| {
            std::thread::sleep(std::time::Duration::from_millis(50));
            hot_bytes(&reader) >= before + bytes
        };
        (0..100).any(has_come).then_some(offset + 1)
    });
    let before = downloads(&s3);
    let fetched = Batch::parse_all(&consumer.fetch(TOPIC, 0, offset).records.unwrap());
    assert!(fetched.iter().map(|batch| batch.records[0].text()).eq(values));
    assert_eq!(downloads(&s3), before);
    assert!(reader.metric("virga_hot_segment_read_bytes_total", &[]) > 300_000.0);
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and strace; run tests/run"]
fn a_hung_or_full_cache_disk_holds_up_no_write_and_changes_no_read() {
    let (cluster, folder, values) = (Cluster::new(), TempDir::new().unwrap(), values(20, 300_000));
    let (strace, trace) = (tool("strace/bin/strace"), folder.path().join("trace"));
    let (strace, trace) = (strace.to_str().unwrap(), trace.to_str().unwrap());
    // Only the cache writes with this call. Each takes ten minutes.
    let hung =
        [strace, "-f", "--seccomp-bpf", "-e", "trace=pwritev", "-e", "inject=pwritev:delay_enter=600s", "-o", trace];
    let full = ["prlimit", "--fsize=500000"];

    for (topic, wrapper, kept) in [("hung", &hung[..], 0.0..1.0), ("full", &full[..], 0.0..3e6)] {
        let agent = small(&cluster).flag("--zone", topic).wrap(wrapper).start();
        let mut client = agent.client();
        client.create_topic(topic, 1);
        write(&mut client, topic, &values);
        assert!(client.fetch_values(topic, 0) == values, "with a {topic} disk");
        assert!(kept.contains(&hot_bytes(&agent)), "the disk was not {topic}");
        assert!(agent.metric("virga_bucket_requests_total", &[("operation", "get")]) > 0.0);
    }
}
