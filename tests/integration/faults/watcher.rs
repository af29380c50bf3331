//! Finds out from outside whether an agent does its work, and then asks whether it says so.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use super::probes::now;
use crate::support::http::sum_metric;
use crate::support::{Batch, Client, Record, fetch_request, produce_request};

/// Its batches always go into objects.
pub const TOPIC: &str = "watched";
const PATIENCE: Duration = Duration::from_secs(4);

pub struct Watcher {
    kafka: SocketAddr,
    http: SocketAddr,
    began: Instant,
    checkpoint: Option<f64>,
}

impl Watcher {
    pub fn new([kafka, http]: [SocketAddr; 2]) -> Self {
        Self { kafka, http, began: Instant::now(), checkpoint: None }
    }

    /// A deed for each kind of work. A probe that gets no answer counts as the agent saying so.
    pub fn look(&mut self) -> [String; 3] {
        let works = [("write", self.writes()), ("read", self.reads()), ("checkpoint", self.checkpoints())];
        let is_silent = self.get("/readyz").is_ok_and(|answer| answer.ends_with("\r\n\r\nready\n"));
        let otherwise = if is_silent { "silent" } else { "loud" };
        works.map(|(work, is_done)| {
            let state = if is_done.unwrap_or(false) { "done" } else { otherwise };
            format!("sees {work} {state} {}", self.began.elapsed().as_secs())
        })
    }

    fn writes(&self) -> io::Result<bool> {
        let request = produce_request(TOPIC, [(0, Batch::new([Record::new("watched").at(now())]))]);
        Ok(self.client()?.try_call(12, &request)?.responses[0].partition_responses[0].error_code == 0)
    }

    fn reads(&self) -> io::Result<bool> {
        let request = fetch_request(TOPIC, [(0, 0)]).with_max_bytes(1);
        Ok(self.client()?.try_call(12, &request)?.responses[0].partitions[0].error_code == 0)
    }

    fn checkpoints(&mut self) -> io::Result<bool> {
        let page = self.get("/metrics")?;
        let [journal, checkpoint] =
            ["virga_journal_position", "virga_checkpoint_position"].map(|name| sum_metric(&page, name, &[]));
        let previous = std::mem::replace(&mut self.checkpoint, checkpoint);
        Ok(checkpoint.is_some() && (checkpoint != previous || checkpoint == journal))
    }

    fn client(&self) -> io::Result<Client> {
        Ok(Client::try_connect(self.kafka)?.with_patience(PATIENCE))
    }

    fn get(&self, path: &str) -> io::Result<String> {
        let (mut stream, mut answer) = (TcpStream::connect_timeout(&self.http, PATIENCE)?, String::new());
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {}\r\n\r\n", self.http).as_bytes())?;
        stream.read_to_string(&mut answer).map(|_| answer)
    }
}
