//! What many, slow or wide readers cost, and that they do not hold each other up.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{FetchResponse, ListOffsetsRequest};
use serde_json::json;

use super::cache::TAIL_AGE;
use super::{TOPIC, checkpoint_and_trim, through, with_topic, without_upkeep};
use crate::api::Api;
use crate::support::{
    Agent, Batch, Client, Cluster, Launch, Proxy, eventually, fetch_request, produce_request, topic_name,
};
use crate::zones::await_brokers;

fn batch(bytes: usize) -> Bytes {
    Batch::of([vec![7; bytes]]).into()
}

/// Writes one object with `batch` for each partition.
fn write_round(client: &mut Client, partitions: i32, batch: &Bytes) {
    client.produce_to_each(TOPIC, (0..partitions).map(|index| (index, batch.clone())));
}

/// A cluster with so many rounds of writing, which are no longer the tail and which no agent has cached.
fn history(partitions: i32, rounds: usize, batch: &Bytes) -> Cluster {
    let cluster = Cluster::new();
    let writer = without_upkeep(&cluster).flag("--put-budget", 0).flag("--cache-size", 0).start();
    let mut client = with_topic(&writer, partitions);
    (0..rounds).for_each(|_| write_round(&mut client, partitions, batch));
    writer.terminate();
    sleep(TAIL_AGE);
    cluster
}

fn diskless(cluster: &Cluster) -> Launch {
    without_upkeep(cluster).flag("--memory", "64MiB").flag("--cache-size", 0).flag("--put-budget", 0)
}

fn downloaded(agent: &Agent) -> f64 {
    agent.metric("virga_bucket_bytes_total", &[("operation", "get")])
}

fn gets(agent: &Agent) -> f64 {
    agent.metric("virga_bucket_requests_total", &[("operation", "get")])
}

/// How many bytes came for each partition, in the order asked.
#[track_caller]
fn sizes(mut response: FetchResponse) -> Vec<usize> {
    let partitions = response.responses.remove(0).partitions.into_iter().inspect(|it| assert_eq!(it.error_code, 0));
    partitions.map(|partition| partition.records.unwrap_or_default().len()).collect()
}

