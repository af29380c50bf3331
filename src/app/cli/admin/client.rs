//! `virga client`.

use clap::Subcommand;

use super::answer::Answer;
use super::api::{Api, Exit, Refusal, query};
use super::coverage::warnings;
use super::output::{Cell, Output, facts, or_dash, table};
use crate::server::http::api_types::{Connections, Coverage};
use crate::services::clients::Listed;

#[derive(Subcommand)]
pub enum Verb {
    /// Show the connections to all agents, the busiest first
    List {
        /// Only those with this in their client id, address, user, zone or software
        search: Option<String>,
    },
    /// Show the connections of one client id, with advice and the metrics that it has pushed
    Describe { client_id: String },
}

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    let filter = match verb {
        Verb::List { search } => ("search", search.clone()),
        Verb::Describe { client_id } => ("client_id", Some(client_id.clone())),
    };
    let answer: Answer<Connections> = api.get(&["connections"], &query([filter])).await?;
    let Connections { total, coverage, connections } = answer.read()?;
    // A list is a bare array, so what it lacks is said beside it.
    eprint!("{}", warnings(&coverage));
    if total > connections.len() {
        eprintln!("only the {} busiest of {total} connections are shown", connections.len());
    }
    match verb {
        Verb::List { .. } => output.show(&Answer::from(answer.json["connections"].clone()), |all: Vec<Listed>| {
            vec![table(&all, |it| cells(it, &coverage))]
        }),
        Verb::Describe { .. } if total == 0 => {
            let message = "no client with this id is connected".into();
            Err(Refusal { exit: Exit::Missing, message, body: None }.into())
        }
        Verb::Describe { .. } => {
            output.show(&answer, |_| connections.iter().flat_map(|it| describe(it, &coverage)).collect())
        }
    }
}

fn cells(client: &Listed, coverage: &Coverage) -> [(&'static str, Cell); 8] {
    let agent = coverage.agents.iter().find(|agent| agent.id == client.agent);
    let codes = Vec::from_iter(client.advice.iter().map(|advice| advice.code.as_str()));
    [
        ("client id", Cell::text(&client.client_id)),
        ("principal", Cell::text(&client.principal)),
        ("address", Cell::text(client.address)),
        ("agent", Cell::text(or_dash(agent.map(|agent| &agent.address)))),
        ("software", Cell::text(or_dash(client.software.as_ref().map(|it| format!("{} {}", it.name, it.version))))),
        ("in", Cell::throughput(client.activity.produced_bytes_per_second)),
        ("out", Cell::throughput(client.activity.fetched_bytes_per_second)),
        ("advice", Cell::text(or_dash((!codes.is_empty()).then(|| codes.join(", "))))),
    ]
}

fn describe(client: &Listed, coverage: &Coverage) -> [String; 2] {
    let activity = &client.activity;
    let more = [
        ("zone", Cell::text(or_dash(client.zone.as_ref()))),
        ("connected for", Cell::seconds(Some(client.connected_seconds as f64))),
        ("requests/s", Cell::rate(activity.requests_per_second)),
        ("mean batch", activity.mean_batch_bytes.map_or(Cell::text("-"), |bytes| Cell::bytes(bytes as u64))),
        ("most in flight", Cell::count(activity.most_in_flight)),
        ("path", Cell::text(or_dash(client.path.as_ref().map(|it| format!("{}: {}", it.name, it.message))))),
    ];
    let known = cells(client, coverage).into_iter().filter(|(name, _)| *name != "advice");
    let advice = client.advice.iter().map(|advice| ("advice", Cell::text(&advice.message)));
    let pushed = table(client.telemetry.iter().flat_map(|push| &push.metrics), |metric| {
        let labels = Vec::from_iter(metric.labels.iter().map(|(name, value)| format!("{name}={value}")));
        [
            ("pushed metric", Cell::text(&metric.name)),
            ("labels", Cell::text(labels.join(" "))),
            ("value", Cell::count(or_dash(metric.value))),
        ]
    });
    [facts(known.chain(more).chain(advice)), pushed]
}
