//! Appends wait for their commits side by side, and hold up neither readers nor other clusters meanwhile.

use std::time::Duration;

use super::{LOW, TOPIC, without_upkeep};
use crate::support::{Agent, Batch, Client, Cluster, PrivatePostgres, eventually};

fn with_first_record(agent: &Agent) -> Client {
    let mut client = agent.client();
    client.create_topic_with(TOPIC, 1, &LOW);
    assert_eq!(client.produce(TOPIC, 0, Batch::of(["first"])), Ok(0));
    client
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn appends_wait_for_the_standby_together_and_show_nothing_before_it_answers() {
    let server = PrivatePostgres::new(&[]);
    let cluster = Cluster::on(server.database());
    let agents = [(); 3].map(|()| without_upkeep(&cluster).start());
    with_first_record(&agents[0]);
    let mut clients = agents.each_ref().map(Agent::client);
    clients.iter_mut().for_each(|client| assert_eq!(client.fetch_values(TOPIC, 0), ["first"]));
    let head = || cluster.number("SELECT number FROM virga.head");
    let waiting = |statement: &str| {
        let condition = format!("wait_event = 'SyncRep' AND query LIKE '{statement}%'");
        cluster.number(&format!("SELECT count(*) FROM pg_stat_activity WHERE {condition}"))
    };
    let wait_for_standby = |name: &str| {
        cluster.sql(&format!("ALTER SYSTEM SET synchronous_standby_names = '{name}'"));
        cluster.sql("SELECT pg_reload_conf()");
    };

    let before = head();
    wait_for_standby("absent");
    eventually("commits wait", || waiting("") > 0);
    let writes = clients.each_mut().map(|client| client.start_produce(TOPIC, 0, Batch::of(["unreplicated"])));
    eventually("several appends wait at once", || waiting("CALL append_entry") > 1);
    // It is the lock that NOTIFY takes, and all clusters on the server need it.
    let shared_locks = "SELECT count(*) FROM pg_locks WHERE classid = 'pg_database'::regclass AND objid = 0";
    assert_eq!((head(), cluster.number(shared_locks)), (before, 0));
    assert!(agents[0].client().fetch(TOPIC, 0, 1).records.unwrap_or_default().is_empty());
    assert!(clients.iter_mut().all(|client| client.is_silent_for(Duration::from_millis(20))));

    wait_for_standby("");
    let offsets = clients.iter_mut().zip(writes).map(|(client, write)| client.finish_produce(write).unwrap());
    let mut offsets = Vec::from_iter(offsets);
    offsets.sort_unstable();
    assert_eq!(offsets, [1, 2, 3]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_fetch_passes_a_slow_append_and_an_entry_that_was_left_pending_applies_once() {
    let cluster = Cluster::new();
    let agent = without_upkeep(&cluster).start();
    let (mut producer, mut consumer) = (with_first_record(&agent), agent.client());
    // The next entry gets its number, and then never its durable commit.
    cluster.sql(
        "CREATE SEQUENCE public.commits;
        CREATE FUNCTION public.hang() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF nextval('public.commits') = 1 THEN PERFORM pg_sleep(600); END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER hang BEFORE UPDATE ON virga.journal FOR EACH ROW EXECUTE FUNCTION public.hang()",
    );
    let hanging = "FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";
    let write = producer.start_produce(TOPIC, 0, Batch::of(["second"]));
    eventually("the append hangs", || cluster.number(&format!("SELECT count(*) {hanging}")) == 1);
    let fetched = consumer.fetch(TOPIC, 0, 0);
    assert_eq!((fetched.error_code, fetched.high_watermark), (0, 1));
    assert_eq!(agent.metric("virga_journal_errors_total", &[]), 0.0, "the fetch waited for the append to time out");

    cluster.sql(&format!("SELECT pg_terminate_backend(pid) {hanging}"));
    assert_eq!(producer.finish_produce(write), Ok(1));
    assert_eq!(cluster.number("SELECT count(*) FROM virga.journal WHERE position('second' IN body) > 0"), 2);
    assert_eq!(cluster.start().client().fetch_values(TOPIC, 0), ["first", "second"]);
}

/// A failover can keep an entry's first commit and lose its second, as a crash of its session does.
#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_entry_that_was_left_pending_takes_effect_without_another_append() {
    let cluster = Cluster::new();
    let agent = without_upkeep(&cluster).start();
    with_first_record(&agent);
    agent.kill();
    let last = cluster.number("SELECT max(number) FROM virga.journal");
    cluster.sql("UPDATE virga.journal SET pending = true WHERE position('first' IN body) > 0");
    let head = || cluster.number("SELECT number FROM virga.head");
    assert_eq!(head(), last - 1);

    let agent = without_upkeep(&cluster).start();
    eventually("the entry counts", || head() >= last);
    assert_eq!(agent.client().fetch_values(TOPIC, 0), ["first"]);
    assert_eq!(cluster.number("SELECT count(*) FROM virga.journal WHERE pending"), 0);
}

/// It all runs in one transaction, whose old row versions can no more be removed than those that a snapshot keeps.
#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn frequent_statements_read_no_more_pages_as_old_row_versions_pile_up() {
    let cluster = Cluster::new();
    without_upkeep(&cluster).start().kill();
    cluster.sql(
        "CREATE FUNCTION public.pages_per_round(rounds integer) RETURNS bigint LANGUAGE plpgsql SET search_path = virga
        AS $$ DECLARE
            counted text := 'SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
                WHERE relnamespace = ''virga''::regnamespace';
            pages bigint := 0; before bigint; after bigint; last record; added bigint;
        BEGIN
            FOR round IN 1..rounds LOOP
                SELECT number, stamp INTO last FROM journal ORDER BY number DESC LIMIT 1;
                UPDATE checkpoint SET through = last.number;
                IF round > rounds - 20 THEN EXECUTE counted INTO before; END IF;
                added := add_entry(last.number, last.stamp, round, repeat('x', 300)::bytea, NULL);
                PERFORM confirm_entry(added), read_entries(last.number, 512, 1000, false);
                PERFORM heartbeat(md5('agent')::uuid, repeat('x', 300)), pg_sleep(0.001);
                IF round > rounds - 20 THEN EXECUTE counted INTO after; pages := pages + after - before; END IF;
            END LOOP;
            RETURN pages / 20;
        END $$;
        ANALYZE",
    );
    let [early, late] = [500, 2500].map(|rounds| cluster.number(&format!("SELECT public.pages_per_round({rounds})")));
    assert!(early > 0 && late * 2 <= early * 3, "{early} pages, and then {late}");
}
