//! An agent that cannot do some of its work says so everywhere, and finds out by itself when it is well again.

mod bucket;
mod clock;
mod database;
mod limits;

use serde_json::Value;

use crate::support::{Agent, eventually, eventually_some};

const TOPIC: &str = "t";

/// Its batches go into objects.
fn create_topic(agent: &Agent) {
    agent.client().create_topic_with(TOPIC, 1, &[("virga.latency", "normal")]);
}

/// The cause of a stall of any agent, as this one's `/status` has it.
fn cause(asked: &Agent, duty: &str) -> Option<String> {
    let status: Value = serde_json::from_str(&asked.get("/virga/v1/status").1).unwrap();
    let agents = status["zones"].as_array().unwrap().iter().flat_map(|zone| zone["agents"].as_array().unwrap());
    let stall = agents.flat_map(|agent| agent["stalls"].as_array().unwrap()).find(|stall| stall["duty"] == duty)?;
    Some(stall["cause"].as_str().unwrap().into())
}

/// The log's lines that begin with `message` and are about a duty.
fn logged(agent: &Agent, message: &str, duty: &str) -> Vec<String> {
    let (log, duty) = (agent.log(), format!(r#""duty":"{duty}""#));
    log.lines().filter(|line| line.contains(message) && line.contains(&duty)).map(String::from).collect()
}

fn stalled_seconds(agent: &Agent, duty: &str) -> f64 {
    agent.metric("virga_stalled_seconds", &[("duty", duty)])
}

/// Waits until the metric, `/status`, `/readyz` and the log all tell of the stall.
#[track_caller]
fn await_stall(agent: &Agent, duty: &str, phrase: &str) {
    eventually(&format!("{duty} has stalled"), || stalled_seconds(agent, duty) > 0.0);
    eventually_some(&format!("the cause holds {phrase:?}"), || cause(agent, duty).filter(|it| it.contains(phrase)));
    eventually("the probe names it", || agent.get("/readyz").1.contains(&format!("stalled: {duty}\n")));
    eventually("it is logged", || !logged(agent, "has stalled", duty).is_empty());
}

#[track_caller]
fn await_recovery(agent: &Agent, duty: &str) {
    eventually(&format!("{duty} has recovered"), || {
        let [stalls, recoveries] = ["has stalled", "has recovered"].map(|message| logged(agent, message, duty).len());
        stalled_seconds(agent, duty) == 0.0 && stalls == recoveries
    });
}

fn await_readiness(agent: &Agent, status: u16) {
    eventually(&format!("/readyz gives {status}"), || agent.status("/readyz") == status);
}
