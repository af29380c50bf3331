//! An agent whose clock is wrong destroys nothing, refuses nothing for good, and makes way for the others.

use std::thread::sleep;
use std::time::Duration;

use kafka_protocol::ResponseError::{KafkaStorageError, RequestTimedOut};

use super::machine::Machine;
use super::probes::now;
use crate::groups::{at, commit, commit_request, committed, patiently};
use crate::storage::{delete_topic, topic_command};
use crate::support::{Agent, Batch, Cluster, Record, eventually, eventually_some};
use crate::transactions::producer::{Producer, TransactionVersion};
use crate::transactions::{TOPIC, await_checkpoint};

const MONTH: i64 = 30 * 24 * 3600;

fn fresh(value: &str) -> Batch {
    Batch::new([Record::new(value).at(now())])
}

fn await_complaint(agent: &Agent) {
    eventually("the agent says what is wrong", || agent.log().contains("clock and the database's disagree"));
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and libfaketime; run tests/run"]
fn a_clock_that_was_ahead_has_expired_nothing() {
    let (cluster, machine) = (Cluster::new(), Machine::new());
    let agent = machine.host(cluster.launch()).flag("--upkeep-interval", "100ms").start();
    let client = &mut agent.client();
    client.create_topic(TOPIC, 1);
    let mut transactional = Producer::init(client, "relay", TransactionVersion::V2);
    let batch = fresh("young").producer(client.init_producer(), 0, 0);
    assert_eq!(client.produce(TOPIC, 0, &batch), Ok(0));
    patiently(|| commit(client, &commit_request("g", TOPIC, 1))).unwrap();
    client.create_topic("deleted", 1);
    delete_topic(client, "deleted");
    await_checkpoint(&cluster);

    machine.skew_clock(MONTH);
    await_complaint(&agent);
    assert!(topic_command(&agent, "list --deleted").success().contains("deleted"));
    // Every job has many turns, before the clock is put right and after.
    for seconds in [MONTH, 0] {
        machine.skew_clock(seconds);
        sleep(Duration::from_secs(2));
    }

    assert_eq!(eventually_some("writes resume", || agent.client().produce(TOPIC, 0, &batch).ok()), 0);
    assert_eq!(client.fetch_values(TOPIC, 0), ["young"]);
    assert_eq!(patiently(|| committed(client, "g")), Ok(vec![at(TOPIC, 1)]));
    assert_eq!(transactional.abort(client), Ok(()));
    topic_command(&agent, "undelete deleted").success();
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and libfaketime; run tests/run"]
fn an_agent_whose_clock_is_behind_makes_way_and_no_other_starts_by_it() {
    let (cluster, machine) = (Cluster::new(), Machine::new());
    let agent = machine.host(cluster.launch()).start();
    agent.client().create_topic(TOPIC, 1);
    patiently(|| commit(&mut agent.client(), &commit_request("g", TOPIC, 1))).unwrap();

    machine.skew_clock(-MONTH);
    eventually("it takes no clients", || agent.metric("virga_fit", &[]) == 0.0);
    assert_eq!(agent.client().produce(TOPIC, 0, fresh("refused")), Err(KafkaStorageError));
    let other = cluster.start();
    patiently(|| commit(&mut other.client(), &commit_request("g", TOPIC, 2))).unwrap();

    machine.skew_clock(-60);
    let refusal = machine.host(cluster.launch()).try_start().err().expect("a refusal");
    assert!(refusal.stderr.contains("clock and the database's disagree"), "{}", refusal.stderr);

    machine.skew_clock(0);
    // A write that is under way when the agent learns of the other one has an unknown outcome, and may be in the log.
    let mut unknown = 0;
    let offset = eventually_some("writes resume", || {
        let written = agent.client().produce(TOPIC, 0, fresh("kept"));
        unknown += i64::from(written == Err(RequestTimedOut));
        written.ok()
    });
    assert!(offset <= unknown, "a write that surely failed is in the log");
    assert!(other.client().fetch_values(TOPIC, 0).iter().all(|value| value == "kept"));
}
