//! Agents that die or race, and a database that is lost. Each record must be in the table once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use super::*;
use crate::backup::{await_backup, successor};
use crate::storage::{idle, keys};
use crate::support::{Moment, Tripwire};

/// Where an agent is killed.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// At the last of these requests to the bucket, each given by two parts of its first line. That one has no effect.
    Bucket(&'static [[&'static str; 2]]),
    /// As it sends a table's new head to the database.
    Commit(Moment),
}

pub const DATA: [&str; 2] = ["PUT ", ".parquet"];
pub const MANIFEST: [&str; 2] = ["PUT ", ".avro"];
pub const METADATA: [&str; 2] = ["PUT ", ".metadata.json"];
pub const COMPACTING: [&str; 2] = ["GET ", ".parquet"];

fn upkeeper(cluster: &Cluster) -> Launch {
    hasty(cluster.launch()).flag("--backup", false).flag("--put-budget", 0)
}

fn create(agent: &Agent) {
    let more = [("virga.table.history.ms", "0"), ("virga.table.partition", "none")];
    agent.client().create_topic_with(TOPIC, 1, &[ON, more].concat());
}

/// In the end the bucket holds nothing of the table but what its last snapshot uses.
#[track_caller]
fn assert_settles(cluster: &Cluster, agent: &Agent, written: &[String]) {
    eventually("all unused files are deleted", || {
        let table = Files::Of(cluster).load(agent, TOPIC);
        assert_eq!(table.values(), written);
        keys(cluster, "tables/").iter().map(|key| format!("s3://{}/{key}", cluster.bucket)).eq(table.files)
    });
}

pub fn die_at_each(steps: &[Step]) {
    let (cluster, mut written) = (Cluster::new(), Vec::new());
    // It serves the producer and the catalog, and does no upkeep.
    let server = idle(cluster.launch()).start();
    create(&server);
    for step in steps {
        let (proxy, seen) = (cluster.s3_proxy(), Arc::new(AtomicUsize::new(0)));
        let (requests, moment, texts): (_, _, &[&str]) = match *step {
            Step::Bucket(requests) => (requests, Moment::Before, &["nothing has this text"]),
            Step::Commit(moment) => (&[["no", "request"]][..], moment, &[".metadata.json"]),
        };
        let counted = seen.clone();
        proxy.refuse_by(move |head| {
            let line = head.lines().next().unwrap_or_default();
            let is_next =
                requests.get(counted.load(SeqCst)).is_some_and(|parts| parts.iter().all(|it| line.contains(it)));
            (counted.fetch_add(is_next.into(), SeqCst) + usize::from(is_next) == requests.len())
                .then_some((503, "SlowDown", ""))
        });
        let tripwire = Tripwire::to(cluster.database.address(), moment, texts);
        let launch = upkeeper(&cluster).env("AWS_ENDPOINT_URL", proxy.url());
        let victim = launch.flag("--metadata", cluster.database.url_via(&tripwire.proxy)).start();
        eventually(&format!("the agent has come to {step:?}"), || {
            write_next(&server, &mut written);
            tripwire.is_tripped() || seen.load(SeqCst) == requests.len()
        });
        victim.kill();
        // Whatever the catalog shows now is a beginning of the topic.
        if server.status("/iceberg/v1/namespaces/virga/tables/payments") == 200 {
            let values = Files::Of(&cluster).try_load(&server, TOPIC).expect("all its files are there").values();
            assert!(written.starts_with(&values), "after {step:?}: {values:?}");
        }
    }
    assert_settles(&cluster, &upkeeper(&cluster).start(), &written);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_agent_that_dies_around_a_commit_leaves_each_record_in_the_table_once() {
    die_at_each(&[Step::Bucket(&[DATA, METADATA]), Step::Commit(Moment::After), Step::Commit(Moment::Before)]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn agents_that_race_for_a_table_leave_each_record_in_it_once() {
    let (cluster, mut written) = (Cluster::new(), Vec::new());
    // A commit outlasts the time between two looks for work, so the agents' commits overlap however fast they are.
    let proxies = [(); 2].map(|()| cluster.s3_proxy());
    for proxy in &proxies {
        proxy.refuse_by(|head| {
            if METADATA.iter().all(|part| head.contains(part)) {
                sleep(Duration::from_millis(250));
            }
            None
        });
    }
    let agents = proxies.each_ref().map(|proxy| upkeeper(&cluster).env("AWS_ENDPOINT_URL", proxy.url()).start());
    // Every agent that asks for a turn gets it.
    cluster.sql(
        "CREATE FUNCTION virga.free() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.holder := NULL; RETURN NEW; END $$;
         CREATE TRIGGER free BEFORE INSERT OR UPDATE ON virga.turns FOR EACH ROW EXECUTE FUNCTION virga.free()",
    );
    create(&agents[0]);
    let commits = |outcome| agents.each_ref().map(|it| it.metric("virga_table_commits_total", &[("outcome", outcome)]));
    eventually("commits have been overtaken, and files joined", || {
        write_next(&agents[0], &mut written);
        commits("overtaken").iter().sum::<f64>() >= 8.0 && commits("appended").iter().sum::<f64>() >= 10.0
    });
    proxies.iter().for_each(|proxy| proxy.refuse_by(|_| None));
    assert_settles(&cluster, &agents[1], &written);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_restore_takes_the_table_back_with_its_files_and_it_goes_on_past_the_hole() {
    let (cluster, mut written) = (Cluster::new(), Vec::new());
    let agent = hasty(cluster.launch()).flag("--put-budget", 0).start();
    await_backup(&cluster);
    create(&agent);
    write_next(&agent, &mut written);
    await_caught_up(&agent, TOPIC);
    write_next(&agent, &mut written);
    let (entry, mut kept) = (cluster.number("SELECT number FROM virga.head"), written.clone());

    // The files of that time are compacted away, and their snapshots expire. Only the backup still needs them.
    for _ in 0..9 {
        write_next(&agent, &mut written);
        await_caught_up(&agent, TOPIC);
    }
    eventually("the files are joined", || details(&agent, TOPIC)["files"].as_u64() < Some(8));
    let sweeps = || agent.metric("virga_upkeep_seconds_count", &[("job", "table files")]);
    let before = sweeps();
    eventually("deletion has had its turns", || sweeps() > before + 15.0);
    await_backup(&cluster);
    agent.kill();

    let restored = successor(&cluster);
    restored.restore().flag("--until", entry).run().success();
    let agent = upkeeper(&restored).flag("--backup-keep", "200ms").start();
    assert_eq!(Files::Of(&restored).values(&agent, TOPIC), kept);
    write_next(&agent, &mut kept);
    let table = Files::Of(&restored).load(&agent, TOPIC);
    assert!(table.rows[2]["_kafka"]["offset"].as_u64() > Some(written.len() as u64));
    assert_eq!(details(&agent, TOPIC)["missed_records"], 0);
    assert_settles(&restored, &agent, &kept);
}
