//! A database that answers, and refuses some of what an agent needs.

use super::*;
use crate::console::browser::play;
use crate::doctor::{Report, doctor};
use crate::support::{Batch, Cluster, unique};

/// Runs a statement of PL/pgSQL before each row of these writes.
fn intercept(cluster: &Cluster, writes: &str, statement: &str) {
    cluster.sql(&format!(
        "CREATE FUNCTION public.intercept() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statement}; RETURN NEW; END $$;
        CREATE TRIGGER intercept BEFORE {writes} FOR EACH ROW EXECUTE FUNCTION public.intercept()"
    ));
}

fn stop_intercepting(cluster: &Cluster) {
    cluster.sql(
        "CREATE OR REPLACE FUNCTION public.intercept() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
    );
}

fn new_user() -> String {
    unique("user").replace('-', "_")
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_lasting_refusal_of_the_login_fails_healthz_and_an_outage_does_not() {
    let (cluster, user) = (Cluster::new(), new_user());
    let refused = cluster.launch().flag("--metadata", cluster.database.url_of_new_user(&user, "old-secret")).start();
    let proxy = cluster.postgres_proxy();
    let cut_off = cluster.launch().flag("--metadata", cluster.database.url_via(&proxy)).start();
    proxy.refuse();
    await_stall(&cut_off, "heartbeat", "");

    cluster.database.alter_user(&user, "PASSWORD 'new-secret'");
    await_stall(&refused, "login", "password authentication failed");
    let (status, why) = refused.get("/healthz");
    assert!(status == 503 && why.contains("refused this agent's login") && !why.contains(&user), "{why}");
    assert!(!(refused.log() + &refused.get("/virga/v1/status").1).contains("-secret"));
    assert_eq!([cut_off.status("/healthz"), cut_off.status("/readyz")], [200, 200]);

    cluster.database.alter_user(&user, "PASSWORD 'old-secret'");
    await_recovery(&refused, "login");
    eventually("it is healthy", || refused.status("/healthz") == 200);
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and Chromium; run tests/run"]
fn failing_checkpoints_are_loud_with_the_databases_detail() {
    const DETAIL: &str = "<img src=x onerror=alert(1)> is not published";
    let cluster = Cluster::new();
    let agent = cluster.launch().flag("--upkeep-interval", "500ms").start();
    eventually("nothing has stalled", || agent.get("/readyz").1 == "ready\n");
    intercept(
        &cluster,
        "UPDATE OF through ON virga.checkpoint",
        &format!("IF NEW.through > OLD.through THEN RAISE 'cannot update' USING DETAIL = '{DETAIL}'; END IF"),
    );
    create_topic(&agent);
    await_stall(&agent, "checkpoint", DETAIL);
    assert!(logged(&agent, "has stalled", "checkpoint")[0].contains(DETAIL));
    play("stalls.js", &agent, &[("CAUSE", DETAIL)]);
    Report::of(doctor(&cluster)).says("duties", "failed", &["checkpoint", DETAIL]);
    assert_eq!([agent.status("/healthz"), agent.status("/readyz")], [200, 200]);

    stop_intercepting(&cluster);
    await_recovery(&agent, "checkpoint");
    assert_eq!(logged(&agent, "has stalled", "checkpoint").len(), 1);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn checkpoints_that_never_come_are_noticed_without_an_error() {
    let cluster = Cluster::new();
    let agent = cluster.launch().flag("--upkeep-interval", "1s").start();
    intercept(&cluster, "INSERT ON virga.turns", "IF NEW.job = 'checkpoint 0' THEN RETURN NULL; END IF");
    // It writes no records, since the sweep would find their objects and write a checkpoint of its own.
    eventually("the backlog has stalled", || {
        agent.client().create_topic(&unique("topic"), 1);
        std::thread::sleep(std::time::Duration::from_secs(3));
        cause(&agent, "backlog").is_some()
    });
    await_stall(&agent, "backlog", "neither succeeded nor failed");
    stop_intercepting(&cluster);
    await_recovery(&agent, "backlog");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_agent_that_can_read_the_journal_but_not_append_makes_way_and_comes_back() {
    let (cluster, user) = (Cluster::new(), new_user());
    let refused = cluster.launch().flag("--metadata", cluster.database.url_of_new_user(&user, "secret")).start();
    let well = cluster.start();
    create_topic(&well);
    intercept(
        &cluster,
        "INSERT ON virga.journal",
        &format!("IF session_user = '{user}' THEN RAISE 'no entry'; END IF"),
    );
    assert!(refused.client().produce(TOPIC, 0, Batch::of(["refused"])).is_err());
    await_stall(&refused, "append", "no entry");
    await_readiness(&refused, 503);

    stop_intercepting(&cluster);
    await_recovery(&refused, "append");
    await_readiness(&refused, 200);
}
