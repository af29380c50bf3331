//! What may be deleted, and what never is.

use super::*;
use crate::deploy::policy::with_policy;
use crate::support::Batch;

const ANCIENT: &str = "ingest/ab/0-1600000000000-ab00000000000001";

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn only_our_own_orphans_are_swept() {
    let cluster = Cluster::new();
    let agent = hasty(cluster.launch()).flag("--bucket", format!("s3://{}/ours", cluster.bucket)).start();
    let mut client = agent.client();
    client.create_topic("t", 1);
    client.produce("t", 0, Batch::of(["kept"])).unwrap();
    let spared = [
        ANCIENT.to_owned(),
        format!("ours2/{ANCIENT}"),
        format!("ours/ingest/{ANCIENT}"),
        format!("ours/{ANCIENT}.bak"),
        "ours/segments/notes.txt".to_owned(),
        // One that may yet be committed, and one of a later owner of the bucket.
        "ours/ingest/ab/0-9600000000000-ab00000000000001".to_owned(),
        "ours/ingest/ab/1-1600000000000-ab00000000000001".to_owned(),
    ];
    let orphans = [format!("ours/{ANCIENT}"), "ours/segments/cd/0-1600000000000-cd00000000000001".to_owned()];
    spared.iter().chain(&orphans).for_each(|key| cluster.write_object(key, b"x".into()));

    eventually("the orphans are deleted", || orphans.iter().all(|key| cluster.read_object(key).is_none()));
    assert_eq!(Vec::from_iter(spared.iter().filter(|key| cluster.read_object(key).is_none())), [""; 0]);
    assert_eq!(client.fetch_values("t", 0), ["kept"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_object_outlasts_its_use_by_the_grace_period() {
    let cluster = Cluster::new();
    let agent = hasty(cluster.launch()).flag("--delete-after", "1h").start();
    let mut client = agent.client();
    client.create_topic("t", 1);
    (0..2).for_each(|_| _ = client.produce("t", 0, Batch::of(["x"])).unwrap());
    let ingested = keys(&cluster, "ingest/");
    let unused = "SELECT count(*) FROM virga.objects WHERE used = 0 AND key LIKE 'ingest/%'";
    eventually("both are merged", || cluster.number(unused) == 2);

    cluster.sql(&format!("UPDATE virga.objects SET since = since - 3600000 WHERE key = '{}'", ingested[0]));
    eventually("the older is deleted", || cluster.number(unused) < 2);
    assert_eq!(keys(&cluster, "ingest/"), ingested[1..]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_database_that_is_behind_the_bucket_deletes_nothing() {
    let cluster = Cluster::new();
    let write = |value| {
        let agent = hasty(cluster.launch()).start();
        agent.client().create_topic(value, 1);
        agent.client().produce(value, 0, Batch::of([value])).unwrap();
        await_merged(&cluster);
        agent.kill();
    };
    write("early");
    let old = cluster.database.copy();
    write("late");
    cluster.write_object(ANCIENT, b"x".into());
    let before = keys(&cluster, "");

    let agent = hasty(cluster.launch()).flag("--metadata", old.url()).start();
    purge_topic(&mut agent.client(), "early");
    let refusals = |job| agent.metric("virga_upkeep_errors_total", &[("job", job)]);
    eventually("both jobs have refused twice", || refusals("deletion") > 1.0 && refusals("sweep") > 1.0);
    assert_eq!(agent.metric("virga_database_behind_bucket", &[]), 1.0);
    assert!(agent.log().contains("the database is older than the bucket"));
    assert_eq!(Vec::from_iter(before.iter().filter(|key| cluster.read_object(key).is_none())), [""; 0]);

    cluster.delete_object("mark.json");
    eventually("deletion goes on", || cluster.read_object(ANCIENT).is_none());
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_key_that_cannot_be_deleted_is_named_and_the_rest_go() {
    let cluster = Cluster::new();
    cluster.start().kill();
    // The held one comes in the middle of its request.
    let orphans = ["aa", "ab", "ac"].map(|start| ANCIENT.replace("ab", start));
    orphans.iter().for_each(|key| cluster.write_object(key, b"x".into()));
    let policy = serde_json::json!({"Version": "2012-10-17", "Statement": [
        {"Effect": "Allow", "Action": "s3:*", "Resource": "arn:aws:s3:::*"},
        {"Effect": "Deny", "Action": "s3:DeleteObject", "Resource": format!("arn:aws:s3:::{}/{ANCIENT}", cluster.bucket)},
    ]});
    let agent = with_policy(hasty(cluster.launch()), &policy.to_string()).start();
    eventually("only its account is left", || cluster.sql("SELECT key FROM virga.objects") == ANCIENT);
    assert_eq!(keys(&cluster, "ingest/"), [ANCIENT]);
    assert!(agent.log().contains(&format!("objects: {ANCIENT} (")), "{}", agent.log());
    assert!(agent.metric("virga_upkeep_errors_total", &[("job", "deletion")]) > 0.0);
    agent.kill();

    let _allowed = hasty(cluster.launch()).start();
    eventually("it goes once it may", || keys(&cluster, "ingest/").is_empty());
}

mod long {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL and MinIO; run tests/run"]
    fn objects_that_never_reached_the_index_are_deleted() {
        let cluster = Cluster::new();
        let writer = idle(cluster.launch()).start();
        let mut client = writer.client();
        client.create_topic("t", 1);
        let batch = Batch::of(["twice"]).producer(client.init_producer(), 0, 0);
        (0..2).for_each(|_| assert_eq!(client.produce("t", 0, batch.clone()), Ok(0)));
        purge_topic(&mut client, "t");
        writer.kill();
        assert_eq!(keys(&cluster, "ingest/").len(), 2);

        let agent = hasty(cluster.launch()).start();
        eventually("they are deleted", || keys(&cluster, "ingest/").is_empty());
        assert_eq!(agent.metric("virga_orphans_total", &[]), 2.0);
    }
}
