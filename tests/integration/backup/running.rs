//! Real clients that stay running while acknowledged records are lost.

use std::collections::BTreeSet;
use std::io::{self, PipeWriter, Write};
use std::net::SocketAddr;

use super::*;
use crate::clients::driver::{self, Driver};
use crate::clients::history::{Deed, History};
use crate::clients::members::Members;
use crate::support::{Client, Process, Record, free_address};

/// A client's idempotent producer, and its consumer in a group of its own.
struct Running {
    name: &'static str,
    input: PipeWriter,
    producer: Process,
    consumer: Members,
}

struct Clients {
    running: Vec<Running>,
    history: History,
}

impl Clients {
    fn start(broker: SocketAddr) -> Clients {
        const COMMIT_OFTEN: &str = "auto.commit.interval.ms=200";
        let history = History::new();
        let start = |(name, driver, producing, consuming): (&'static str, Driver, &[&str], &[&str])| {
            let (output, input) = io::pipe().unwrap();
            let mut command = driver.command(&["produce", &broker.to_string(), TOPIC]);
            let producer = Process::spawn_reading(command.args(producing), output.into());
            let consumer = Members::start(&driver, &history);
            consumer.join(name, broker, name, TOPIC, consuming);
            Running { name, input, producer, consumer }
        };
        Client::connect(broker).create_topic(TOPIC, 1);
        let running = [
            ("java", Driver::java(), &[][..], &[COMMIT_OFTEN][..]),
            ("librdkafka", Driver::confluent_kafka(), &["enable.idempotence=true"], &["group.protocol=consumer"]),
            ("franz-go", Driver::franz_go(), &[], &[COMMIT_OFTEN]),
        ];
        Clients { running: running.map(start).into(), history }
    }

    /// Each producer sends two records, and each consumer must read them all.
    #[track_caller]
    fn exchange(&mut self, round: &str) {
        let mut sent = BTreeSet::new();
        for (client, number) in self.running.iter().flat_map(|client| [(client, 1), (client, 2)]) {
            let value = format!("{round} {} {number}", client.name);
            (&client.input).write_all(driver::show(0, &Record::new(value.clone())).as_bytes()).unwrap();
            sent.insert(value);
        }
        eventually(&format!("every consumer has read the records that are {round}"), || {
            self.running.iter_mut().all(|client| {
                client.producer.assert_running();
                client.consumer.assert_running();
                let deeds = self.history.events("").into_iter().filter(|event| event.member == client.name);
                let read = deeds
                    .filter_map(|it| if let Deed::Read(.., record) = it.deed { Some(record.text()) } else { None });
                BTreeSet::from_iter(read).is_superset(&sent)
            })
        });
    }

    #[track_caller]
    fn finish(self, agent: &Agent) {
        let mut offsets = BTreeSet::new();
        for Running { name, input, mut producer, consumer } in self.running {
            drop(input);
            let acknowledged = producer.wait().success();
            offsets.extend(acknowledged.lines().map(|it| it.parse::<i64>().unwrap_or_else(|_| panic!("{name}: {it}"))));
            consumer.finish();
        }
        assert_eq!(offsets.len(), 18, "no offset is given out twice");
        let records = agent.client().fetch_data(TOPIC, 0);
        let count = |round| records.iter().filter(|record| record.text().starts_with(round)).count();
        assert_eq!([count("old"), count("new")], [6, 6]);
        // One that was read before it was acknowledged may have been sent again.
        assert!(count("lost") < 6);
    }
}

#[test]
#[ignore = "needs the clients, PostgreSQL and MinIO; run tests/run"]
fn clients_carry_on_after_a_restore_and_skip_no_new_record() {
    let (cluster, address) = (Cluster::new(), free_address());
    let agent = prompt(&cluster).flag("--listen", address).start();
    let mut clients = Clients::start(address);
    clients.exchange("old");
    await_backup(&cluster);
    agent.terminate();
    let agent = reckless(&cluster).flag("--listen", address).start();
    clients.exchange("lost");

    agent.freeze();
    lose_database(&cluster);
    cluster.restore().run().success();
    agent.thaw();
    let exit = agent.wait();
    let last = exit.stderr.lines().last().unwrap();
    assert!(last.contains("restored under this agent") || last.contains("superseded"), "{exit:?}");

    let agent = cluster.launch().flag("--listen", address).start();
    clients.exchange("new");
    clients.finish(&agent);
}

#[test]
#[ignore = "needs the clients, PostgreSQL and MinIO; run tests/run"]
fn clients_and_agents_carry_on_after_a_failover_to_a_standby_that_was_behind() {
    let cluster = Cluster::new();
    let agent = cluster.launch().flag("--upkeep-interval", "1h").start();
    let mut clients = Clients::start(agent.kafka);
    clients.exchange("old");
    let kept = head(&cluster);
    clients.exchange("lost");
    let issued = agent.client().init_producer();
    await_backup(&cluster);

    cluster.sql(&format!("DELETE FROM virga.journal WHERE number > {kept}"));
    clients.exchange("new");
    assert!(agent.client().init_producer() > issued);
    clients.finish(&agent);

    // The backup follows the history that won.
    let records = agent.client().fetch_data(TOPIC, 0);
    let started_over = format!(
        "SELECT count(*) FROM virga.backup b JOIN virga.journal j ON (j.number, j.stamp) = (b.through, b.stamp)
         WHERE b.through >= {} AND b.snapshot_time > b.restarted",
        head(&cluster)
    );
    eventually("the backup has started over", || cluster.number(&started_over) == 1);
    agent.terminate();
    let new = successor(&cluster);
    new.restore().run().success();
    assert_eq!(new.start().client().fetch_data(TOPIC, 0), records);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_agent_leaves_an_emptied_database_to_the_restore() {
    let cluster = Cluster::new();
    let agent = prompt(&cluster).start();
    agent.client().create_topic(TOPIC, 1);
    await_backup(&cluster);
    lose_database(&cluster);
    assert_fails(cluster.launch(), "virga restore");
    assert_stops(agent, "emptied or restored under this agent");
    cluster.restore().run().success();
}
