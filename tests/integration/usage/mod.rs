//! The whole cluster's usage, clients and cost, from any agent.

mod access;
mod advice;
mod bill;
mod counting;
mod missing;

use serde_json::Value;

use crate::api::Api;
use crate::support::{Agent, Client, eventually_some};

fn client(agent: &Agent, id: &str) -> Client {
    agent.client().named(id)
}

/// The last hour's usage, once so many agents answer and none is missing.
#[track_caller]
fn usage(agent: &Agent, agents: usize) -> Value {
    eventually_some("every agent answers", || {
        let usage = Api::of(agent).get("usage?window=hour");
        (usage["missing_agents"] == 0 && usage["agents"].as_array().unwrap().len() == agents).then_some(usage)
    })
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
fn row<'a>(usage: &'a Value, list: &str, name: &str) -> &'a Value {
    let found = usage[list].as_array().unwrap().iter().find(|row| row["name"] == name);
    found.unwrap_or_else(|| panic!("{list} has no {name}: {usage}"))
}

/// From one of a row's rates back to what was counted.
#[track_caller]
fn counted(usage: &Value, row: &Value, what: &str) -> u64 {
    (number(&row[format!("{what}_per_second")]) * number(&usage["measured_seconds"])).round() as u64
}
