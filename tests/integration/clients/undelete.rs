//! Clients that keep running while their topic is deleted and undeleted.

use std::io::Write;

use super::driver::{Driver, show};
use super::group::Group;
use super::history::History;
use super::members::Members;
use super::side_by_side;
use crate::storage::{delete_topic, topic_command};
use crate::support::{Cluster, Dev, LATEST, Process, Record, eventually};

#[test]
#[ignore = "needs the clients, PostgreSQL and MinIO; run tests/run"]
fn consumers_that_lost_their_topic_get_it_back() {
    let cluster = Cluster::new();
    let agents = [(); 3].map(|()| cluster.launch().flag("--auto-create-topics", false).start());
    let (classic, modern) = ("group.protocol=classic", "group.protocol=consumer");
    let (of_java, of_librdkafka) = ("metadata.max.age.ms=3000", "topic.metadata.refresh.interval.ms=3000");
    let cases = [
        ("Java", (Driver::java(), classic, of_java)),
        ("Java, KIP-848", (Driver::java(), modern, of_java)),
        ("confluent-kafka", (Driver::confluent_kafka(), classic, of_librdkafka)),
        ("confluent-kafka, KIP-848", (Driver::confluent_kafka(), modern, of_librdkafka)),
    ];
    side_by_side(cases, |(driver, protocol, refresh)| {
        let history = History::new();
        let (group, process) = (Group::new(agents[0].kafka, &history), Members::start(&driver, &history));
        // Before it rejoins, Java's classic consumer tries to commit for the missing topic until this time is up.
        let patience = if (protocol, refresh) == (classic, of_java) { 15_000 } else { 300_000 };
        let patience = format!("max.poll.interval.ms={patience}");
        group.join(&process, "a", &[protocol, refresh, &patience, "auto.commit.interval.ms=100"]);
        group.settle(["a"]);
        eventually("the member has committed", || group.committed() == group.ends());
        delete_topic(&mut agents[1].client(), &group.name);
        eventually("the member has given its partitions up", || group.owners().is_empty());
        topic_command(&agents[2], &format!("undelete {}", group.name)).success();
        group.settle(["a"]);
        process.finish();
    });
}

#[test]
#[ignore = "needs the clients; run tests/run"]
fn idempotent_producers_go_on_and_lose_no_acknowledged_record() {
    let cases = [
        ("Java", (Driver::java(), None)),
        ("confluent-kafka", (Driver::confluent_kafka(), Some("enable.idempotence=true"))),
        ("franz-go", (Driver::franz_go(), None)),
    ];
    side_by_side(cases, |(driver, setting)| {
        let agent = Dev::new().launch().flag("--auto-create-topics", false).start();
        let mut client = agent.client();
        client.create_topic("t", 1);
        let (reading, mut input) = std::io::pipe().unwrap();
        let mut command = driver.command(&["produce", &agent.kafka.to_string(), "t"]);
        let mut producer = Process::spawn_reading(command.args(setting), reading.into());
        let mut sent = 0;
        let mut send_until = |what: &str, is_done: &mut dyn FnMut(usize) -> bool| {
            let first = sent;
            eventually(what, || {
                input.write_all(show(0, &Record::new(sent.to_string())).as_bytes()).unwrap();
                sent += 1;
                is_done(first)
            });
        };
        send_until("it writes", &mut |_| client.offset("t", 0, LATEST) > 0);
        delete_topic(&mut client, "t");
        let lookups = || agent.metric("virga_requests_total", &[("api", "Metadata")]);
        let before = lookups();
        send_until("it has found the topic missing", &mut |_| lookups() > before + 1.0);
        topic_command(&agent, "undelete t").success();
        send_until("it writes again", &mut |first| {
            client.fetch_values("t", 0).iter().any(|value| value.parse::<usize>().unwrap() >= first)
        });
        drop(input);

        let (outcomes, log) = (producer.wait().stdout, client.fetch_values("t", 0));
        assert_eq!(outcomes.lines().count(), sent);
        for (number, outcome) in outcomes.lines().enumerate().filter(|(_, line)| !line.starts_with("failed")) {
            assert_eq!(log[outcome.parse::<usize>().unwrap()], number.to_string());
        }
    });
}
