//! `/metrics`, and the manual page, dashboard and alerts that are built on it.

mod page;
mod queries;

use std::collections::BTreeMap;
use std::io::Write;
use std::net::TcpStream;

use regex::Regex;

use crate::groups::member::Member;
use crate::groups::{commit, commit_request, patiently};
use crate::support::{Agent, Batch, Cluster, eventually, eventually_some};

pub struct Family {
    pub name: String,
    pub kind: String,
    help: String,
    pub series: Vec<Series>,
}

pub struct Series {
    pub name: String,
    pub labels: BTreeMap<String, String>,
}

/// In the order of the page.
pub fn scrape(agent: &Agent) -> Vec<Family> {
    let (label, mut families) = (Regex::new(r#"(\w+)="([^"]*)""#).unwrap(), Vec::<Family>::new());
    for line in agent.get("/metrics").1.lines() {
        match Vec::from_iter(line.splitn(4, ' '))[..] {
            ["#", "HELP", name, help] => {
                families.push(Family { name: name.into(), kind: String::new(), help: help.into(), series: Vec::new() })
            }
            ["#", "TYPE", _, kind] => families.last_mut().unwrap().kind = kind.into(),
            ["#", ..] => {}
            _ => families.last_mut().unwrap().series.push(Series {
                name: line.split(['{', ' ']).next().unwrap().into(),
                labels: label.captures_iter(line).map(|found| (found[1].into(), found[2].into())).collect(),
            }),
        }
    }
    families
}

/// Uses the agent until every family has a series, which shows its labels.
pub fn scrape_after_use(agent: &Agent) -> Vec<Family> {
    let client = &mut agent.client();
    client.create_topic_with("t", 1, &[("virga.table", "true")]);
    client.produce("t", 0, Batch::of(["read", "unread"])).unwrap();
    patiently(|| commit(client, &commit_request("g", "t", 1))).unwrap();
    client.create_topic("orders", 1);
    Member::modern(client, "starting");
    TcpStream::connect(agent.kafka).unwrap().write_all(&[0xff; 64]).unwrap();
    // A gauge that has no series is not on the page at all.
    eventually("the table is reported", || agent.get("/metrics").1.contains("\nvirga_table_missed_records{"));
    eventually_some("every metric has a series; give a new one its label's values, or cause one here", || {
        Some(scrape(agent)).filter(|families| families.iter().all(|family| !family.series.is_empty()))
    })
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_record_is_timed_at_every_stage() {
    let cluster = Cluster::new();
    let writer = cluster.launch().flag("--upkeep-interval", "1h").start();
    let count =
        |agent: &Agent, name: &str, label, value| agent.metric(&format!("virga_{name}_count"), &[(label, value)]);
    writer.client().create_topic("t", 1);
    writer.client().produce("t", 0, Batch::of(["a"])).unwrap();
    for stage in ["validate", "gather", "upload", "commit"] {
        assert_eq!(count(&writer, "write_stage_seconds", "stage", stage), 1.0, "{stage}");
    }
    assert_eq!(count(&writer, "bucket_request_seconds", "operation", "put"), 1.0);
    for name in ["virga_journal_appended_bytes_total", "virga_tail_cache_bytes", "virga_write_memory_limit_bytes"] {
        assert!(writer.metric(name, &[]) > 0.0, "{name}");
    }
    writer.terminate();

    let reader = cluster.launch().flag("--upkeep-interval", "100ms").flag("--merge-after", "1h").start();
    // The second finds nothing, and only waits.
    [0, 1].into_iter().for_each(|offset| _ = reader.client().fetch("t", 0, offset));
    let stages =
        || ["wait", "index", "reserve", "load", "send"].map(|it| count(&reader, "read_stage_seconds", "stage", it));
    eventually("the answer counts as sent", || stages()[4] > 0.0);
    assert_eq!(stages(), [2.0, 1.0, 1.0, 1.0, 1.0]);
    assert_eq!(count(&reader, "bucket_request_seconds", "operation", "get"), 1.0);
    assert!(reader.metric("virga_zone_cache_bytes", &[]) + reader.metric("virga_replay_cache_bytes", &[]) > 0.0);
    for job in ["checkpoint", "retention"] {
        eventually("upkeep has run", || count(&reader, "upkeep_seconds", "job", job) > 0.0);
    }
    assert!(reader.metric("virga_journal_read_seconds_count", &[]) > 0.0);
}
