//! `virga topic`.

use clap::{ArgGroup, Subcommand};
use reqwest::Method;

use super::api::Api;
use super::configs::{config_changes, config_table};
use super::output::{Cell, Output, facts, table};
use super::{pair, topic_deletion};
use crate::server::http::api_types::{Growth, NewTopic, TopicDetails, TopicSize};

#[derive(Subcommand)]
pub enum Verb {
    /// Show every topic, with its size
    List {
        /// Only topics with this in their name, in either case
        search: Option<String>,
        /// Put the largest topics first [default: by name]
        #[arg(long, value_name = "BY", value_parser = ["bytes", "records", "partitions"])]
        sort: Option<String>,
        /// Show the deleted topics that can be undeleted instead
        #[arg(long, conflicts_with = "sort")]
        deleted: bool,
    },
    /// Show a topic's partitions, and the configs that are set for it
    Describe {
        topic: String,
        /// Show the default configs too
        #[arg(long)]
        all: bool,
    },
    /// Create a topic
    Create {
        topic: String,
        /// How many partitions it has [default: the cluster's]
        #[arg(long, value_name = "COUNT")]
        partitions: Option<i32>,
        /// A config by its Kafka name, such as retention.ms=60000
        #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
        set: Vec<(String, String)>,
    },
    /// Change a topic's configs
    #[command(group = ArgGroup::new("changes").required(true).multiple(true))]
    Configure {
        topic: String,
        /// A config by its Kafka name, such as retention.ms=60000
        #[arg(long, group = "changes", value_name = "NAME=VALUE", value_parser = pair)]
        set: Vec<(String, String)>,
        /// A config that goes back to its default
        #[arg(long, group = "changes", value_name = "NAME")]
        unset: Vec<String>,
    },
    /// Add partitions. Keys then map to other partitions than before
    Grow {
        topic: String,
        /// The new total
        #[arg(long, value_name = "COUNT")]
        partitions: i32,
    },
    /// Delete a topic. It can be undeleted for as long as its virga.undelete.ms says
    Delete(topic_deletion::Delete),
    /// Bring a deleted topic back, with its records, configs and groups' offsets
    Undelete(topic_deletion::Undelete),
}

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    match verb {
        Verb::List { search, deleted: true, .. } => {
            output.show(&topic_deletion::list(api, search.as_deref()).await?, topic_deletion::show)
        }
        Verb::List { search, sort, .. } => {
            output.show(&api.list("topics", search.as_deref()).await?.largest_first(sort.as_deref()), list)
        }
        Verb::Describe { topic, all } => output.show(&api.get(&["topics", topic], &[]).await?, |it| describe(it, *all)),
        Verb::Create { topic, partitions, set } => {
            let body =
                NewTopic { name: topic.clone(), partitions: *partitions, configs: set.iter().cloned().collect() };
            api.change(Method::POST, &["topics"], body).await
        }
        Verb::Configure { topic, set, unset } => {
            api.change(Method::PATCH, &["topics", topic, "configs"], config_changes(set, unset)).await
        }
        Verb::Grow { topic, partitions } => {
            api.change(Method::PUT, &["topics", topic, "partitions"], Growth { count: *partitions }).await
        }
        Verb::Delete(delete) => delete.run(api).await,
        Verb::Undelete(undelete) => undelete.run(api).await,
    }
}

fn list(topics: Vec<TopicSize>) -> Vec<String> {
    vec![table(topics, |topic| {
        [
            ("name", Cell::text(topic.name)),
            ("partitions", Cell::count(topic.partitions)),
            ("records", Cell::count(topic.records)),
            ("bytes", Cell::bytes(topic.bytes)),
        ]
    })]
}

fn describe(TopicDetails { id, size, configs }: TopicDetails, all: bool) -> Vec<String> {
    let summary = facts([
        ("name", Cell::text(size.name)),
        ("id", Cell::text(id.0)),
        ("records", Cell::count(size.records)),
        ("bytes", Cell::bytes(size.bytes)),
    ]);
    let partitions = table(size.partitions, |it| {
        [
            ("partition", Cell::count(it.partition)),
            ("start", Cell::count(it.start)),
            ("end", Cell::count(it.end)),
            ("bytes", Cell::bytes(it.bytes)),
        ]
    });
    let configs = config_table(configs.into_iter().flatten().filter(|config| all || config.source != "default"));
    vec![summary, partitions, configs]
}
