//! `virga produce`.

use std::io::{self, BufRead, IsTerminal, Read, Write, stdin, stdout};

use anyhow::{Context, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use indicatif::{ProgressBar, ProgressDrawTarget};
use reqwest::Method;
use tokio::sync::mpsc;

use super::answer::Answer;
use super::api::{Api, Refusal};
use super::output::{Output, progress};
use super::{pair, record_line};
use crate::pure::limits::{API_ITEMS, API_LARGE_BODY, MAX_LINE_BYTES};
use crate::server::http::api_types::{NewHeader, NewRecord, NewRecords, Offsets, Spelling, Written};

#[derive(Args)]
pub struct Produce {
    topic: String,

    /// The key of every record
    #[arg(long)]
    key: Option<String>,

    /// Split each line at the first of these into its key and its value
    #[arg(long, value_name = "TEXT", conflicts_with = "key", value_parser = NonEmptyStringValueParser::new())]
    key_separator: Option<String>,

    /// A header of every record
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    header: Vec<(String, String)>,

    /// The partition of every record [default: by key, as Java's producer chooses]
    #[arg(long, value_name = "NUMBER")]
    partition: Option<i32>,

    /// Each line is a record as `virga consume --json` prints it
    #[arg(long, conflicts_with_all = ["key", "key_separator", "header"])]
    from_json: bool,
}

impl Produce {
    pub async fn run(&self, api: &Api, output: Output) -> anyhow::Result<()> {
        let bar = progress("{spinner} {human_pos} records written");
        if stdin().is_terminal() || output.json {
            bar.set_draw_target(ProgressDrawTarget::hidden());
        }
        let mut sender = Sender { api, topic: &self.topic, output, bar, records: Vec::new(), bytes: 0 };
        let mut lines = lines();
        let mut number = 0;
        while let Some(line) = lines.recv().await {
            number += 1;
            match line.map_err(Into::into).and_then(|line| self.record(&line)) {
                Ok(record) => sender.add(record).await?,
                Err(error) => {
                    sender.flush().await?;
                    return Err(anyhow!("line {number}: {error}. Only the lines before it were written"));
                }
            }
            if lines.is_empty() {
                sender.flush().await?;
            }
        }
        Ok(())
    }

    fn record(&self, line: &[u8]) -> anyhow::Result<NewRecord<Spelling>> {
        ensure!(line.len() <= MAX_LINE_BYTES, "it is too long; use a Kafka client");
        let mut record = if self.from_json { record_line::parse(line)? } else { self.split(line)? };
        record.partition = self.partition.or(record.partition);
        Ok(record)
    }

    fn split(&self, line: &[u8]) -> anyhow::Result<NewRecord<Spelling>> {
        let (key, value) = match self.key_separator.as_deref().map(str::as_bytes) {
            Some(separator) => {
                let at = line.windows(separator.len()).position(|window| window == separator);
                let at = at.context("it has no key separator")?;
                (Some(&line[..at]), &line[at + separator.len()..])
            }
            None => (self.key.as_deref().map(str::as_bytes), line),
        };
        let data = |bytes| Spelling::Base64(BASE64_STANDARD.encode(bytes));
        let header = |(name, value): &(String, String)| NewHeader {
            name: name.clone(),
            value: Some(Spelling::Text(value.clone())),
        };
        let headers = self.header.iter().map(header).collect();
        Ok(NewRecord { partition: None, timestamp: None, key: key.map(data), value: Some(data(value)), headers })
    }
}

/// Standard input, without line ends or a byte-order mark. It is read ahead while a request is under way.
fn lines() -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel(API_ITEMS);
    std::thread::spawn(move || {
        let mut mark = "\u{feff}".as_bytes();
        loop {
            let mut line = Vec::new();
            let read = stdin().lock().take(2 * MAX_LINE_BYTES as u64).read_until(b'\n', &mut line);
            let text = line.strip_prefix(std::mem::take(&mut mark)).unwrap_or(&line);
            let text = text.strip_suffix(b"\r\n").or(text.strip_suffix(b"\n")).unwrap_or(text);
            if matches!(read, Ok(0)) || sender.blocking_send(read.map(|_| text.to_vec())).is_err() {
                return;
            }
        }
    });
    receiver
}

/// Gathers records into requests.
struct Sender<'a> {
    api: &'a Api,
    topic: &'a str,
    output: Output,
    /// Counts what has been written.
    bar: ProgressBar,
    records: Vec<NewRecord<Spelling>>,
    bytes: usize,
}

impl Sender<'_> {
    async fn add(&mut self, record: NewRecord<Spelling>) -> anyhow::Result<()> {
        let bytes = serde_json::to_string(&record)?.len();
        if self.records.len() == API_ITEMS || self.bytes + bytes > API_LARGE_BODY / 2 {
            self.flush().await?;
        }
        self.records.push(record);
        self.bytes += bytes;
        Ok(())
    }

    async fn flush(&mut self) -> anyhow::Result<()> {
        if self.records.is_empty() {
            return Ok(());
        }
        let count = self.records.len();
        let body = NewRecords { records: std::mem::take(&mut self.records) };
        let sent = self
            .api
            .send::<Offsets<Vec<Answer<Written>>>>(Method::POST, &["topics", self.topic, "records"], body)
            .await;
        let answer = sent.map_err(|error| explain(error, self.bar.position()))?;
        self.bar.inc(count as u64);
        self.bytes = 0;
        if self.output.json {
            // If standard output has been closed, the remaining records are still to be written.
            _ = answer.offsets.iter().try_for_each(|offset| writeln!(stdout(), "{}", offset.json));
        }
        Ok(())
    }
}

/// Says which line is to blame, and how far the writing got. `before` lines were written by earlier requests.
fn explain(mut error: anyhow::Error, before: u64) -> anyhow::Error {
    if let Some(Refusal { message, body, .. }) = error.downcast_mut() {
        let culprit =
            body.as_ref().and_then(|body| body.record).map(|index| format!("line {}: ", before + index as u64 + 1));
        let others = body.iter().flat_map(|body| &body.offsets).flatten().filter(|offset| offset.is_some()).count();
        *message = format!("{}{message}", culprit.unwrap_or_default());
        if before > 0 || others > 0 {
            *message += &format!(". The first {before} lines were written, and {others} of those after them");
        }
    }
    error
}
