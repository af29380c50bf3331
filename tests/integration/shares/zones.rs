//! Members that fetch through different agents.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use kafka_protocol::ResponseError::InvalidRecordState;

use super::*;
use crate::backup::{await_backup, successor};

fn join_in(agent: &Agent, zone: &str) -> Worker {
    let mut client = agent.client();
    client.client_id = format!("worker,virga_az={zone}");
    Worker::join(client, GROUP, TOPIC)
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn twenty_workers_on_one_partition_all_get_work_and_no_record_crosses_zones() {
    const RECORD_BYTES: usize = 1000;
    const BATCHES: usize = 6;
    let cluster = Cluster::new();
    let answered = Arc::new(AtomicUsize::new(0));
    let peers = [(); 2].map(|()| {
        let (port, answered) = (free_address(), answered.clone());
        let proxy = Proxy::to(port);
        proxy.censor(move |reply| {
            answered.fetch_add(reply.len(), Relaxed);
            reply.len()
        });
        (port, proxy)
    });
    let agents = [("a", &peers[0]), ("b", &peers[1])].map(|(zone, (port, proxy))| {
        let launch = cluster.launch().with_normal_latency().flag("--zone", zone);
        (zone, launch.flag("--peer-listen", port).flag("--peer-advertise", proxy.address).start())
    });
    let mut client = agents[0].1.client();
    client.create_topic(TOPIC, 1);
    let mut workers = Vec::from_iter(agents.iter().cycle().take(20).map(|(zone, agent)| join_in(agent, zone)));
    for _ in 0..BATCHES {
        client.produce(TOPIC, 0, Batch::of(vec![[7; RECORD_BYTES]; 1000])).unwrap();
    }

    // Kafka's default mode. Nobody acknowledges before everybody has records, so they all work at the same time.
    let fetch = |worker: &mut Worker| {
        let request = request!(worker.session.fetch(500, 200), { share_acquire_mode: 0_i8 });
        Vec::from_iter(delivered(&worker.client.call(2, &request)).iter().map(|it| it.record.offset))
    };
    let first = workers.iter_mut().map(|worker| {
        eventually_some("the worker gets records", || Some(fetch(worker)).filter(|offsets| !offsets.is_empty()))
    });
    let first = Vec::from_iter(first);
    let mut done = thread::scope(|scope| {
        let work = |(worker, mut held): (&mut Worker, Vec<i64>)| {
            let mut done = Vec::new();
            while !held.is_empty() || worker.client.share_offsets(GROUP)[0].1 > 0 {
                for run in held.chunk_by(|a, b| a + 1 == *b) {
                    worker.acknowledge(run[0]..=run[run.len() - 1], ACCEPT).unwrap();
                }
                done.append(&mut held);
                held = fetch(worker);
            }
            done
        };
        let running = Vec::from_iter(workers.iter_mut().zip(first).map(|it| scope.spawn(move || work(it))));
        Vec::from_iter(running.into_iter().flat_map(|worker| worker.join().unwrap()))
    });
    done.sort_unstable();
    assert!(done.into_iter().eq(0..BATCHES as i64 * 1000));

    let written = (BATCHES * 1000 * RECORD_BYTES) as f64;
    let fetched =
        |zone| agents.iter().map(|(_, it)| it.metric("virga_fetch_bytes_total", &[("zone", zone)])).sum::<f64>();
    assert!((written..1.2 * written).contains(&fetched("same")) && fetched("other") == 0.0, "{}", fetched("same"));
    let between_zones = answered.load(Relaxed);
    assert!((1.0..written / 50.0).contains(&(between_zones as f64)), "{between_zones} bytes crossed");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_agent_that_dies_frees_only_its_own_locks_and_an_owner_that_dies_keeps_its_word() {
    let cluster = Cluster::new();
    let [owner, doomed, spare] = ["a", "b", "c"].map(|zone| cluster.launch().flag("--zone", zone).start());
    fill(&mut owner.client(), 6);
    let [mut a, mut b, mut c] = [&owner, &doomed, &spare].map(join);
    assert_eq!([a.take(2), b.take(2), c.take(2)], [[(0, 1), (1, 1)], [(2, 1), (3, 1)], [(4, 1), (5, 1)]]);
    doomed.kill();
    assert_eq!(a.take(9), [(2, 2), (3, 2)]);
    a.acknowledge(0..=2, ACCEPT).unwrap();
    c.acknowledge(4..=4, ACCEPT).unwrap();

    owner.kill();
    assert_eq!(join(&spare).take(9), [(3, 2), (5, 1)]);
    assert_eq!(c.acknowledge(5..=5, ACCEPT), Err(InvalidRecordState));
    c.heartbeat().unwrap().unwrap();
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_restores_hole_is_skipped_in_one_step() {
    let cluster = Cluster::new();
    let agent = cluster.start();
    fill(&mut agent.client(), 2);
    let mut worker = join(&agent);
    worker.take(1);
    worker.acknowledge(0..=0, ACCEPT).unwrap();
    await_backup(&cluster);
    agent.kill();

    let cluster = successor(&cluster);
    cluster.restore().run().success();
    let agent = cluster.start();
    let mut client = agent.client();
    let offset = client.produce(TOPIC, 0, Batch::of(["after"])).unwrap();
    assert!(offset > 1_000_000);
    assert_eq!(client.share_offsets(GROUP), [(1, 2)]);
    let mut worker = join(&agent);
    assert_eq!([worker.take(9), worker.take(9)], [[(1, 1)], [(offset, 1)]]);
    assert_eq!(agent.metric("virga_requests_total", &[("api", "ShareFetch")]), 2.0);
}
