//! Access, latency and standbys.

use std::thread::sleep;
use std::time::Duration;

use super::{Report, doctor};
use crate::support::{Cluster, Launch, PrivatePostgres, unique};

/// The doctor as a new user, who may only log in. Also gives the user's name.
fn as_new_user(cluster: &Cluster) -> (Launch, String) {
    let (user, mut url) = (unique("user").replace('-', "_"), cluster.database.url());
    cluster.sql(&format!("CREATE USER {user} PASSWORD '{}'", url.password().unwrap()));
    url.set_username(&user).unwrap();
    (doctor(cluster).flag("--metadata", url), user)
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn one_that_is_slow_gone_or_forbidden() {
    let cluster = Cluster::new();
    let (stranger, user) = as_new_user(&cluster);
    Report::of(stranger.clone()).says("database", "failed", &["CREATE"]);
    cluster.start().terminate();
    cluster.sql(&format!("GRANT ALL ON SCHEMA virga TO {user}"));
    Report::of(stranger.clone()).says("database", "failed", &["owner"]).says("pairing", "unchecked", &["database"]);
    cluster.sql(&format!("GRANT ALL ON ALL TABLES IN SCHEMA virga TO {user}"));
    Report::of(stranger).says("database", "warning", &["fsync"]).passes(&["pairing"]);

    let proxy = cluster.postgres_proxy();
    let through_proxy = doctor(&cluster).flag("--metadata", cluster.database.url_via(&proxy));
    proxy.censor(|reply| {
        sleep(Duration::from_millis(25));
        reply.len()
    });
    Report::of(through_proxy.clone()).says("database_latency", "warning", &["region"]);
    proxy.refuse();
    Report::of(through_proxy)
        .says("database", "failed", &[&proxy.address.to_string(), "check that it is running"])
        .says("standby", "unchecked", &[])
        .passes(&["bucket"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_standby_that_is_absent_asynchronous_synchronous_and_lost() {
    let primary = PrivatePostgres::new(&["fsync=on"]);
    let cluster = Cluster::on(primary.database());
    let (unprivileged, _) = as_new_user(&cluster);
    Report::of(doctor(&cluster)).says("standby", "warning", &["no standby"]).passes(&["database"]);

    let mut standby = primary.standby();
    cluster.await_standby("async");
    Report::of(doctor(&cluster)).says("standby", "warning", &["not synchronous", "synchronous_standby_names"]);
    let (own, other) = (cluster.database.address(), cluster.database.on(&standby));
    let both = cluster.database.url().as_str().replace(&own.to_string(), &format!("{},{own}", other.address()));
    let failing_over = doctor(&cluster).flag("--metadata", both);
    Report::of(failing_over.clone()).says("standby", "failed", &["failover can lose"]);
    Report::of(doctor(&cluster).flag("--metadata", other.url())).says("database", "failed", &["read-only standby"]);

    cluster.sql("ALTER SYSTEM SET synchronous_standby_names = '*'");
    cluster.sql("SELECT pg_reload_conf()");
    cluster.await_standby("sync");
    Report::of(failing_over).passes(&["standby"]);
    Report::of(unprivileged).says("standby", "unchecked", &["pg_read_all_stats"]);

    standby.crash();
    cluster.await_standby("");
    Report::of(doctor(&cluster)).says("standby", "failed", &["every write hangs"]);
}
