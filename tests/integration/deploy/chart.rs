//! The Helm chart's pods, run as processes. `tests/lint` checks the rest of the chart.

use std::process::Command;

use crate::support::{Database, repository, run, tool};

#[test]
#[ignore = "needs PostgreSQL, MinIO, Helm and kcat; run tests/run"]
fn agents_work_with_what_the_chart_gives_them() {
    let database = Database::new();
    let mut python = Command::new(tool("deploy/bin/python"));
    python.arg("-B").arg(repository("tests/chart/running.py"));
    python.env("VIRGA_TEST_BINARY", env!("CARGO_BIN_EXE_virga"));
    python.env("VIRGA_TEST_POSTGRES", database.url().as_str());
    let exit = run(&mut python);
    assert!(exit.status.success(), "{}", exit.stderr);
}
