//! `virga import`.

use anyhow::ensure;
use bytesize::ByteSize;
use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::json;

use super::answer::Answer;
use super::api::Api;
use super::output::{Cell, Output, facts, lines, table};
use crate::server::http::api_types::{
    Findings, Found, ImportCheck, ImportOptions, ImportStatus, ImportedTopicStatus, Promotion, PromotionOptions,
};

#[derive(Subcommand)]
pub enum Verb {
    /// Show what would be copied, what cannot be, and why. It changes nothing
    Check(Chosen),
    /// Start copying, or change how it is done. Halted partitions try again
    Start {
        #[command(flatten)]
        chosen: Chosen,
        /// The most that all agents together read from the source each second, such as 50MiB [default: no limit]
        #[arg(long, value_name = "SIZE", value_parser = crate::app::agent::size)]
        rate: Option<ByteSize>,
        /// If the source deletes records before they are copied, go on without them rather than halt that partition
        #[arg(long)]
        skip_expired: bool,
    },
    /// Show progress, lag, the time left, and what is not being copied
    Status { name: String },
    /// Make copies ordinary topics, once the source stands still and nothing is left to copy
    Promote {
        #[command(flatten)]
        chosen: Chosen,
        /// Do not ask the source, and give up what was not copied. It is for a source that is gone
        #[arg(long)]
        force: bool,
    },
    /// Stop copying. The copies stay, and take no writes until they are promoted
    Stop { name: String },
}

#[derive(Args)]
pub struct Chosen {
    /// The name of the agents' --source
    name: String,
    /// Only the topics whose whole name matches this [default: all]
    #[arg(long, value_name = "REGEX")]
    topics: Option<String>,
}

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    match verb {
        Verb::Check(Chosen { name, topics }) => {
            let options = ImportOptions { topics: topics.clone(), ..ImportOptions::default() };
            let check: Answer<ImportCheck> = api.send(Method::POST, &["imports", name, "check"], options).await?;
            output.show(&check, |ImportCheck { unused_settings, found, .. }| {
                let unused = format!("These settings of the source have no effect: {}", unused_settings.join(", "));
                vec![counts(&found), problems(&found), lines((!unused_settings.is_empty()).then_some(unused))]
            })?;
            let count: usize = check.read()?.found.values().map(|findings| findings.problems.len()).sum();
            ensure!(count == 0, "not everything would move; see the problems above");
            Ok(())
        }
        Verb::Start { chosen: Chosen { name, topics }, rate, skip_expired } => {
            let bytes_per_second = rate.map(|rate| rate.as_u64());
            let options = ImportOptions { topics: topics.clone(), bytes_per_second, skip_expired: *skip_expired };
            api.change(Method::POST, &["imports", name, "start"], options).await
        }
        Verb::Status { name } => output.show(&api.get(&["imports", name], &[]).await?, status),
        Verb::Promote { chosen: Chosen { name, topics }, force } => {
            let options = PromotionOptions { topics: topics.clone(), force: *force };
            let promotion = api.send(Method::POST, &["imports", name, "promote"], options).await?;
            output.show(&promotion, |Promotion { topics, copies_left, warnings }| {
                let counts = [("promoted", Cell::count(topics.len())), ("copies left", Cell::count(copies_left))];
                vec![facts(counts), lines(warnings)]
            })
        }
        Verb::Stop { name } => api.change(Method::POST, &["imports", name, "stop"], json!({})).await,
    }
}

fn status(status: ImportStatus) -> Vec<String> {
    let summary = facts([
        ("state", Cell::variant(status.state)),
        ("agents", Cell::count(status.agents)),
        ("copies", Cell::count(status.copies)),
        ("promoted", Cell::count(status.promoted)),
        ("halted partitions", Cell::count(status.halted_partitions)),
        ("lag records", Cell::count(status.lag_records)),
        ("copied", Cell::bytes(status.copied_bytes)),
        ("each second", Cell::bytes(status.bytes_per_second as u64)),
        ("time left", Cell::seconds(status.seconds_left)),
    ]);
    let topics = table(status.topics, |it: ImportedTopicStatus| {
        [
            ("topic", Cell::text(it.name)),
            ("state", Cell::variant(it.state)),
            ("partitions", Cell::count(it.partitions)),
            ("lag records", Cell::count(it.lag_records)),
            ("copied", Cell::bytes(it.copied_bytes)),
        ]
    });
    // The topics may be thousands, so what matters most comes last, where a terminal shows it.
    vec![topics, counts(&status.found), problems(&status.found), lines(status.halts), lines(status.failures), summary]
}

fn counts(found: &Found) -> String {
    table(found, |(kind, Findings { count, problems })| {
        [("kind", Cell::text(kind)), ("count", Cell::count(count)), ("problems", Cell::count(problems.len()))]
    })
}

fn problems(found: &Found) -> String {
    lines(found.iter().flat_map(|(kind, it)| it.problems.iter().map(move |problem| format!("{kind}: {problem}"))))
}
