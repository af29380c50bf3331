use std::time::Duration;

use kafka_protocol::messages::{ApiVersionsRequest, MetadataRequest};

use super::{PASSWORD, new_user};
use crate::support::{
    Batch, Client, Dev, Record, eventually, fetch_request, kafka_tool, produce_request, request, text,
};

/// At the tests' 1,000 bytes a second, this takes longer than any hitch of the machine.
const LARGE: usize = 200_000;

fn set_quota(client: &mut Client, kind: &str, name: Option<&str>, key: &str, value: f64) {
    let mut alter = request!(AlterClientQuotasRequest {
        entries: [{ entity: [{ entity_type: kind }], ops: [{ key: key, value: value }] }]
    });
    alter.entries[0].entity[0].entity_name = name.map(text);
    assert_eq!(client.call(1, &alter).entries[0].error_code, 0);
}

/// Gives the throttle time.
fn send(client: &mut Client, bytes: usize) -> i32 {
    let response = client.call(12, &produce_request("t", [(0, Batch::new([Record::new("x".repeat(bytes))]))]));
    assert_eq!(response.responses[0].partition_responses[0].error_code, 0);
    response.throttle_time_ms
}

fn is_muted(client: &mut Client) -> bool {
    client.send(3, &request!(ApiVersionsRequest { client_software_name: "a", client_software_version: "1" }));
    client.is_silent_for(Duration::from_secs(1))
}

#[test]
#[ignore = "needs Apache Kafka's tools; run tests/run"]
fn kafka_configs_sets_describes_and_removes_quotas() {
    let agent = Dev::new().start();
    let configs = |line: &str| kafka_tool("ConfigCommand", agent.kafka, &Vec::from_iter(line.split(' '))).success();
    let entity = "--entity-type users --entity-name ANONYMOUS --entity-type clients --entity-default";
    configs(&format!("--alter {entity} --add-config producer_byte_rate=1000,consumer_byte_rate=2000"));
    configs(&format!("--alter {entity} --delete-config consumer_byte_rate"));
    let described = configs("--describe --entity-type users --entity-type clients");
    assert!(described.contains("'ANONYMOUS', the default client-id are producer_byte_rate=1000.0\n"), "{described}");
    agent.client().create_topic("t", 1);
    assert!(send(&mut agent.client(), LARGE) > 0);
}

#[test]
fn a_producer_over_its_users_quota_is_told_and_muted_and_others_are_not() {
    let agent = Dev::new().launch().with_logins().start();
    let (mut admin, mut ann, mut bob) = (agent.admin(), new_user(&agent, "ann"), new_user(&agent, "bob"));
    admin.create_topic("t", 1);
    set_quota(&mut admin, "user", None, "producer_byte_rate", 1000.0);
    assert_eq!(send(&mut ann, 100), 0);
    assert!((199_000..200_000).contains(&send(&mut ann, LARGE)));
    assert!(is_muted(&mut ann));
    assert_eq!(send(&mut bob, 100), 0);

    let mut again = agent.client_as("ann", PASSWORD);
    again.client_id = "another".into();
    assert!(send(&mut again, 100) > 0);
    set_quota(&mut admin, "user", Some("ann"), "producer_byte_rate", 1e9);
    assert_eq!(send(&mut agent.client_as("ann", PASSWORD), LARGE), 0);
    assert!(agent.terminate().success());
}

#[test]
fn a_short_pause_ends() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    client.create_topic("t", 1);
    set_quota(&mut client, "client-id", Some("test"), "producer_byte_rate", 100_000.0);
    assert!((500..510).contains(&send(&mut client, 150_000)));
    assert_eq!(client.call(0, &ApiVersionsRequest::default()).error_code, 0);
    assert!(agent.metric("virga_throttled_milliseconds_total", &[("quota", "producer_byte_rate")]) >= 500.0);
}

#[test]
fn a_consumer_over_its_quota_gets_one_batch_and_none_by_reconnecting() {
    let agent = Dev::new().start();
    let mut other = agent.client();
    other.client_id = "other".into();
    other.create_topic("t", 1);
    set_quota(&mut other, "client-id", Some("test"), "consumer_byte_rate", 1000.0);
    assert_eq!([LARGE; 2].map(|bytes| send(&mut other, bytes)), [0, 0]);
    let fetch = |client: &mut Client| {
        let response = client.call(12, &fetch_request("t", [(0, 0)]));
        let data = &response.responses[0].partitions[0];
        assert_eq!((data.error_code, data.high_watermark), (0, 2));
        (Batch::parse_all(data.records.as_ref().unwrap()).len(), response.throttle_time_ms > 0)
    };
    let mut limited = agent.client();
    assert_eq!(
        [fetch(&mut limited), fetch(&mut agent.client()), fetch(&mut other)],
        [(1, true), (0, true), (2, false)]
    );
    assert!(is_muted(&mut limited));
}

#[test]
fn connections_are_limited_by_user() {
    let agent = Dev::new().launch().with_acls().flag("--max-connections-per-user", 1).start();
    let mut first = new_user(&agent, "ann");
    first.call(12, &MetadataRequest::default());
    assert!(!agent.client_as("ann", PASSWORD).is_served());
    assert!(new_user(&agent, "bob").is_served());
    let mut admin = agent.admin();
    admin.call(12, &MetadataRequest::default());
    assert!(agent.admin().is_served());
    drop(first);
    eventually("the place is free", || agent.client_as("ann", PASSWORD).is_served());
}

#[test]
fn connections_are_limited_by_address() {
    let agent = Dev::new().launch().flag("--max-connections-per-ip", 2).start();
    let mut open = [agent.client(), agent.client()];
    for client in &mut open {
        client.call(12, &MetadataRequest::default());
    }
    assert!(!agent.client().is_served());
    drop(open);
    eventually("a place is free", || agent.client().is_served());
}

#[test]
fn a_burst_of_connections_beyond_their_rate_is_closed() {
    let agent = Dev::new().start();
    set_quota(&mut agent.client(), "ip", Some("127.0.0.1"), "connection_creation_rate", 1.0);
    let burst = [(); 100].map(|()| agent.client());
    assert!((2..50).contains(&burst.map(|mut client| client.is_served()).iter().filter(|served| **served).count()));
    eventually("the rate admits another", || agent.client().is_served());
}
