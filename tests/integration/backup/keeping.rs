//! What backups hold and cost, and who may delete.

use std::collections::BTreeSet;

use super::*;
use crate::database::main_job::long_name;
use crate::support::Batch;
use crate::transactions::producer::{Producer, TransactionVersion};

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn every_table_comes_back_as_it_was_or_is_known_not_to() {
    const MADE_ANEW: [&str; 9] =
        ["_sqlx_migrations", "agents", "backup", "checkpoint", "cluster", "heartbeats", "journal", "leases", "turns"];
    let cluster = Cluster::new();
    let agent = merging(&cluster).flag("--backup-interval", "200ms").start();
    agent.client().create_topic(TOPIC, 1);
    agent.client().produce(TOPIC, 0, Batch::of(["a"])).unwrap();
    let is_copied = "SELECT count(*) FROM virga.backup, virga.objects WHERE used = 0 AND since < snapshot_time";
    eventually("a snapshot follows a merge", || cluster.number(is_copied) > 0);
    Producer::init(&mut agent.client(), &long_name(), TransactionVersion::V1);
    eventually("a checkpoint holds the long key", || cluster.number("SELECT count(*) FROM virga.long_state") > 0);
    // From here on there is no upkeep, which changes rows outside the journal and so would after the last snapshot.
    agent.terminate();
    let agent = cluster.launch().flag("--upkeep-interval", "1h").flag("--backup-interval", "200ms").start();
    // The next one is larger than a part of an upload, and than one download.
    cluster.sql(
        "INSERT INTO virga.nodes (address) SELECT n || repeat('x', 2000) FROM generate_series(1, 4300) AS n;
        INSERT INTO virga.aborted VALUES (gen_random_uuid(), 0, 1, 2, 3, 4); INSERT INTO virga.copies VALUES (1, 'x')",
    );
    agent.client().init_producer();
    let is_copied = format!("SELECT count(*) FROM virga.backup WHERE snapshot_head >= {}", head(&cluster));
    eventually("another snapshot follows", || cluster.number(&is_copied) > 0);
    agent.terminate();
    let new = successor(&cluster);
    new.restore().run().success();

    let tables = cluster.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'virga'");
    for table in tables.lines().filter(|table| !MADE_ANEW.contains(table)) {
        // The jump changes the state and the revisions, and adds a hole.
        let rows = format!("SELECT md5((to_jsonb(t) - 'value' - 'revision' - 'announced')::text) FROM virga.{table} t");
        let [before, after] = [&cluster, &new].map(|it| BTreeSet::from_iter(it.sql(&rows).lines().map(String::from)));
        assert!(!before.is_empty(), "this test must put a row into {table}, and a backup must copy it");
        assert!(before.is_subset(&after), "{table} was not restored");
    }

    let peer_key = |cluster: &Cluster| cluster.sql("SELECT encode(peer_key, 'hex') FROM virga.cluster");
    assert_ne!(peer_key(&cluster), peer_key(&new));
    let hex = peer_key(&cluster);
    let key = Vec::from_iter((0..64).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()));
    let snapshot = cluster.read_object(&keys(&cluster, "backups/snapshots").pop().unwrap()).unwrap();
    assert!(snapshot.len() > (8 << 20) && !snapshot.windows(32).any(|bytes| bytes[0] == key[0] && bytes == key));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_journal_is_kept_until_it_is_backed_up_or_too_old() {
    let cluster = Cluster::new();
    let agent = prompt(&cluster).flag("--upkeep-interval", "50ms").start();
    let mut client = agent.client();
    client.create_topic(TOPIC, 1);
    await_backup(&cluster);
    // With its lease in the hands of an agent that never dies, no backup of the journal is made.
    cluster.sql(
        "INSERT INTO virga.agents VALUES (gen_random_uuid(), 1e15, '');
        INSERT INTO virga.turns SELECT 'journal backup', incarnation, 0 FROM virga.agents WHERE card = ''
        ON CONFLICT (job) DO UPDATE SET holder = excluded.holder",
    );
    let saved = head(&cluster);
    ["a", "b", "c"].into_iter().for_each(|value| _ = client.produce(TOPIC, 0, Batch::of([value])).unwrap());
    let oldest = || cluster.number("SELECT min(number) FROM virga.journal");
    eventually("the backup lags by far more than entries live", || {
        agent.metric("virga_backup_lag_seconds", &[]) >= 3.0
    });
    assert_eq!(oldest(), saved);

    cluster.sql("UPDATE virga.journal SET time = time - 2 * 3600000");
    eventually("the journal is trimmed after all", || oldest() == head(&cluster));
    cluster.sql("DELETE FROM virga.agents WHERE card = ''");
    eventually("a new snapshot bridges the gap", || keys(&cluster, "backups/snapshots").len() == 2);
    assert!(cluster.restore().arg("--drill").run().success().contains(&format!("through entry {},", head(&cluster))));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_old_cluster_left_running_deletes_nothing_and_stops() {
    let old = Cluster::new();
    let launch = merging(&old).flag("--backup-interval", "200ms").flag("--backup-keep", "200ms");
    let agent = launch.clone().flag("--delete-after", "1h").start();
    agent.client().create_topic(TOPIC, 1);
    agent.client().produce(TOPIC, 0, Batch::of(["a"])).unwrap();
    let is_deletable = "SELECT count(*) FROM virga.objects, virga.backup WHERE used = 0 AND since < snapshot_time";
    eventually("only its grace period keeps an object", || {
        old.number(is_deletable) == 1 && keys(&old, "backups/snapshots").len() == 1
    });
    successor(&old).restore().run().success();
    assert_stops(agent, "superseded");

    // An agent stops within seconds, so it may take several to catch one that is about to delete.
    let (objects, claim) = (keys(&old, "ingest/"), old.read_object("generations/1").unwrap());
    let launch = launch.flag("--delete-after", "1h").flag("--backup-keep", "1h");
    eventually("a deletion is refused", || {
        old.sql("UPDATE virga.objects SET since = virga.now_ms() WHERE used = 0");
        old.delete_object("generations/1");
        let agent = launch.clone().start();
        old.write_object("generations/1", claim.clone());
        old.sql("UPDATE virga.objects SET since = 0 WHERE used = 0");
        agent.wait().stderr.lines().any(|line| line.contains("\"deletion\"") && line.contains("superseded"))
    });
    assert_eq!((objects.len(), keys(&old, "ingest/")), (1, objects));
    assert_fails(launch, "superseded");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn backups_cost_a_put_every_five_seconds_at_most_and_none_when_idle() {
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    let launch = cluster.launch().env("AWS_ENDPOINT_URL", s3.url());
    let agents = [launch.clone().start(), launch.start()];
    let clock = || cluster.number("SELECT virga.now_ms()");
    let puts = || {
        BTreeSet::from_iter(s3.requests().into_iter().filter(|it| it.starts_with("PUT") && it.contains("/backups/")))
    };
    let began = clock();
    agents[0].client().create_topic(TOPIC, 1);
    for agent in agents.iter().cycle().take(40) {
        agent.client().produce(TOPIC, 0, Batch::of(["a"])).unwrap();
    }
    await_backup(&cluster);
    let busy = puts();
    assert!(busy.len() as i64 <= 2 + (clock() - began) / 5000, "{busy:?}");

    drop(agents);
    let _agent = prompt(&cluster).flag("--backup-interval", "200ms").env("AWS_ENDPOINT_URL", s3.url()).start();
    eventually("a snapshot holds it all", || {
        cluster.number("SELECT snapshot_head FROM virga.backup") == head(&cluster)
    });
    let (settled, began) = (puts(), clock());
    eventually("many intervals have passed", || clock() > began + 3000);
    assert_eq!(puts(), settled);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_snapshot_that_cannot_be_deleted_holds_up_no_other_deletion() {
    const HELD: &str = "backups/snapshots/0-1600000000000-0-0";
    let cluster = Cluster::new();
    cluster.start().kill();
    cluster.write_object(HELD, b"x".into());
    let policy = serde_json::json!({"Version": "2012-10-17", "Statement": [
        {"Effect": "Allow", "Action": "s3:*", "Resource": "arn:aws:s3:::*"},
        {"Effect": "Deny", "Action": "s3:DeleteObject", "Resource": format!("arn:aws:s3:::{}/{HELD}", cluster.bucket)},
    ]});
    let launch = merging(&cluster).flag("--backup-interval", "200ms").flag("--backup-keep", "200ms");
    let agent = crate::deploy::policy::with_policy(launch, &policy.to_string()).start();
    agent.client().create_topic(TOPIC, 1);
    eventually("a merged object is deleted", || {
        agent.client().produce(TOPIC, 0, Batch::of(["a"])).unwrap();
        agent.metric("virga_deleted_objects_total", &[]) > 0.0 && agent.log().contains(HELD)
    });
}
