//! Three clients relay records from topic to topic, while they and the agents are killed. Each record arrives once.

use std::fs;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

use super::{TOPIC, all_committed};
use crate::clients::driver::Driver;
use crate::support::{Batch, Client, Cluster, Process, StopOnDrop, eventually, free_address, produce_request};

const PARTITIONS: i32 = 2;
const TOPICS: [&str; 4] = ["source", "first", "second", TOPIC];

/// An application instance, which starts again when it has died.
pub struct Relay {
    driver: Driver,
    words: [String; 6],
    /// Holds the file that makes it halt.
    _folder: TempDir,
    process: Process,
}

impl Relay {
    pub fn start(driver: Driver, broker: SocketAddr, from: &str, to: &str) -> Relay {
        let folder = TempDir::new().unwrap();
        let halt = folder.path().join("halt").display().to_string();
        let words = ["relay", &broker.to_string(), &format!("from-{from}"), from, to, &halt].map(String::from);
        Relay { process: Relay::spawn(&driver, &words), driver, words, _folder: folder }
    }

    fn spawn(driver: &Driver, words: &[String; 6]) -> Process {
        Process::spawn(&mut driver.command(&words.each_ref().map(String::as_str)))
    }

    fn restart(&mut self) {
        self.process = Relay::spawn(&self.driver, &self.words);
    }

    fn kill_before_commit(&mut self) {
        fs::write(&self.words[5], "").unwrap();
        eventually("the relay halts", || {
            self.revive();
            self.process.stdout().contains("halted")
        });
        fs::remove_file(&self.words[5]).unwrap();
        self.restart();
    }

    pub fn revive(&mut self) {
        if !self.process.is_running() {
            eprintln!("{} died: {}", self.words[2], self.process.stderr());
            self.restart();
        }
    }

    fn commits(&self) -> usize {
        self.process.stdout().matches("committed").count()
    }
}

/// Writes numbers to every partition until told to stop, and says how many.
fn feed(broker: SocketAddr, producer: i64, stop: &AtomicBool) -> i32 {
    let mut count = 0;
    while !stop.load(Ordering::Relaxed) {
        let batch = Batch::of([count.to_string()]).producer(producer, 0, count);
        let request = produce_request(TOPICS[0], (0..PARTITIONS).map(|partition| (partition, batch.clone())));
        eventually("the source is written", || {
            let response = Client::try_connect(broker).and_then(|mut client| client.try_call(12, &request));
            response.is_ok_and(|it| it.responses[0].partition_responses.iter().all(|answer| answer.error_code == 0))
        });
        count += 1;
        thread::sleep(Duration::from_millis(30));
    }
    count
}

pub fn await_progress(relays: &mut [Relay]) {
    for index in 0..relays.len() {
        let (pid, before) = (relays[index].process.pid(), relays[index].commits());
        eventually("every relay commits", || {
            relays.iter_mut().for_each(Relay::revive);
            relays[index].commits() > if relays[index].process.pid() == pid { before } else { 0 }
        });
    }
}

#[test]
#[ignore = "needs the clients, PostgreSQL and MinIO; run tests/run"]
fn results_are_exact_while_agents_and_instances_are_killed() {
    let (cluster, addresses) = (Cluster::new(), [free_address(), free_address()]);
    let start = |address| {
        let launch = cluster.launch().flag("--listen", address).flag("--upkeep-interval", "1s");
        launch.flag("--group-initial-rebalance-delay", "0s").start()
    };
    let mut agents = Vec::from(addresses.map(start));
    TOPICS.iter().for_each(|topic| agents[0].client().create_topic(topic, PARTITIONS));
    let drivers = [Driver::java(), Driver::confluent_kafka(), Driver::franz_go()];
    let relay = |(driver, pair): (Driver, &[&str])| Relay::start(driver, addresses[0], pair[0], pair[1]);
    let mut relays: Vec<_> = drivers.into_iter().zip(TOPICS.windows(2)).map(relay).collect();

    let (producer, stop) = (agents[0].client().init_producer(), AtomicBool::new(false));
    let count = thread::scope(|scope| {
        let feeder = scope.spawn(|| feed(addresses[0], producer, &stop));
        let stopper = StopOnDrop(&stop);
        for address in addresses {
            await_progress(&mut relays);
            agents.remove(0).kill();
            agents.push(start(address));
            await_progress(&mut relays);
            for relay in relays.iter_mut().rev() {
                relay.kill_before_commit();
            }
        }
        drop(stopper);
        feeder.join().unwrap()
    });

    let expected: Vec<_> = (0..count).map(|number| format!("{number}+++")).collect();
    let client = &mut agents[0].client();
    for partition in 0..PARTITIONS {
        eventually("the last record arrives", || {
            relays.iter_mut().for_each(Relay::revive);
            all_committed(client, partition).last() == expected.last()
        });
        assert_eq!(all_committed(client, partition), expected);
    }
    // A transaction holds what one poll gave, which may be of either partition alone.
    let with_aborted = (0..PARTITIONS).map(|partition| {
        let records = client.fetch_all(TOPIC, partition);
        records.iter().filter(|record| record.key.is_none() && record.text().ends_with('+')).count()
    });
    let aborted = Vec::from_iter(with_aborted.map(|count| count - expected.len()));
    eprintln!("aborted records by partition: {aborted:?}");
    assert!(aborted.iter().any(|count| *count > 0), "no kill interrupted a transaction");
}
