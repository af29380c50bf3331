//! `virga transaction`.

use clap::Subcommand;
use reqwest::Method;

use super::api::{Api, query};
use super::output::{Cell, Output, facts, or_dash, table};
use crate::runtime::clock;
use crate::server::http::api_types::{Abort, OpenTransaction};

#[derive(Subcommand)]
pub enum Verb {
    /// Show the open transactions
    List {
        /// Only those with this in their transactional id, in either case
        search: Option<String>,
        /// Only those that write to this topic
        #[arg(long, value_name = "NAME")]
        topic: Option<String>,
        /// Only those that commit offsets of this group
        #[arg(long, value_name = "NAME")]
        group: Option<String>,
    },
    /// Show an open transaction, and where it begins in each partition
    Describe { transactional_id: String },
    /// Abort an open transaction in all its partitions, and fence its producer
    Abort {
        transactional_id: String,
        /// The transaction's serial, as `list` and `describe` show it. It keeps a later transaction from being aborted
        #[arg(long, value_name = "NUMBER")]
        serial: i64,
    },
}

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    match verb {
        Verb::List { search, topic, group } => {
            let filters = query([("search", search.clone()), ("topic", topic.clone()), ("group", group.clone())]);
            output.show(&api.list_where("transactions", filters).await?, |open: Vec<OpenTransaction>| {
                vec![table(&open, cells)]
            })
        }
        Verb::Describe { transactional_id } => {
            output.show(&api.get(&["transactions", transactional_id], &[]).await?, describe)
        }
        Verb::Abort { transactional_id, serial } => {
            api.change(Method::POST, &["transactions", transactional_id, "abort"], Abort { serial: *serial }).await
        }
    }
}

fn cells(open: &OpenTransaction) -> [(&'static str, Cell); 5] {
    let mut topics = Vec::from_iter(open.partitions.iter().map(|it| it.place.topic.as_str()));
    topics.dedup();
    [
        ("transactional id", Cell::text(&open.transactional_id)),
        ("serial", Cell::count(or_dash(open.serial))),
        ("open for", Cell::seconds(open.began.map(|began| clock::now().since(began).as_secs_f64()))),
        ("timeout", Cell::seconds(Some(open.timeout_ms as f64 / 1000.0))),
        ("topics", Cell::text(topics.join(", "))),
    ]
}

fn describe(open: OpenTransaction) -> Vec<String> {
    let more = [
        ("groups", Cell::text(open.groups.join(", "))),
        ("began", Cell::text(or_dash(open.began))),
        ("producer id", Cell::count(open.producer_id)),
        ("producer epoch", Cell::count(open.producer_epoch)),
    ];
    let partitions = table(&open.partitions, |it| {
        [
            ("topic", Cell::text(&it.place.topic)),
            ("partition", Cell::count(it.place.partition)),
            ("first offset", Cell::count(or_dash(it.first_offset))),
        ]
    });
    vec![facts(cells(&open).into_iter().chain(more)), partitions]
}
