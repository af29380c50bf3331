//! `virga group`.

use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::{Value, json};

use super::api::Api;
use super::moment;
use super::output::Form::{Count, Seconds, Text};
use super::output::{Column, Output, facts, table};

#[derive(Subcommand)]
pub enum Verb {
    /// Show every group, with its lag
    List {
        /// Only groups with this in their name
        search: Option<String>,
    },
    /// Show a group's members, and its offsets and lag in each partition
    Describe { group: String },
    /// Move the offsets of a group that has no members
    Reset(Reset),
    /// Delete a group that has no members, and its offsets
    Delete { group: String },
}

#[derive(Args)]
pub struct Reset {
    group: String,

    /// earliest, latest, an offset, a time in UTC such as 2026-01-31T12:00:00Z, or how long ago, such as 90m
    #[arg(long, value_name = "WHERE", value_parser = target)]
    to: Value,

    /// Only this topic [default: wherever the group has an offset]
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,

    /// Only this partition of it
    #[arg(long, value_name = "NUMBER", requires = "topic")]
    partition: Option<i32>,

    /// Show the new offsets, and change nothing
    #[arg(long)]
    dry_run: bool,
}

fn target(text: &str) -> Result<Value, String> {
    match (text, text.parse::<u64>()) {
        ("earliest" | "latest", _) => Ok(text.into()),
        (_, Ok(offset)) => Ok(json!({"offset": offset})),
        _ => match moment::parse(text) {
            Ok(time) => Ok(json!({"time": time})),
            Err(advice) => Err(format!("{advice}; or earliest, latest or an offset")),
        },
    }
}

const GROUP: &[Column] = &[("name", Text), ("state", Text), ("protocol", Text)];
const PLACE: &[Column] = &[("topic", Text), ("partition", Count)];
const LAG: &[Column] = &[("lag_records", Count), ("lag_seconds", Seconds)];

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    match verb {
        Verb::List { search } => {
            let groups = api.list("groups", search.as_deref()).await?;
            output.show(&groups, [table(&groups, &[GROUP, LAG, &[("topics", Text)]].concat())])
        }
        Verb::Describe { group } => {
            let group = api.get(&["groups", group], &[]).await?;
            let parts = [
                facts(&group, &[GROUP, LAG].concat()),
                table(&group["members"], &[("id", Text), ("client_id", Text), ("host", Text), ("assigned", Count)]),
                table(&group["offsets"], &[PLACE, &[("committed", Count), ("end", Count)], LAG].concat()),
            ];
            output.show(&group, parts)
        }
        Verb::Reset(Reset { group, to, topic, partition, dry_run }) => {
            let body = json!({"to": to, "topic": topic, "partition": partition, "dry_run": dry_run});
            let offsets = api.send(Method::POST, &["groups", group, "reset"], body).await?["offsets"].take();
            let note = if *dry_run { "This was a dry run. Nothing was changed.\n" } else { "" };
            let columns = [PLACE, &[("previous", Count), ("offset", Count)]].concat();
            output.show(&offsets, [table(&offsets, &columns), note.into()])
        }
        Verb::Delete { group } => api.delete(&["groups", group]).await,
    }
}
