//! ACLs, roles, quotas and the audit log. `differential::denials` compares each request's check with Apache Kafka's.

mod acls;
mod audit;
mod quotas;
mod roles;
mod unchanged;

use kafka_protocol::ResponseError;

use crate::support::{Agent, Batch, Client, Record};

const PASSWORD: &str = "a user's secret";

fn new_user(agent: &Agent, name: &str) -> Client {
    agent.admin().create_user(name, PASSWORD);
    agent.client_as(name, PASSWORD)
}

fn write(client: &mut Client, topic: &str) -> Result<(), ResponseError> {
    client.produce(topic, 0, Batch::new([Record::new("a record")])).map(drop)
}
