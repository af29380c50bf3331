//! Logging in, by every mechanism and on every port.

mod clients;
mod issuer;
#[cfg(feature = "gssapi")]
mod kerberos;
mod passwords;
mod strangers;
pub mod tls;
mod tokens;

use std::net::SocketAddr;
use std::process::Command;

use crate::clients::driver::{parse, show};
use crate::support::{Agent, Client, Record, run, run_with_input, unique};

/// Whom the audit log names for a change that is made on this connection.
fn user_of(agent: &Agent, client: &mut Client) -> String {
    let subject = unique("user");
    client.create_user(&subject, "any");
    let event = agent.events().into_iter().find(|event| event["subject"] == subject.as_str()).unwrap();
    event["user"].as_str().unwrap().into()
}

/// Has a driver write a record to the topic `t`, and read it back.
fn round_trip(broker: SocketAddr, driver: impl Fn(&[&str]) -> Command) {
    let (broker, record) = (broker.to_string(), Record::new(unique("value")));
    let offset = run_with_input(&mut driver(&["produce", &broker, "t"]), show(0, &record).as_bytes()).success();
    let offset: usize = offset.trim().parse().unwrap_or_else(|_| panic!("the send {offset}"));
    let read = run(&mut driver(&["read", &broker, "t", "1", &(offset + 1).to_string()])).success();
    assert_eq!(parse(read.lines().nth(offset).unwrap()).1.value, record.value);
}

/// A Java client's setting for a login module.
fn jaas(module: &str, options: &str) -> String {
    format!("sasl.jaas.config={module} required {options};")
}
