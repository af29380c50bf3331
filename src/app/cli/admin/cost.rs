//! `virga cost`.

use clap::Args;

use super::api::Api;
use super::coverage::warnings;
use super::output::{Cell, Output, facts, table};
use super::top::{Rows, WINDOWS, tables};
use crate::pure::usage::bill::Bill;
use crate::server::http::api_types::{Usage, UsageRow};

#[derive(Args)]
pub struct Cost {
    /// Reckon as if the whole month were like the last minute, or the last hour
    #[arg(long, default_value = "hour", value_parser = WINDOWS)]
    window: String,
    #[command(flatten)]
    rows: Rows,
}

impl Cost {
    pub async fn run(&self, api: &Api, output: Output) -> anyhow::Result<()> {
        output.show(&self.rows.ask(api, &self.window, "dollars", output).await?, statement)
    }
}

fn statement(usage: Usage) -> Vec<String> {
    let measured = ("measured over", Cell::seconds(Some(usage.measured_seconds)));
    let mut parts = vec![
        warnings(&usage.coverage),
        facts(usage.bill.iter().flat_map(summary).chain([measured])),
        table(usage.bill.iter().flat_map(|bill| &bill.lines), |line| {
            [
                ("item", Cell::text(&line.item)),
                ("in a month", Cell::count(format!("{:.3}", line.quantity))),
                ("price", Cell::count(format!("${}", line.price))),
                ("cost", Cell::dollars(line.dollars)),
            ]
        }),
    ];
    parts.extend(tables(&usage, |heading, name, UsageRow { dollars, stored_bytes, .. }| {
        [
            (heading, name),
            ("writing", Cell::dollars(dollars.writing)),
            ("reading", Cell::dollars(dollars.reading)),
            ("across zones", Cell::dollars(dollars.across_zones)),
            ("storage", if stored_bytes.is_some() { Cell::dollars(dollars.storage) } else { Cell::count("-") }),
            ("a month", Cell::dollars(dollars.total)),
        ]
    }));
    parts
}

fn summary(bill: &Bill) -> [(&'static str, Cell); 3] {
    [
        ("a month", Cell::dollars(bill.dollars)),
        ("charged to nobody", Cell::dollars(bill.unassigned_dollars)),
        ("not priced", Cell::text(format!("{:.1} GiB a month of clients in no known zone", bill.gib_of_unknown_zone))),
    ]
}
