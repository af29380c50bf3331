//! Tables for people, and JSON for scripts.

use std::fmt::Display;
use std::io::{IsTerminal, Write, stdout};
use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, Table};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::answer::Answer;
use crate::runtime::text::printable;

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    pub json: bool,
}

impl Output {
    /// Prints the answer as JSON, or else those of its `parts` that hold anything.
    pub fn show<T: DeserializeOwned>(
        self,
        answer: &Answer<T>,
        parts: impl FnOnce(T) -> Vec<String>,
    ) -> anyhow::Result<()> {
        let text = match (self.json, stdout().is_terminal()) {
            (true, true) => printable(&answer.json.to_string()) + "\n",
            (true, false) => answer.json.to_string() + "\n",
            (false, _) => Vec::from_iter(parts(answer.read()?).into_iter().filter(|part| !part.is_empty())).join("\n"),
        };
        Ok(stdout().write_all(text.as_bytes())?)
    }
}

/// A value as people read it.
pub struct Cell(String, CellAlignment);

impl Cell {
    pub fn text(text: impl Display) -> Cell {
        Cell(printable(&text.to_string()), CellAlignment::Left)
    }

    pub fn count(count: impl Display) -> Cell {
        Cell(count.to_string(), CellAlignment::Right)
    }

    pub fn bytes(bytes: u64) -> Cell {
        Cell::count(ByteSize(bytes))
    }

    pub fn throughput(bytes_per_second: f64) -> Cell {
        Cell::count(format!("{}/s", ByteSize(bytes_per_second.ceil() as u64)))
    }

    /// A slow one keeps its decimals, so that a rare error does not read as none.
    pub fn rate(per_second: f64) -> Cell {
        let decimals = if per_second == 0.0 || per_second >= 10.0 {
            0
        } else if per_second >= 0.1 {
            1
        } else {
            4
        };
        Cell::count(format!("{per_second:.decimals$}"))
    }

    pub fn dollars(amount: f64) -> Cell {
        Cell::count(format!("${amount:.2}"))
    }

    pub fn seconds(seconds: Option<f64>) -> Cell {
        Cell::count(or_dash(seconds.map(|seconds| humantime::format_duration(Duration::from_secs(seconds as u64)))))
    }

    pub fn yes_or_no(yes: bool) -> Cell {
        Cell::text(if yes { "yes" } else { "no" })
    }

    /// One of an enum's variants, as the API spells it.
    pub fn variant(variant: impl Serialize) -> Cell {
        Cell::text(json!(variant).as_str().unwrap_or_default())
    }
}

impl Display for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// A row for each of the `items`, or nothing at all. `row` gives each cell with the heading of its column.
pub fn table<T, const N: usize>(
    items: impl IntoIterator<Item = T>,
    row: impl Fn(T) -> [(&'static str, Cell); N],
) -> String {
    let rows = Vec::from_iter(items.into_iter().map(row));
    let Some(first) = rows.first() else { return String::new() };
    let mut table = Table::new();
    table.set_header(first.iter().map(|(heading, _)| heading.to_uppercase()));
    table.add_rows(rows.iter().map(|row| row.iter().map(|(_, Cell(text, _))| text)));
    for (column, (_, Cell(_, alignment))) in table.column_iter_mut().zip(first) {
        column.set_cell_alignment(*alignment);
    }
    plain(table)
}

/// A line for each fact about one item.
pub fn facts(facts: impl IntoIterator<Item = (&'static str, Cell)>) -> String {
    let mut table = Table::new();
    table.add_rows(facts.into_iter().map(|(name, Cell(text, _))| [name.to_owned(), text]));
    plain(table)
}

/// Each on a line of its own, made safe for a terminal.
pub fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| printable(&line) + "\n").collect()
}

fn plain(mut table: Table) -> String {
    table.load_style(NOTHING).column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}

/// On standard error, if that is a terminal, and only while the work lasts.
pub fn progress(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_lines_up_and_shows_text_as_text() {
        let items = [("a\n\u{1b}\u{202e}", 2048, Some(61.5)), ("名前", 0, None)];
        let shown = table(items, |(name, bytes, lag)| {
            [("name", Cell::text(name)), ("bytes", Cell::bytes(bytes)), ("lag seconds", Cell::seconds(lag))]
        });
        let lines = [
            r"NAME                 BYTES  LAG SECONDS",
            r"a\n\u{1b}\u{202e}  2.0 KiB        1m 1s",
            r"名前                   0 B            -",
        ];
        assert_eq!(Vec::from_iter(shown.lines()), lines);
    }
}
