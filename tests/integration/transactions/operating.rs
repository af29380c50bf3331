//! What operators do: list, describe and abort.

use kafka_protocol::ResponseError::InvalidProducerEpoch;
use kafka_protocol::messages::ListTransactionsRequest;

use super::producer::{Producer, TransactionVersion};
use super::{TOPIC, all_committed, ends};
use crate::support::{Cluster, Dev, Record, kafka_tool};
use crate::zones::await_brokers;

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_brokers_together_list_each_id_once() {
    let cluster = Cluster::new();
    let agents = [cluster.start(), cluster.start()];
    let mut clients = agents.each_ref().map(|agent| agent.client());
    for client in &mut clients {
        await_brokers(client, &[agents[0].kafka, agents[1].kafka]);
    }
    let names: Vec<_> = (10..40).map(|number| format!("teller-{number}")).collect();
    names.iter().for_each(|name| drop(Producer::init(&mut clients[0], name, TransactionVersion::V2)));
    let lists = clients.map(|mut client| client.call(2, &ListTransactionsRequest::default()).transaction_states);
    let mut listed: Vec<_> = lists.iter().flatten().map(|entry| entry.transactional_id.to_string()).collect();
    listed.sort();
    assert_eq!(listed, names);
}

#[test]
#[ignore = "needs Apache Kafka's tools; run tests/run"]
fn kafkas_tool_describes_and_aborts_a_whole_transaction() {
    let dev = Dev::new();
    let agent = dev.start();
    let client = &mut agent.client();
    client.create_topic(TOPIC, 2);
    let mut producer = Producer::init(client, "teller", TransactionVersion::V1);
    (0..2).for_each(|partition| producer.send(client, partition, "void"));
    let tool = |arguments: &str| {
        let arguments = Vec::from_iter(arguments.split(' '));
        kafka_tool("TransactionsCommand", agent.kafka, &arguments).success()
    };
    let described = tool("describe --transactional-id teller");
    assert!(described.contains("Ongoing") && described.contains("payments-1"), "{described}");

    tool("abort --topic payments --partition 0 --start-offset 0");
    for partition in 0..2 {
        assert_eq!(ends(client, partition), (2, 2));
        assert!(all_committed(client, partition).is_empty());
    }
    assert_eq!(producer.produce(client, 0, Record::new("late")), Err(InvalidProducerEpoch));
}
