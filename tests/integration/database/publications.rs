//! Databases whose changes are published, as Debezium does by default.

use super::main_job::*;
use crate::doctor::{Report, doctor};
use crate::support::{Cluster, Database};

/// Published by a superuser, and then reached as an owner who is none.
pub fn published(database: Database) -> Database {
    database.sql("CREATE PUBLICATION everything FOR ALL TABLES");
    database.as_owner()
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_main_job_and_a_restore_work_with_all_tables_published() {
    run_and_restore(|| published(Database::new()));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_doctor_finds_a_write_that_a_publication_forbids_and_leaves_nothing() {
    let cluster = Cluster::new();
    Report::of(doctor(&cluster)).says("checkpoint", "unchecked", &["no tables"]);
    cluster.start().terminate();
    let rows = "SELECT key, xmin FROM virga.state ORDER BY key";
    let before = cluster.sql(rows);
    Report::of(doctor(&cluster)).passes(&["checkpoint"]);
    assert_eq!(cluster.sql(rows), before);

    for (table, column) in [("state", "value"), ("partitions", "cutoff")] {
        cluster.sql(&format!("CREATE PUBLICATION part FOR TABLE virga.{table} ({column})"));
        let cause = format!("cannot update table \"{table}\" (detail: Column list");
        Report::of(doctor(&cluster)).says("checkpoint", "failed", &[&cause]);
        cluster.sql("DROP PUBLICATION part");
    }
}
