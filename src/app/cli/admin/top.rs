//! `virga top`, and what it shares with `virga cost`.

use std::io::{IsTerminal, Write, stdout};
use std::time::Duration;

use clap::Args;
use rustix::termios::tcgetwinsize;

use super::answer::Answer;
use super::api::{Api, Exit, Refusal};
use super::coverage::warnings;
use super::output::{Cell, Output, facts, or_dash, table};
use super::pair;
use crate::server::http::api_types::{Percentiles, Rates, Usage, UsageRow};

const REFRESH: Duration = Duration::from_secs(2);
/// Moves the cursor to the top, and clears all below it.
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";
pub const WINDOWS: [&str; 2] = ["minute", "hour"];

#[derive(Args)]
pub struct Top {
    /// Average over about the last minute or the last hour
    #[arg(long, default_value = "minute", value_parser = WINDOWS)]
    window: String,
    /// What to rank by
    #[arg(long, default_value = "bytes", value_parser = ["bytes", "dollars", "requests", "errors"])]
    sort: String,
    /// Print once, even on a terminal
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    rows: Rows,
}

#[derive(Args)]
pub struct Rows {
    /// Only topics, users and client ids with this in their name
    search: Option<String>,
    /// How many topics, users and clients to list [default: 10, or 1000 with --json]
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
    /// A price in dollars, in place of S3 Standard's: million_puts, million_gets, gib_uploaded, gib_downloaded,
    /// gib_across_zones or gib_stored
    #[arg(long, value_name = "NAME=DOLLARS", value_parser = pair)]
    price: Vec<(String, String)>,
}

impl Top {
    pub async fn run(&self, api: &Api, output: Output) -> anyhow::Result<()> {
        let ask = || self.rows.ask(api, &self.window, &self.sort, output);
        let mut answer = ask().await?;
        if self.once || output.json || !stdout().is_terminal() {
            return output.show(&answer, screen);
        }
        let mut trouble = None;
        loop {
            write!(stdout(), "{CLEAR_SCREEN}")?;
            output.show(&answer, |usage| fitted(trouble.iter().cloned().chain(screen(usage))))?;
            tokio::time::sleep(REFRESH).await;
            match ask().await {
                Ok(fresh) => (answer, trouble) = (fresh, None),
                // The agent may be restarting.
                Err(error) if error.downcast_ref().is_some_and(|it: &Refusal| it.exit == Exit::Unavailable) => {
                    trouble = Some(format!("OUT OF DATE: {error}\n"));
                }
                Err(error) => return Err(error),
            }
        }
    }
}

impl Rows {
    pub async fn ask(&self, api: &Api, window: &str, sort: &str, output: Output) -> anyhow::Result<Answer<Usage>> {
        let limit = self.limit.unwrap_or(if output.json { 1000 } else { 10 });
        let mut query = vec![("window", window.into()), ("sort", sort.into()), ("limit", limit.to_string())];
        query.extend(self.search.clone().map(|search| ("search", search)));
        query.extend(self.price.iter().map(|(name, dollars)| (name.as_str(), dollars.clone())));
        api.get(&["usage"], &query).await
    }
}

/// A table each of topics, users and clients. `row` is given the heading of the first column, and a row's name.
pub fn tables<const N: usize>(
    usage: &Usage,
    row: impl Fn(&'static str, Cell, &UsageRow) -> [(&'static str, Cell); N],
) -> [String; 3] {
    let unlisted = usage.unlisted.as_ref();
    let lists = [
        ("topic", &usage.topics, unlisted.map(|it| &it.topics)),
        ("user", &usage.users, unlisted.map(|it| &it.users)),
        ("client id (user)", &usage.clients, unlisted.map(|it| &it.clients)),
    ];
    lists.map(|(heading, rows, others)| {
        let named = rows.iter().map(|it| match &it.user {
            Some(user) => (format!("{} ({user})", it.name), it),
            None => (it.name.clone(), it),
        });
        let others = others.filter(|it| it.rates.requests_per_second + it.dollars.total > 0.0);
        let all = named.chain(others.map(|it| ("(other)".to_owned(), it)));
        table(all, |(name, it)| row(heading, Cell::text(name), it))
    })
}

fn screen(usage: Usage) -> Vec<String> {
    let mut parts = vec![warnings(&usage.coverage), summary(&usage)];
    parts.extend(tables(&usage, |heading, name, UsageRow { rates, dollars, .. }| {
        [
            (heading, name),
            ("in", Cell::throughput(rates.produced_bytes_per_second)),
            ("out", Cell::throughput(rates.fetched_bytes_per_second)),
            ("records in/s", Cell::rate(rates.produced_records_per_second)),
            ("requests/s", Cell::rate(rates.requests_per_second)),
            ("errors/s", Cell::rate(rates.errors_per_second)),
            ("write p99", Cell::count(or_dash(rates.produce_seconds.as_ref().map(|it| millis(it.p99))))),
            ("a month", Cell::dollars(dollars.total)),
        ]
    }));
    parts
}

/// Cuts off what the terminal has no room for. Otherwise the top would scroll away, and the warnings with it.
fn fitted(parts: impl Iterator<Item = String>) -> Vec<String> {
    let text = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("\n");
    // A terminal that does not know its size gives 0. The cursor takes the last row.
    match tcgetwinsize(stdout()).map(|size| usize::from(size.ws_row)) {
        Ok(rows @ 3..) if text.lines().count() >= rows => {
            let kept: String = text.split_inclusive('\n').take(rows - 2).collect();
            vec![kept + "... more than fits: lower --limit, or use --once\n"]
        }
        _ => vec![text],
    }
}

fn summary(usage: &Usage) -> String {
    let mut lines = vec![("measured over", Cell::seconds(Some(usage.measured_seconds)))];
    if let Some((total, bill)) = usage.total.as_ref().zip(usage.bill.as_ref()) {
        let (asked, missing) = (usage.coverage.agents.len(), usage.coverage.missing_agents);
        let connections: u64 = usage.coverage.agents.iter().filter_map(|agent| agent.connections).sum();
        let Rates { requests_per_second: requests, errors_per_second: errors, .. } = total;
        lines.extend([
            ("agents", Cell::text(format!("{} of {asked}, with {connections} connections", asked - missing))),
            ("in", flow(total.produced_bytes_per_second, total.produced_records_per_second, &total.produce_seconds)),
            ("out", flow(total.fetched_bytes_per_second, total.fetched_records_per_second, &total.fetch_seconds)),
            ("requests", Cell::text(format!("{}/s, with {} errors/s", Cell::rate(*requests), Cell::rate(*errors)))),
            ("a month", Cell::dollars(bill.dollars)),
        ]);
    }
    facts(lines)
}

fn flow(bytes: f64, records: f64, seconds: &Option<Percentiles>) -> Cell {
    let latency = seconds.as_ref().map(|it| format!(", p50 {}, p99 {}", millis(it.p50), millis(it.p99)));
    Cell::text(format!("{}, {} records/s{}", Cell::throughput(bytes), Cell::rate(records), latency.unwrap_or_default()))
}

fn millis(seconds: f64) -> String {
    format!("{:.0} ms", (1000.0 * seconds).ceil())
}
