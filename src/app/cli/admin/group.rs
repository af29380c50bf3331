//! `virga group`.

use std::collections::BTreeSet;

use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use reqwest::Method;

use super::answer::Answer;
use super::api::Api;
use super::configs::{config_changes, config_table};
use super::output::{Cell, Output, facts, or_dash, table};
use super::{moment, pair};
use crate::runtime::text::printable;
use crate::server::http::api_types::{self, Group, GroupConfigs, GroupDetails, GroupTopics, Move, Moves, Target};

#[derive(Subcommand)]
pub enum Verb {
    /// Show every group, with its lag
    List {
        /// Only groups with this in their name, in either case
        search: Option<String>,
        /// Put the groups that are furthest behind first [default: by name]
        #[arg(long, value_name = "BY")]
        sort: Option<Order>,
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

#[derive(Clone, Copy, ValueEnum)]
pub enum Order {
    /// The lag in records
    Lag,
    /// The lag in time
    LagSeconds,
}

#[derive(Args)]
pub struct Reset {
    group: String,

    /// earliest, latest, an offset, a time in UTC such as 2026-01-31T12:00:00Z, or how long ago, such as 90m
    #[arg(long, value_name = "WHERE", value_parser = target)]
    to: Target,

    /// Only this topic [default: every topic in which the group has an offset]
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,

    /// Only this partition of it
    #[arg(long, value_name = "NUMBER", requires = "topic")]
    partition: Option<i32>,

    /// Show the new offsets, and change nothing. This works while the group has members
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
        Verb::List { search, sort } => {
            let field = sort.map(|order| match order {
                Order::Lag => "lag_records",
                Order::LagSeconds => "lag_seconds",
            });
            output.show(&api.list("groups", search.as_deref()).await?.largest_first(field), list)
        }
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
            let answer: Moves<Answer<Vec<Move>>> = api.send(Method::POST, &["groups", group, "reset"], body).await?;
            let note = match (dry_run, answer.has_members) {
                (true, true) => {
                    "This was a dry run. Nothing was changed. Stop the group's consumers before the reset.\n"
                }
                (true, false) => "This was a dry run. Nothing was changed.\n",
                (false, _) => "",
            };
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
    let GroupDetails { offsets, without_offset, has_pending_offsets, .. } = &group.more;
    let mut rows = Vec::from_iter(offsets.iter().map(|it| (&it.place, Some(it.committed), &it.unread)));
    rows.extend(without_offset.iter().map(|it| (&it.place, None, &it.unread)));
    rows.sort_by_key(|(place, ..)| *place);
    let held_back = rows.iter().filter(|(.., unread)| unread.stable_end.is_some_and(|stable| stable < unread.end));
    let held_back = BTreeSet::from_iter(held_back.map(|(place, ..)| printable(&place.topic)));
    let mut notes = String::from_iter(held_back.iter().map(|topic| {
        format!("An open transaction holds back readers of committed records: virga transaction list --topic {topic}\n")
    }));
    if *has_pending_offsets {
        notes += "An open transaction has offsets for this group: see virga transaction list --group\n";
    }
    let offsets = table(rows, |(place, committed, unread)| {
        [
            ("topic", Cell::text(&place.topic)),
            ("partition", Cell::count(place.partition)),
            (if group.protocol == "share" { "start" } else { "committed" }, Cell::count(or_dash(committed))),
            ("end", Cell::count(unread.end)),
            ("lag records", Cell::count(unread.lag_records)),
            ("lag seconds", Cell::seconds(unread.lag_seconds)),
        ]
    });
    vec![facts(summary(&group)), members, offsets, notes]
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
