//! Agents whose figures cannot be had.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{client, counted, row, usage};
use crate::api::{Api, each};
use crate::commands::virga;
use crate::support::{Agent, Batch, Cluster, eventually, eventually_some};

/// Each missing agent's address, and the reason.
fn missing(answer: &Value) -> Vec<(String, String)> {
    let agents = answer["agents"].as_array().unwrap().iter();
    agents.filter_map(|it| Some((it["address"].as_str()?.into(), it["missing"].as_str()?.into()))).collect()
}

#[track_caller]
fn await_missing(asked: &Agent, route: &str, absent: &Agent, why: &str) -> Value {
    eventually_some(&format!("{route} says: {why}"), || {
        let answer = Api::of(asked).get(route);
        let is_told =
            matches!(&missing(&answer)[..], [(at, reason)] if *at == absent.kafka.to_string() && reason.contains(why));
        (is_told && answer["missing_agents"] == 1).then_some(answer)
    })
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_frozen_agent_is_missing_everywhere_until_it_is_back_or_replaced() {
    let cluster = Cluster::new();
    let [asked, frozen] = [(); 2].map(|()| cluster.start());
    let (mut here, mut there) = (client(&asked, "here"), client(&frozen, "there"));
    here.create_topic("t", 1);
    [&mut here, &mut there].into_iter().for_each(|it| _ = it.produce("t", 0, Batch::of(["one"])).unwrap());
    let written = |usage: &Value| counted(usage, row(usage, "topics", "t"), "produced_records");
    assert_eq!(written(&usage(&asked, 2)), 2);

    frozen.freeze();
    // At first it may still count as alive, and only fail to answer. In no answer does it look well.
    assert!(missing(&Api::of(&asked).get("usage")).iter().any(|(at, _)| *at == frozen.kafka.to_string()));
    assert_eq!(written(&await_missing(&asked, "usage?window=hour", &frozen, "heartbeats have stopped")), 1);
    await_missing(&asked, "usage/history", &frozen, "heartbeats have stopped");
    let listed = await_missing(&asked, "connections", &frozen, "heartbeats have stopped");
    assert_eq!(each(&listed["connections"], "/client_id"), ["here"]);
    for command in ["top", "cost", "client list", "status"] {
        let exit = virga(&asked, command).run();
        let shown = format!("{}{}", exit.stdout, exit.stderr);
        assert!(shown.contains("MISSING") && shown.contains(&frozen.kafka.to_string()), "{command}: {shown}");
    }
    let newcomer = cluster.start();
    await_missing(&newcomer, "usage", &frozen, "heartbeats have stopped");

    frozen.thaw();
    assert_eq!(written(&usage(&newcomer, 3)), 2);
    let address = frozen.kafka;
    drop(there);
    frozen.kill();
    let gone = || each(&Api::of(&asked).get("status")["missing"], "/address");
    eventually("the killed agent is missing", || gone() == [json!(address)]);
    let _replacement = cluster.launch().flag("--listen", "127.0.0.1:0").flag("--advertise", address).start();
    usage(&asked, 3);
    assert!(newcomer.terminate().success());
    usage(&asked, 2);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_agent_that_beats_but_does_not_answer_is_missing() {
    let (cluster, silent_port) = (Cluster::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let asked = cluster.start();
    let mute = cluster.launch().flag("--peer-advertise", silent_port.local_addr().unwrap()).start();
    await_missing(&asked, "usage", &mute, "did not answer within 2s");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_figures_keep_the_usage_of_an_agent_that_is_draining() {
    let cluster = Cluster::new();
    let (staying, leaving) = (cluster.start(), cluster.launch().flag("--drain-time", "1h").start());
    let mut producer = client(&leaving, "there");
    producer.create_topic("t", 1);
    producer.produce("t", 0, Batch::of(["one"])).unwrap();
    let written = |usage: Value| counted(&usage, &usage["total"], "produced_records");
    assert_eq!(written(usage(&staying, 2)), 1);

    leaving.signal(Signal::TERM);
    eventually("the agent that stays has the other's counts", || written(usage(&staying, 1)) == 1);
    assert_eq!(written(usage(&leaving, 2)), 1);
}

#[test]
#[cfg(debug_assertions)]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn at_format_1_an_agent_shows_its_own_usage_and_asks_for_the_raise() {
    let cluster = Cluster::new();
    let (asked, other) = (cluster.launch().env("VIRGA_PRETEND", "FoundedAtFormat1").start(), cluster.start());
    let mut producer = client(&asked, "here");
    producer.create_topic("t", 1);
    producer.produce("t", 0, Batch::of(["one"])).unwrap();
    let own = await_missing(&asked, "usage?window=hour", &other, "virga format --raise");
    assert_eq!(counted(&own, row(&own, "clients", "here"), "produced_records"), 1);
    assert_eq!(own["needs_format"], true);
    let api = Api::of(&asked);
    assert_eq!((&api.get("clients")["total"], &api.get("cost")["lines"][0]["scope"]), (&json!(1), &json!("agent")));

    let raise = crate::support::Launch::new(&["format", "--raise"]);
    raise.flag("--metadata", cluster.database.url()).run().success();
    assert_eq!(usage(&asked, 2)["needs_format"], false);
}
