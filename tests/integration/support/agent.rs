//! Watching and signalling an agent that runs.

use std::fs;
use std::net::SocketAddr;
use std::process::ExitStatus;
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use super::{Client, Exit, Process, eventually, eventually_some, http};

/// A serving `virga agent` or `virga dev`. Dropping it kills it and deletes its cache.
pub struct Agent {
    pub kafka: SocketAddr,
    pub http: SocketAddr,
    pub pid: Pid,
    pub(super) process: Process,
    pub(super) _home: TempDir,
    pub(super) _data: Option<Arc<TempDir>>,
}

impl Agent {
    pub fn client(&self) -> Client {
        Client::connect(self.kafka)
    }

    /// The status and body of an HTTP GET.
    pub fn get(&self, path: &str) -> (u16, String) {
        http::get(self.http, path)
    }

    pub fn status(&self, path: &str) -> u16 {
        self.get(path).0
    }

    /// The sum of a metric's samples that carry these labels. `name` includes any `_total`.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        // Some counters have no sample until their first event has been counted.
        let read = || http::sum_metric(&self.get("/metrics").1, name, labels);
        eventually_some(&format!("there is a metric {name} with {labels:?}"), read)
    }

    pub fn log(&self) -> String {
        self.process.stderr()
    }

    /// The log, parsed.
    pub fn events(&self) -> Vec<Value> {
        events(&self.process)
    }

    pub fn stdout(&self) -> String {
        self.process.stdout()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.is_running()
    }

    pub fn freeze(&self) {
        self.signal(Signal::STOP);
        // Its threads run on until one of them has been scheduled and taken the signal.
        let status = format!("/proc/{}/status", self.pid);
        eventually("the agent has stopped", || fs::read_to_string(&status).unwrap().contains("stop"));
    }

    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    /// Sends SIGTERM and waits for the end.
    #[track_caller]
    pub fn terminate(self) -> ExitStatus {
        self.end_by(Signal::TERM)
    }

    /// `kill -9`.
    #[track_caller]
    pub fn kill(self) {
        self.end_by(Signal::KILL);
    }

    /// Waits until it ends by itself.
    #[track_caller]
    pub fn wait(mut self) -> Exit {
        self.process.wait()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid, signal).unwrap();
    }

    #[track_caller]
    fn end_by(mut self, signal: Signal) -> ExitStatus {
        self.process.assert_running();
        self.signal(signal);
        self.wait().status
    }
}

pub(super) fn events(process: &Process) -> Vec<Value> {
    process.stderr().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}
