//! `virga status`.

use super::answer::Answer;
use super::api::{Api, Exit, Refusal};
use super::output::{Cell, Output, facts, or_dash, table};
use crate::runtime::text;
use crate::server::http::api_types::Status;

pub async fn run(api: &Api, output: Output) -> anyhow::Result<()> {
    let answer: Answer<Status> = api.get(&["status"], &[]).await?;
    output.show(&answer, |status| vec![summary(&status), agents(&status), missing(&status), stalls(&status)])?;
    if !answer.read()?.metadata_store_up {
        let message = "the agent is cut off from the metadata store, so this is what it last knew";
        return Err(Refusal::new(Exit::Unavailable, message).into());
    }
    Ok(())
}

fn summary(status: &Status) -> String {
    facts([
        ("cluster id", Cell::text(&status.cluster_id)),
        ("version", Cell::text(&status.version)),
        ("user", Cell::text(&status.user)),
        ("metadata store up", Cell::yes_or_no(status.metadata_store_up)),
        ("topics", Cell::count(status.topics)),
        ("partitions", Cell::count(status.partitions)),
        ("groups", Cell::count(status.groups)),
        ("bytes", Cell::bytes(status.bytes)),
    ])
}

fn agents(status: &Status) -> String {
    let agents = status.zones.iter().flat_map(|zone| zone.agents.iter().map(move |agent| (zone, agent)));
    table(agents, |(zone, agent)| {
        let listeners = Vec::from_iter(agent.listeners.iter().map(|it| text::address(&it.host, it.port)));
        [
            ("zone", Cell::text(or_dash(zone.zone.as_ref()))),
            ("agent", Cell::text(agent.id.0)),
            ("fit", Cell::yes_or_no(agent.fit)),
            ("listeners", Cell::text(listeners.join(", "))),
        ]
    })
}

fn missing(status: &Status) -> String {
    table(&status.missing, |agent| {
        [
            ("zone", Cell::text(or_dash(agent.zone.as_ref()))),
            ("missing agent", Cell::text(agent.id.0)),
            ("address", Cell::text(&agent.address)),
        ]
    })
}

fn stalls(status: &Status) -> String {
    let agents = status.zones.iter().flat_map(|zone| &zone.agents);
    table(agents.flat_map(|agent| agent.stalls.iter().map(move |stall| (agent, stall))), |(agent, stall)| {
        [
            ("agent", Cell::text(agent.id.0)),
            ("stalled", Cell::text(&stall.duty)),
            ("for", Cell::seconds(Some(stall.seconds as f64))),
            ("cause", Cell::text(&stall.cause)),
        ]
    })
}
