//! `virga consume`.

use std::io::{BufWriter, IsTerminal, Write, stdout};

use anyhow::ensure;
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{Args, value_parser};
use indicatif::ProgressDrawTarget;
use serde_json::value::RawValue;

use super::api::{Api, query};
use super::moment;
use super::output::{Output, progress};
use crate::pure::limits::{API_CLIP_BYTES, API_ITEMS, API_WAIT};
use crate::runtime::text::printable;
use crate::server::http::api_types::{Data, Record, RecordPage};

#[derive(Args)]
pub struct Consume {
    topic: String,

    /// Where to begin in each partition: earliest, latest, an offset, or -N for N before the end [default: earliest]
    #[arg(long, value_name = "WHERE", allow_negative_numbers = true)]
    from: Option<String>,

    /// Begin at a time in UTC, such as 2026-01-31T12:00:00Z, or so long ago, such as 90m
    #[arg(long, value_name = "TIME", value_parser = moment::parse, conflicts_with = "from")]
    since: Option<u64>,

    /// Only this partition
    #[arg(long, value_name = "NUMBER")]
    partition: Option<i32>,

    /// Only records with exactly this key
    #[arg(long)]
    key: Option<String>,

    /// Stop after so many records
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    count: Option<u64>,

    /// At the end of the topic, wait for more
    #[arg(long, short)]
    follow: bool,

    /// Leave out aborted and open transactions
    #[arg(long)]
    read_committed: bool,

    /// Print each key and this text before the value
    #[arg(long, value_name = "TEXT", conflicts_with = "json")]
    key_separator: Option<String>,

    /// Do not decode keys and values through the schema registry
    #[arg(long)]
    raw: bool,
}

impl Consume {
    pub async fn run(&self, api: &Api, output: Output) -> anyhow::Result<()> {
        let mut out = BufWriter::new(stdout());
        let is_terminal = stdout().is_terminal();
        let bar = progress("{wide_bar} {human_pos} of {human_len} records");
        // On a terminal the records themselves show progress, except in a search for a key, which may print none for long.
        if self.follow || (is_terminal && self.key.is_none()) {
            bar.set_draw_target(ProgressDrawTarget::hidden());
        }
        let mut start = query([
            ("from", self.from.clone()),
            ("time", self.since.map(|time| time.to_string())),
            ("partition", self.partition.map(|index| index.to_string())),
        ]);
        let mut wanted = self.count.unwrap_or(u64::MAX);
        loop {
            start.extend(query([
                ("key", self.key.clone()),
                ("limit", Some(wanted.min(API_ITEMS as u64).to_string())),
                ("wait_ms", self.follow.then(|| API_WAIT.as_millis().to_string())),
                ("read_committed", Some(self.read_committed.to_string())),
                ("decode", Some((!self.raw).to_string())),
                ("clip", Some(API_CLIP_BYTES.to_string())),
            ]));
            // Records stay unparsed, since a tree of values would reorder their fields and round their numbers.
            let page: RecordPage<Box<RawValue>> = api.get(&["topics", &self.topic, "records"], &start).await?;
            bar.suspend(|| {
                page.records.iter().try_for_each(|record| self.print(record, output, is_terminal, &mut out))?;
                anyhow::Ok(out.flush()?)
            })?;
            wanted = wanted.saturating_sub(page.records.len() as u64);
            if wanted == 0 || (page.at_end && !self.follow) {
                return Ok(());
            }
            bar.inc(page.scanned);
            bar.set_length(bar.position().saturating_add(page.remaining));
            start = vec![("cursor", page.cursor)];
        }
    }

    fn print(&self, json: &RawValue, output: Output, is_terminal: bool, out: &mut impl Write) -> anyhow::Result<()> {
        let mut line = Vec::new();
        if output.json {
            line.extend(json.get().as_bytes());
        } else {
            let record: Record = serde_json::from_str(json.get())?;
            if let Some(separator) = &self.key_separator {
                line.extend(bytes(&record, record.key.as_ref())?);
                line.extend(separator.as_bytes());
            }
            line.extend(bytes(&record, record.value.as_ref())?);
        }
        // A pipe gets the exact bytes.
        if is_terminal {
            line = printable(&String::from_utf8_lossy(&line)).into();
        }
        line.push(b'\n');
        Ok(out.write_all(&line)?)
    }
}

/// A record's key or value: decoded if it could be, and empty if it is null.
fn bytes(record: &Record, data: Option<&Data>) -> anyhow::Result<Vec<u8>> {
    let Record { offset, partition, .. } = record;
    let Some(data) = data else { return Ok(Vec::new()) };
    ensure!(!data.clipped, "offset {offset} of partition {partition} is too large; use a Kafka client");
    if let Some(why) = &data.decode_error {
        eprintln!("virga: offset {offset} of partition {partition} is not decoded: {}", printable(why));
    }
    Ok(match (&data.json, &data.base64) {
        (Some(json), _) => json.get().into(),
        (_, Some(base64)) => BASE64_STANDARD.decode(base64)?,
        _ => data.text.as_deref().unwrap_or_default().into(),
    })
}
