//! With its default settings, every client produces, consumes in a group, commits, and resumes there in a new process.

use std::net::SocketAddr;
use std::sync::LazyLock;

use super::driver::Driver;
use super::group::{Group, PARTITIONS};
use super::history::{Deed, History};
use super::members::Members;
use super::{kcat, side_by_side};
use crate::support::{Cluster, Record, eventually};

pub enum Program {
    Driver(Driver),
    Kcat,
}

pub fn every_client() -> [(&'static str, Program); 10] {
    [
        ("Java 4", Program::Driver(Driver::java())),
        ("Java 3", Program::Driver(Driver::java_3())),
        ("confluent-kafka", Program::Driver(Driver::confluent_kafka())),
        ("kcat", Program::Kcat),
        ("franz-go", Program::Driver(Driver::franz_go())),
        ("sarama", Program::Driver(Driver::sarama())),
        ("kafka-go", Program::Driver(Driver::kafka_go())),
        ("kafka-python", Program::Driver(Driver::kafka_python())),
        ("aiokafka", Program::Driver(Driver::aiokafka())),
        ("KafkaJS", Program::Driver(Driver::kafkajs())),
    ]
}

#[test]
#[ignore = "needs the clients, PostgreSQL and MinIO; run tests/run"]
fn every_client_resumes_where_it_committed() {
    let cluster = Cluster::new();
    let agent = cluster.start();
    side_by_side(every_client(), |client| resumes(&client, agent.kafka, |_| {}));
}

mod long {
    use super::*;
    use crate::storage::{delete_topic, topic_command};

    #[test]
    #[ignore = "needs the clients, PostgreSQL and MinIO; run tests/run"]
    fn every_client_resumes_in_an_undeleted_topic() {
        let cluster = Cluster::new();
        let agents = [(); 3].map(|()| cluster.start());
        let undo = |topic: &str| {
            delete_topic(&mut agents[1].client(), topic);
            topic_command(&agents[2], &format!("undelete {topic}")).success();
        };
        side_by_side(every_client(), |client| resumes(&client, agents[0].kafka, undo));
    }
}

/// `meanwhile` gets the topic's name whenever no member runs.
fn resumes(client: &Program, broker: SocketAddr, meanwhile: impl Fn(&str)) {
    let history = History::new();
    let group = Group::new(broker, &history);
    // The second records are written while no member runs, so neither end of the log is the place to resume from.
    for (member, offsets) in [("first", 0..3), ("second", 3..5)] {
        let places = (0..PARTITIONS as usize).flat_map(|index| offsets.clone().map(move |offset| (index, offset)));
        let written: Vec<_> = places.map(|(index, offset)| (index, record(index, offset))).collect();
        client.produce(&group, &written);
        meanwhile(&group.name);

        let mut read = client.consume(&group, &group.name, &history, member, written.len());
        read.sort_by_key(|(partition, _)| *partition);
        assert_eq!(read, written);
        assert_eq!(group.committed(), [offsets.end; PARTITIONS as usize]);
    }
}

fn record(partition: usize, offset: i64) -> Record {
    let record = Record::new(format!("välue {partition} {offset}")).key(format!("key {offset}"));
    Record { offset, ..record.at(*TIME).header("name", Some("content")) }
}

static TIME: LazyLock<i64> = LazyLock::new(|| Record::null().timestamp);

impl Program {
    fn produce(&self, group: &Group, records: &[(usize, Record)]) {
        match self {
            Program::Driver(driver) => {
                let offsets = driver.produce_to_each(group.broker, &group.name, &[], records);
                assert_eq!(offsets, Vec::from_iter(records.iter().map(|(_, record)| record.offset)));
            }
            Program::Kcat => {
                for together in records.chunk_by(|a, b| a.0 == b.0) {
                    let records = Vec::from_iter(together.iter().map(|(_, record)| record.clone()));
                    kcat::produce(group.broker, &group.name, together[0].0 as i32, &[], &records);
                }
            }
        }
    }

    /// Runs a member in a process of its own, until it has read at least `count` records.
    pub fn consume(
        &self,
        group: &Group,
        topic: &str,
        history: &History,
        member: &str,
        count: usize,
    ) -> Vec<(usize, Record)> {
        let Program::Driver(driver) = self else {
            // kcat cannot choose the timestamps that it writes.
            let read = kcat::consume(group.broker, &group.name, topic, count);
            return read.into_iter().map(|(partition, record)| (partition, record.at(*TIME))).collect();
        };
        let placed = |deed| if let Deed::Read(_, partition, record) = deed { Some((partition, record)) } else { None };
        let read = || Vec::from_iter(group.deeds(member).into_iter().filter_map(placed));
        let process = Members::start(driver, history);
        group.subscribe(&process, member, topic, &[]);
        eventually("the member has read the records", || {
            process.assert_running();
            read().len() >= count
        });
        process.finish();
        read()
    }
}
