//! `virga consume`.

use std::io::{BufWriter, IsTerminal, Write, stdout};

use anyhow::ensure;
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{Args, value_parser};
use indicatif::ProgressDrawTarget;
use serde_json::value::RawValue;
use tokio::signal::ctrl_c;

use super::api::{Api, Exit, Query, Refusal, query};
use super::moment;
use super::output::{Output, progress};
use crate::pure::limits::{API_CLIP_BYTES, API_ITEMS, API_WAIT};
use crate::runtime::text::printable;
use crate::server::http::api_types::{Data, Record, RecordPage, Unsearched, count_unsearched};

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

    /// Only records with this text in their key, their value or a header, as --display prints them
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    contains: Option<String>,

    /// With --contains, take upper and lower case to be the same
    #[arg(long, short, requires = "contains")]
    ignore_case: bool,

    /// Merge the partitions by time, with these records first; newest reads backwards, by default from the end
    #[arg(long, value_parser = ["oldest", "newest"], conflicts_with = "follow")]
    order: Option<String>,

    /// Go on where a search was stopped, which printed this
    #[arg(long, value_name = "CURSOR", allow_hyphen_values = true)]
    resume: Option<String>,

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

    /// Print Avro's decimals, dates and times as such, and let --key match a decoded key; --contains does so too
    #[arg(long, conflicts_with = "raw")]
    display: bool,
}

/// How far the command has got.
#[derive(Default)]
struct Reached {
    /// After the last page that was printed.
    cursor: Option<String>,
    unsearched: Vec<Unsearched>,
}

impl Consume {
    pub async fn run(&self, api: &Api, output: Output) -> anyhow::Result<()> {
        let mut reached = Reached { cursor: self.resume.clone(), ..Reached::default() };
        // A search may have run for long, so whatever stops it says how to go on. Otherwise Ctrl-C is left alone.
        let is_resumable = self.contains.is_some() || self.resume.is_some();
        let outcome = tokio::select! {
            biased;
            Ok(()) = ctrl_c(), if is_resumable => {
                Err(Refusal { exit: Exit::Interrupted, message: "interrupted".into(), body: None }.into())
            }
            outcome = self.read(api, output, &mut reached) => outcome,
        };
        for Unsearched { reason, records, partition, offset } in reached.unsearched {
            let why = if reason == "too_large" { "are too large" } else { "do not fit their schema" };
            eprintln!(
                "virga: records that {why} were not searched in full: {records}, such as offset {offset} of partition \
                 {partition}"
            );
        }
        let may_go_on = |error: &anyhow::Error| {
            error.downcast_ref().is_some_and(|it: &Refusal| matches!(it.exit, Exit::Interrupted | Exit::Unavailable))
        };
        if let Some(cursor) = reached.cursor.filter(|_| is_resumable && outcome.as_ref().is_err_and(may_go_on)) {
            eprintln!("virga: to go on, run the same command with --resume {}", printable(&cursor));
        }
        outcome
    }

    async fn read(&self, api: &Api, output: Output, reached: &mut Reached) -> anyhow::Result<()> {
        let mut out = BufWriter::new(stdout());
        let is_terminal = stdout().is_terminal();
        let bar = progress("{wide_bar} {human_pos} of {human_len} records, {eta} left");
        // On a terminal the records themselves show progress, except in a search, which may print none for long.
        let is_search = self.key.is_some() || self.contains.is_some();
        if !is_search && (self.follow || is_terminal) {
            bar.set_draw_target(ProgressDrawTarget::hidden());
        }
        let (mut wanted, mut takes_new_partitions) = (self.count.unwrap_or(u64::MAX), false);
        loop {
            let query = self.query(reached.cursor.clone(), wanted, takes_new_partitions);
            // Records stay unparsed, since a tree of values would reorder their fields and round their numbers.
            let page: RecordPage<Box<RawValue>> = api.get(&["topics", &self.topic, "records"], &query).await?;
            bar.suspend(|| {
                if page.skipped > 0 {
                    eprintln!("virga: {} records were deleted before they could be read", page.skipped);
                }
                page.records.iter().try_for_each(|record| self.print(record, output, is_terminal, &mut out))?;
                anyhow::Ok(out.flush()?)
            })?;
            reached.cursor = Some(page.cursor);
            count_unsearched(&mut reached.unsearched, page.unsearched);
            wanted = wanted.saturating_sub(page.records.len() as u64);
            if wanted == 0 || (page.at_end && !self.follow) {
                return Ok(());
            }
            bar.set_length(bar.position().saturating_add(page.scanned).saturating_add(page.remaining));
            bar.inc(page.scanned);
            if page.at_end {
                bar.set_draw_target(ProgressDrawTarget::hidden());
            }
            takes_new_partitions = self.follow && page.partitions.is_some();
        }
    }

    /// The parameters that an agent of the first release refuses are left out unless they are used.
    fn query(&self, cursor: Option<String>, wanted: u64, takes_new_partitions: bool) -> Query {
        let flag = |is_set: bool| is_set.then(|| "true".to_owned());
        query([
            ("from", self.from.clone().filter(|_| cursor.is_none())),
            ("time", self.since.filter(|_| cursor.is_none()).map(|time| time.to_string())),
            ("partition", self.partition.map(|index| index.to_string())),
            ("cursor", cursor),
            ("order", self.order.clone()),
            ("key", self.key.clone()),
            ("contains", self.contains.clone()),
            ("ignore_case", flag(self.ignore_case)),
            ("limit", Some(wanted.min(API_ITEMS as u64).to_string())),
            ("wait_ms", self.follow.then(|| API_WAIT.as_millis().to_string())),
            ("new_partitions", flag(takes_new_partitions)),
            ("read_committed", Some(self.read_committed.to_string())),
            ("decode", Some((!self.raw).to_string())),
            ("display", flag(self.display || self.contains.is_some())),
            ("clip", Some(API_CLIP_BYTES.to_string())),
        ])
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
    Ok(match (data.display.as_deref().or(data.json.as_deref().map(RawValue::get)), &data.base64) {
        (Some(json), _) => json.into(),
        (_, Some(base64)) => BASE64_STANDARD.decode(base64)?,
        _ => data.text.as_deref().unwrap_or_default().into(),
    })
}
