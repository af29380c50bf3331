//! A snapshot that stays open, as `pg_dump`'s does.

use crate::doctor::{Report, doctor};
use crate::support::{Cluster, PrivatePostgres, eventually};

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_old_snapshot_is_named_to_a_user_who_may_not_see_other_sessions() {
    // Of its own, since the transactions would age the snapshots of other tests.
    let server = PrivatePostgres::new(&[]);
    let admin = server.database();
    let cluster = Cluster::on(admin.as_owner());
    let agent = cluster.start();
    let age = || agent.metric("virga_database_snapshot_age_transactions", &[]);
    let _dump = admin.hold("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    Report::of(doctor(&cluster)).passes(&["old_snapshot"]);

    admin.sql("DO $$ BEGIN FOR i IN 1..100000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$");
    let holder = "(held, user postgres) has held a snapshot";
    Report::of(doctor(&cluster)).says("old_snapshot", "warning", &[holder, "pg_terminate_backend"]);
    eventually("the agent reports it", || age() >= 100_000.0 && agent.log().contains(holder));

    admin.release();
    eventually("the agent reports its end", || age() < 100_000.0 && agent.log().contains("old snapshot has ended"));
    assert_eq!(agent.log().matches(holder).count(), 1);
}
