//! Makes the connections of a fault run switch paths, and checks that they did.
//!
//! A producer on a `low` topic takes the whole inline budget for some seconds, and then rests. Meanwhile the run's own
//! topics, which are `auto`, get none, so their connections go to objects, and come back while it rests.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use super::node::Node;
use crate::support::{Agent, Batch, Client, produce_request};

pub const TOPIC: &str = "neighbour";
/// Long enough to spend what the cluster has saved up, too.
const BUSY: Duration = Duration::from_secs(8);
const RESTING: Duration = Duration::from_secs(5);
/// Metrics, each with a path. Only a connection that has left the inline path can switch to it.
const SIGNS: [(&str, &str); 4] = [
    ("virga_path_bytes_total", "inline"),
    ("virga_path_bytes_total", "object"),
    ("virga_path_switches_total", "object"),
    ("virga_path_switches_total", "inline"),
];

pub struct Neighbour {
    stopping: Arc<AtomicBool>,
    /// The highest count of each of [`SIGNS`] so far. An agent's counts end with it.
    seen: [usize; 4],
}

impl Neighbour {
    pub fn start(agents: Vec<SocketAddr>) -> Self {
        let stopping = Arc::<AtomicBool>::default();
        let is_stopping = stopping.clone();
        thread::spawn(move || {
            for agent in agents.iter().cycle().take_while(|_| !is_stopping.load(Relaxed)) {
                let (began, request) = (Instant::now(), produce_request(TOPIC, [(0, Batch::of([vec![7; 16 << 10]]))]));
                let mut client = Client::try_connect(*agent).map(|client| client.with_patience(BUSY));
                while began.elapsed() < BUSY && client.as_mut().is_ok_and(|it| it.try_call(12, &request).is_ok()) {}
                sleep(RESTING);
            }
        });
        Self { stopping, seen: [0; 4] }
    }

    pub fn watch(&mut self, agent: &Agent) {
        for (seen, (name, path)) in self.seen.iter_mut().zip(SIGNS) {
            *seen = (agent.metric(name, &[("path", path)]) as usize).max(*seen);
        }
    }

    /// Faults may have ended every connection before it could come back, so this waits for one while all is calm.
    pub fn sees_paths_switched(&mut self, nodes: &[Node]) -> bool {
        let began = Instant::now();
        while self.seen.contains(&0) && began.elapsed() < 5 * (BUSY + RESTING) {
            sleep(Duration::from_secs(1));
            nodes.iter().for_each(|node| self.watch(node.agent()));
        }
        println!("bytes inline and by object, and switches to objects and back: {:?}", self.seen);
        !self.seen.contains(&0)
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        self.stopping.store(true, Relaxed);
    }
}
