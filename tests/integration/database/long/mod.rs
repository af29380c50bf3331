//! Other versions and builds of PostgreSQL.

mod migration;

use super::main_job::*;
use super::publications::published;
use crate::support::{Cluster, PrivatePostgres, eventually, postgres_tool, run, run_with_input};

/// Like `docs/deploying.md` and the doctor, `tests/tools/install.sh` names this version.
const OLDEST: &str = "postgres-oldest";
const DEBIAN: &str = "postgres-debian";

#[test]
#[ignore = "needs MinIO and other builds of PostgreSQL; run tests/run --long"]
fn the_main_job_works_on_the_oldest_version() {
    let server = PrivatePostgres::of_build(OLDEST, &["wal_level=logical"]);
    assert!(server.database().sql("SHOW server_version").starts_with("14."));
    run_and_restore(|| published(server.database()));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run --long"]
fn the_main_job_works_on_the_newest_version_with_short_timeouts() {
    let server = PrivatePostgres::new(&["wal_level=logical", "idle_session_timeout=5s", "transaction_timeout=20s"]);
    assert!(server.database().sql("SHOW server_version").starts_with("18."));
    run_and_restore(|| published(server.database()));
}

#[test]
#[ignore = "needs MinIO and other builds of PostgreSQL; run tests/run --long"]
fn the_main_job_works_on_debians_build_and_never_loads_its_jit() {
    let server = PrivatePostgres::of_build(DEBIAN, &["jit=on"]);
    assert_eq!(server.database().sql("SELECT pg_jit_available()"), "t");
    run_and_restore(|| published(server.database()));

    let cluster = Cluster::on(server.database());
    let agent = brisk(&cluster).start();
    agent.client().create_topic(TOPIC, 1);
    advance(&cluster, &agent, &[], 0);
    crate::backup::await_backup(&cluster);
    // A session loads the compiler when it first compiles a query.
    let compilers =
        "SELECT count(*) > 0, bool_or(pg_read_file(format('/proc/%s/maps', pid), 0, 10000000, true) ~ 'llvmjit')
        FROM pg_stat_activity WHERE datname = current_database() AND application_name =";
    assert_eq!(cluster.sql(&format!("{compilers} 'virga'")), "t|f");
    assert_eq!(cluster.sql(&format!("SET jit_above_cost = 0; {compilers} 'psql'")), "t|t");
}

#[test]
#[ignore = "needs MinIO and other builds of PostgreSQL; run tests/run --long"]
fn a_cluster_moves_to_the_newest_version_by_logical_replication() {
    let (from, to) = (PrivatePostgres::of_build(DEBIAN, &["wal_level=logical"]), PrivatePostgres::new(&[]));
    let old = Cluster::on(from.database());
    let new = Cluster { database: to.database(), bucket: old.bucket.clone() };
    let (agent, long) = (brisk(&old).start(), long_name());
    let ids = ["short", &long];
    agent.client().create_topic(TOPIC, 1);
    agent.client().create_topic("doomed", 1);
    advance(&old, &agent, &ids, 0);

    let (source, target) = (old.database.url(), new.database.url());
    let schema = run(from.tool("pg_dump").args(["--schema-only", "--schema=virga", source.as_str()])).success();
    let mut load = postgres_tool("psql");
    run_with_input(load.args(["--no-psqlrc", "--set=ON_ERROR_STOP=1", target.as_str()]), schema.as_bytes()).success();
    old.sql("CREATE PUBLICATION moving FOR ALL TABLES");
    new.sql(&format!("CREATE SUBSCRIPTION moving CONNECTION '{source}' PUBLICATION moving"));
    eventually("the tables are copied", || {
        new.sql("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel") == "t"
    });

    crate::storage::purge_topic(&mut agent.client(), "doomed");
    (1..3).for_each(|offset| advance(&old, &agent, &ids, offset));
    agent.terminate();
    let end = old.sql("SELECT pg_current_wal_lsn()");
    let has_arrived = format!("SELECT confirmed_flush_lsn >= '{end}' FROM pg_replication_slots");
    eventually("the last change has arrived", || old.sql(&has_arrived) == "t");
    let state = "SELECT key_hash, md5(value) FROM virga.state ORDER BY 1";
    assert_eq!(new.sql(state), old.sql(state));
    new.sql("DROP SUBSCRIPTION moving");

    let agent = brisk(&new).start();
    advance(&new, &agent, &ids, 3);
    assert_holds(&agent, &ids, 4);
}
