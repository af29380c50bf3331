//! `localstack/up`, used as its greeting suggests.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use regex::Regex;
use rustix::process::Signal;

use crate::support::{Client, Process, eventually, free_address, http, repository, run, run_with_input, tool};

const RECORDS: usize = 3000;

fn up() -> Command {
    let mut command = Command::new(repository("localstack/up"));
    command.args(["--virga", env!("CARGO_BIN_EXE_virga"), "--port", "0", "--http-port", "0"]);
    for flag in ["--postgres-port", "--s3-port"] {
        command.args([flag, &free_address().port().to_string()]);
    }
    command
}

struct Zone {
    name: String,
    kafka: SocketAddr,
    http: SocketAddr,
}

impl Zone {
    fn kcat(&self) -> Command {
        let mut command = Command::new(tool("kcat/bin/kcat"));
        command.args([
            "-F",
            "/dev/null",
            "-b",
            &self.kafka.to_string(),
            "-X",
            &format!("client.id=virga_az={}", self.name),
        ]);
        command
    }

    fn metric(&self, name: &str) -> f64 {
        http::sum_metric(&http::get(self.http, "/metrics").1, name, &[]).unwrap()
    }
}

fn check_the_main_job(s3: &str) {
    let mut stack = Process::spawn(up().args(["--s3", s3]));
    eventually("the stack is up", || {
        stack.assert_running();
        stack.stdout().contains("Ctrl-C")
    });
    let greeting = stack.stdout();
    let zones: Vec<_> = Regex::new(r"Zone (\w) +(\S+) +http://(\S+)/metrics")
        .unwrap()
        .captures_iter(&greeting)
        .map(|line| Zone { name: line[1].into(), kafka: line[2].parse().unwrap(), http: line[3].parse().unwrap() })
        .collect();
    let [writing, reading @ ..] = &<[Zone; 3]>::try_from(zones).unwrap_or_else(|_| panic!("{greeting}"));

    // So little would otherwise go inline, and show nothing about the bucket.
    Client::connect(writing.kafka).create_topic_with("events", 6, &[("virga.latency", "normal")]);
    let sent: Vec<_> = (0..RECORDS).map(|index| format!("{index:04}|{}", "x".repeat(500))).collect();
    let produce = ["-P", "-t", "events", "-K", "|", "-X", "enable.idempotence=true"];
    run_with_input(writing.kcat().args(produce), sent.join("\n").as_bytes()).success();
    let bytes = RECORDS as f64 * 500.0;
    assert!(writing.metric("virga_produced_bytes_total") > bytes);

    for zone in reading {
        let consume = ["-G", &zone.name, "-e", "-q", "-K", "|", "-X", "auto.offset.reset=earliest", "events"];
        let output = run(zone.kcat().args(consume)).success();
        let mut received: Vec<_> = output.lines().collect();
        received.sort();
        assert!(received == sent, "zone {} got {} records", zone.name, received.len());
        assert!(zone.metric("virga_bucket_bytes_total") > bytes, "zone {} read from the bucket", zone.name);
    }

    let processes = stack.family();
    stack.signal(Signal::INT);
    assert_eq!(stack.wait().status.code(), Some(130));
    eventually("every process has ended", || {
        processes.iter().all(|pid| !Path::new(&format!("/proc/{pid}/exe")).exists())
    });
    let logs = greeting.lines().find_map(|line| line.trim().strip_prefix("Logs")).unwrap();
    assert!(logs.contains('/') && !Path::new(logs.trim()).exists());
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and kcat; run tests/run"]
fn the_main_job_on_minio() {
    check_the_main_job("minio");
}

#[test]
#[ignore = "needs PostgreSQL, LocalStack and kcat; run tests/run"]
fn the_main_job_on_localstack() {
    check_the_main_job("localstack");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_mistake_is_explained() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    for (arguments, explanation) in [
        (&["--s3", "ceph"][..], "minio or localstack"),
        (&["--port"], "must be a number"),
        (&["--zones", "2"], "no option --zones"),
        (&["--postgres-port", &port], "cannot listen on port"),
        (&["--port", &port], "--listen"),
    ] {
        let exit = run(up().args(arguments));
        assert!(exit.status.code() == Some(1) && exit.stderr.contains(explanation), "{arguments:?}: {exit:?}");
    }
}
