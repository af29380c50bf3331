//! The log's promises: what is written and read, what it costs, and what holds when things break.

mod attachments;
mod auto_latency;
mod bad_input;
mod cache;
mod costs;
mod database_faults;
mod durability;
mod hot_segments;
mod low_latency;
mod outages;
mod overload;
mod paths;
mod readers;
mod reading;
mod recompression;
mod shared_commits;
mod writing;

use crate::support::{Agent, Client, Cluster, Launch, S3Proxy, eventually};

const TOPIC: &str = "events";
const LOW: [(&str, &str); 1] = [("virga.latency", "low")];

/// A connection to an agent on which [`TOPIC`] has just been created.
fn with_topic(agent: &Agent, partitions: i32) -> Client {
    let mut client = agent.client();
    client.create_topic(TOPIC, partitions);
    client
}

fn with_low_topic(agent: &Agent) -> Client {
    let mut client = agent.client();
    client.create_topic_with(TOPIC, 1, &LOW);
    client
}

/// An agent that writes no checkpoint or backup, and trims nothing.
fn without_upkeep(cluster: &Cluster) -> Launch {
    cluster.launch().flag("--upkeep-interval", "1h").flag("--backup", false)
}

pub fn through(s3: &S3Proxy, launch: Launch) -> Launch {
    launch.env("AWS_ENDPOINT_URL", s3.url())
}

/// Runs an agent until the checkpoint holds the whole journal, and the journal has been trimmed behind it.
fn checkpoint_and_trim(cluster: &Cluster) {
    let head = cluster.number("SELECT number FROM virga.head");
    let _agent = cluster.launch().flag("--upkeep-interval", "100ms").start();
    eventually("the journal is trimmed", || cluster.number("SELECT min(number) FROM virga.journal") >= head);
}

fn requests_read(agent: &Agent, api: &str) -> usize {
    agent.metric("virga_requests_total", &[("api", api)]) as usize
}
