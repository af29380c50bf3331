//! Structured logs on standard error.

use std::fmt::Debug;
use std::io::{IsTerminal, stderr};

use clap::{Args, ValueEnum};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::prelude::*;

use crate::runtime::log_limit::LogLimit;
use crate::runtime::text::printable;
use crate::services::access::audit;

#[derive(Args)]
pub struct Logging {
    /// How logs are written to standard error
    #[arg(
        long,
        global = true,
        env = "VIRGA_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text",
        help_heading = "Logging"
    )]
    log_format: Format,

    /// How much is logged: error, warn, info, debug or trace
    #[arg(
        long,
        global = true,
        env = "VIRGA_LOG_LEVEL",
        value_name = "LEVEL",
        default_value = "info",
        help_heading = "Logging"
    )]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    pub fn start(&self) -> LogLimit {
        // Libraries stay silent: their failures reach us as errors, and their own lines may quote URLs and keys.
        let targets = Targets::new().with_target("virga", self.log_level).with_target(audit::TARGET, LevelFilter::INFO);
        let limit = LogLimit::default();
        let logs = tracing_subscriber::registry().with(targets).with(limit.clone());
        let lines = fmt::layer().with_writer(stderr).with_target(false);
        match self.log_format {
            Format::Text => logs
                .with(lines.with_ansi(stderr().is_terminal()).fmt_fields(debug_fn(write_field).delimited(" ")))
                .init(),
            Format::Json => logs.with(lines.json().flatten_event(true)).init(),
        }
        limit
    }

    /// Reports, in one line, why the program ends.
    pub fn fatal(&self, error: &anyhow::Error) {
        match self.log_format {
            Format::Text => eprintln!("virga: {error}"),
            Format::Json => tracing::error!("{error}"),
        }
    }
}

/// Escapes whatever could end the line or steer a terminal, so that a client's text cannot pass for another line.
fn write_field(line: &mut Writer<'_>, field: &Field, value: &dyn Debug) -> std::fmt::Result {
    if field.name() != "message" {
        write!(line, "{field}=")?;
    }
    line.write_str(&printable(&format!("{value:?}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_breaks_a_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines =
            fmt::layer().with_writer(file.reopen().unwrap()).without_time().with_level(false).with_target(false);
        let logs = tracing_subscriber::registry()
            .with(lines.with_ansi(false).fmt_fields(debug_fn(write_field).delimited(" ")));
        let text = "a\r\n\u{1b}\u{2028}";
        tracing::subscriber::with_default(logs, || tracing::warn!(shown = %text, "about {text}"));
        let written = std::fs::read_to_string(file).unwrap();
        assert_eq!(written, concat!(r"about a\r\n\u{1b}\u{2028} shown=a\r\n\u{1b}\u{2028}", "\n"));
    }
}
