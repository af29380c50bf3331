//! `virga group`.

use clap::{ArgGroup, Args, Subcommand};
use reqwest::Method;

use super::answer::Answer;
use super::api::Api;
use super::output::{Cell, Output, facts, or_dash, table};
use super::topic::{config_changes, config_table};
use super::{moment, pair};
use crate::server::http::api_types::{self, Group, GroupConfigs, GroupDetails, GroupTopics, Move, Offsets, Target};

#[derive(Subcommand)]
pub enum Verb {
    /// Show every group, with its lag
    List {
        /// Only groups with this in their name
        search: Option<String>,
    },
    /// Show a group's members, and its offsets and lag in each partition
    Describe { group: String },
    /// Show the configs of a group, which need not exist yet
    Configs { group: String },
    /// Change the configs of a group, which need not exist yet
    #[command(group = ArgGroup::new("changes").required(true).multiple(true))]
    Configure {
        group: String,
        /// A config by its Kafka name, such as share.auto.offset.reset=earliest
        #[arg(long, group = "changes", value_name = "NAME=VALUE", value_parser = pair)]
        set: Vec<(String, String)>,
        /// A config that goes back to its default
        #[arg(long, group = "changes", value_name = "NAME")]
        unset: Vec<String>,
    },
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
    to: Target,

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

fn target(text: &str) -> Result<Target, String> {
    match (text, text.parse::<u64>()) {
        ("earliest", _) => Ok(Target::Earliest),
        ("latest", _) => Ok(Target::Latest),
        (_, Ok(offset)) => Ok(Target::Offset(offset)),
        _ => match moment::parse(text) {
            Ok(time) => Ok(Target::Time(time)),
            Err(advice) => Err(format!("{advice}; or earliest, latest or an offset")),
        },
    }
}

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    match verb {
        Verb::List { search } => output.show(&api.list("groups", search.as_deref()).await?, list),
        Verb::Describe { group } => output.show(&api.get(&["groups", group], &[]).await?, describe),
        Verb::Configs { group } => output
            .show(&api.get(&["groups", group, "configs"], &[]).await?, |it: GroupConfigs| {
                vec![config_table(it.configs)]
            }),
        Verb::Configure { group, set, unset } => {
            api.change(Method::PATCH, &["groups", group, "configs"], config_changes(set, unset)).await
        }
        Verb::Reset(Reset { group, to, topic, partition, dry_run }) => {
            let body = api_types::Reset { to: *to, topic: topic.clone(), partition: *partition, dry_run: *dry_run };
            let answer: Offsets<Answer<Vec<Move>>> = api.send(Method::POST, &["groups", group, "reset"], body).await?;
            let note = if *dry_run { "This was a dry run. Nothing was changed.\n" } else { "" };
            output.show(&answer.offsets, |offsets| vec![moves(offsets), note.into()])
        }
        Verb::Delete { group } => api.delete(&["groups", group]).await,
    }
}

fn summary<More>(group: &Group<More>) -> [(&'static str, Cell); 5] {
    [
        ("name", Cell::text(&group.name)),
        ("state", Cell::text(&group.state)),
        ("protocol", Cell::text(&group.protocol)),
        ("lag records", Cell::count(or_dash(group.lag_records))),
        ("lag seconds", Cell::seconds(group.lag_seconds)),
    ]
}

fn list(groups: Vec<Group<GroupTopics>>) -> Vec<String> {
    vec![table(groups, |group| {
        let [name, state, protocol, records, seconds] = summary(&group);
        [name, state, protocol, records, seconds, ("topics", Cell::text(group.more.topics.join(", ")))]
    })]
}

fn describe(group: Group<GroupDetails>) -> Vec<String> {
    let members = table(&group.more.members, |member| {
        [
            ("id", Cell::text(&member.id)),
            ("client id", Cell::text(&member.client_id)),
            ("host", Cell::text(&member.host)),
            ("assigned", Cell::count(member.assigned.len())),
        ]
    });
    let offsets = table(&group.more.offsets, |it| {
        [
            ("topic", Cell::text(&it.place.topic)),
            ("partition", Cell::count(it.place.partition)),
            (if group.protocol == "share" { "start" } else { "committed" }, Cell::count(it.committed)),
            ("end", Cell::count(it.end)),
            ("lag records", Cell::count(it.lag_records)),
            ("lag seconds", Cell::seconds(it.lag_seconds)),
        ]
    });
    vec![facts(summary(&group)), members, offsets]
}

fn moves(moves: Vec<Move>) -> String {
    table(moves, |it| {
        [
            ("topic", Cell::text(it.topic)),
            ("partition", Cell::count(it.partition)),
            ("previous", Cell::count(or_dash(it.previous))),
            ("offset", Cell::count(it.offset)),
        ]
    })
}
