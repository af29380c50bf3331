//! `virga topic`.

use clap::{ArgGroup, Subcommand};
use reqwest::Method;
use serde_json::{Value, json};

use super::api::Api;
use super::output::Form::{Bytes, Count, Text};
use super::output::{Output, facts, table};
use super::pair;

#[derive(Subcommand)]
pub enum Verb {
    /// Show every topic, with its size
    List {
        /// Only topics with this in their name
        search: Option<String>,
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
    /// Delete a topic and all its records
    Delete { topic: String },
}

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    match verb {
        Verb::List { search } => {
            let topics = api.list("topics", search.as_deref()).await?;
            let columns = [("name", Text), ("partitions", Count), ("records", Count), ("bytes", Bytes)];
            output.show(&topics, [table(&topics, &columns)])
        }
        Verb::Describe { topic, all } => describe(&api.get(&["topics", topic], &[]).await?, *all, output),
        Verb::Create { topic, partitions, set } => {
            let configs = Value::from_iter(set.iter().cloned());
            let body = json!({"name": topic, "partitions": partitions, "configs": configs});
            api.change(Method::POST, &["topics"], body).await
        }
        Verb::Configure { topic, set, unset } => {
            let set = set.iter().map(|(name, value)| (name, json!(value)));
            let body = unset.iter().map(|name| (name, Value::Null)).chain(set).collect();
            api.change(Method::PATCH, &["topics", topic, "configs"], body).await
        }
        Verb::Grow { topic, partitions } => {
            api.change(Method::PUT, &["topics", topic, "partitions"], json!({"count": partitions})).await
        }
        Verb::Delete { topic } => api.delete(&["topics", topic]).await,
    }
}

fn describe(topic: &Value, all: bool, output: Output) -> anyhow::Result<()> {
    let configs = topic["configs"].as_array().into_iter().flatten();
    let configs = configs.filter(|config| all || config["source"] != "default").cloned().collect();
    let parts = [
        facts(topic, &[("name", Text), ("id", Text), ("records", Count), ("bytes", Bytes)]),
        table(&topic["partitions"], &[("partition", Count), ("start", Count), ("end", Count), ("bytes", Bytes)]),
        table(&configs, &[("name", Text), ("value", Text), ("source", Text)]),
    ];
    output.show(topic, parts)
}
