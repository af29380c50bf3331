//! `virga limit`.

use bytesize::ByteSize;
use clap::Subcommand;
use reqwest::Method;

use super::answer::Answer;
use super::api::Api;
use super::output::{Cell, Output, table};
use crate::server::http::api_types::{LimitUsage, Limits, NewLimit};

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
            let Limits::<Answer<Vec<LimitUsage>>> { limits } = api.get(&["limits"], &[]).await?;
            let row = |it: LimitUsage| {
                [("name", Cell::text(it.name)), ("used", Cell::count(it.used)), ("limit", Cell::count(it.limit))]
            };
            output.show(&limits, |limits| vec![table(limits, row)])
        }
        Verb::Set { name, limit } => {
            api.change(Method::PUT, &["limits", name], NewLimit { limit: limit.as_u64().try_into()? }).await
        }
    }
}
