//! The clock steps a day ahead, on the database and its agents together, and is then corrected.

use std::thread::sleep;
use std::time::{Duration, UNIX_EPOCH};

use kafka_protocol::ResponseError::KafkaStorageError;

use super::*;
use crate::faults::machine::Machine;
use crate::groups::{commit, commit_request, patiently};
use crate::support::{Batch, Cluster, Dev, Launch, Record};
use crate::transactions::TOPIC as TRANSACTIONAL;
use crate::transactions::producer::{Producer, TransactionVersion};

const DAY: i64 = 24 * 3600;

fn step_ahead_and_back(machine: &Machine, agent: &Agent, meanwhile: impl FnOnce()) {
    machine.skew_clock(DAY);
    eventually("the agent names the clock", || agent.log().contains("the database's clock stepped ahead"));
    // Each process, and each of PostgreSQL's, keeps its old clock for up to two seconds.
    sleep(Duration::from_secs(3));
    // That dates a journal entry. The bucket would refuse an upload that is signed a day ahead.
    eventually("a change is made", || commit(&mut agent.client(), &commit_request("g", TOPIC, 1)).is_ok());
    meanwhile();
    machine.skew_clock(0);
}

fn fresh(value: &str) -> Batch {
    Batch::new([Record::new(value).at(UNIX_EPOCH.elapsed().unwrap().as_millis() as i64)])
}

fn write(agent: &Agent, value: &str) -> i64 {
    eventually_some("a write is taken", || agent.client().produce(TOPIC, 0, fresh(value)).ok())
}

fn await_slew(agent: &Agent) {
    eventually("the journal's time leads", || agent.metric("virga_clock_lead_seconds", &[]) > 0.9 * DAY as f64);
}

/// All that goes by the journal's time still works, and what goes by the records' own times is not hastened.
fn assert_time_runs(agent: &Agent) {
    await_slew(agent);
    let client = &mut agent.client();
    let count = |name| agent.metric(name, &[]);
    let jobs = ["virga_upkeep_swaps_total", "virga_deleted_objects_total", "virga_checkpoints_total"];
    let before = jobs.map(count);
    let offset = write(agent, "after");
    patiently(|| commit(client, &commit_request("g", TOPIC, 2))).unwrap();

    client.create_topic_with("brief", 1, &[("retention.ms", "3600000"), ("virga.latency", "normal")]);
    client.produce("brief", 0, fresh("young")).unwrap();

    let timeouts = count("virga_transaction_timeouts_total");
    let mut abandoned = Producer::with_timeout(client, "abandoned", TransactionVersion::V2, 2000).unwrap();
    abandoned.send(client, 0, "never committed");
    eventually("the transaction times out", || count("virga_transaction_timeouts_total") > timeouts);
    eventually("upkeep goes on", || {
        write(agent, "more");
        sleep(Duration::from_millis(500));
        jobs.iter().zip(before).all(|(name, before)| count(name) > before)
    });
    assert_eq!(client.fetch_values(TOPIC, 0)[offset as usize], "after");
    assert_eq!(client.fetch_values("brief", 0), ["young"]);
    eventually("nothing has stalled", || agent.get("/readyz").1 == "ready\n");
}

fn with_quick_upkeep(launch: Launch) -> Launch {
    launch.flag("--upkeep-interval", "500ms").flag("--merge-after", "1s").flag("--delete-after", "1s")
}

fn create_topics(agent: &Agent) {
    create_topic(agent);
    agent.client().create_topic(TRANSACTIONAL, 1);
}

#[test]
#[ignore = "needs libfaketime; run tests/run"]
fn dev_recovers_while_it_runs_and_when_it_starts() {
    let (dev, machine) = (Dev::new(), Machine::new());
    let launch = with_quick_upkeep(machine.host(dev.launch()));
    let agent = launch.clone().start();
    create_topics(&agent);
    step_ahead_and_back(&machine, &agent, || _ = write(&agent, "during"));
    assert_time_runs(&agent);
    assert!(agent.log().contains("clock was set back") && agent.log().contains("behind the journal's time"));
    agent.terminate();

    let agent = launch.flag("--create-topic", "at-the-start").start();
    await_slew(&agent);
    write(&agent, "restarted");
    assert_eq!(agent.client().fetch_values(TOPIC, 0)[0], "during");
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and libfaketime; run tests/run"]
fn a_cluster_recovers_and_its_backup_goes_on() {
    let machine = Machine::new();
    let server = machine.host_postgres();
    let cluster = Cluster::on(server.database());
    let launch =
        with_quick_upkeep(machine.host(cluster.launch())).flag("--backup-interval", "2s").flag("--backup-keep", "1s");
    let (agent, doomed) = (launch.clone().start(), launch.clone().start());
    create_topics(&agent);
    write(&agent, "before");
    step_ahead_and_back(&machine, &agent, || doomed.kill());
    eventually("an agent that died meanwhile is forgotten", || agent.metric("virga_live_agents", &[]) == 1.0);
    assert_time_runs(&agent);
    let newcomer = launch.start();
    write(&newcomer, "last");
    let all = newcomer.client().fetch_values(TOPIC, 0);
    agent.terminate();
    newcomer.terminate();

    // The restored journal's time is ahead of the new database's clock too.
    let restored = Cluster { bucket: cluster.bucket.clone(), ..Cluster::new() };
    restored.restore().run().success();
    let agent = restored.start();
    write(&agent, "restored");
    let values = Vec::from_iter(agent.client().fetch_data(TOPIC, 0).iter().map(Record::text));
    assert_eq!(values, [all, vec!["restored".into()]].concat());
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and libfaketime; run tests/run"]
fn a_cluster_at_format_1_names_the_clock_and_recovers_when_it_is_raised() {
    let machine = Machine::new();
    let server = machine.host_postgres();
    let cluster = Cluster::on(server.database());
    let agent = machine.host(cluster.launch()).env("VIRGA_PRETEND", "FoundedAtFormat1").start();
    create_topic(&agent);
    step_ahead_and_back(&machine, &agent, || ());
    await_stall(&agent, "clock", "virga format --raise");
    assert_eq!(agent.client().produce(TOPIC, 0, Batch::of(["refused"])), Err(KafkaStorageError));
    assert_eq!([agent.status("/healthz"), agent.status("/readyz")], [200, 200]);

    Launch::new(&["format", "--raise"]).flag("--metadata", cluster.database.url()).run().success();
    await_recovery(&agent, "clock");
    assert_eq!(write(&agent, "taken"), 0);
}