/// Fetches once, and then puts the partitions that got something last, as clients do. Those at `end` are dropped.
fn advance(client: &mut Client, positions: &mut VecDeque<(i32, i64)>, batch: &Bytes, end: i64) {
    for bytes in sizes(client.call(12, &fetch_request(TOPIC, positions.clone()))) {
        let (partition, offset) = positions.pop_front().unwrap();
        positions.push_back((partition, offset + (bytes / batch.len()) as i64));
    }
    positions.make_contiguous().sort_by_key(|(_, offset)| *offset);
    positions.retain(|(_, offset)| *offset < end);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn replays_that_do_not_read_hold_up_neither_another_replay_nor_the_tail() {
    let old = batch(300_000);
    let cluster = history(16, 1, &old);
    let agent = diskless(&cluster).start();
    // Each asks for far more than the kernel buffers.
    let stuck = |count| {
        let mut clients = Vec::from_iter((0..count).map(|_| agent.client()));
        for client in &mut clients {
            (0..100).for_each(|_| _ = client.send(12, &fetch_request(TOPIC, (0..16).map(|index| (index, 0)))));
        }
        clients
    };
    let await_held = |share: f64| {
        let limit = agent.metric("virga_response_memory_limit_bytes", &[]);
        eventually("the unread responses hold their memory", || {
            let sent = agent.metric("virga_sent_bytes_total", &[]);
            sleep(Duration::from_millis(200));
            let is_stuck = sent == agent.metric("virga_sent_bytes_total", &[]);
            is_stuck && agent.metric("virga_response_memory_bytes", &[]) > share * limit
        });
    };

    let _few = stuck(3);
    await_held(0.2);
    assert_eq!(agent.client().fetch(TOPIC, 0, 0).records.unwrap().len(), old.len());

    let _many = stuck(12);
    await_held(0.6);
    let mut client = agent.client();
    assert_eq!(client.produce(TOPIC, 0, old.clone()), Ok(1));
    assert_eq!(client.fetch(TOPIC, 0, 1).records.unwrap().len(), old.len());
    let (_, metrics) = agent.get("/metrics");
    assert!(!metrics.contains(r#"reason="stalled""#), "the others were served only once a stuck consumer was dropped");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn replays_without_a_disk_download_each_byte_once_and_read_ahead_across_objects() {
    const ROUNDS: i64 = 6;
    let batch = batch(300_000);
    let cluster = history(12, ROUNDS as usize, &batch);

    let agent = diskless(&cluster).start();
    let mut consumers =
        [0, 4, 8].map(|first| (agent.client(), VecDeque::from_iter((first..first + 4).map(|it| (it, 0)))));
    while consumers.iter().any(|(_, positions)| !positions.is_empty()) {
        for (client, positions) in consumers.iter_mut().filter(|(_, positions)| !positions.is_empty()) {
            advance(client, positions, &batch, ROUNDS);
        }
    }
    assert_eq!(downloaded(&agent), (12 * ROUNDS as usize * batch.len()) as f64);
    agent.terminate();

    let agent = diskless(&cluster).start();
    assert_eq!(sizes(agent.client().call(12, &fetch_request(TOPIC, [(5, 0)]).with_max_bytes(1))), [batch.len()]);
    eventually("the rest is read ahead", || downloaded(&agent) == (ROUNDS as usize * batch.len()) as f64);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn consumers_behind_the_tail_share_their_downloads() {
    const ROUNDS: usize = 8;
    let batch = batch(700);
    let cluster = history(200, ROUNDS, &batch);
    for cache_size in ["0", "1GiB"] {
        let agent = without_upkeep(&cluster).flag("--cache-size", cache_size).start();
        let mut client = agent.client();
        assert_eq!(client.fetch(TOPIC, 0, 0).records.unwrap().len(), ROUNDS * batch.len());
        assert_eq!(downloaded(&agent), (ROUNDS * batch.len()) as f64, "one consumer downloads only its own");
        (1..200)
            .for_each(|index| assert_eq!(client.fetch(TOPIC, index, 0).records.unwrap().len(), ROUNDS * batch.len()));
        assert_eq!(gets(&agent), (4 * ROUNDS) as f64);
        agent.terminate();
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_zone_downloads_the_tail_in_proportion_to_what_it_reads() {
    const ROUNDS: usize = 4;
    let (cluster, batch) = (Cluster::new(), batch(2000));
    let s3 = cluster.s3_proxy();
    let writer = without_upkeep(&cluster).flag("--zone", "a").start();
    let zone = [(); 2].map(|()| through(&s3, without_upkeep(&cluster)).flag("--zone", "b").start());
    zone.iter().for_each(|agent| await_brokers(&mut agent.client(), &[zone[0].kafka, zone[1].kafka]));
    let (mut producer, mut consumer, mut offset) = (with_topic(&writer, 200), zone[0].client(), 0);

    // The zone's requests and bytes for each object, and the bytes that went from one of its agents to the other.
    let mut cost_of_reading = |partitions: i32| {
        let received = || zone[0].metric("virga_peer_received_bytes_total", &[]);
        let totals = || [zone.iter().map(gets).sum(), zone.iter().map(downloaded).sum(), received()];
        let before: [f64; 3] = totals();
        for _ in 0..ROUNDS {
            write_round(&mut producer, 200, &batch);
            let fetched = sizes(consumer.call(12, &fetch_request(TOPIC, (0..partitions).map(|index| (index, offset)))));
            assert_eq!(fetched, vec![batch.len(); partitions as usize]);
            offset += 1;
        }
        let after = totals();
        [0, 1, 2].map(|which| (after[which] - before[which]) as usize / ROUNDS)
    };
    eventually("the zone downloads one partition", || {
        let [requests, bytes, passed_on] = cost_of_reading(1);
        [requests, bytes] == [1, batch.len()] && (1..=batch.len()).contains(&passed_on)
    });
    eventually("the zone downloads whole objects", || cost_of_reading(200)[..2] == [1, 200 * batch.len()]);
}

/// An agent that finds all records so far only in the checkpoint, of a database that is 20 ms away. The count of its
/// queries includes its heartbeats and its reads of the journal.
fn far_from_database(cluster: &Cluster) -> (Proxy, Agent, Arc<AtomicUsize>) {
    /// How PostgreSQL ends each answer.
    const READY: &[u8] = b"Z\0\0\0\x05I";
    checkpoint_and_trim(cluster);
    let (database, queries) = (cluster.postgres_proxy(), Arc::<AtomicUsize>::default());
    let counted = queries.clone();
    database.censor(move |reply| {
        if reply.ends_with(READY) {
            counted.fetch_add(1, Relaxed);
            sleep(Duration::from_millis(20));
        }
        reply.len()
    });
    let agent = without_upkeep(cluster).flag("--metadata", cluster.database.url_via(&database)).start();
    (database, agent, queries)
}

/// One consumer reads 2,000 partitions. Then so many consumers arrive at once, each for a partition of its own.
fn assert_look_ups_share_queries(consumers: i32) {
    const WIDE: i32 = 2000;
    let (cluster, batch) = (Cluster::new(), batch(10));
    let writer = without_upkeep(&cluster).start();
    write_round(&mut with_topic(&writer, WIDE + consumers), WIDE + consumers, &batch);
    writer.terminate();

    let (_database, agent, queries) = far_from_database(&cluster);
    let mut crowd = Vec::from_iter((0..consumers).map(|_| agent.client()));
    eventually("the crowd is connected", || agent.metric("virga_connections", &[]) == f64::from(consumers));

    queries.store(0, Relaxed);
    let mut positions = VecDeque::from_iter((0..WIDE).map(|index| (index, 0)));
    while !positions.is_empty() {
        advance(&mut crowd[0], &mut positions, &batch, 1);
    }
    let of_one_consumer = queries.swap(0, Relaxed);
    assert!((1..150).contains(&of_one_consumer), "{of_one_consumer} queries");

    let ask = |(client, index): (&mut Client, i32)| client.send(12, &fetch_request(TOPIC, [(index, 0)]));
    let asked = Vec::from_iter(crowd.iter_mut().zip(WIDE..).map(ask));
    for (client, pending) in crowd.iter_mut().zip(asked) {
        assert_eq!(sizes(client.receive(pending)), [batch.len()]);
    }
    let of_the_crowd = queries.load(Relaxed);
    assert!((1..crowd.len() / 2).contains(&of_the_crowd), "{of_the_crowd} queries");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_ages_of_a_groups_lag_take_a_few_queries() {
    const WIDE: i32 = 600;
    let cluster = Cluster::new();
    let writer = without_upkeep(&cluster).start();
    write_round(&mut with_topic(&writer, WIDE), WIDE, &batch(10));
    Api::of(&writer).send("POST groups/g/reset", json!({"topic": TOPIC, "to": "earliest"})).unwrap();
    writer.terminate();

    let (_database, agent, queries) = far_from_database(&cluster);
    queries.store(0, Relaxed);
    eventually("every age is found", || Api::of(&agent).get("groups")["groups"][0]["lag_seconds"].is_number());
    let queries = queries.load(Relaxed);
    assert!((1..150).contains(&queries), "{queries} queries");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn thousands_of_look_ups_take_a_few_queries_whether_of_one_fetch_or_of_a_crowd() {
    assert_look_ups_share_queries(300);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_search_by_time_in_many_topics_takes_a_few_queries() {
    let (cluster, topics) = (Cluster::new(), Vec::from_iter((0..150).map(|number| format!("t{number}"))));
    let writer = without_upkeep(&cluster).start();
    let mut client = writer.client();
    topics.iter().for_each(|topic| client.create_topic(topic, 1));
    let batches = topics.iter().flat_map(|topic| produce_request(topic, [(0, batch(10))]).topic_data);
    let written = client.call(12, &produce_request(TOPIC, [(0, batch(10))]).with_topic_data(batches.collect()));
    assert!(written.responses.iter().all(|topic| topic.partition_responses[0].error_code == 0));
    writer.terminate();

    let (_database, agent, queries) = far_from_database(&cluster);
    // No record is this late, so the search reads only the index.
    let late = vec![ListOffsetsPartition::default().with_timestamp(i64::MAX)];
    let asked = topics
        .iter()
        .map(|topic| ListOffsetsTopic::default().with_name(topic_name(topic)).with_partitions(late.clone()));
    let request = ListOffsetsRequest::default().with_replica_id((-1).into()).with_topics(asked.collect());
    queries.store(0, Relaxed);
    let answers = agent.client().call(7, &request).topics;
    let count = queries.load(Relaxed);
    let found = answers.iter().flat_map(|topic| &topic.partitions).map(|it| (it.error_code, it.offset));
    assert_eq!(Vec::from_iter(found), vec![(0, -1); topics.len()]);
    assert!((1..topics.len()).contains(&count), "{count} queries");
}

mod long {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    #[test]
    #[ignore = "needs PostgreSQL and MinIO; run tests/run --long"]
    fn two_thousand_consumers_that_arrive_at_once_are_all_served() {
        // The usual limit is 1,024 open files.
        let files = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
        super::assert_look_ups_share_queries(2000);
    }
}
