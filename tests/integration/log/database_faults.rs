//! Commits whose fate is in doubt, and agents whose idea of the journal is no longer true.

use std::thread::sleep;
use std::time::Duration;

use kafka_protocol::ResponseError::{KafkaStorageError, RequestTimedOut};

use super::{TOPIC, checkpoint_and_trim, through, with_topic, without_upkeep};
use crate::support::{Batch, Cluster, PrivatePostgres, eventually};

const COMMIT_DEADLINE: Duration = Duration::from_secs(15);

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_commit_whose_reply_is_lost_is_resent_and_applied_once() {
    let cluster = Cluster::new();
    let agent = without_upkeep(&cluster).start();
    let mut client = with_topic(&agent, 1);
    // The next append commits only after the agent has given up on its connection.
    cluster.sql(
        "CREATE SEQUENCE public.appends;
        CREATE FUNCTION public.dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF nextval('public.appends') = 1 THEN PERFORM pg_sleep(5); END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER dawdle BEFORE INSERT ON virga.journal FOR EACH ROW EXECUTE FUNCTION public.dawdle()",
    );
    assert_eq!(client.produce(TOPIC, 0, Batch::of(["once"])), Ok(0));
    assert!(cluster.number("SELECT count(*) - count(DISTINCT body) FROM virga.journal") > 0, "it was appended twice");
    assert_eq!(client.fetch_values(TOPIC, 0), ["once"]);
    assert_eq!(cluster.start().client().fetch_values(TOPIC, 0), ["once"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_commit_that_missed_its_standby_is_not_acknowledged() {
    let server = PrivatePostgres::new(&[]);
    let cluster = Cluster::on(server.database());
    let agent = without_upkeep(&cluster).start();
    let mut client = with_topic(&agent, 1);
    let batch = Batch::of(["in doubt"]).producer(client.init_producer(), 0, 0);
    let wait_for_standby = |name: &str| {
        cluster.sql(&format!("ALTER SYSTEM SET synchronous_standby_names = '{name}'"));
        cluster.sql("SELECT pg_reload_conf()");
    };
    let sessions =
        |condition: &str| cluster.number(&format!("SELECT count(*) FROM pg_stat_activity WHERE {condition}"));

    wait_for_standby("absent");
    eventually("commits wait", || sessions("wait_event = 'SyncRep'") > 0);
    let write = client.start_produce(TOPIC, 0, &batch);
    let mut cancelled = 0;
    while client.is_silent_for(Duration::from_millis(400)) {
        cancelled += cluster.number(
            "SELECT count(pg_cancel_backend(pid)) FROM pg_stat_activity
            WHERE wait_event = 'SyncRep' AND query LIKE 'CALL append_entry%'",
        );
    }
    assert!(cancelled > 0);
    assert_eq!(client.finish_produce(write), Err(RequestTimedOut));
    let abandoned = sessions("wait_event_type = 'Lock' AND query_start < now() - interval '9 s'");
    assert_eq!(abandoned, 0, "calls that the agent gave up on would use up the server's connections");

    wait_for_standby("");
    assert_eq!(client.produce(TOPIC, 0, &batch), Ok(0));
    assert_eq!(client.fetch_values(TOPIC, 0), ["in doubt"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_frozen_agent_wakes_to_the_present() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let frozen = through(&s3, without_upkeep(&cluster)).start();
    let mut client = with_topic(&frozen, 1);

    let puts = s3.puts();
    s3.black_hole();
    let write = client.start_produce(TOPIC, 0, Batch::of(["stale"]));
    eventually("its upload has begun", || s3.puts() > puts);
    frozen.freeze();
    s3.heal();
    for value in ["new", "newer"] {
        without_upkeep(&cluster).start().client().produce(TOPIC, 0, Batch::of([value])).unwrap();
    }
    checkpoint_and_trim(&cluster);
    sleep(COMMIT_DEADLINE);

    frozen.thaw();
    assert_eq!(client.finish_produce(write), Err(KafkaStorageError));
    assert_eq!(client.produce(TOPIC, 0, Batch::of(["awake"])), Ok(2));
    assert_eq!(client.fetch_values(TOPIC, 0), ["new", "newer", "awake"]);
    assert_eq!(frozen.metric("virga_ledger_reloads_total", &[("reason", "trimmed")]), 1.0);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_database_that_went_back_in_time_is_noticed_even_at_the_same_length() {
    let cluster = Cluster::new();
    let witness = without_upkeep(&cluster).start();
    let mut client = with_topic(&witness, 1);
    client.produce(TOPIC, 0, Batch::of(["kept"])).unwrap();
    let head = cluster.number("SELECT number FROM virga.head");
    client.produce(TOPIC, 0, Batch::of(["lost"])).unwrap();
    assert_eq!(client.fetch_values(TOPIC, 0), ["kept", "lost"]);

    witness.freeze();
    cluster.sql(&format!("DELETE FROM virga.journal WHERE number > {head}"));
    let newcomer = without_upkeep(&cluster).start();
    newcomer.client().produce(TOPIC, 0, Batch::of(["instead"])).unwrap();
    witness.thaw();

    client.produce(TOPIC, 0, Batch::of(["later"])).unwrap();
    for agent in [&witness, &newcomer] {
        let records = agent.client().fetch_data(TOPIC, 0);
        assert_eq!(Vec::from_iter(records.iter().map(|record| record.text())), ["kept", "instead", "later"]);
        assert!(records[2].offset > 1_000_000, "the log's end has jumped");
    }
    let is_alarm = |event: &serde_json::Value| event["level"] == "ERROR" && event.to_string().contains("back in time");
    assert!(witness.events().iter().any(is_alarm));
    assert_eq!(witness.metric("virga_ledger_reloads_total", &[("reason", "rewound")]), 1.0);
}
