//! `virga table`.

use clap::Subcommand;

use super::api::Api;
use super::output::{Cell, Output, facts, or_dash, table};
use crate::server::http::api_types::{TableDetails, TableStatus};

#[derive(Subcommand)]
pub enum Verb {
    /// Show every table, with its size and how far behind it is
    List {
        /// Only tables with this in their name, in either case
        search: Option<String>,
    },
    /// Show a table's columns, where its files are, and what it lacks
    Describe { table: String },
    /// Delete a table and its files, and leave its topic. While virga.table is true, it is built anew from the log start
    Delete { table: String },
}

pub async fn run(verb: &Verb, api: &Api, output: Output) -> anyhow::Result<()> {
    match verb {
        Verb::List { search } => output
            .show(&api.list("tables", search.as_deref()).await?, |tables: Vec<TableStatus>| vec![table(tables, cells)]),
        Verb::Describe { table } => output.show(&api.get(&["tables", table], &[]).await?, describe),
        Verb::Delete { table } => api.delete(&["tables", table]).await,
    }
}

fn cells(status: TableStatus) -> [(&'static str, Cell); 9] {
    [
        ("name", Cell::text(status.name)),
        ("topic", Cell::text(status.topic)),
        ("state", Cell::text(status.state)),
        ("rows", Cell::count(status.rows)),
        ("files", Cell::count(status.files)),
        ("bytes", Cell::bytes(status.bytes)),
        ("lag", Cell::count(status.lag_records)),
        ("rejected", Cell::count(status.rejected_rows)),
        ("missed", Cell::count(status.missed_records)),
    ]
}

fn describe(details: TableDetails) -> Vec<String> {
    let more = [
        ("last append", Cell::text(or_dash(details.appended_at))),
        ("location", Cell::text(or_dash(details.location))),
        ("partitioning", Cell::text(details.partitioning)),
    ];
    let notices = details.notices.into_iter().map(|notice| ("notice", Cell::text(notice)));
    let rejection = details.last_rejection.map(|reason| ("last rejection", Cell::text(reason)));
    let columns = table(details.columns.into_iter().flatten(), |column| {
        [("id", Cell::count(column.id)), ("column", Cell::text(column.name)), ("type", Cell::text(column.kind))]
    });
    vec![facts(cells(details.status).into_iter().chain(more).chain(notices).chain(rejection)), columns]
}
