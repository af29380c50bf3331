//! The disk tier sends by `sendfile`, and its failures change no result.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use tempfile::{NamedTempFile, TempDir};

use super::{TOPIC, with_topic, without_upkeep};
use crate::support::certificates::Authority;
use crate::support::{Agent, Batch, Cluster, Launch, eventually, run, tool};

/// Younger objects are read as the tail, and not as a replay.
pub const TAIL_AGE: Duration = Duration::from_secs(5);

/// A cluster whose records are no longer the tail, and which no agent has cached.
struct History {
    cluster: Cluster,
    values: Vec<String>,
}

impl History {
    fn of(batches: usize) -> Self {
        let cluster = Cluster::new();
        let values = Vec::from_iter((0..batches).map(|number| format!("{number:>10}").repeat(20_000)));
        let writer = without_upkeep(&cluster).flag("--put-budget", 0).start();
        let mut client = with_topic(&writer, 1);
        values.iter().for_each(|value| _ = client.produce(TOPIC, 0, Batch::of([value])).unwrap());
        writer.kill();
        sleep(TAIL_AGE);
        Self { cluster, values }
    }

    /// An agent that can keep 3 MB of a replay in memory.
    fn reader(&self) -> Launch {
        without_upkeep(&self.cluster).flag("--memory", "32MiB")
    }

    #[track_caller]
    fn replay(&self, agent: &Agent) {
        assert!(agent.client().fetch_values(TOPIC, 0) == self.values, "the replay differs from what was written");
    }

    #[track_caller]
    fn replay_despite_the_disk(&self, agent: &Agent, complaint: &str) {
        eventually("the disk refuses", || {
            self.replay(agent);
            agent.metric("virga_disk_cache_errors_total", &[]) > 0.0
        });
        eventually("the log says why", || agent.log().contains(complaint));
        self.replay(agent);
    }
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and strace; run tests/run"]
fn a_replay_from_disk_goes_out_by_sendfile() {
    let history = History::of(3);
    let (strace, trace) = (tool("strace/bin/strace"), NamedTempFile::new().unwrap());
    let (strace, trace) = (strace.to_str().unwrap(), trace.path().to_str().unwrap());
    let s3 = history.cluster.s3_proxy();
    let reader = history.reader().wrap(&[strace, "-f", "--seccomp-bpf", "-e", "trace=sendfile", "-o", trace]);
    let agent = super::through(&s3, reader).start();
    let sent_by_the_kernel = || -> usize {
        let trace = fs::read_to_string(trace).unwrap();
        let calls = trace.lines().filter(|line| line.contains("sendfile"));
        calls.filter_map(|call| call.rsplit_once("= ")?.1.parse::<usize>().ok()).sum()
    };

    history.replay(&agent);
    let stored: usize = history.values.iter().map(|value| Batch::of([value]).encode().0.len()).sum();
    eventually("the disk has the replay", || agent.metric("virga_disk_cache_bytes", &[]) == stored as f64);
    let gets = s3.gets();
    assert_eq!(sent_by_the_kernel(), 0);

    history.replay(&agent);
    eventually("every byte went by sendfile", || sent_by_the_kernel() == stored);
    eventually("the metric agrees", || agent.metric("virga_sent_bytes_total", &[("by", "sendfile")]) == stored as f64);
    assert_eq!(s3.gets(), gets);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_full_or_unusable_cache_disk_changes_no_result() {
    let history = History::of(15);
    let folder = TempDir::new().unwrap();
    let path = folder.path().to_str().unwrap();
    let reader = || history.reader().flag("--cache-dir", path);

    // Where the kernel allows no private mount, the limit on file size below has to stand in for a full disk.
    let small_disk = ["unshare", "-rm", "sh", "-c", r#"mount -t tmpfs -o size=500k tmpfs "$0" && exec "$@""#, path];
    let can_mount = run(Command::new(small_disk[0]).args(&small_disk[1..]).arg("true")).status.success();
    let under_a_file = NamedTempFile::new().unwrap();
    let disks = [
        can_mount.then(|| (reader().wrap(&small_disk), "No space left on device")),
        Some((reader().wrap(&["prlimit", "--fsize=500000"]), "File too large")),
        Some((reader().flag("--cache-dir", under_a_file.path().join("cache").display()), "Not a directory")),
    ];
    for (launch, complaint) in disks.into_iter().flatten() {
        history.replay_despite_the_disk(&launch.start(), complaint);
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn under_tls_a_replay_from_disk_goes_through_memory() {
    let (history, authority) = (History::of(12), Authority::new());
    let agent = history.reader().with_tls("SSL", &authority.issue("agent")).start();
    eventually("the disk tier is read", || {
        assert!(authority.client(agent.kafka, None).fetch_values(TOPIC, 0) == history.values);
        agent.metric("virga_extent_reads_total", &[("tier", "disk")]) > 0.0
    });
    assert_eq!(agent.metric("virga_sent_bytes_total", &[("by", "sendfile")]), 0.0);
}
