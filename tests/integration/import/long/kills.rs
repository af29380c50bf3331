//! A copy stays equal to its source, whatever is killed.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::backup::{await_backup, successor};
use crate::import::writer::Writer;
use crate::import::*;
use crate::storage::verify;
use crate::support::{Batch, Cluster, Codec, produce_request};

const PARTITIONS: i32 = 3;
const COMPACTED: [(&str, &str); 3] =
    [("cleanup.policy", "compact"), ("segment.ms", "500"), ("min.cleanable.dirty.ratio", "0.01")];

#[test]
#[ignore = "needs Apache Kafka, PostgreSQL and MinIO; run tests/run --long"]
fn a_copy_of_kafka_4_stays_equal_through_kills_upkeep_and_a_restore() {
    stays_equal("kafka");
}

#[test]
#[ignore = "needs Apache Kafka 3, PostgreSQL and MinIO; run tests/run --long"]
fn a_copy_of_kafka_3_stays_equal_through_kills_upkeep_and_a_restore() {
    stays_equal("kafka-3-broker");
}

/// Writes plain batches, and transactions over two topics of which a third are aborted, until it is dropped.
struct Load<'a> {
    rounds: &'a AtomicUsize,
    is_over: &'a AtomicBool,
}

impl Load<'_> {
    fn run(&self, address: SocketAddr) {
        while !self.is_over.load(Relaxed) {
            if self.write(address).is_none() {
                std::thread::sleep(Duration::from_millis(200));
            }
        }
    }

    fn write(&self, address: SocketAddr) -> Option<()> {
        let mut plain = Client::try_connect(address).ok()?;
        let mut writer = Writer::new(Client::try_connect(address).ok()?, "load")?;
        while !self.is_over.load(Relaxed) {
            let round = self.rounds.load(Relaxed);
            let record = |n: usize| Record::new(format!("{round} {n}")).key(((round * 7 + n * n) % 41).to_string());
            let (batch, partition) =
                (Batch::new((0..4).map(record)).codec(Codec::ALL[round % 5]), round as i32 % PARTITIONS);
            plain.try_call(9, &produce_request("plain", [(partition, &batch)])).ok()?;
            writer.send("exact", partition, batch.clone())?;
            writer.send("state", partition, batch)?;
            writer.end(round % 7 > 1)?;
            self.rounds.fetch_add(1, Relaxed);
            std::thread::sleep(Duration::from_millis(20));
        }
        Some(())
    }

    fn await_more(&self) {
        let wanted = self.rounds.load(Relaxed) + 40;
        eventually("the load goes on", || self.rounds.load(Relaxed) >= wanted);
    }
}

impl Drop for Load<'_> {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
    }
}

fn under_load(address: SocketAddr, rounds: &AtomicUsize, work: impl FnOnce(&Load<'_>)) {
    let is_over = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| Load { rounds, is_over }.run(address));
        work(&Load { rounds, is_over });
    });
    eventually("no transaction is open", || Writer::new(Client::connect(address), "load").is_some());
}

/// Each side compacts when it sees fit, so of `state` they must agree on what is left of every key, and on every offset
/// that both still have.
fn assert_equal(kafka: &Kafka, agent: &Agent) {
    let (mut old, mut new) = (kafka.client(), agent.client());
    for partition in 0..PARTITIONS {
        for topic in ["plain", "exact", "state"] {
            eventually("the markers are written", || {
                bounds(&mut old, topic, partition).is_some_and(|[_, end]| end == old.offset(topic, partition, LATEST))
            });
        }
        assert!(["plain", "exact"].iter().all(|topic| assert_same(&mut old, &mut new, topic, partition).len() > 10));
        await_bounds(&mut old, &mut new, "state", partition);
        let [theirs, ours] = [&mut old, &mut new].map(|client| committed(client, "state", partition));
        let latest = |records: &[Record]| BTreeMap::from_iter(records.iter().map(|it| (it.key.clone(), it.clone())));
        assert_eq!(latest(&ours), latest(&theirs));
        assert!(ours.iter().all(|record| theirs.iter().all(|other| other.offset != record.offset || other == record)));
    }
}

fn stays_equal(release: &'static str) {
    let mut kafka = Kafka::start_release(release, &["log.cleaner.backoff.ms=200"]);
    let (address, rounds) = (kafka.address, &AtomicUsize::new(0));
    for (topic, configs) in [("plain", &[][..]), ("exact", &[]), ("state", &COMPACTED)] {
        kafka.client().create_topic_with(topic, PARTITIONS, configs);
        kafka.client().await_leaders(topic, PARTITIONS);
    }
    let (cluster, source) = (Cluster::new(), Source::new(address, ""));
    let launch = |cluster: &Cluster| source.given_to(cluster.launch()).flag("--upkeep-interval", "1h");
    let mut agents = vec![launch(&cluster).start(), launch(&cluster).start()];

    under_load(address, rounds, |load| {
        load.await_more();
        eventually("the source has gaps", || {
            committed(&mut kafka.client(), "state", 0).len() < committed(&mut kafka.client(), "exact", 0).len()
        });
        kafka.client().delete_records("plain", 6);
        import(&agents[0], "start old").success();
        for victim in ["agent", "source", "agent", "agent"] {
            let copied = |agent: &Agent| status(agent)["copied_bytes"].as_u64();
            let before = copied(&agents[1]);
            load.await_more();
            eventually("copying goes on", || copied(&agents[1]) > before);
            if victim == "source" {
                kafka.kill_and_restart();
            } else {
                agents.remove(0).kill();
                agents.push(launch(&cluster).start());
            }
        }
        // A Kafka that is killed may forget its last deletion, and a copy's log start never moves back.
        kafka.client().delete_records("plain", 9);
        load.await_more();
    });
    assert_equal(&kafka, &agents[0]);
    assert_eq!(agents[0].metric("virga_upkeep_swaps_total", &[]), 0.0);

    agents.drain(..).for_each(Agent::kill);
    let eager = |cluster: &Cluster| launch(cluster).flag("--upkeep-interval", "300ms").flag("--merge-after", "300ms");
    let agent = eager(&cluster).start();
    for job in ["merge", "compaction"] {
        eventually(job, || agent.metric("virga_upkeep_swaps_total", &[("job", job)]) > 0.0);
    }
    eventually("the copy is compacted", || committed(&mut agent.client(), "state", 0).len() <= 41);
    assert_equal(&kafka, &agent);
    verify(&cluster).success();
    await_backup(&cluster);
    agent.kill();

    // What this agent copies is lost with the database, and must be copied again at the same offsets.
    let agent = launch(&cluster).flag("--backup", false).start();
    under_load(address, rounds, |load| load.await_more());
    assert_equal(&kafka, &agent);
    agent.kill();
    let restored = successor(&cluster);
    restored.restore().run().success();
    let agent = eager(&restored).start();
    under_load(address, rounds, |load| load.await_more());
    import(&agent, "promote old").success();
    assert_equal(&kafka, &agent);
    verify(&restored).success();
}
