//! Real share consumers, and Kafka's own tools, with their default settings.

use super::*;
use crate::clients::driver::Driver;

/// Each client is sent to the agents of the other zone than the group's owner, so all its requests are forwarded.
fn works_through(driver: &Driver) {
    let cluster = Cluster::new();
    let agents = ["a", "b", "b"].map(|zone| cluster.launch().flag("--zone", zone).start());
    let mut client = agents[0].client();
    client.create_topic(TOPIC, 4);
    client.configure_group(GROUP, &[EARLIEST_FIRST]);
    client.use_dead_letters(GROUP);
    join(&agents[0]).leave();
    let mut expected = Vec::new();
    for partition in 0..4 {
        let values = Vec::from_iter((0..700).map(|number| format!("{partition}-{number}-{}", "x".repeat(60))));
        client
            .produce(TOPIC, partition, Batch::of(&values).codec([Codec::None, Codec::Lz4][partition as usize % 2]))
            .unwrap();
        expected.extend(values.into_iter().map(|value| format!("{value} 1")));
    }
    let share = |count: usize, mode: &str| {
        let words = ["share", &agents[1].kafka.to_string(), GROUP, TOPIC, &count.to_string(), mode];
        let mut lines = Vec::from_iter(run(&mut driver.command(&words)).success().lines().map(String::from));
        lines.sort();
        lines
    };
    expected.sort();
    assert!(share(expected.len(), "implicit") == expected);
    assert_eq!(client.share_offsets(GROUP), [(700, 0); 4]);

    client.produce(TOPIC, 0, Batch::of(["accept", "reject", "release"])).unwrap();
    assert_eq!(share(4, "explicit"), ["accept 1", "reject 1", "release 1", "release 2"]);
    eventually("all is finished", || client.share_offsets(GROUP)[0] == (703, 0));
    assert_eq!(client.fetch_values(DEAD_LETTERS, 0), ["reject"]);
}

#[test]
#[ignore = "needs the client, PostgreSQL and MinIO; run tests/run"]
fn java() {
    works_through(&Driver::java());
}

#[test]
#[ignore = "needs the client, PostgreSQL and MinIO; run tests/run"]
fn franz_go() {
    works_through(&Driver::franz_go());
}

#[test]
#[ignore = "needs the client, PostgreSQL and MinIO; run tests/run"]
fn confluent_kafka() {
    works_through(&Driver::confluent_kafka());
}

#[test]
#[ignore = "needs Kafka's tools; run tests/run"]
fn kafkas_share_tools_work() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    client.produce(TOPIC, 0, Batch::of(["one", "two", "three"])).unwrap();
    let tool = |class: &str, words: &str| {
        let output = kafka_tool(class, agent.kafka, &Vec::from_iter(words.split(' '))).success();
        Vec::from_iter(output.split_whitespace()).join(" ")
    };
    let groups = |words: &str| tool("consumer.group.ShareGroupCommand", words);
    tool("ConfigCommand", "--group workers --alter --add-config share.auto.offset.reset=earliest");
    assert_eq!(tool("consumer.ConsoleShareConsumer", "--group workers --topic jobs --max-messages 3"), "one two three");

    groups("--group workers --reset-offsets --topic jobs --to-earliest --execute");
    let described = groups("--group workers --describe");
    assert!(described.contains("workers jobs 0 0 3"), "{described}");
    let report = tool("ShareConsumerPerformance", "--group workers --topic jobs --num-records 3 --timeout 100000");
    assert!(report.contains(", 3, ") && !report.contains("WARNING"), "{report}");
    assert!(groups("--list --state").contains("workers Empty"));
    groups("--group workers --delete-offsets --topic jobs");
    assert_eq!(client.share_offsets(GROUP), []);
    assert!(groups("--group workers --delete").contains("successful"));
}
