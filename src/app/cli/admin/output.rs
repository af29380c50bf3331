//! Tables for people, and JSON for scripts.

use std::io::{IsTerminal, Write, stdout};
use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use comfy_table::presets::NOTHING;
use comfy_table::{CellAlignment, Table};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;

use crate::runtime::text::printable;

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    pub json: bool,
}

impl Output {
    /// Prints the answer as JSON, or else those of the `parts` that hold anything.
    pub fn show(self, answer: &Value, parts: impl IntoIterator<Item = String>) -> anyhow::Result<()> {
        let parts = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty()));
        let text = match (self.json, stdout().is_terminal()) {
            (true, true) => printable(&answer.to_string()) + "\n",
            (true, false) => answer.to_string() + "\n",
            (false, _) => parts.join("\n"),
        };
        Ok(stdout().write_all(text.as_bytes())?)
    }
}

/// A field of the API's answer, which is its own heading, and how it is shown.
pub type Column = (&'static str, Form);

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Text,
    Count,
    Bytes,
    Seconds,
}

/// A row for each of the `items`, or nothing at all.
pub fn table(items: &Value, columns: &[Column]) -> String {
    let Some(items) = items.as_array().filter(|items| !items.is_empty()) else { return String::new() };
    let mut table = Table::new();
    table.set_header(columns.iter().map(|(field, _)| field.replace('_', " ").to_uppercase()));
    table.add_rows(items.iter().map(|item| columns.iter().map(|(field, form)| cell(&item[field], *form))));
    for (column, (_, form)) in table.column_iter_mut().zip(columns) {
        column.set_cell_alignment(if *form == Form::Text { CellAlignment::Left } else { CellAlignment::Right });
    }
    plain(table)
}

/// A line for each field of one item.
pub fn facts(item: &Value, fields: &[Column]) -> String {
    let mut table = Table::new();
    table.add_rows(fields.iter().map(|(field, form)| [field.replace('_', " "), cell(&item[field], *form)]));
    plain(table)
}

fn plain(mut table: Table) -> String {
    table.load_style(NOTHING).column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}

fn cell(value: &Value, form: Form) -> String {
    match (value, form) {
        (Value::Null, _) => "-".into(),
        (Value::Bool(yes), _) => if *yes { "yes" } else { "no" }.into(),
        (Value::String(text), _) => printable(text),
        (Value::Array(items), Form::Count) => items.len().to_string(),
        (Value::Array(items), _) => Vec::from_iter(items.iter().map(|item| cell(item, form))).join(", "),
        (Value::Number(size), Form::Bytes) => ByteSize(size.as_u64().unwrap_or_default()).to_string(),
        (Value::Number(seconds), Form::Seconds) => {
            humantime::format_duration(Duration::from_secs(seconds.as_f64().unwrap_or_default() as u64)).to_string()
        }
        _ => printable(&value.to_string()),
    }
}

/// On standard error, if that is a terminal, and only while the work lasts.
pub fn progress(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_table_lines_up_and_shows_text_as_text() {
        let items = json!([{"name": "a\n\u{1b}\u{202e}", "bytes": 2048, "lag_seconds": 61.5}, {"name": "名前"}]);
        let columns = [("name", Form::Text), ("bytes", Form::Bytes), ("lag_seconds", Form::Seconds)];
        let lines = [
            r"NAME                 BYTES  LAG SECONDS",
            r"a\n\u{1b}\u{202e}  2.0 KiB        1m 1s",
            r"名前                     -            -",
        ];
        assert_eq!(Vec::from_iter(table(&items, &columns).lines()), lines);
    }
}
