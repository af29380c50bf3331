//! Runs the code blocks of the README, and the example of `docs/dev.md`. The tests of tables run its "Query it".

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::cargo;
use crate::support::{Cluster, Process, eventually, provided, repository, run, tool};

/// The README's shell blocks: starting `dev`, using it, testing, installing, and starting a cluster.
fn steps() -> [String; 5] {
    let readme = fs::read_to_string(repository("README.md")).unwrap();
    let sections = readme.split("\n## ").filter(|section| !section.starts_with("Query it"));
    let starts = sections.flat_map(|section| section.split("```sh\n").skip(1));
    let blocks = Vec::from_iter(starts.map(|rest| rest.split_once("```").unwrap().0.to_owned()));
    blocks.try_into().expect("there is a block that nothing runs")
}

/// A terminal in `home`, in which the binary under test stands for the installed one.
fn terminal(wrapper: &str, script: &str, home: &TempDir) -> Command {
    let programs = Path::new(env!("CARGO_BIN_EXE_virga")).parent().unwrap().display();
    let path = format!("{programs}:{}:{}", tool("kcat/bin").display(), provided("PATH"));
    let mut command = Command::new("env");
    command.args(wrapper.split_whitespace()).args(["bash", "-eo", "pipefail", "-c", script]).current_dir(home);
    command.env_clear().env("PATH", path).env("HOME", home.path()).env("TMPDIR", home.path());
    command.env("AWS_REGION", "us-east-1").env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

/// If a port is taken, this fails with the agent's own complaint, before anything has connected to it.
fn start(terminal: &mut Command) -> Process {
    let mut server = Process::spawn(terminal);
    eventually("it is ready", || {
        server.assert_running();
        server.stderr().contains(" ready ")
    });
    server
}

#[test]
#[ignore = "needs kcat; run tests/run"]
fn on_one_machine() {
    let ([from_clone, usage, testing, installing, _], home) = (steps(), TempDir::new().unwrap());
    assert_eq!(testing, "tests/run\n");
    let (install, installed) = installing.split_once('\n').unwrap();
    assert_eq!(install, "cargo install --locked --path .", "`long` tests another command");
    // A release build would take minutes, so the binary under test stands for the one that `cargo run` chooses.
    let package = run(&mut cargo("metadata --no-deps --offline --format-version 1")).success();
    assert!(package.contains(r#""default_run":"virga""#), "{package}");
    let dev = format!("virga {}", from_clone.strip_prefix("cargo run --release -- ").unwrap());

    // The default ports are free in a network of its own, where the machine allows one.
    let (own_network, loopback) = ("unshare --map-root-user --net", "ip link set lo up");
    let is_isolated = run(&mut terminal(own_network, loopback, &home)).status.success();
    let (wrapper, dev) = if is_isolated { (own_network, format!("{loopback}\n{dev}")) } else { ("", dev) };
    let server = start(&mut terminal(wrapper, &dev, &home));
    let beside = format!("nsenter --user --net --preserve-credentials --target {}", server.pid());
    let beside = if is_isolated { beside.as_str() } else { "" };

    for script in [usage.as_str(), installed] {
        assert_eq!(run(&mut terminal(beside, script, &home)).success().trim_end(), "hello", "{script}");
    }
    assert!(home.path().join("virga-data/bucket").is_dir());
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn as_a_cluster() {
    let ([.., mut script], home, cluster) = (steps(), TempDir::new().unwrap(), Cluster::new());
    // What a reader fills in.
    for (example, ours) in [
        ("http://127.0.0.1:9000", provided("VIRGA_TEST_S3")),
        ("ID=minioadmin", format!("ID={}", provided("AWS_ACCESS_KEY_ID"))),
        ("KEY=minioadmin", format!("KEY={}", provided("AWS_SECRET_ACCESS_KEY"))),
        ("postgres://virga:secret@127.0.0.1/virga", format!("'{}'", cluster.database.url())),
        ("s3://virga", format!("s3://{}", cluster.bucket)),
    ] {
        assert!(script.contains(example), "{example}");
        script = script.replace(example, &ours);
    }
    let _agent = start(&mut terminal("VIRGA_LISTEN=127.0.0.1:0 VIRGA_HTTP=127.0.0.1:0", &script, &home));
    assert_eq!(cluster.number("SELECT count(*) FROM virga.agents"), 1);
    assert!(cluster.read_object("cluster.json").is_some());
}

#[test]
#[ignore = "needs the client; run tests/run"]
fn in_a_test_suite() {
    let (page, home) = (fs::read_to_string(repository("docs/dev.md")).unwrap(), TempDir::new().unwrap());
    let (example, _) = page.split_once("```python\n").unwrap().1.split_once("```").unwrap();
    run(terminal("", r#""$0" -c "$1""#, &home).arg(tool("python/bin/python")).arg(example)).success();
    assert_eq!(fs::read_dir(&home).unwrap().count(), 0);
}
