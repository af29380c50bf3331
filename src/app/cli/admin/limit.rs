//! `virga limit`.

use bytesize::ByteSize;
use clap::Subcommand;
use reqwest::Method;
use serde_json::json;

use super::api::Api;
use super::output::Form::{Count, Text};
use super::output::{Output, table};

#[derive(Subcommand)]
pub enum Verb {
    /// Show each limit, and how much of it is in use
    List,
    /// Change a limit for the whole cluster
    Set {
        name: String,
        /// A number, or a size such as 1GiB
        limit: ByteSize,
    },
}

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    match verb {
        Verb::List => {
            let limits = &api.get(&["limits"], &[]).await?["limits"];
            output.show(limits, [table(limits, &[("name", Text), ("used", Count), ("limit", Count)])])
        }
        Verb::Set { name, limit } => api.change(Method::PUT, &["limits", name], json!({"limit": limit.as_u64()})).await,
    }
}
