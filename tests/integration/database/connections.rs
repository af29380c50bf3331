//! How many connections an agent holds, and what it does when it gets no more.

use std::thread::sleep;
use std::time::Duration;

use super::main_job::{TOPIC, advance, assert_holds, brisk};
use super::{assert_refused, assert_serves};
use crate::backup::await_backup;
use crate::support::{Cluster, Database, eventually};

const SESSIONS: &str = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'virga'";

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_idle_agent_keeps_the_same_four_connections() {
    let cluster = Cluster::new();
    let agent = cluster.start();
    assert_serves(&agent, &agent);
    await_backup(&cluster);
    let sessions = || cluster.sql(&format!("SELECT pid {SESSIONS} ORDER BY pid"));
    eventually("at most four connections last through several rounds of polling", || {
        let first = sessions();
        first.lines().count() <= 4
            && (0..12).all(|_| {
                sleep(Duration::from_secs(1));
                sessions() == first
            })
    });
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_limit_is_named_at_start_and_later_and_is_outlived() {
    let cluster = Cluster::on(Database::new());
    let url = cluster.database.as_owner().url();
    let launch = || brisk(&cluster).flag("--metadata", &url);
    let allow = |count: i32| cluster.sql(&format!("ALTER USER {} CONNECTION LIMIT {count}", url.username()));
    for count in [0, 1] {
        allow(count);
        assert_refused(launch(), &["too many connections for role", "max_connections"]);
    }

    allow(-1);
    let agent = launch().start();
    agent.client().create_topic(TOPIC, 1);
    advance(&cluster, &agent, &[], 0);
    eventually("the agent has its connections", || cluster.number(&format!("SELECT count(*) {SESSIONS}")) >= 4);
    // Open connections stay. Only a snapshot needs a new one.
    allow(0);
    advance(&cluster, &agent, &[], 1);
    assert_holds(&agent, &[], 2);
    eventually("the agent names the cause", || agent.log().contains("too many connections for role"));
    allow(-1);
    eventually("the agent connects again", || agent.log().contains("new connections again"));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn sessions_set_aside_the_settings_that_would_hurt() {
    let cluster = Cluster::new();
    let _agent = cluster.start();
    cluster.sql(
        "CREATE TABLE public.seen (settings text);
        CREATE FUNCTION public.note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO public.seen VALUES (concat_ws(' ', current_setting('application_name'), current_setting('jit'),
                current_setting('idle_session_timeout'), current_setting('transaction_timeout')));
            RETURN NULL;
        END $$;
        CREATE TRIGGER note AFTER INSERT ON virga.nodes FOR EACH ROW EXECUTE FUNCTION public.note()",
    );
    let options = "-c jit=on -c idle_session_timeout=1h -c transaction_timeout=1h";
    let _second = cluster.launch().env("PGOPTIONS", options).env("PGAPPNAME", "second").start();
    assert_eq!(cluster.sql("SELECT DISTINCT settings FROM public.seen"), "second off 0 0");
}
