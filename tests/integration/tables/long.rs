//! Iceberg's Java library, PyIceberg and DuckDB as readers, and a kill at every step.

use std::process::Command;

use tempfile::TempDir;

use super::faults::{COMPACTING, DATA, MANIFEST, METADATA, Step, die_at_each};
use super::*;
use crate::deploy::policy::credentials_under;
use crate::support::{Dev, Moment, provided, repository, run, tool};

/// Runs a scenario of `tests/tables/scenarios.py`, and gives what it prints.
#[track_caller]
fn play(agent: &Agent, arguments: &[&str], environment: &[(&str, String)]) -> String {
    let (mut python, home) = (Command::new(tool("tables-python/bin/python")), TempDir::new().unwrap());
    python.arg("-B").arg(repository("tests/tables/scenarios.py")).arg(format!("http://{}", agent.http)).args(arguments);
    python.env_clear().envs(["PATH", "VIRGA_TOOLS"].map(|name| (name, provided(name)))).env("HOME", home.path());
    python.envs([("AWS_ACCESS_KEY_ID", "dummy"), ("AWS_SECRET_ACCESS_KEY", "dummy"), ("AWS_REGION", "us-east-1")]);
    run(python.env("AWS_EC2_METADATA_DISABLED", "true").envs(environment.iter().cloned()).current_dir(&home)).success()
}

fn dev() -> Agent {
    Dev::new().launch().flag("--upkeep-interval", "200ms").start()
}

#[test]
#[ignore = "needs the readers; run tests/run --long"]
fn three_readers_agree_on_every_type() {
    play(&dev(), &["types"], &[]);
}

#[test]
#[ignore = "needs the readers; run tests/run --long"]
fn three_readers_agree_after_each_evolution_compaction_and_expiry() {
    play(&dev(), &["evolution"], &[]);
}

#[test]
#[ignore = "needs the readers; run tests/run --long"]
fn readers_skip_files_by_partitions_and_bounds() {
    play(&dev(), &["pruning"], &[]);
}

#[test]
#[ignore = "needs the readers; run tests/run --long"]
fn the_readmes_query_runs_in_duckdb() {
    let agent = Dev::new().start();
    let [commands, sql] = readme(&agent);
    run(Command::new("bash").args(["-ec", &commands])).success();
    await_caught_up(&agent, "greetings");
    assert_eq!(play(&agent, &["sql", &sql], &[]).trim(), "[(0, 'hello')]");
}

#[test]
#[ignore = "needs the readers, PostgreSQL and MinIO; run tests/run --long"]
fn the_readers_policy_opens_the_tables_and_nothing_else() {
    let cluster = Cluster::new();
    let agent = cluster.launch().flag("--bucket", format!("s3://{}/virga", cluster.bucket)).start();
    let policy = fs::read_to_string(repository("deploy/aws/table-readers-policy.json")).unwrap();
    let mut environment = Vec::from(credentials_under(&policy.replace("example-bucket", &cluster.bucket)));
    environment.push(("AWS_ENDPOINT_URL", provided("VIRGA_TEST_S3")));
    play(&agent, &["bucket", &format!("{}/virga/cluster.json", cluster.bucket)], &environment);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run --long"]
fn an_agent_dies_at_each_step_of_appending_compacting_and_deleting() {
    die_at_each(&[
        Step::Bucket(&[DATA]),
        Step::Bucket(&[DATA, MANIFEST]),
        Step::Bucket(&[DATA, MANIFEST, MANIFEST]),
        Step::Bucket(&[DATA, METADATA]),
        Step::Commit(Moment::Before),
        Step::Commit(Moment::After),
        Step::Bucket(&[COMPACTING]),
        Step::Bucket(&[COMPACTING, DATA]),
        Step::Bucket(&[COMPACTING, DATA, MANIFEST]),
        Step::Bucket(&[COMPACTING, DATA, METADATA]),
        Step::Bucket(&[["GET ", "prefix=tables"], ["POST ", "delete"]]),
    ]);
}
