//! `virga import`, from Apache Kafka, from another Virga, and from a source that misbehaves.

mod connecting;
mod estate;
mod halts;
mod long;
mod old_broker;
mod records;
mod writer;

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::LazyLock;

use kafka_protocol::messages::fetch_response::PartitionData;
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::api::Api;
use crate::commands::{assert_exit, virga};
use crate::support::{
    Agent, Client, Dev, EARLIEST, Exit, Kafka, LATEST, Launch, Record, eventually, eventually_some, fetch_request,
    free_address, request,
};
use crate::transactions::committed_records;

/// An Apache Kafka with ACLs, in which clients without a login may do everything.
struct Estate {
    kafka: Kafka,
    /// The listener for SCRAM-SHA-256.
    logins: SocketAddr,
}

const AUTHORIZER: [&str; 2] =
    ["authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS"];

impl Estate {
    /// The tests of this suite share it, so each imports only its own topics.
    fn shared() -> &'static Estate {
        static SHARED: LazyLock<Estate> = LazyLock::new(|| {
            let logins = free_address();
            let settings = [&AUTHORIZER[..], &["log.retention.hours=1000"]].concat();
            Estate { kafka: Kafka::start_with_logins(logins, &settings), logins }
        });
        &SHARED
    }
}

/// The file of a source, which agents know as `old`.
pub struct Source(NamedTempFile);

impl Source {
    pub fn new(address: impl Display, more: &str) -> Source {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("bootstrap.servers={address}\n{more}")).unwrap();
        Source(file)
    }

    pub fn given_to(&self, launch: Launch) -> Launch {
        launch.flag("--source", format!("old={}", self.0.path().display()))
    }

    /// It looks at the source more often than usual.
    #[track_caller]
    fn dev(&self) -> Agent {
        self.given_to(Dev::new().launch()).flag("--upkeep-interval", "300ms").start()
    }
}

/// Runs `virga import` with these words.
#[track_caller]
fn import(agent: &Agent, words: &str) -> Exit {
    virga(agent, &format!("import {words}")).run()
}

#[track_caller]
fn status(agent: &Agent) -> Value {
    Api::of(agent).get("imports/old")
}

/// Waits until the part of the status at a JSON pointer holds this text.
#[track_caller]
fn await_status(agent: &Agent, pointer: &str, text: &str) {
    let has_it = || status(agent).pointer(pointer).is_some_and(|part| part.to_string().contains(text));
    eventually(&format!("{pointer} has {text:?}"), has_it);
}

/// Where the committed records of a partition start and end, unless it does not exist yet.
fn bounds(client: &mut Client, topic: &str, partition: i32) -> Option<[i64; 2]> {
    let [start, end] = [EARLIEST, LATEST].map(|timestamp| {
        let request = request!(ListOffsetsRequest {
            replica_id: -1, isolation_level: 1_i8,
            topics: [{ name: topic, partitions: [{ partition_index: partition, timestamp: timestamp }] }]
        });
        let listed = client.call(7, &request).topics.remove(0).partitions.remove(0);
        (listed.error_code == 0).then_some(listed.offset)
    });
    Some([start?, end?])
}

/// What a consumer of committed records gets.
#[track_caller]
fn committed(client: &mut Client, topic: &str, partition: i32) -> Vec<Record> {
    let [start, end] = eventually_some("the partition has a leader", || bounds(client, topic, partition));
    let (mut offset, mut records) = (start, Vec::new());
    while offset < end {
        let request = fetch_request(topic, [(partition, offset)]).with_isolation_level(1);
        let fetched: PartitionData = client.call(12, &request).responses.remove(0).partitions.remove(0);
        // A copy's log start follows its source's, and may have moved since it was asked for.
        if fetched.error_code != 0 && bounds(client, topic, partition).is_some_and(|[moved, _]| moved > offset) {
            return committed(client, topic, partition);
        }
        assert_eq!(fetched.error_code, 0, "{topic}-{partition} at {offset}");
        let (before, aborted) = (offset, fetched.aborted_transactions.clone().unwrap_or_default());
        records.extend(committed_records(fetched.with_aborted_transactions(Some(aborted)), &mut offset));
        assert!(offset > before, "a fetch of {topic}-{partition} at {offset} made no progress towards {end}");
    }
    records.retain(|record| record.offset >= start);
    records
}

#[track_caller]
fn await_bounds(source: &mut Client, copy: &mut Client, topic: &str, partition: i32) {
    eventually(&format!("{topic}-{partition} has the source's bounds"), || {
        bounds(source, topic, partition).is_some_and(|wanted| bounds(copy, topic, partition) == Some(wanted))
    });
}

/// Waits until the copy has caught up, and gives the records that both have.
#[track_caller]
fn assert_same(source: &mut Client, copy: &mut Client, topic: &str, partition: i32) -> Vec<Record> {
    await_bounds(source, copy, topic, partition);
    let records = committed(source, topic, partition);
    assert!(committed(copy, topic, partition) == records, "{topic}-{partition} differs");
    records
}
